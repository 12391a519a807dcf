"""Runs the table's processes for one flight, and deals with each one's end."""

import contextlib
import signal
import time
from collections import Counter, deque

from sim_bridge.live.forward import Forwarder
from uav_agent.autopilot import fence
from uav_agent.autopilot.link import Link
from uav_agent.autopilot.telemetry import Telemetry
from uav_agent.errors import InputError, RunError
from uav_agent.system.signals import catching_stops
from uavmec.console import say
from uavmec.processes.supervisor import Child, Supervisor
from uavmec.processes.table import LAUNCHED, PROCESSES, Process, Wiring

_POLL_S = 0.05
_LANDING_PATIENCE_S = 600
_LINK_GONE_S = 10


class ProcessManager:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._signals: deque[int] = deque()
        self._supervisor = Supervisor()
        self._running: dict[Process, Child] = {}
        self._restarts = Counter[Process]()

    def fly(self) -> InputError | RunError | None:
        """Until the agent has ended. Gives the error that stopped it or its start, if one did."""
        wiring = self._wiring
        with contextlib.ExitStack() as stack:
            # Ctrl-Z would cut a forwarded link.
            stack.enter_context(
                catching_stops(lambda number, _: self._signals.append(number), [signal.SIGTSTP])
            )
            if wiring.shares_a_link:
                agents_link, *others = wiring.links
                stack.enter_context(Forwarder(wiring.request.autopilot, [agents_link], others))
            stack.enter_context(self._supervisor)
            started = {p.command: self._start(p) for p in PROCESSES if p.runs(wiring.request)}
            if wiring.takes_real_devices:
                say(f"real devices report to {wiring.devices}")
            agent = started["agent"]
            if failed := self._watch(agent):
                return failed.error() or RunError(f"the flight's {failed.name} could not start")
            if agent.returncode < 0 and self._has_begun:
                say("the agent died; waiting for the autopilot's failsafe to land the drone")
                self._see_it_down()
            return agent.error()

    @property
    def _has_begun(self) -> bool:
        return self._wiring.onboard_log.exists()

    def _start(self, process: Process) -> Child:
        child = self._supervisor.start(process.words(self._wiring), attended=process.attended)
        self._running[process] = child
        return child

    def _watch(self, agent: Child) -> Child | None:
        """Until the agent ends. Gives the child, if any, whose failure stopped the start."""
        while agent.poll() is None:
            time.sleep(_POLL_S)
            if self._signals:
                self._signals.clear()
                agent.send_signal(signal.SIGINT)
            for process, child in list(self._running.items()):
                if child is agent or not child.poll():
                    continue
                if not self._has_begun:
                    agent.kill()
                    agent.wait()
                    return child
                self._failed_in_flight(process, child)
        return None

    def _failed_in_flight(self, process: Process, child: Child) -> None:
        del self._running[process]
        cause = child.error() or f"exit status {child.returncode}"
        again = self._restarts[process] < process.restarts
        say(f"the {process.command} ended ({cause})" + "; starting it again" * again)
        if again:
            self._restarts[process] += 1
            self._start(process)

    def _see_it_down(self) -> None:
        """Watch on the dead agent's link, and put the fence back as it would have done."""
        wiring = self._wiring
        try:
            with Link(wiring.agents_url, system_id=wiring.system_id) as link:
                self._await_disarming(link.telemetry)
                failure = None if wiring.request.agent_options["shadow"] else fence.put_back(link)
        except (InputError, RunError) as error:
            failure = str(error)
        if failure and wiring.request.autopilot not in LAUNCHED:
            say(f"the agent's fence may still be on the autopilot: {failure}")

    def _await_disarming(self, telemetry: Telemetry) -> None:
        started_s = time.monotonic()
        deadline_s = started_s + _LANDING_PATIENCE_S / self._wiring.request.speed
        while (telemetry.armed or not telemetry.counts["HEARTBEAT"]) and not self._signals:
            heard_s = max(started_s, telemetry.heartbeat_heard_s)
            if time.monotonic() > min(deadline_s, heard_s + _LINK_GONE_S):
                return
            time.sleep(_POLL_S)
