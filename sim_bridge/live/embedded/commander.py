"""Arming, modes and failsafes, as PX4's commander decides them."""

from enum import Enum
from typing import NamedTuple

from sim_bridge.live.embedded.parameters import Parameters


class Mode(Enum):
    """PX4's main mode and sub-mode."""

    ALTITUDE = 2, 0
    POSITION = 3, 0
    TAKEOFF = 4, 2
    HOLD = 4, 3
    RETURN = 4, 5
    LAND = 4, 6
    OFFBOARD = 6, 0
    STABILIZED = 7, 0
    TERMINATION = 10, 0

    @property
    def custom_mode(self) -> int:
        return self.value[0] << 16 | self.value[1] << 24


MANUAL = (Mode.POSITION, Mode.ALTITUDE, Mode.STABILIZED)
_BY_SEVERITY = (*MANUAL, Mode.HOLD, Mode.RETURN, Mode.LAND, Mode.TERMINATION)
_NOT_FOR_ARMING = (Mode.RETURN, Mode.LAND, Mode.TERMINATION)
_WITHOUT_POSITION = (Mode.ALTITUDE, Mode.STABILIZED, Mode.TERMINATION)

# What each value of a failsafe's parameter selects. Disarming in the air counts as termination.
_STOP = Mode.TERMINATION
_ON_OFFBOARD_LOSS = dict(enumerate([*MANUAL, Mode.RETURN, Mode.LAND, Mode.HOLD, _STOP, _STOP]))
_ON_LINK_LOSS = {1: Mode.HOLD, 2: Mode.RETURN, 3: Mode.LAND, 5: _STOP, 6: _STOP}
_ON_BREACH = {2: Mode.HOLD, 3: Mode.RETURN, 4: _STOP, 5: Mode.LAND}
_ON_CRITICAL_BATTERY = {1: Mode.RETURN, 2: Mode.LAND, 3: Mode.RETURN}
_ON_EMPTY_BATTERY = {1: Mode.RETURN, 2: Mode.LAND, 3: Mode.LAND}
_EXCEPTION_BITS = {Mode.HOLD: 2, Mode.TAKEOFF: 2, Mode.OFFBOARD: 4}


class Facts(NamedTuple):
    position_valid: bool = False
    setpoints_arriving: bool = False
    radio: bool = False
    ground_station: bool = False
    fence_breached: bool = False
    battery_fraction: float = 1.0


class Commander:
    """Keeps the mode that was asked for apart from the mode that a failsafe imposes."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self.facts = Facts()
        self.armed = False
        self.mode = self.intended = self._after_disarming = Mode.HOLD
        self._failsafes: dict[str, Mode] = {}  # each stays until a mode is chosen
        self._overridden = False
        self._hold_until_s = 0.0
        self._radio_seen = False

    def can_run(self, mode: Mode) -> bool:
        facts = self.facts
        if mode in MANUAL:
            return facts.radio
        if mode is Mode.OFFBOARD and not facts.setpoints_arriving:
            return False
        return facts.position_valid

    @property
    def why_not_arm(self) -> str | None:
        facts, parameters = self.facts, self._parameters
        objections = {
            "no valid position estimate": not facts.position_valid,
            "not in this mode": self.intended in _NOT_FOR_ARMING or not self.can_run(self.intended),
            "no ground control station": parameters["NAV_DLL_ACT"] and not facts.ground_station,
            "low battery": facts.battery_fraction < parameters["BAT_CRIT_THR"],
            "outside the geofence": facts.fence_breached,
        }
        return next((objection for objection, applies in objections.items() if applies), None)

    @property
    def can_arm(self) -> bool:
        return self.why_not_arm is None

    def arm(self) -> None:
        self.armed = True
        self._radio_seen = self.facts.radio

    def disarm(self) -> None:
        # This can be Takeoff or Offboard, which a bare arm command then flies again.
        self.mode = self.intended = self._after_disarming
        self.armed = self._overridden = False
        self._failsafes.clear()

    def select(self, mode: Mode, force: bool = False) -> bool:
        """Anyone's choice of mode, which overrides a failsafe or a pilot."""
        if self.armed and (self.mode is Mode.TERMINATION or not (force or self.can_run(mode))):
            return False
        self.intended = mode
        self._overridden = True
        if mode not in _NOT_FOR_ARMING:
            self._after_disarming = mode
        return True

    def move_sticks(self) -> None:
        bit = 2 if self.mode is Mode.OFFBOARD else 1
        if (
            self.armed
            and self.mode not in MANUAL
            and int(self._parameters["COM_RC_OVERRIDE"]) & bit
        ):
            self.select(Mode.POSITION)

    def update(self, facts: Facts, now_s: float) -> None:
        self.facts = facts
        self._radio_seen |= facts.radio
        if not self.armed:
            self.mode = self.intended
        elif self.mode is not Mode.TERMINATION:
            imposed = [mode for mode in (self._failsafe(now_s), self._fallback()) if mode]
            mode = max(imposed, key=_BY_SEVERITY.index, default=self.intended)
            if not facts.position_valid and mode not in _WITHOUT_POSITION:
                mode = Mode.ALTITUDE if mode is Mode.POSITION else Mode.LAND
            self.mode = mode

    def _fallback(self) -> Mode | None:
        """Offboard loss leaves no mark: one setpoint ends it, whatever it had begun."""
        if self.intended is Mode.OFFBOARD and not self.can_run(Mode.OFFBOARD):
            return _ON_OFFBOARD_LOSS.get(int(self._parameters["COM_OBL_RC_ACT"]), Mode.POSITION)
        return None

    def _failsafe(self, now_s: float) -> Mode | None:
        causes = self._causes()
        if causes.keys() - self._failsafes.keys():
            self._overridden = False
            if self.mode is self.intended:
                self._hold_until_s = now_s + self._parameters["COM_FAIL_ACT_T"]
        self._failsafes = causes if self._overridden else self._failsafes | causes
        if self._overridden or not self._failsafes:
            return None
        worst = max(self._failsafes.values(), key=_BY_SEVERITY.index)
        if worst is Mode.RETURN and self.intended in (Mode.RETURN, Mode.LAND):
            return None
        return Mode.HOLD if now_s < self._hold_until_s and worst is not _STOP else worst

    def _causes(self) -> dict[str, Mode]:
        facts, parameters = self.facts, self._parameters
        excepted = _EXCEPTION_BITS.get(self.intended, 0)
        radio_lost = self._radio_seen and not facts.radio
        radio_lost &= not int(parameters["COM_RCL_EXCEPT"]) & excepted
        link_lost = not facts.ground_station and self.intended is not Mode.LAND
        link_lost &= not int(parameters["COM_DLL_EXCEPT"]) & excepted
        empty = facts.battery_fraction < parameters["BAT_EMERGEN_THR"]
        critical = facts.battery_fraction < parameters["BAT_CRIT_THR"]
        return {
            name: action
            for active, name, actions in (
                (radio_lost, "NAV_RCL_ACT", _ON_LINK_LOSS),
                (link_lost, "NAV_DLL_ACT", _ON_LINK_LOSS),
                (facts.fence_breached, "GF_ACTION", _ON_BREACH),
                (critical, "COM_LOW_BAT_ACT", _ON_EMPTY_BATTERY if empty else _ON_CRITICAL_BATTERY),
            )
            if active and (action := actions.get(int(parameters[name])))
        }
