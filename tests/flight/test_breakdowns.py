"""A failed flight is flown again only if a breakdown explains its failure."""

import signal

import psutil

from tests.flight.breakdowns import Stall, breakdown
from tests.support import wait_for

LET_GO = "the autopilot's telemetry stopped; sending nothing"


def test_a_stall_that_the_agent_outlived_or_does_not_name_explains_nothing():
    stalls = [Stall(20.0, 0.6)]
    assert breakdown(stalls, False, LET_GO, 20.1)
    assert not breakdown(stalls, False, LET_GO, 31.0)
    assert not breakdown(stalls, False, LET_GO, 12.0)
    assert not breakdown(stalls, False, "the policy failed: NaN; returning", 20.1)
    assert not breakdown([], False, LET_GO, 20.1)
    assert not breakdown([], True, "serving", 20.1)
    assert breakdown([], True, None, None) and not breakdown(stalls, False, None, None)


def test_a_real_stall_is_recognised(rig):
    drone = rig.serve()
    assert not rig.breakdown()
    autopilot = next(process for process in rig.processes if process.name == "autopilot")
    frozen = [autopilot, *psutil.Process(autopilot.pid).children()]
    for process in frozen:
        process.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: "telemetry stopped" in rig.agent.said(), "the agent to let go")
    finally:
        for process in frozen:
            process.send_signal(signal.SIGCONT)
    drone.watch(1)
    assert "stalled" in rig.breakdown()
