from types import SimpleNamespace

import pytest

from uav_agent.autopilot.remarks import Remarks
from uav_agent.autopilot.telemetry import Telemetry


def report_pack(telemetry, number, current_a, now_s=0.0, percent=80):
    fields = {"id": number, "voltages": [4000] * 4 + [65535] * 6, "voltages_ext": [0] * 4}
    fields |= {"current_battery": round(current_a * 100), "battery_remaining": percent}
    telemetry.take("BATTERY_STATUS", fields, now_s)


def test_the_power_is_that_of_all_packs_that_are_plugged_in():
    telemetry = Telemetry()
    lowest = {"voltage_battery": 16_000, "current_battery": 1000, "battery_remaining": 80}
    telemetry.take("SYS_STATUS", lowest | {"onboard_control_sensors_present": 0}, 0.0)
    report_pack(telemetry, 0, 10)
    report_pack(telemetry, 1, -0.01, percent=-1)  # a second power module, with no battery
    assert telemetry.sensed_power_w == pytest.approx(160)
    report_pack(telemetry, 1, 12)
    assert telemetry.sensed_power_w == pytest.approx(352)
    report_pack(telemetry, 1, -1)  # it has no sensor, so the sum is not known
    assert telemetry.sensed_power_w is None
    report_pack(telemetry, 0, 10, now_s=60)
    assert telemetry.sensed_power_w == pytest.approx(160)


def arming_report(*problems):
    problems = [SimpleNamespace(message=text, log_level=level) for text, level in problems]
    mode = SimpleNamespace(can_arm_or_run=not problems, problems=problems)
    return SimpleNamespace(current_mode_intention=mode)


def test_each_warning_is_told_once_as_plain_text():
    remarks = Remarks()
    remarks.take_report(arming_report(), None)
    remarks.take_report(arming_report(("Compass not calibrated", 3), ("No sticks", 4)), None)
    for _ in range(3):
        remarks.take_event(SimpleNamespace(log_level=2, message="Arming denied: health"), None)
        remarks.take_text(2, "Arming denied: in other words\t")
    remarks.take_text(6, "Logging started")
    remarks.take_text(4, "Strong\x1b[2J\nwind")
    said = [text.removeprefix("the autopilot says: ") for text in remarks.unread]
    assert said == ["Compass not calibrated", "Arming denied: health", "Strong [2J wind"]
    assert remarks.why_not_arm == "Compass not calibrated"
