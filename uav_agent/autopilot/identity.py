"""Who is on a link: which parties are vehicles, which one is meant, and whether it will do."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from uav_agent.errors import InputError, RunError, option

Fields = Mapping[str, Any]

AUTOPILOT_COMPONENT = 1
OLDEST_PX4 = 1, 16  # before it, most boards' firmware has no CURRENT_MODE, which rule 2 needs
# PX4 SITL's hardware id is the text SIMULATIONID0000. It sends the middle eight letters as a
# number, plus its system id less one.
SITL_UID = int.from_bytes(b"ONIDLATI", "little")

_PX4, _NO_AUTOPILOT = 12, 8  # MAV_AUTOPILOT
_FIRMWARES = {_PX4: "PX4", 3: "ArduPilot"}
_HIL = 32  # MAV_MODE_FLAG
# MAV_TYPE. A tracker, station, companion, gimbal, ADS-B receiver, camera, charger, FLARM and so on.
_EQUIPMENT = {5, 6, 18, 26, 27, 30, 31, 32, 33, 34, 36, 37, 38, 39, 40, 41, 42, 44}
_MULTIROTORS = {
    2: "quadrotor",
    13: "hexarotor",
    14: "octorotor",
    15: "tricopter",
    29: "dodecarotor",
    35: "decarotor",
    43: "multirotor",
}
_AIRFRAMES = {
    **_MULTIROTORS,
    1: "fixed wing",
    **dict.fromkeys((3, 4), "helicopter"),
    10: "rover",
    **dict.fromkeys(range(19, 26), "VTOL"),
}
_FLASH = f"flash PX4 {OLDEST_PX4[0]}.{OLDEST_PX4[1]} or later"


class _CurableError(Exception):
    def __init__(self, found: str, cure: str) -> None:
        super().__init__(found, cure)
        self.found, self.cure = found, cure

    def __str__(self) -> str:
        return f"{self.found}; {self.cure}"


class ChoiceError(_CurableError, InputError):
    """It is not clear which vehicle is meant."""


class UnfitAutopilotError(_CurableError, RunError):
    """The agent cannot work with what is at the other end of the link."""


class VehicleIdentity(NamedTuple):
    """A vehicle, as its heartbeat describes it."""

    system_id: int
    firmware_id: int
    airframe_id: int
    in_hil: bool  # then PX4 locks its real outputs

    @property
    def firmware(self) -> str:
        return _FIRMWARES.get(self.firmware_id, f"MAV_AUTOPILOT {self.firmware_id}")

    @property
    def airframe(self) -> str:
        return _AIRFRAMES.get(self.airframe_id, f"vehicle of MAV_TYPE {self.airframe_id}")

    @property
    def is_multirotor(self) -> bool:
        return self.airframe_id in _MULTIROTORS

    def __str__(self) -> str:
        return f"system {self.system_id} ({self.firmware} {self.airframe})"


def identify(system_id: int, component_id: int, heartbeat: Fields) -> VehicleIdentity | None:
    """The vehicle that sent a heartbeat, or None if the sender is something else."""
    firmware_id, airframe_id = heartbeat["autopilot"], heartbeat["type"]
    is_autopilot = component_id == AUTOPILOT_COMPONENT and firmware_id != _NO_AUTOPILOT
    if not is_autopilot or airframe_id in _EQUIPMENT:
        return None
    return VehicleIdentity(system_id, firmware_id, airframe_id, bool(heartbeat["base_mode"] & _HIL))


def listed(vehicles: Mapping[int, VehicleIdentity]) -> str:
    return " and ".join(str(vehicle) for vehicle in sorted(vehicles.values()))


def choice_cure() -> str:
    return f"choose one with {option('system_id')}"


def insist_on_one(vehicles: Mapping[int, VehicleIdentity]) -> None:
    if len(vehicles) > 1:
        raise ChoiceError(f"the link has several vehicles: {listed(vehicles)}", choice_cure())


def insist_on_px4(vehicle: VehicleIdentity) -> None:
    if vehicle.firmware_id != _PX4:
        raise UnfitAutopilotError(f"this is {vehicle.firmware}, and only PX4 is supported", _FLASH)


def insist_on_version(flight_sw_version: int) -> None:
    """A build from a checkout without tags calls itself 0.0.0, and may be of any age."""
    major, minor, patch, _ = flight_sw_version.to_bytes(4)
    if (0, 0) < (major, minor) < OLDEST_PX4:
        raise UnfitAutopilotError(f"this is PX4 {major}.{minor}.{patch}, which is too old", _FLASH)
