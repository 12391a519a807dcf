"""The one log that `fly` leaves: the station's and the onboard one, joined, with the prediction."""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path

from ground_station.flight import Flight, read_flight
from uav_agent.errors import InputError
from uav_agent.log import merge_logs
from uav_agent.log.folder import next_log_path
from uav_agent.log.mcap_file import read_entries
from uav_agent.records import TOPICS, Header, Prediction
from uav_agent.system.files import claim_output
from uavmec.console import say


class FlightLog:
    """A log that `--force` would overwrite is kept aside until a flight has really begun."""

    def __init__(self, path: Path | None, force: bool) -> None:
        self.path = claim_output(path, force) if path else next_log_path(Path())
        self.onboard = claim_output(self.path.with_suffix(".onboard.mcap"), force)
        old = [file for file in (path, self.onboard) if file and file.exists()]
        self._aside = {file: file.replace(file.with_name(f".{file.name}.replaced")) for file in old}
        self.path.touch()

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self.onboard.unlink(missing_ok=True)
        for file, aside in self._aside.items():
            aside.replace(file)

    def finish(self, predict: Callable[[Flight], Prediction | None]) -> Flight | None:
        """None if no flight began."""
        parts = [path for path in (self.path, self.onboard) if _holds_a_flight(path)]
        if not parts:
            self.discard()
            return None
        for aside in self._aside.values():
            aside.unlink()
        try:
            merge_logs(parts, self.path)
            self.onboard.unlink(missing_ok=True)
            flight = read_flight(self.path)
            if prediction := _guarded(predict, flight):
                flight.history.prediction = prediction
                merge_logs([self.path], self.path, [prediction])
        except OSError as error:
            say(f"the logs could not be joined ({error.strerror}), and are left as they were")
            return read_flight(parts[0])
        return flight


def _holds_a_flight(path: Path) -> bool:
    with contextlib.suppress(InputError, OSError):
        return any(entry.topic == TOPICS[Header] for entry in read_entries(path))
    return False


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
