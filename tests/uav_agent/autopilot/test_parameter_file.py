import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_agent.autopilot.parameter_file import (
    SavedParameters,
    read_parameters,
    spelled,
    write_parameters,
)
from uav_agent.errors import InputError

NAMES = st.from_regex(r"[A-Z][A-Z0-9_]{0,15}", fullmatch=True)
VALUES = st.integers(-(2**31), 2**31 - 1) | st.floats(width=32)
AS_QGC_SAVES = """# Onboard parameters for Vehicle 1
#
# Vehicle-Id Component-Id Name Value Type
1\t1\tMC_ROLL_P\t6.500000000000000000\t9
1\t1\tSYS_AUTOSTART\t4001\t6
1\t154\tGMB_SPEED\t3\t1
"""


@given(values=st.dictionaries(NAMES, VALUES, min_size=1, max_size=5))
def test_every_value_comes_back(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "any.params"
    write_parameters(path, SavedParameters(values, "a1"))
    read = read_parameters(path)
    assert read.board == "a1"
    assert {k: (type(v), spelled(v)) for k, v in read.values.items()} == {
        k: (type(v), spelled(v)) for k, v in values.items()
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_reads_qgroundcontrols_own(tmp_path, encoding):
    (tmp_path / "a.params").write_text(AS_QGC_SAVES, encoding, newline="\r\n")
    expected = {"MC_ROLL_P": 6.5, "SYS_AUTOSTART": 4001}
    assert read_parameters(tmp_path / "a.params") == (expected, None)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("ATC_RAT_RLL_P,0.135", "line 7: it must give the vehicle"),
        ("1 1 MC_PITCH_P 6,5 9", "must be a number like 1.5"),
        ("1 1 RTL_TYPE 1.5 6", "whole number"),
        ("1 1 RTL_TYPE 1 2", "PX4 has only 6 and 9"),
        ("1 1 MC_ROLL_P 7 9", "MC_ROLL_P has a second value"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    (tmp_path / "a.params").write_text(AS_QGC_SAVES + row)
    with pytest.raises(InputError, match=cause):
        read_parameters(tmp_path / "a.params")
