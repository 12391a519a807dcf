"""Finds real PX4 SITL and runs it, privately: its own instance, folder and links."""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from sim_bridge.live.px4_links import Px4Links
from uav_agent.errors import InputError, RunError, option
from uav_agent.site import Site
from uav_agent.system.guard import orphan_guard

MAX_LINKS = 6  # MAVLINK_COMM_NUM_BUFFERS of a SITL build

_PACKAGED = ["/opt/px4/bin/px4", "/opt/px4-gazebo/bin/px4"]
_INSIDE = ["", "px4", "bin/px4", "build/px4_sitl_default/bin/px4", "build/bin/px4"]
_HOW_TO_GET = (
    "Install PX4's `px4` package (https://docs.px4.io/main/en/simulation/"
    "px4_sitl_prebuilt_packages), or point {} at its binary, build folder or built checkout"
)
_INSTANCES = range(10, 100)  # the low numbers are left to PX4s started by hand
_FIRST_PORT = 20_000  # below the ports that the system hands out by itself


class Home(NamedTuple):
    """Where a simulated drone starts. The default is PX4's own."""

    latitude_deg: float = 47.397742
    longitude_deg: float = 8.545594
    amsl_m: float = 489.4


def home_at(site: Site) -> Home:
    """The home of an anchored site."""
    if site.anchor is None:
        return Home()
    return Home(*site.anchor.to_earth(*site.start_m[:2]), site.anchor.ground_amsl_m)


def find_px4(hint: Path | None = None) -> Path:
    """PX4's binary: at or under `hint`, or with none or `auto`, where it gets installed."""
    hint = None if hint == Path("auto") else hint
    if hint:
        places = [hint.expanduser() / inside for inside in _INSIDE]
    else:
        places = [Path(place) for place in [shutil.which("px4"), *_PACKAGED] if place]
    for place in places:
        binary = place.resolve()
        if binary.is_file() and (binary.parents[1] / "etc/init.d-posix/rcS").is_file():
            return binary
    where = f"at {hint}" if hint else "on the PATH or in /opt/px4"
    raise InputError(
        f"no PX4 SITL with its start-up files {where}. {_HOW_TO_GET.format(option('px4'))}"
    )


class Px4:
    """PX4 SITL. Entering reserves an instance and copies the start-up files; `start` runs it."""

    def __init__(self, binary: Path, ulog: Path | None = None) -> None:
        self._binary = binary
        self._ulog = ulog
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        with self._cleanup as cleanup:
            self.instance, reservation = _reserve_instance()
            cleanup.enter_context(reservation)
            self.folder = Path(tempfile.mkdtemp(prefix="uavmec-px4-"))
            cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
            shutil.copytree(self._binary.parents[1] / "etc", self.folder / "etc")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def edit(self, name: str, old: str, new: str) -> None:
        """Change our copy of a file of `etc/init.d-posix`, before `start`."""
        script = self._script(name)
        text = script.read_text()
        if old not in text:
            raise RunError(f"this version of PX4 has no {old!r} in its {name}")
        script.write_text(text.replace(old, new))

    def start(
        self,
        links: Sequence[str],
        *,
        model: str = "sihsim_quadx",
        speed: float = 1.0,
        home: Home | None = None,
        parameters: Mapping[str, float] | None = None,
        commands: Sequence[str] = (),
    ) -> None:
        """Boot with these links and no other. `commands` are run after the links have started."""
        lines = self._cleanup.enter_context(Px4Links(links)).commands
        self._script("px4-rc.mavlink").write_text("\n".join([*lines, *commands, ""]))
        self._script("rcS").write_text(_private(self._script("rcS").read_text(), speed))

        settings = {} if self._ulog else {"SDLOG_MODE": -1.0}
        settings |= parameters or {}
        variables: dict[str, object] = {f"PARAM_{k}": f"{v:.9g}" for k, v in settings.items()}
        variables |= zip(["HOME_LAT", "HOME_LON", "HOME_ALT"], home or Home(), strict=True)
        variables |= {"SIM_MODEL": model} | ({"SIM_SPEED_FACTOR": speed} if speed != 1 else {})
        # A shell set up for Gazebo must not choose the simulator; PX4_PARAM_ is the user's to set.
        kept = {k: v for k, v in os.environ.items() if not re.match("PX4_(?!PARAM_)", k)}
        self._spawn(kept | {f"PX4_{name}": str(value) for name, value in variables.items()})

    def _spawn(self, environment: Mapping[str, str]) -> None:
        options: list[str | Path] = ["-d", "-i", str(self.instance), "-w", self.folder]
        with (self.folder / "console.txt").open("wb") as console:
            self._process = subprocess.Popen(
                [self._binary, *options, self.folder / "etc"],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                env=environment,
                process_group=0,  # Ctrl-C is for the agent, which needs PX4 to land
            )
        self._cleanup.enter_context(orphan_guard(-self._process.pid, signal.SIGKILL, self.folder))
        self._cleanup.callback(self._stop)

    def console(self) -> str:
        """All that PX4 has printed."""
        return (self.folder / "console.txt").read_text(errors="replace")

    def check(self) -> None:
        """Raise RunError, with PX4's last words, if it has ended."""
        if (status := self._process.poll()) is not None:
            last_words = "\n".join(self.console().splitlines()[-5:])
            raise RunError(f"PX4 ended with status {status}:\n{last_words}")

    def _stop(self) -> None:
        self._process.terminate()
        # In lockstep with a simulator that has gone, PX4 cannot finish.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        logs = list(self.folder.glob("log/*/*.ulg"))
        if self._ulog and logs:
            shutil.move(max(logs, key=lambda log: log.stat().st_size), self._ulog)

    def _script(self, name: str) -> Path:
        return self.folder / "etc/init.d-posix" / name


def _reserve_instance() -> tuple[int, socket.socket]:
    """A free instance number, and the socket that holds it against other launchers.

    PX4 tests its own lock well before it takes it, so that lock alone would let two race.
    """
    for instance in _INSTANCES:
        reservation = socket.socket()
        try:
            reservation.bind(("127.0.0.1", _FIRST_PORT + instance))
            with Path(f"/tmp/px4_lock-{instance}").open("a") as lock:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            reservation.close()
        else:
            return instance, reservation
    raise RunError(f"all {len(_INSTANCES)} of PX4's instance numbers are in use")


def _private(script: str, speed: float) -> str:
    """The main start-up script, as system 1 on any instance, without ROS 2's link or `bc`."""
    script = re.sub(r"(?m)^(\s*)uxrce_dds_client start.*", r"\1true", script)
    script = re.sub(r"param set MAV_SYS_ID .*", "param set MAV_SYS_ID 1", script)
    script += "\ntrue\n"  # its last command is optional in a build, yet its status ends PX4
    product = r'\$\(echo "\$PX4_SIM_SPEED_FACTOR \* ([0-9.]+)" \| bc\)'
    return re.sub(product, lambda factor: f"{speed * float(factor[1]):g}", script)
