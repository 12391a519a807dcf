"""What PX4 has to say to the operator.

PX4 sends STATUSTEXT only where it hears a ground station. Posing as one would keep its data-link
failsafe from ever firing. Its events go to every link, as numbers. MAVSDK turns them into text with
a dictionary that it fetches from the autopilot once for each firmware.
"""

import re
import time
from collections import deque
from typing import Any

_WARNING, _ERROR = 4, 3  # MAV_SEVERITY: lower is worse
_REPEAT_S = 10.0
_REMEMBERED = 64


class Remarks:
    def __init__(self) -> None:
        self.unread: deque[str] = deque(maxlen=32)
        self.objections: tuple[str, ...] | None = None  # to arming; None until PX4 has reported
        self._denial: str | None = None
        self._said_s: dict[str, float] = {}

    @property
    def why_not_arm(self) -> str | None:
        return "; ".join(self.objections or ()) or self._denial

    def take_text(self, severity: int, text: str) -> None:
        """PX4 ends a text with a tab if an event says the same."""
        if not (text.endswith("\t") and self.objections is not None):
            self._take(severity, text)

    def take_event(self, event: Any, _: object) -> None:
        self._take(event.log_level, event.message)

    def take_report(self, report: Any, _: object) -> None:
        mode, known = report.current_mode_intention, self.objections
        errors = (_plain(p.message) for p in mode.problems if p.log_level <= _ERROR)
        self.objections = () if mode.can_arm_or_run else tuple(errors)
        for objection in self.objections if known is not None else ():  # the first is of its boot
            if objection not in (known or ()):
                self._take(_ERROR, objection)

    def _take(self, severity: int, text: str) -> None:
        text, now_s = _plain(text), time.monotonic()
        if severity > _WARNING or not text:
            return
        if denial := re.fullmatch("Arming denied: (.*)", text):
            self._denial = denial[1]
        if text not in self._said_s or now_s - self._said_s[text] > _REPEAT_S:
            self._said_s = dict([*self._said_s.items()][-_REMEMBERED:]) | {text: now_s}
            self.unread.append(f"the autopilot says: {text}")


def _plain(text: str) -> str:
    """One line, with nothing that a terminal would obey."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
