"""Saving, restoring and verifying a board's parameters."""

import pytest


@pytest.fixture
def run(rig):
    def run(task, *options, status=0):
        process = rig.spawn("parameters", task, rig.agent_url, rig.folder / "own.params", *options)
        assert process.wait(120) == status, process.said()
        return process

    return run


def changes(process):
    return {each["name"]: each["restored"] for each in process.result()["changes"]}


def test_what_bench_work_changed_is_found_and_put_back(rig, run):
    drone = rig.start_autopilot()
    own = {"MPC_ACC_HOR": 2.7182817, "NAV_RCL_ACT": 3}
    drone.set(**own)
    assert run("save").result()["count"] > 40
    before = {name: drone.get(name) for name in own}
    drone.set(MPC_ACC_HOR=2.718282, NAV_RCL_ACT=2)  # the next float32

    assert "own.params exists" in run("save", status=2).said()
    assert changes(run("verify", status=1)) == dict.fromkeys(own, False)
    assert drone.get("NAV_RCL_ACT") == 2
    assert changes(run("restore")) == dict.fromkeys(own, True)
    assert {name: drone.get(name) for name in own} == before
    assert changes(run("verify")) == {}


def test_nothing_is_restored_to_another_board_or_an_armed_one(rig, run):
    drone = rig.start_autopilot()
    rows = "1 1 NAV_RCL_ACT 3 6\n1 1 MPC_ACC_HOR 3 9\n1 1 NO_SUCH_NAME 1 6\n"
    (rig.folder / "own.params").write_text(f"# Board: 5eed\n{rows}")
    assert "those of board 5eed" in run("restore", status=2).said()
    drone.set(COM_DISARM_PRFLT=100.0)
    drone.arm()
    assert "the drone is armed" in run("restore", "--force", status=1).said()
    assert drone.get("NAV_RCL_ACT") == 2

    drone.set(COM_DISARM_PRFLT=1.0)
    drone.until(lambda: not drone.armed, "disarming")
    restored = run("restore", "--force", status=1)
    assert changes(restored) == {"NAV_RCL_ACT": True, "NO_SUCH_NAME": False}
