"""The pages that follow a flight, so that the station stays until each has heard how it ended."""

import threading
import time

_GONE_S = 10.0  # a page gives up on an answer after as long


class Audience:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._untold: dict[str, float] = {}  # when each page last asked

    def asked(self, page: str) -> None:
        now = time.monotonic()
        with self._changed:
            self._untold = self._recent(now) | {page: now}

    def told(self, page: str) -> None:
        with self._changed:
            self._untold.pop(page, None)
            self._changed.notify_all()

    def wait_until_told(self, limit_s: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._recent(time.monotonic()), limit_s)

    def _recent(self, now: float) -> dict[str, float]:
        return {page: at for page, at in self._untold.items() if now - at < _GONE_S}
