"""Rule 2: whether the agent still has the drone, and which orders it can take."""

from typing import get_args

from uav_agent.errors import option
from uav_agent.flight import hazards
from uav_agent.flight.state import FLYING, IN_OFFBOARD, FlightConfig, FlightState, Inputs, Phase
from uav_agent.flight.vehicle import HOLD, OFFBOARD, POSITION, Vehicle
from uav_agent.records import Action
from uav_agent.site import Site

STALE_S = 0.5
_MODE_STALE_S = 1.5  # PX4 sends CURRENT_MODE on a change, and otherwise twice a second


def loss(state: FlightState, inputs: Inputs, config: FlightConfig) -> str | None:
    """Why nothing more may be sent, if that is so."""
    vehicle, now_s = inputs.vehicle, inputs.now_s
    telemetry_gap_s = now_s - vehicle.position_heard_s
    tick_gap_s = now_s - state.tick_now_s
    if state.phase in IN_OFFBOARD and vehicle.mode != OFFBOARD:
        cause = "a failsafe" if vehicle.intended_mode == OFFBOARD else "a mode change"
        return f"Offboard lost to {cause} ({vehicle.mode})"
    if state.phase in IN_OFFBOARD and vehicle.intended_mode != OFFBOARD:
        return f"Offboard lost to a mode change ({vehicle.intended_mode})"
    if not vehicle.position_valid:
        return "the position estimate was lost"
    if tick_gap_s >= 2 * STALE_S:  # after a freeze the telemetry looks old too
        return f"the agent stalled for {tick_gap_s:.1f} s"
    # Ticks follow the telemetry, so they stop with it, and up to a slot before its last message.
    silence_s = STALE_S / 2 if tick_gap_s >= STALE_S else STALE_S
    if telemetry_gap_s >= silence_s or now_s - vehicle.mode_heard_s >= _MODE_STALE_S:
        return "the autopilot's telemetry stopped"
    if tick_gap_s >= STALE_S or not 0 <= vehicle.time_s - state.tick_s < config.offboard_loss_s / 2:
        return "the agent's ticks fell behind"
    if state.phase in FLYING and not vehicle.armed:
        return "the drone was disarmed"
    return None


def handover_obstacle(vehicle: Vehicle, site: Site) -> str | None:
    if not vehicle.armed or vehicle.landed:
        return "the pilot must take off first"
    if vehicle.mode != vehicle.intended_mode:
        return f"a failsafe is active ({vehicle.mode})"
    if vehicle.mode not in (POSITION, HOLD):
        return f"the pilot must select Position or Hold, not {vehicle.mode}"
    return hazards.against_taking_over(vehicle, site)


def refusal(
    action: Action, state: FlightState, vehicle: Vehicle, config: FlightConfig
) -> str | None:
    """Why the operator's order cannot be taken now, if it cannot."""
    if state.outcome is not None:
        return f"the agent has given up control: {state.outcome}"
    if config.start == "shadow":
        return "in shadow mode the agent sends nothing"
    if action == "handover":
        if config.start != "handover":
            return f"the agent was not started with {option('handover', True)}"
        waiting = state.phase is Phase.WAITING
        return handover_obstacle(vehicle, config.site) if waiting else "the handover has begun"
    if state.phase not in FLYING:
        return f"the agent is not flying the drone ({state.phase})"
    if action == "land":
        return hazards.against_landing(vehicle, config.site)
    if action == "resume" and not state.held:
        return "the drone is not on hold"
    return "the drone is on hold" if action == "hold" and state.held else None


def refusals(state: FlightState, vehicle: Vehicle, config: FlightConfig) -> dict[Action, str]:
    reasons = {action: refusal(action, state, vehicle, config) for action in get_args(Action)}
    return {action: reason for action, reason in reasons.items() if reason}
