import pytest

from uav_agent.errors import InputError
from uav_agent.system.plugins import load_plugin


def test_a_file_runs_once_and_shadows_no_module(tmp_path):
    (tmp_path / "json.py").write_text("import json\nmine = [json.dumps(1)]\n")
    assert load_plugin("json.py:mine", tmp_path) == ["1"]
    assert load_plugin("json.py:mine", tmp_path) is load_plugin(f"{tmp_path}/json.py:mine")
    assert load_plugin("math:sqrt")(4) == 2


@pytest.mark.parametrize(
    ("code", "spec", "cause"),
    [
        ("", "own.py", "file.py:name"),
        ("", "missing.py:f", "no such file"),
        ("work = 1", "own.py:wrok", "did you mean 'work'"),
        ("\n1 / 0", "own.py:f", "line 2: ZeroDivisionError"),
        ("\ndef f(:", "own.py:f", "SyntaxError.*line 2"),
    ],
)
def test_what_cannot_be_loaded_is_named(tmp_path, code, spec, cause):
    (tmp_path / "own.py").write_text(code)
    with pytest.raises(InputError, match=cause):
        load_plugin(spec, tmp_path)
