"""Feeds a flight controller over a serial port, in real time."""

import select
import time
from collections.abc import Callable

from sim_bridge.live.hil.aircraft import Aircraft
from sim_bridge.live.hil.pace import Pace
from sim_bridge.live.hil.peers import SIMULATOR_COMPONENT, Peers
from sim_bridge.live.mavlink import MavLink, Message, Serial, dialect, parse_url, unpack_parameter
from uav_agent.autopilot.identity import VehicleIdentity, identify, insist_on_px4
from uav_agent.errors import InputError, RunError

GPS_DELAY_S = 0.11  # what a board expects: the default of EKF2_GPS_DELAY

_LEAST_BAUD = 460_800
_ANSWER_S = 15.0
_SILENCE_S = 5.0
_CURE = (
    "Take the propellers off, set SYS_AUTOSTART to 1001 (HIL Quadcopter X) and SYS_HITL to 1, "
    "and reboot it"
)


def open_board(url: str) -> MavLink:
    address = parse_url(url)
    if not isinstance(address, Serial):
        raise InputError(f"{url} is not a board's port; write serial://DEVICE:921600")
    if address.baud < _LEAST_BAUD:
        raise InputError(
            f"{address.baud} baud cannot carry the 19 kB/s of sensors and motors; "
            f"use USB or a port set to 921600, and write serial://{address.device}:921600"
        )
    return MavLink(url, system=1, component=SIMULATOR_COMPONENT)


def refusal(heartbeat: Message, sys_hitl: int) -> str | None:
    """Why a board must not be fed, if so."""
    if sys_hitl == 2:
        return (
            "SYS_HITL is 2: the board runs its own physics (SIH), so fly it without the bridge. "
            f"Or: {_CURE}"
        )
    if sys_hitl != 1:
        return f"the board is not in HIL mode (SYS_HITL is {sys_hitl}). {_CURE}"
    if not heartbeat.base_mode & dialect.MAV_MODE_FLAG_HIL_ENABLED:
        return f"SYS_HITL is 1, but the board's heartbeat lacks the HIL flag. {_CURE}"
    if heartbeat.base_mode & dialect.MAV_MODE_FLAG_SAFETY_ARMED:
        return "the board is armed, and our aircraft starts on the ground; disarm or reboot it"
    return None


def admit(board: MavLink, going: Callable[[], bool]) -> int:
    """Make sure that the board is in HIL mode, before anything is fed. Gives its system id."""
    # PX4 starts MAVLink on USB only once it has heard a heartbeat.
    heartbeat = _ask(
        board,
        lambda: board.mav.heartbeat_send(0, dialect.MAV_AUTOPILOT_INVALID, 0, 0, 0),
        lambda message: _vehicle(message) is not None,
        going,
        f"no PX4 heartbeat on {board.url}; check the cable and baud rate, and close any other "
        "program that has the port, such as QGroundControl",
    )
    vehicle = _vehicle(heartbeat)
    assert vehicle is not None
    insist_on_px4(vehicle)
    system = vehicle.system_id
    value = _ask(
        board,
        lambda: board.mav.param_request_read_send(system, 1, b"SYS_HITL", -1),
        lambda m: (
            m.get_type() == "PARAM_VALUE"
            and (m.param_id, m.get_srcSystem()) == ("SYS_HITL", system)
        ),
        going,
        f"the board does not report SYS_HITL. {_CURE}",
    )
    if reason := refusal(heartbeat, int(unpack_parameter(value.param_value, value.param_type))):
        raise InputError(reason)
    return system


def feed(board: MavLink, aircraft: Aircraft, peers: Peers, going: Callable[[], bool]) -> Pace:
    """Fly an admitted board while `going()`, and pass all other traffic through."""
    pace = Pace()
    driven_s = time.monotonic() + _ANSWER_S  # its estimator must settle first
    while going():
        ready = select.select([board, *peers.links], [], [], pace.wait_s())[0]
        peers.pass_on(ready, board)
        for message in _receive(board) if board in ready else ():
            if message.get_type() == "HIL_ACTUATOR_CONTROLS":
                aircraft.drive(message)
                driven_s = time.monotonic()
            elif (vehicle := _vehicle(message)) and not vehicle.in_hil:
                raise RunError("the board has left HIL mode, so it is no longer fed")
            else:
                peers.tell_all(message)
        if pace.wait_s() == 0:
            for message in aircraft.step():
                board.mav.send(message)
            pace.stepped()
            peers.tell_agent(aircraft.drain())
        if time.monotonic() - driven_s > _SILENCE_S:
            raise RunError(_silence(aircraft))
    return pace


def _silence(aircraft: Aircraft) -> str:
    if aircraft.answers:
        return "the board has stopped sending motor commands; check its cable and power"
    return (
        "the board sends no motor commands. Set HIL_ACT_FUNC1 to 4 to the four motors, as airframe "
        "1001 does, and this port's MAV_n_RATE to 40000"
    )


def _vehicle(message: Message) -> VehicleIdentity | None:
    """The vehicle whose heartbeat this is, if it is one."""
    if message.get_type() != "HEARTBEAT":
        return None
    return identify(message.get_srcSystem(), message.get_srcComponent(), message.to_dict())


def _receive(board: MavLink, timeout_s: float = 0.0) -> list[Message]:
    try:
        return board.receive(timeout_s)
    except OSError:
        raise RunError(f"{board.url} was unplugged, or the board rebooted") from None


def _ask(
    board: MavLink,
    send: Callable[[], None],
    wanted: Callable[[Message], bool],
    going: Callable[[], bool],
    failure: str,
) -> Message:
    started_s = again_s = time.monotonic()
    while (now_s := time.monotonic()) < started_s + _ANSWER_S:
        if not going():
            raise RunError("stopped before the board had answered")
        if now_s >= again_s:
            send()
            again_s = now_s + 0.5
        for message in filter(wanted, _receive(board, 0.1)):
            return message
    raise RunError(failure)
