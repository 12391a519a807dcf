"""The mission's state machine: one pure step for each tick."""

import math
from collections.abc import Callable

from uav_agent.flight import authority, battery
from uav_agent.flight.limiter import aimed_heights_m, climbing, limit, route, towards
from uav_agent.flight.state import (
    COMPLETED,
    FLYING,
    SENDING,
    FlightConfig,
    FlightState,
    Inputs,
    Phase,
    Step,
)
from uav_agent.flight.vehicle import OFFBOARD, RETURN, Command

DEVICE_WAIT_S = 60.0
OFFER_S = 30.0
SILENCE_S = 30.0  # without any device, before it returns
FAULT_S = 3.0  # without an answer from the policy, likewise
_PRESTREAM_S = 1.0
_RETRY_S = 0.3
_ANSWER_S = 10.0  # for the autopilot to do as it was asked
_LINK_GONE_S = 10.0
_AT_HOME_M = 15.0  # PX4's default radius of arrival, and an error of the GPS
_STILL = (0.0, 0.0)


def step(state: FlightState, inputs: Inputs, config: FlightConfig) -> Step:
    """The next state, and what to send. Call it just before sending, with fresh inputs."""
    vehicle = inputs.vehicle
    if inputs.order and authority.refusal(inputs.order, state, vehicle, config):
        inputs = inputs._replace(order=None)
    if state.phase in SENDING and (cause := authority.loss(state, inputs, config)):
        result = Step(_release(state, inputs, cause))
    elif state.phase in (Phase.WAITING, Phase.SHADOWING) and (cause := _vanished(state, inputs)):
        result = Step(_release(state, inputs, cause, Phase.DONE))
    else:
        result = _PHASES[state.phase](state, inputs, config)
    return result._replace(
        state=result.state._replace(
            tick_s=vehicle.time_s,
            tick_now_s=inputs.now_s,
            commanded_s=vehicle.time_s if result.command else result.state.commanded_s,
            drain=battery.follow(state.drain, vehicle, config.way_home),
            home=state.home or (vehicle.home if result.state.phase in FLYING else None),
        )
    )


def _vanished(state: FlightState, inputs: Inputs) -> str | None:
    if inputs.vehicle.time_s < state.tick_s:
        return "the autopilot restarted"
    silent = inputs.now_s - inputs.vehicle.heartbeat_heard_s > _LINK_GONE_S
    return "the autopilot's telemetry stopped" if silent else None


def _enter(state: FlightState, phase: Phase, inputs: Inputs) -> FlightState:
    return state._replace(
        phase=phase, since_s=inputs.vehicle.time_s, since_now_s=inputs.now_s, commanded_s=-1e9
    )


def _release(
    state: FlightState, inputs: Inputs, cause: str, phase: Phase = Phase.REPORTING
) -> FlightState:
    """Give up control. The first cause is the flight's outcome."""
    return _enter(state, phase, inputs)._replace(outcome=state.outcome or cause)


def _leave(
    state: FlightState, inputs: Inputs, config: FlightConfig, cause: str, land: bool = False
) -> Step:
    command = Command.LAND if land or state.phase is Phase.ARMING else Command.RETURN
    state = _release(state, inputs, cause, Phase.LEAVING)._replace(exit=command)
    return _leaving(state, inputs, config)


def _elapsed_s(state: FlightState, inputs: Inputs) -> float:
    return inputs.vehicle.time_s - state.since_s


def _retry(state: FlightState, inputs: Inputs, command: Command) -> Command | None:
    return command if inputs.vehicle.time_s - state.commanded_s >= _RETRY_S else None


def _stay(
    state: FlightState, inputs: Inputs, config: FlightConfig, command: Command | None = None
) -> Step:
    here = inputs.vehicle.position
    target = limit(_STILL, here.z, inputs.vehicle, config.site, here)
    return Step(state._replace(start=here), target, command)


def _starting(state: FlightState, inputs: Inputs, config: FlightConfig) -> Step:
    if config.start == "shadow":
        return Step(_enter(state, Phase.SHADOWING, inputs))
    if inputs.vehicle.armed or config.start == "found armed":
        return Step(_release(state, inputs, "the drone was already armed"))
    return _waiting(_enter(state, Phase.WAITING, inputs), inputs, config)


def _waiting(state: FlightState, inputs: Inputs, config: FlightConfig) -> Step:
    if inputs.stop:
        return Step(_release(state, inputs, "interrupted", Phase.DONE))
    if config.start == "handover":
        return Step(_enter(state, Phase.OFFERING, inputs) if inputs.order else state)
    if inputs.vehicle.armed:
        return Step(_release(state, inputs, "someone else armed the drone"))
    fault = inputs.guidance.fault
    if inputs.guidance.has_devices and not fault:
        if cause := _obstacle(inputs, config):
            return Step(_release(state, inputs, cause, Phase.DONE))
        return Step(_enter(state, Phase.SELECTING, inputs))
    if inputs.now_s - state.since_now_s > DEVICE_WAIT_S:
        cause = f"the policy failed: {fault}" if fault else "no device reported"
        return Step(_release(state, inputs, cause, Phase.DONE))
    return Step(state)


def _obstacle(inputs: Inputs, config: FlightConfig) -> str | None:
    """What forbids a flight, though the checks before it had passed."""
    if config.needs_radio and not inputs.vehicle.has_radio:
        return "the radio is off"  # if it is off at arming, PX4 has no failsafe for it
    if inputs.guidance.has_devices and (z_m := inputs.guidance.point.z) > config.highest_m:
        return f"the service needs a height of {z_m:.0f} m; raise GF_MAX_VER_DIST"
    height_m = config.site.altitude_m - inputs.vehicle.home.z
    return battery.reason_to_stay(inputs.vehicle, config.way_home, height_m)


def _selecting(state: FlightState, inputs: Inputs, config: FlightConfig) -> Step:
    vehicle, elapsed_s = inputs.vehicle, _elapsed_s(state, inputs)
    if vehicle.armed:
        return Step(_release(state, inputs, "someone else armed the drone"))
    if inputs.stop or elapsed_s > _ANSWER_S:
        cause = "interrupted" if inputs.stop else "the autopilot refused Offboard"
        return Step(_release(state, inputs, cause, Phase.DONE))
    if elapsed_s < _PRESTREAM_S:
        return _stay(state, inputs, config)
    if vehicle.mode == vehicle.intended_mode == OFFBOARD:
        return _stay(_enter(state, Phase.ARMING, inputs), inputs, config)
    return _stay(state, inputs, config, _retry(state, inputs, Command.OFFBOARD))


def _arming(state: FlightState, inputs: Inputs, config: FlightConfig) -> Step:
    if cause := "interrupted" if inputs.stop else _obstacle(inputs, config):
        return _leave(state, inputs, config, cause)
    if inputs.vehicle.armed:
        return _stay(_enter(state, Phase.CLIMBING, inputs), inputs, config)
    if _elapsed_s(state, inputs) > _ANSWER_S:
        why = inputs.vehicle.why_not_arm or "it gave no reason, but QGroundControl shows it"
        return _leave(state, inputs, config, f"the autopilot refused to arm: {why}")
    return _stay(state, inputs, config, _retry(state, inputs, Command.ARM))


def _offering(state: FlightState, inputs: Inputs, config: FlightConfig) -> Step:
    vehicle = inputs.vehicle
    if vehicle.mode == vehicle.intended_mode == OFFBOARD and vehicle.armed:
        state = _enter(state, Phase.CLIMBING, inputs)._replace(start=vehicle.position)
        return _flying(state, inputs, config)
    if inputs.stop:
        return Step(_release(state, inputs, "interrupted", Phase.DONE))
    if vehicle.intended_mode == OFFBOARD:  # more setpoints would end that failsafe
        return Step(_release(state, inputs, f"Offboard lost to a failsafe ({vehicle.mode})"))
    if authority.handover_obstacle(vehicle, config.site) or _elapsed_s(state, inputs) >= OFFER_S:
        return Step(_enter(state, Phase.WAITING, inputs))
    return _stay(state, inputs, config)


def _flying(state: FlightState, inputs: Inputs, config: FlightConfig) -> Step:
    vehicle, guidance, site = inputs.vehicle, inputs.guidance, config.site
    floor_m, ceiling_m = aimed_heights_m(site, vehicle)
    point = guidance.point._replace(z=min(max(guidance.point.z, floor_m), ceiling_m))
    inputs = inputs._replace(guidance=guidance._replace(point=point))
    state = _keep_count(state, inputs)
    if cause := _reason_to_leave(state, inputs, config):
        # Land straight down only over the point of take-off, where nobody stands.
        over_home = state.phase is Phase.CLIMBING and config.start == "takeoff"
        land = inputs.order == "land" or (over_home and inputs.order != "return")
        return _leave(state, inputs, config, cause, land)

    velocity, z_m, climb_m_s, aim_m = _STILL, point.z, 0.0, None
    if state.phase is Phase.CLIMBING and state.start and not vehicle.landed:
        velocity = towards(state.start, vehicle, site)  # or wind would carry it towards a wall
    if state.hold_z_m is not None:
        z_m = state.hold_z_m
    elif state.phase is Phase.CLIMBING:
        z_m = min(site.altitude_m, ceiling_m)
        if vehicle.position.z > z_m - 1:
            state = _enter(state, Phase.TRANSIT, inputs)
    else:
        velocity = guidance.velocity or route(point, vehicle, site)
        if guidance.climb_m_s is not None and site.free_altitude:
            if state.aim_m is not None:
                aim_m = state.aim_m + state.climb_m_s * (vehicle.time_s - state.tick_s)
            climb_m_s, aim_m, z_m = climbing(guidance.climb_m_s, aim_m, vehicle, site)
        if state.phase is Phase.TRANSIT and _has_arrived(state, inputs):
            state = _enter(state, Phase.SERVING, inputs)._replace(start=None)
    target = limit(velocity, z_m, vehicle, site, state.start, climb_m_s)
    return Step(state._replace(aim_m=aim_m, climb_m_s=climb_m_s), target)


def _keep_count(state: FlightState, inputs: Inputs) -> FlightState:
    """Take a Hold or a Resume, and move the timers on."""
    guidance, dt_s = inputs.guidance, inputs.vehicle.time_s - state.tick_s
    held = inputs.order == "hold" or (state.held and inputs.order != "resume")
    near = math.dist(inputs.vehicle.position, guidance.point) < 5
    unguided = state.phase is not Phase.CLIMBING and (guidance.fault or not guidance.has_devices)
    hold_z_m = inputs.vehicle.position.z if state.hold_z_m is None else state.hold_z_m
    return state._replace(
        held=held,
        hold_z_m=hold_z_m if held or unguided else None,
        since_s=state.since_s + dt_s * held,
        near_s=state.near_s + dt_s * near,
        silent_s=0.0 if guidance.has_devices else state.silent_s + dt_s,
        # A good answer pays off less than a fault adds, so a flickering fault counts too.
        faulty_s=max(0.0, state.faulty_s + (dt_s if guidance.fault else -dt_s / 4)),
    )


def _has_arrived(state: FlightState, inputs: Inputs) -> bool:
    """At rest over the point. Gusts never allow that, so the test loosens with time."""
    vehicle, slack = inputs.vehicle, 1 + max(0.0, state.near_s - 10) / 4
    distance_m = math.dist(vehicle.position, inputs.guidance.point)
    return distance_m < 0.7 * slack and math.hypot(*vehicle.velocity) < 0.3 * slack


def _reason_to_leave(state: FlightState, inputs: Inputs, config: FlightConfig) -> str | None:
    site = config.site
    way_s = 2 * site.ceiling_m + 4 * (site.size_m + 100) / site.max_speed_m_s
    allowed_s = {Phase.CLIMBING: 30 + site.altitude_m, Phase.TRANSIT: way_s}
    # A service too short for the time-out must not pass as whole when it had nobody to serve.
    unserved = inputs.guidance.finished and state.silent_s > _elapsed_s(state, inputs) / 2
    reasons = {
        COMPLETED: inputs.guidance.finished and not unserved,
        "interrupted": inputs.stop,
        f"the operator ordered {inputs.order}": inputs.order in ("return", "land"),
        battery.reason_to_return(state.drain, inputs.vehicle, config.way_home): True,
        _obstacle(inputs, config): True,
        "all devices fell silent": state.silent_s > SILENCE_S or unserved,
        f"the policy failed: {inputs.guidance.fault}": state.faulty_s > FAULT_S,
        f"{state.phase} took too long": (
            _elapsed_s(state, inputs) > allowed_s.get(state.phase, math.inf)
        ),
    }
    return next((reason for reason, applies in reasons.items() if reason and applies), None)


def _leaving(state: FlightState, inputs: Inputs, config: FlightConfig) -> Step:
    """Reached only while Offboard is both the current and the intended mode."""
    vehicle, elapsed_s = inputs.vehicle, _elapsed_s(state, inputs)
    if elapsed_s > _ANSWER_S or (not vehicle.armed and elapsed_s > 1.5):  # a heartbeat is late
        return Step(_enter(state, Phase.REPORTING, inputs))
    return Step(
        state, None, _retry(state, inputs, Command.DISARM if vehicle.landed else state.exit)
    )


def _shadowing(state: FlightState, inputs: Inputs, config: FlightConfig) -> Step:
    if inputs.guidance.finished or inputs.stop:
        cause = COMPLETED if inputs.guidance.finished else "interrupted"
        return Step(_release(state, inputs, cause, Phase.DONE))
    return Step(state)


def _reporting(state: FlightState, inputs: Inputs, config: FlightConfig) -> Step:
    vehicle = inputs.vehicle
    link_gone = inputs.now_s - vehicle.heartbeat_heard_s > _LINK_GONE_S
    over = inputs.stop or link_gone or not vehicle.armed
    if not vehicle.landed:
        state = state._replace(returning=vehicle.mode == RETURN)
    if not vehicle.armed and state.returning and state.home and state.outcome == COMPLETED:
        away_m = math.dist(vehicle.position[:2], state.home[:2])
        if away_m > _AT_HOME_M:
            state = state._replace(outcome=f"Return landed {away_m:,.0f} m from home")
    return Step(_enter(state, Phase.DONE, inputs) if over else state)


_PHASES: dict[Phase, Callable[[FlightState, Inputs, FlightConfig], Step]] = {
    Phase.STARTING: _starting,
    Phase.WAITING: _waiting,
    Phase.SELECTING: _selecting,
    Phase.ARMING: _arming,
    Phase.OFFERING: _offering,
    **dict.fromkeys(FLYING, _flying),
    Phase.SHADOWING: _shadowing,
    Phase.LEAVING: _leaving,
    Phase.REPORTING: _reporting,
    Phase.DONE: lambda state, *_: Step(state),
}
