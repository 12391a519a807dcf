"""The agent from start to end: connect, check, get confirmation, fly, and close the log."""

import gc
import math
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import shapely

from uav_agent.autopilot import fence
from uav_agent.autopilot.check import Permissions
from uav_agent.autopilot.link import Link
from uav_agent.autopilot.preflight import Preflight, find_anchor, run_checks
from uav_agent.errors import InputError, RunError, command, option
from uav_agent.flight import authority
from uav_agent.flight.airspace import airspace_of
from uav_agent.flight.state import FlightConfig, Phase, Start
from uav_agent.flight.state_machine import DEVICE_WAIT_S
from uav_agent.flight.vehicle import Vehicle
from uav_agent.log.feed import Feed
from uav_agent.log.journal import Journal
from uav_agent.net import wire
from uav_agent.net.sockets import Listener
from uav_agent.records import FORMAT_VERSION, Action, Ending, EnergySource, Header
from uav_agent.runtime.ticker import Ticker
from uav_agent.service import Service
from uav_agent.site import Anchor, Site, Vector
from uav_agent.system.signals import on_stop


@dataclass(frozen=True, kw_only=True)
class Setup:
    """All that the launcher tells the agent. It guesses nothing."""

    url: str
    via: str | None  # a forwarded link that leads to `url`
    system_id: int | None  # None if the link has only one vehicle
    devices_endpoint: str
    feed_endpoint: str
    keys: Path | None
    log_path: Path

    site: Site
    slot_s: float
    slots: int
    service: Service
    needs_devices: bool
    power_w: Callable[[Vector, Vector, float], float]  # by the model: two velocities, and the step
    warning: str | None  # about the policy: the operator hears it before arming, and it is logged
    drain_per_s: float  # of the charge in a hover; 0 if the scenario does not say

    start: Start
    may: Permissions
    current_sensor: bool
    confirm: Callable[[str], bool] | None  # asks whether to arm; None if that is confirmed
    say: Callable[[str], None]
    alive: Callable[[], None]  # called after each tick, for a watchdog

    # For the log's header.
    mission: str
    scenario: dict[str, Any]
    policy: str
    model_sha256: str | None
    autopilot: str


class Agent:
    def __init__(self, setup: Setup, link: Link, listener: Listener) -> None:
        self._setup, self._link, self._listener = setup, link, listener
        link.start_streams(simulated=setup.may.simulated)
        self._anchor = find_anchor(link, setup.site, setup.may.simulated)
        telemetry = link.telemetry
        simulated = setup.may.simulated or link.identity.in_hil or bool(telemetry.bridge)
        self._measured = setup.current_sensor and not simulated  # rule 11
        if self._measured and telemetry.sensed_power_w is None:
            raise InputError(
                f"{option('current_sensor', True)} was given, but the autopilot reports no current"
            )
        self._checking = threading.Lock()

        # A drone that is in someone else's hands is left exactly as it is.
        found_armed = telemetry.armed and setup.start != "shadow"
        self._start: Start = "found armed" if found_armed else setup.start
        self._fence_is_ours = found_armed  # then an earlier agent's is probably there

    def run(self) -> Ending:
        """Check, fly, and leave the autopilot's fence as it was."""
        try:
            at_once = self._start == "takeoff" and self._setup.confirm is None
            self._preflight = self._check(self._start in ("takeoff", "handover"), last=at_once)
            if self._start == "takeoff":
                self._clear_for_takeoff()
            return self._fly()
        finally:
            with self._checking:
                if failure := self._put_fence_back():
                    self._setup.say(failure)

    def _check(self, changing: bool, last: bool) -> Preflight:
        """Only the `last` checks before the agent takes the drone upload its fence."""
        setup = self._setup
        may = setup.may._replace(tidy_fence=True, upload_fence=last) if changing else Permissions()
        self._fence_is_ours |= may.upload_fence
        service_s = setup.slots * setup.slot_s
        preflight = run_checks(self._link, setup.site, self._anchor, may, service_s)
        for check in [] if may.simulated else preflight.changed:
            setup.say(f"set {check.name} to {check.found}")
        if may.upload_fence and may.set_parameters and not preflight.failures:
            setup.say(f"fence: {preflight.checks[-1].found}")  # it may have set another aside
        return preflight

    def _put_fence_back(self) -> str | None:
        """Gives what the operator must know if that fails."""
        if not self._fence_is_ours:
            return None
        self._fence_is_ours = False
        cause = fence.put_back(self._link)
        return cause and (
            f"the agent's fence may still be on the autopilot ({cause}), and would deny arming "
            f"elsewhere; the next flight removes it, and so does {command('preflight')} with "
            f"{option('set_parameters', True)}"
        )

    def _clear_for_takeoff(self) -> None:
        """Arming follows the operator's answer at once, on checks made after it."""
        setup = self._setup
        self._insist_on_checks()
        if setup.confirm is None:
            return
        if setup.needs_devices and not self._listener.socket.poll(0):
            setup.say("waiting for a device to report")
            if not self._listener.socket.poll(round(DEVICE_WAIT_S * 1e3)):
                raise RunError(f"no device reported to {setup.devices_endpoint}")
        question = (
            f"Arm the drone at {setup.url}, climb to {setup.site.altitude_m:g} m, and fly for "
            f"{setup.slots * setup.slot_s:g} s {_whereabouts(setup.site, self._anchor)}?"
        )
        if setup.warning:
            setup.say(f"warning: {setup.warning}")
        if not setup.confirm(question):
            raise RunError("the operator did not confirm, so the drone was not armed")
        self._preflight = self._check(changing=not self._link.telemetry.armed, last=True)
        self._insist_on_checks()

    def _insist_on_checks(self) -> None:
        if failures := self._preflight.failures:
            raise RunError("refusing to arm:\n  " + "\n  ".join(failures))
        self._setup.say(f"all {len(self._preflight.checks)} preflight checks passed")

    def _config(self, preflight: Preflight) -> FlightConfig:
        return FlightConfig(
            self._setup.site,
            self._start,
            preflight.offboard_loss_s,
            preflight.way_home._replace(expected_per_s=self._setup.drain_per_s),
            needs_radio=not self._setup.may.simulated,
            highest_m=preflight.highest_m,
        )

    @property
    def _energy_source(self) -> EnergySource:
        return "measured" if self._measured else "modelled"

    def _power_w(self, vehicle: Vehicle, last: Vehicle) -> float:
        telemetry = self._link.telemetry
        if self._measured and (sensed_w := telemetry.sensed_power_w) is not None:
            return sensed_w
        if self._measured:
            self._measured = False
            text = "the current sensor has failed; from here on the energy is modelled"
            self._journal.event(vehicle.time_s, text, "error")
        if (rotors_w := telemetry.bridge.get("HIL_POWER")) is not None:
            return rotors_w
        step_s = max(vehicle.time_s - last.time_s, self._setup.slot_s / 2)
        return self._setup.power_w(vehicle.velocity, last.velocity, step_s) * vehicle.armed

    def _fly(self) -> Ending:
        setup = self._setup
        self._journal = journal = Journal(lambda r: feed.publish(r), setup.say, self._power_w)
        self._ticker = ticker = Ticker(
            self._link,
            self._anchor,
            self._config(self._preflight),
            self._listener,
            setup.service,
            journal,
            setup.slots,
            setup.slot_s,
        )
        on_stop(lambda number, _: ticker.stops.append(number))
        with Feed(setup.feed_endpoint, setup.keys, setup.log_path, self._take_order) as feed:
            time_s = ticker.vehicle().time_s
            feed.publish(self._header(time_s))
            if setup.site.map.buildings:  # encoding a city holds the interpreter for many ticks
                feed.await_header()
            if setup.warning:
                journal.event(time_s, setup.warning, "warning")
            for failure in self._preflight.failures:
                journal.event(time_s, f"preflight: {failure}", "warning")
            if self._start == "handover":
                journal.event(time_s, "waiting for the pilot's take-off and the handover order")
            gc.freeze()  # or a full collection would walk every imported module in some tick
            sys.setswitchinterval(0.001)
            try:
                ticker.run(self._after_tick)
                self._tell_where_it_is()
            finally:
                outcome = ticker.state.outcome or "the agent crashed"
                ending = journal.close(ticker.vehicle().time_s, outcome, self._energy_source)
        if feed.log_error:
            setup.say(feed.log_error)
        return ending

    def _after_tick(self) -> None:
        """An agent that waits for a handover outlasts flights, and is ended by the power switch."""
        self._setup.alive()
        idle = self._start == "handover" and self._ticker.state.phase is Phase.WAITING
        parked = idle and self._fence_is_ours and not self._link.telemetry.armed
        if parked and self._checking.acquire(blocking=False):
            threading.Thread(target=self._tidy_up, name="fence", daemon=True).start()

    def _tidy_up(self) -> None:
        try:
            if failure := self._put_fence_back():
                self._journal.event(self._ticker.vehicle().time_s, failure, "warning")
        finally:
            self._checking.release()

    def _tell_where_it_is(self) -> None:
        vehicle, home = self._ticker.vehicle(), self._ticker.state.home
        if home is not None:
            latitude, longitude = self._anchor.to_earth(*vehicle.position[:2])
            self._journal.event(
                vehicle.time_s,
                f"the drone {'is on the ground' if vehicle.landed else 'was last in the air'} "
                f"{math.dist(vehicle.position[:2], home[:2]):,.0f} m from home, "
                f"at {latitude:.6f}, {longitude:.6f}",
            )

    def _header(self, time_s: float) -> Header:
        setup = self._setup
        return Header(
            time_s=time_s,
            format_version=FORMAT_VERSION,
            software=f"uav-mec {version('uav-mec')}",
            started_utc=datetime.now(UTC).isoformat(timespec="seconds"),
            mission=setup.mission,
            scenario=setup.scenario,
            policy=setup.policy,
            model_sha256=setup.model_sha256,
            autopilot=setup.autopilot,
            site=setup.site,
            anchor=self._anchor,
            fence_m=self._preflight.fence,
            slot_s=setup.slot_s,
            slots=setup.slots,
            energy_source=self._energy_source,
            shadow=setup.start == "shadow",
            outline_m=airspace_of(setup.site).outline_m,
            rotor_power="HIL_POWER" in self._link.telemetry.bridge,
        )

    def _take_order(self, action: Action) -> str | None:
        ticker = self._ticker
        refusal = authority.refusal(action, ticker.state, ticker.vehicle(), ticker.config)
        if refusal is None and action != "handover":
            ticker.orders.append(action)
        elif refusal is None:
            if not self._checking.acquire(blocking=False):
                return "the checks for a handover are running"
            threading.Thread(target=self._check_for_handover, name="checks", daemon=True).start()
        return refusal

    def _check_for_handover(self) -> None:
        try:
            preflight, ticker = self._check(changing=True, last=True), self._ticker
            for failure in preflight.failures:
                self._journal.event(ticker.vehicle().time_s, f"no handover: {failure}", "error")
            if not preflight.failures:
                ticker.config = self._config(preflight)
                ticker.orders.append("handover")
        finally:
            self._checking.release()


def _whereabouts(site: Site, anchor: Anchor) -> str:
    drawn, (low_m, high_m) = site.map, site.service_heights_m
    place = "{:.5f}, {:.5f}".format(*anchor.to_earth(*site.start_m[:2]))
    words = f"over the {site.size_m:g} m square around {place}"
    if drawn.boundary_m:
        hectares = shapely.Polygon(airspace_of(site).outline_m).area / 1e4
        words = f"over {hectares:.3g} ha inside the drawn boundary, with home at {place}"
    counts = {"no-fly zone": len(drawn.zones_m), "building": len(drawn.buildings)}
    if known := [f"{n:,} {name}{'s' * (n > 1)}" for name, n in counts.items() if n]:
        words += f", clear of {' and '.join(known)}"
    return f"at {low_m:g} to {high_m:g} m {words}" if site.free_altitude else words


def run(setup: Setup) -> Ending:
    """Fly one mission. Call it on the main thread: a signal makes the drone return."""
    on_stop(signal.default_int_handler)
    with Listener(
        setup.devices_endpoint, setup.keys, ("device", "server"), wire.MAX_MESSAGE_BYTES
    ) as listener:
        setup.say(f"connecting to {setup.autopilot} at {setup.url}")
        with Link(setup.url, setup.via, system_id=setup.system_id) as link:
            return Agent(setup, link, listener).run()
