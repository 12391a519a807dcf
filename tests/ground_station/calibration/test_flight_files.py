from pathlib import Path

import numpy as np
import pytest

from ground_station.calibration.fit import read_recording
from uav_agent.errors import InputError

IN_MA = Path(__file__).with_name("data") / "current_in_ma.csv"
MEAN_W = pytest.approx(
    15.2e-3 * np.loadtxt(IN_MA, delimiter=",", skiprows=1)[:, 6].mean(), rel=0.01
)


def rewritten(tmp_path, headings, change):
    """The same flight, with other columns for its voltage (V) and current (A)."""
    rows = np.loadtxt(IN_MA, delimiter=",", skiprows=1)
    header = IN_MA.read_text().partition("voltage")[0] + headings
    table = np.column_stack([rows[:, :5], *change(rows[:, 5], rows[:, 6] / 1000)])
    np.savetxt(tmp_path / "a.csv", table, "%.5f", ",", header=header, comments="")
    return tmp_path / "a.csv"


def mean_w(path, columns=None):
    return read_recording(path, columns).power.power_w.mean()


def test_a_current_in_ma_is_refused_until_the_user_says_so():
    with pytest.raises(InputError, match=r"current .* looks like mA.*'current_ma=current'"):
        read_recording(IN_MA)
    assert mean_w(IN_MA, "current_ma=current") == MEAN_W


@pytest.mark.parametrize(
    ("headings", "change", "unit", "columns"),
    [
        ("voltage,current", lambda v, a: (v * 1000, a), "mV", "voltage_mv=voltage"),
        ("power_w", lambda v, a: (v * a * 1000,), "mW", "power_mw=power_w"),
        ("power", lambda v, a: (v * a / 1000,), "kW", "power_kw=power"),
        ("Voltage (mV),Current (cA)", lambda v, a: (v * 1000, a * 100), None, None),
        ("voltage,current", lambda v, a: (v, -a), None, None),
    ],
)
def test_other_units_and_signs_give_the_same_power(tmp_path, headings, change, unit, columns):
    path = rewritten(tmp_path, headings, change)
    if unit:
        with pytest.raises(InputError, match=f"looks like {unit}.*'{columns}'"):
            read_recording(path)
    assert mean_w(path, columns) == MEAN_W


def test_an_ardupilot_log_is_named(tmp_path):
    (tmp_path / "1.BIN").write_bytes(b"\xa3\x95\x80\x80YFMT\0BBnNZ")
    with pytest.raises(InputError, match=r"is an ArduPilot log.*PX4 ULogs"):
        read_recording(tmp_path / "1.BIN")
