"""An independent witness of a flight, which can also play the pilot and the ground station."""

import itertools
import math
import select
import socket
import struct
import threading
import time
from collections import defaultdict

from sim_bridge.live.mavlink import MavLink, dialect
from tests.flight.breakdowns import STALL_S, Stall
from tests.flight.stored import polygon
from tests.support import wait_for
from uavmec.processes.supervisor import free_ports

# PX4's numbers, written out so that the stand-in is not judged by its own table.
POSITION, TAKEOFF, HOLD = 0x00030000, 0x02040000, 0x03040000
RETURN, LAND, OFFBOARD = 0x05040000, 0x06040000, 0x00060000
ALTITUDE = 0x00020000
SETPOINT = "SET_POSITION_TARGET_LOCAL_NED"
_ANY_PORT = "udpin://127.0.0.1:0"
_AUTOPILOT = dialect.MAVLink(None, 1, 1)
_METRES_A_DEGREE = 111_195


def sender_url(link):
    """The URL with which a peer reaches a listening link."""
    return link.url.replace("udpin", "udpout")


class Tap:
    """The agent's link. It records what the agent sends, and can be cut in either direction."""

    def __init__(self):
        self.links = self._autopilot, self._agent = MavLink(_ANY_PORT), MavLink(_ANY_PORT)
        self.autopilot_url, self.agent_url = map(sender_url, self.links)
        self.sent = []
        self.uplink = self.downlink = True
        self.rewrites = {}  # for a kind of message from the autopilot, the fields to change

    def send_to_a_port(self):
        """Let the agent listen, so that others can send to it too. Gives its URL."""
        url = f"udpin://127.0.0.1:{free_ports(socket.SOCK_DGRAM, 1)[0]}"
        self._agent = MavLink(url.replace("udpin", "udpout"))
        self.links += (self._agent,)
        return url

    def pump(self, time_s):
        for data in self._agent.read():
            if self.uplink:
                self._autopilot.write(data)
            for message in self._agent.decode(data):
                message.seen_s = time_s
                self.sent.append(message)
        for data in self._autopilot.read():
            if self.downlink:
                self._agent.write(self._rewritten(data) if self.rewrites else data)

    def _rewritten(self, data):
        packets = []
        for message in self._autopilot.decode(data):
            fields = self.rewrites.get(message.get_type(), {})
            vars(message).update(fields)
            packets.append(message.pack(_AUTOPILOT) if fields else message.get_msgbuf())
        return b"".join(packets)

    def setpoints(self, since_s=0):
        return [m for m in self.sent[:] if m.get_type() == SETPOINT and m.seen_s >= since_s]

    def commands(self, since_s=0):
        """All but requests for information, each as its number and first three parameters."""
        return [
            (m.command, m.param1, m.param2, m.param3)
            for m in self.sent[:]
            if m.get_type().startswith("COMMAND") and m.get_type() != "COMMAND_ACK"
            if m.command not in (401, 511, 512, 520) and m.seen_s >= since_s
        ]

    def silent_since(self, time_s):
        return not self.setpoints(time_s) and not self.commands(time_s)

    def longest_gap_s(self, since_s, until_s):
        """The longest wait for a setpoint."""
        times_s = [m.seen_s for m in self.setpoints(since_s) if m.seen_s <= until_s]
        return max(b - a for a, b in itertools.pairwise([since_s, *times_s, until_s]))


class Observer:
    """Records all that the autopilot sends on a link of its own.

    Each message gets `seen_s`, the vehicle's clock when it came. Judging by that clock keeps the
    tests true on a busy machine, where simulators fall behind.
    """

    def __init__(self):
        self.link = MavLink(_ANY_PORT)
        self.tap = Tap()
        self.seen = defaultdict(list)
        self.time_s = 0.0
        self.stalls = []  # of the simulator or of this thread
        self.sticks = None  # pitch, roll, throttle: sent at 20 Hz while set
        self.setpoint = None  # east, north, height: sent at 20 Hz while set
        self._sending = threading.Lock()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()
        for link in self.link, *self.tap.links:
            link.close()

    def _run(self):
        repeated_s, heard_s = 0, math.inf
        while not self._stop.is_set():
            select.select([self.link, *self.tap.links], [], [], 0.05)
            self.tap.pump(self.time_s)
            for message in self.link.receive():
                if message.get_type() == "GLOBAL_POSITION_INT":
                    now_s = time.monotonic()
                    if self.seen["COMMAND_ACK"] and now_s - heard_s > STALL_S:  # not while it boots
                        self.stalls.append(Stall(self.time_s, now_s - heard_s))
                    self.time_s, heard_s = message.time_boot_ms / 1000, now_s
                message.seen_s = self.time_s
                # PX4 asks for a fence's items by the older message, and takes the newer answer.
                kind = message.get_type().replace("MISSION_REQUEST_INT", "MISSION_REQUEST")
                self.seen[kind].append(message)
            if self.time_s >= repeated_s + 0.05:
                repeated_s = self.time_s
                if sticks := self.sticks:
                    self.send("manual_control", 1, *sticks, 0, 0)
                if setpoint := self.setpoint:
                    self.send_setpoint(*setpoint)

    def connect(self):
        wait_for(lambda: self.seen["HOME_POSITION"] and self.time_s, "the autopilot")
        for key, rate_hz in (436, 50), (230, 10), (245, 10), (1, 10), (33, 25), (32, 10):
            assert self.command(511, key, 1e6 / rate_hz) == 0
        self.until(lambda: self.may_arm, "readiness to arm")
        self.start = self.latest("GLOBAL_POSITION_INT")

    # What it sees.

    def latest(self, kind):
        return wait_for(lambda: self.seen[kind], kind)[-1]

    def since(self, kind, time_s):
        return [message for message in list(self.seen[kind]) if message.seen_s >= time_s]

    @property
    def mode(self):
        return self.latest("CURRENT_MODE").custom_mode

    @property
    def intended(self):
        return self.latest("CURRENT_MODE").intended_custom_mode

    def modes_since(self, time_s):
        """The modes in order, from the one that held at `time_s`."""
        modes = []
        for message in list(self.seen["CURRENT_MODE"]):
            if message.seen_s < time_s:
                modes.clear()
            if message.custom_mode not in modes[-1:]:
                modes.append(message.custom_mode)
        return modes

    @property
    def armed(self):
        return bool(self.latest("HEARTBEAT").base_mode & 128)

    @property
    def may_arm(self):
        return bool(self.latest("SYS_STATUS").onboard_control_sensors_health >> 28 & 1)

    @property
    def has_radio(self):
        return bool(self.latest("SYS_STATUS").onboard_control_sensors_present >> 16 & 1)

    @property
    def landed(self):
        return self.latest("EXTENDED_SYS_STATE").landed_state == 1

    @property
    def position_valid(self):
        return bool(self.latest("ESTIMATOR_STATUS").flags & 16)

    def place(self, message=None):
        """Metres east, north and up from where the drone stood."""
        message = message or self.latest("GLOBAL_POSITION_INT")
        north_m = (message.lat - self.start.lat) / 1e7 * _METRES_A_DEGREE
        east_m = (message.lon - self.start.lon) / 1e7 * _METRES_A_DEGREE
        east_m *= math.cos(math.radians(self.start.lat / 1e7))
        return east_m, north_m, (message.alt - self.start.alt) / 1000

    def track_since(self, time_s):
        return [self.place(message) for message in self.since("GLOBAL_POSITION_INT", time_s)]

    @property
    def height_m(self):
        return self.place()[2]

    @property
    def speed_m_s(self):
        message = self.latest("GLOBAL_POSITION_INT")
        return math.hypot(message.vx, message.vy) / 100

    def until(self, condition, what, within_s=60):
        """Wait for a condition, which must come within `within_s` of the vehicle's clock."""
        deadline_s = self.time_s + within_s
        wait_for(lambda: condition() or self.time_s > deadline_s, what, 60 + 3 * within_s)
        assert condition(), f"no {what} in {within_s} s; {self.describe()}"
        return self.time_s

    def until_mode(self, mode, within_s=10):
        return self.until(lambda: self.mode == mode, f"mode {mode:#010x}", within_s)

    def watch(self, seconds):
        """Let the vehicle's clock run, in order to see that something does not happen."""
        end_s = self.time_s + seconds
        self.until(lambda: self.time_s >= end_s, "passing of time", seconds + 1)

    @property
    def gps_stopped(self):
        """A staged loss reports no satellites; a silent receiver, an unknown number."""
        return [gps.satellites_visible for gps in self.seen["GPS_RAW_INT"][-1:]] == [255]

    def describe(self):
        modes = " ".join(f"{mode:#010x}" for mode in self.modes_since(0))
        last = (self.latest(kind) for kind in ("LOCAL_POSITION_NED", "ESTIMATOR_STATUS"))
        return "; ".join([f"modes {modes}", *map(str, last)])

    # What it does.

    def send(self, name, *fields):
        with self._sending:
            getattr(self.link.mav, f"{name}_send")(*fields)

    def send_setpoint(self, east_m_s, north_m_s, height_m):
        mask, down_m = (3527, 0) if height_m is None else (3523, -height_m)
        fields = 0, 0, down_m, north_m_s, east_m_s, *[0] * 6
        self.send("set_position_target_local_ned", 0, 1, 1, 1, mask, *fields)

    def ask(self, kind, matches, name, *fields):
        """Send a request until it is answered: UDP may lose either."""
        known, asked_s = len(self.seen[kind]), -math.inf

        def answer():
            nonlocal asked_s
            if time.monotonic() > asked_s + 2:
                asked_s = time.monotonic()
                self.send(name, *fields)
            return next(filter(matches, self.seen[kind][known:]), None)

        return wait_for(answer, f"an answer to {name} {fields}")

    def command(self, number, *parameters):
        fields = 1, 1, number, 0, *[*parameters, *[0] * 7][:7]
        return self.ask(
            "COMMAND_ACK", lambda m: m.command == number, "command_long", *fields
        ).result

    def select(self, mode):
        return self.command(176, 1, mode >> 16 & 255, mode >> 24)

    def is_refused(self, mode):
        """Judged by the mode, since newer PX4 acknowledges every such command as accepted."""
        asked_s = self.time_s
        self.select(mode)
        self.watch(1)
        return mode not in self.modes_since(asked_s)

    def arm(self):
        self.until(lambda: self.command(400, 1) == 0, "arming", 10)

    def set(self, **parameters):
        for name, value in parameters.items():
            wire = (value, 9)
            if isinstance(value, int):
                wire = struct.unpack("<f", struct.pack("<i", value))[0], 6
            fields = 1, 1, name.encode(), *wire
            self.ask("PARAM_VALUE", lambda m, name=name: m.param_id == name, "param_set", *fields)

    def get(self, name):
        fields = 1, 1, name.encode(), -1
        answer = self.ask(
            "PARAM_VALUE", lambda m: m.param_id == name, "param_request_read", *fields
        )
        if answer.param_type == 6:
            return struct.unpack("<i", struct.pack("<f", answer.param_value))[0]
        return answer.param_value

    def take_off(self, height_m):
        """Climb in Takeoff mode, as a pilot or QGroundControl would."""
        self.set(MIS_TAKEOFF_ALT=float(height_m))
        self.arm()
        assert self.command(22, *[math.nan] * 7) == 0
        self.until_mode(TAKEOFF)
        self.until_mode(HOLD, 30)

    def take_the_sticks(self):
        """Switch the radio on, push a stick until the drone is ours, and let go."""
        self.sticks = 0, 0, 500
        self.watch(0.5)
        self.sticks = 800, 0, 500
        self.until_mode(POSITION)
        self.sticks = 0, 0, 500

    def move_origin(self, north_m, up_m):
        origin = self.ask("GPS_GLOBAL_ORIGIN", bool, "command_long", 1, 1, 512, 0, 49, *[0] * 6)
        latitude = origin.latitude + round(north_m / _METRES_A_DEGREE * 1e7)
        altitude_mm = origin.altitude + round(up_m * 1000)
        self.send("set_gps_global_origin", 1, latitude, origin.longitude, altitude_mm)

    def upload_fence(self, corners_m):
        self.store(1, polygon(corners_m))

    def store(self, kind, items):
        """Upload the fence (1) or the rally points (2), at the height of home."""
        east_m = _METRES_A_DEGREE * math.cos(math.radians(self.start.lat / 1e7))
        request = "mission_count", 1, 1, len(items), kind
        for n, (command, size, x, y) in enumerate(items):
            self.ask("MISSION_REQUEST", lambda m, n=n: m.seq == n, *request)
            latitude = self.start.lat + round(y / _METRES_A_DEGREE * 1e7)
            longitude = self.start.lon + round(x / east_m * 1e7)
            item = command, 0, 0, size, 0, 0, 0, latitude, longitude, 0, kind
            request = "mission_item_int", 1, 1, n, 3, *item
        assert self.ask("MISSION_ACK", bool, *request).type == 0

    def fence_items(self):
        count = self.ask("MISSION_COUNT", bool, "mission_request_list", 1, 1, 1).count
        items = []
        for n in range(count):
            request = "mission_request_int", 1, 1, n, 1
            items.append(self.ask("MISSION_ITEM_INT", lambda m, n=n: m.seq == n, *request))
        self.send("mission_ack", 1, 1, 0, 1)
        return items

    def fence(self):
        """The corners of the autopilot's fence, as it reads back."""
        items = self.fence_items()
        for item in items:
            item.lat, item.lon, item.alt = item.x, item.y, 0
        return [self.place(item)[:2] for item in items]
