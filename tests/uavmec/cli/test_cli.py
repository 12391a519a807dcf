import json
import signal
import subprocess
import sys
from functools import partial

from tests.support import uavmec
from uavmec.cli import COMMANDS


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)


def test_help_lists_every_command_and_imports_no_numerical_library():
    shown = uavmec("--help").stdout
    assert all(name in shown for names in COMMANDS.values() for name in names)
    loaded = python(
        "import sys, uavmec.cli; uavmec.cli.build(); print(*sys.modules)"
    ).stdout.split()
    assert "uavmec.cli.commands.fly" in loaded
    assert not {"numpy", "scipy", "torch", "onnxruntime", "matplotlib", "mavsdk"} & set(loaded)


def test_an_error_with_json_is_one_object_too():
    assert "field" in json.loads(uavmec("evaluate", "feild", "--json", status=2).stdout)["error"]


def test_no_top_level_module_named_launch_is_installed(tmp_path):
    assert python("import uavmec", cwd=tmp_path).returncode == 0
    assert "No module named 'launch'" in python("import launch", cwd=tmp_path).stderr


def test_a_closed_terminal_stops_a_process_unless_nohup_started_it():
    code = (
        "import signal, uav_agent.system.signals as s; stop = s.stop_on_signals();"
        "signal.raise_signal(signal.SIGHUP); print(stop.is_set())"
    )
    for handling, stopped in ((signal.SIG_DFL, "True"), (signal.SIG_IGN, "False")):
        inherit = partial(signal.signal, signal.SIGHUP, handling)
        assert python(code, preexec_fn=inherit).stdout.strip() == stopped
