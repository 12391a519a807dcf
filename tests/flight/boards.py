"""PX4 SITL standing in for a flight controller in HIL mode, at the end of a serial cable."""

import contextlib
import select
import socket
import threading
import time

from sim_bridge.live.mavlink import dialect, parse_url
from sim_bridge.live.px4 import Px4, find_px4
from tests.flight.cable import Cable

_IMU = 0x3F
_NO_BATTERY = {"SIM_BAT_ENABLE": 0, "CBRK_SUPPLY_CHK": 894281}  # as on a board with airframe 1100


class _Clock:
    """SITL has no clock but its simulator's TCP link, and takes its first IMU from there.

    So that link gets the wall clock each millisecond, and a copy of the IMU that is on the cable.
    The barometer, magnetometer, GPS and motors use only the cable.
    """

    def __init__(self):
        self.server = socket.create_server(("127.0.0.1", 0))
        self._imu = None
        self._parser = dialect.MAVLink(None)
        self._parser.robust_parsing = True
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def tap(self, data):
        for m in self._parser.parse_buffer(data) or ():
            if m.get_type() == "HIL_SENSOR":
                self._imu = m.xacc, m.yacc, m.zacc, m.xgyro, m.ygyro, m.zgyro

    def _run(self):
        while not select.select([self.server], [], [], 0.1)[0]:
            if self._stop.is_set():
                return
        codec = dialect.MAVLink(None, 1, 51)
        with self.server.accept()[0] as px4, contextlib.suppress(ConnectionError):
            px4.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            started_s, time_ms = time.monotonic(), 0
            while not self._stop.wait(max(0.0, started_s + time_ms / 1000 - time.monotonic())):
                time_ms += 1
                imu = self._imu if time_ms % 4 == 0 else None
                fields = *(imu or [0] * 6), *[0] * 7, _IMU if imu else 0
                px4.sendall(codec.hil_sensor_encode(time_ms * 1000, *fields).pack(codec))
                with contextlib.suppress(BlockingIOError):
                    px4.recv(65536, socket.MSG_DONTWAIT)

    def close(self):
        self._stop.set()
        self._thread.join()
        self.server.close()


def _start_in_hil(px4):
    """As a board's start-up script does when SYS_HITL is set."""
    px4.edit("rcS", "commander start", "commander start -h")
    px4.edit("rcS", "sensors start", "sensors start -h")
    px4.edit("rcS", "pwm_out_sim start -m sim", "pwm_out_sim start -m hil")


@contextlib.contextmanager
def hitl_board(px4_path, links=(), sys_hitl=1):
    """A board with SYS_HITL 1. Gives the cable, whose second end is free."""
    with (
        contextlib.closing(_Clock()) as clock,
        Cable(921_600, clock.tap) as cable,
        Px4(find_px4(px4_path)) as px4,
    ):
        px4.edit("px4-rc.mavlinksim", "$((4560+px4_instance))", str(clock.server.getsockname()[1]))
        if sys_hitl:
            _start_in_hil(px4)
        px4.edit("px4-rc.mavlinksim", "EKF2_GPS_DELAY 10", "EKF2_GPS_DELAY 110")
        parameters = {"SIM_BAT_ENABLE": 0, "EKF2_MULTI_IMU": 0, "SENS_IMU_MODE": 1}
        port = parse_url(cable.urls[0]).device
        px4.start(
            links,
            model="none_iris",
            parameters=parameters | {"SYS_HITL": sys_hitl},
            commands=[f"mavlink start -d {port} -b 921600 -m minimal -r 40000"],
        )
        yield cable


@contextlib.contextmanager
def sih_board(px4_path, links=()):
    """The same for SYS_HITL 2, where PX4 runs its own physics."""
    with Cable(921_600) as cable, Px4(find_px4(px4_path)) as px4:
        _start_in_hil(px4)
        px4.start([cable.urls[0], *links], parameters={"SYS_HITL": 2, **_NO_BATTERY})
        yield cable
