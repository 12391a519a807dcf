"""The one log that `fly` leaves: the station's and the onboard one, joined, with the prediction."""

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from ground_station.flight import Flight, read_flight
from uav_agent.errors import InputError
from uav_agent.log import merge_logs
from uav_agent.log.folder import next_log_path
from uav_agent.log.mcap_file import read_entries
from uav_agent.records import TOPICS, Header, Prediction
from uav_agent.system.files import FileInUseError, check_output, is_in_use, naming, open_exclusively
from uavmec.console import say


class FlightLog:
    """A log that `--force` would overwrite is kept aside until a flight has really begun.

    The log is locked only while its station runs. So a lock file beside it keeps other flights off
    its name from now until `finish`.
    """

    def __init__(self, path: Path | None, force: bool) -> None:
        self.path = path or next_log_path(Path())
        check_output(self.path, force=True)
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"{self.path} is not an ordinary file, so it cannot hold a log")
        self.onboard = self.path.with_suffix(".onboard.mcap")
        with contextlib.ExitStack() as stack:
            stack.enter_context(_reserving(self.path))
            files = [file for file in (path, self.onboard) if file]
            for file in files:
                check_output(file, force)
            self._aside = {
                file: file.replace(_beside(file, "replaced")) for file in files if file.exists()
            }
            self.path.touch()
            self._reservation = stack.pop_all()

    def finish(self, predict: Callable[[Flight], Prediction | None]) -> Flight | None:
        """None if no flight began."""
        with self._reservation:
            counts = {path: _flights_entries(path) for path in (self.path, self.onboard)}
            parts = [path for path, count in counts.items() if count]
            if not parts:
                self._discard()
                return None
            for aside in self._aside.values():
                aside.unlink(missing_ok=True)
            if _merged(parts, self.path):
                self.onboard.unlink(missing_ok=True)
                parts = [self.path]
            flight = read_flight(max(parts, key=counts.__getitem__))
            if prediction := _guarded(predict, flight):
                flight.history.prediction = prediction
                if not self.onboard.exists():
                    _merged(parts, self.path, prediction)
            return flight

    def _discard(self) -> None:
        for file in (self.path, self.onboard):
            if not is_in_use(file):
                file.unlink(missing_ok=True)
                if file in self._aside:
                    self._aside[file].replace(file)


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(f".{path.name}.{ending}")


@contextlib.contextmanager
def _reserving(log: Path) -> Iterator[None]:
    log.parent.mkdir(parents=True, exist_ok=True)
    lock = _beside(log.resolve(), "lock")
    try:
        with naming(log, lock):
            file = open_exclusively(lock)
    except FileInUseError:
        raise FileInUseError(log) from None
    with file:
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


def _flights_entries(path: Path) -> int:
    """How many entries the file has; 0 unless it holds a flight."""
    with contextlib.suppress(InputError, OSError):
        topics = Counter(entry.topic for entry in read_entries(path))
        return topics.total() if TOPICS[Header] in topics else 0
    return 0


def _merged(parts: list[Path], out: Path, *extra: Prediction) -> bool:
    try:
        merge_logs(parts, out, extra)
    except (OSError, FileInUseError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        kept = " and ".join(map(str, parts))
        say(f"{out} could not be completed ({cause}); what was recorded is in {kept}")
        return False
    return True


def _guarded(predict: Callable[[Flight], Prediction | None], flight: Flight) -> Prediction | None:
    """A user's policy that failed in flight may raise or hang here too."""
    results: list[Prediction | None] = []

    def attempt() -> None:
        with contextlib.suppress(Exception):
            results.append(predict(flight))

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(20 + flight.summary()["service_s"] / 2)
    if not results:
        say("there is no prediction: the policy failed in the simulator")
    return results[0] if results else None
