"""Another party on a MAVLink link: a vehicle that flies elsewhere, or a piece of equipment."""

import threading
import time

from sim_bridge.live.mavlink import MavLink

_ARMED = 128


class Neighbour:
    """Its clock is an hour ahead, it arms and disarms all the time, and it obeys nobody."""

    def __init__(self, url, system, autopilot, kind):
        self._link, self._kind = MavLink(url, system, 1), (kind, autopilot)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._link.close()

    def _run(self):
        started_s, armed = time.monotonic(), False
        while not self._stop.wait(0.1):
            armed = not armed
            time_ms = round((time.monotonic() - started_s + 3600) * 1000)
            self._link.mav.heartbeat_send(*self._kind, _ARMED * armed, 0, 3)
            self._link.mav.global_position_int_send(time_ms, 473977420, 85455940, 489400, *[0] * 5)
