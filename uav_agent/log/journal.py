"""The agent's account of a flight: its records, its energy, and what it tells the operator."""

import statistics
from array import array
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from uav_agent.flight.state import COMPLETED, FlightState, Phase
from uav_agent.flight.vehicle import Command, Target, Vehicle
from uav_agent.records import Ending, EnergySource, Event, Record, Setpoint, VehicleState

_PHASE_NEWS = {
    Phase.SELECTING: "selecting Offboard",
    Phase.ARMING: "arming",
    Phase.OFFERING: "ready for the handover: select Offboard within 30 s",
    Phase.CLIMBING: "climbing",
    Phase.TRANSIT: "flying to where the service begins",
    Phase.SERVING: "serving",
    Phase.SHADOWING: "shadow mode: deciding and logging, and sending no setpoint",
}
_EXITS = {Command.RETURN: "returning", Command.LAND: "landing"}


class Journal:
    def __init__(
        self,
        publish: Callable[[Record], None],
        say: Callable[[str], None],
        power_w: Callable[[Vehicle, Vehicle], float],
    ) -> None:
        """`power_w` takes the vehicle now and at the last tick."""
        self.publish = publish
        self.energy_j = 0.0
        self.tick_ms = array("f")  # of each tick in service
        self._say, self._power_w = say, power_w
        self._speaker = ThreadPoolExecutor(1, "speaker")  # a terminal can block
        self._last: Vehicle | None = None
        self._last_w = 0.0
        self._fault: str | None = None

    def say(self, text: str) -> None:
        self._speaker.submit(self._say, text)

    def event(
        self, time_s: float, text: str, level: Literal["info", "warning", "error"] = "info"
    ) -> None:
        self.publish(Event(time_s=time_s, level=level, text=text))
        self.say(text)

    def vehicle(self, vehicle: Vehicle) -> None:
        last, self._last = self._last or vehicle, vehicle
        self._last_w = power_w = self._power_w(vehicle, last)
        self.energy_j += power_w * max(0.0, vehicle.time_s - last.time_s)
        (x, y, z), (vx, vy, vz) = vehicle.position, vehicle.velocity
        self.publish(
            VehicleState(
                time_s=vehicle.time_s,
                x_m=round(x, 3),
                y_m=round(y, 3),
                z_m=round(z, 3),
                vx_m_s=vx,
                vy_m_s=vy,
                vz_m_s=vz,
                mode=vehicle.mode,
                armed=vehicle.armed,
                battery_fraction=vehicle.battery_fraction,
                power_w=round(power_w, 3),
                energy_j=round(self.energy_j, 3),
            )
        )
        if last.armed and not vehicle.armed:
            self.event(vehicle.time_s, "landed and disarmed" if vehicle.landed else "disarmed")

    def energy_before_j(self, seconds: float) -> float:
        """The energy so many seconds before the last tick, and since the one before it."""
        return self.energy_j - self._last_w * max(0.0, seconds)

    def setpoint(self, time_s: float, target: Target, latency_s: float) -> None:
        vx, vy, vz, z, latency_ms = (
            round(value, 3) for value in (*target.velocity, target.z_m, latency_s * 1e3)
        )
        sent = {"vx_m_s": vx, "vy_m_s": vy, "vz_m_s": vz, "z_m": z}
        self.publish(Setpoint(time_s=time_s, **sent, latency_ms=latency_ms, limited=target.limited))

    def changes(
        self, time_s: float, before: FlightState, after: FlightState, fault: str | None
    ) -> None:
        """Tell what a step of the state machine changed."""
        if fault and fault != self._fault and after.faulty_s < 0.5:  # not one for each tick
            self.event(time_s, f"the policy failed: {fault}", "warning")
        self._fault = fault
        if after.held != before.held:
            self.event(time_s, "holding, as ordered" if after.held else "resuming, as ordered")
        if after.silent_s and not before.silent_s:
            self.event(time_s, "no device is reporting; holding", "warning")
        if after.outcome and not before.outcome:
            next_act = _EXITS[after.exit] if after.phase is Phase.LEAVING else "sending nothing"
            if after.outcome == COMPLETED:
                self.event(time_s, f"the service is complete; {next_act}")
            else:
                self.event(time_s, f"{after.outcome}; {next_act}", "error")
                if after.phase is not Phase.DONE:
                    self.say("logging until the drone is disarmed; Ctrl-C stops that")
        elif after.phase is Phase.WAITING and before.phase is Phase.OFFERING:
            self.event(time_s, "the handover was not taken up; ask for it again", "warning")
        elif after.phase != before.phase and after.phase in _PHASE_NEWS:
            self.event(time_s, _PHASE_NEWS[after.phase])

    def close(self, time_s: float, outcome: str, energy_source: EnergySource) -> Ending:
        ticks = self.tick_ms
        p99 = statistics.quantiles(ticks, n=100, method="inclusive")[98] if len(ticks) > 1 else None
        ending = Ending(
            time_s=time_s, outcome=outcome, tick_p99_ms=p99, energy_source=energy_source
        )
        self.publish(ending)
        self._speaker.shutdown()
        return ending
