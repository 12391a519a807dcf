"""Whether a station that finds its log already there is to carry on in it."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from ground_station.live.orders import running_session
from uav_agent.errors import InputError, option
from uav_agent.log.mcap_file import read_entries
from uav_agent.records import TOPICS, Ending
from uav_agent.system.files import claim_output, refuse_if_in_use

_EMPTY_LOG_BYTES = 512  # one that a station opened, and wrote no record to


class ExistingLog:
    """Only the agent can say whether an unfinished log is of the flight that it is on."""

    def __init__(self, path: Path, force: bool) -> None:
        self._path, self._force = path, force
        refuse_if_in_use(path)
        try:
            found = {(entry.session, entry.topic) for entry in read_entries(path)}
            is_empty = not found and path.stat().st_size < _EMPTY_LOG_BYTES
        except InputError, OSError:
            found, is_empty = set(), False
        ended = any(topic == TOPICS[Ending] for _, topic in found)
        self._unfinished = set() if ended else {session for session, _ in found}
        claim_output(path, force or is_empty or bool(self._unfinished))

    def decide(
        self, agent: str, keys: Path | None, stop: threading.Event, say: Callable[[str], None]
    ) -> Literal["carry on", "begin", "stopped"]:
        """If the log is unfinished, this waits for the agent to answer."""
        if not self._unfinished:
            return "begin"
        if (session := running_session(agent, keys)) is None:
            say(f"{self._path} holds an unfinished flight; waiting for its agent at {agent}")
        while session is None:
            if stop.is_set():
                return "stopped"
            session = running_session(agent, keys)
        if session in self._unfinished:
            return "carry on"
        if not self._force:
            raise InputError(
                f"{self._path} holds an unfinished flight, and the agent at {agent} has started "
                f"anew; choose another name, since {option('force', True)} would erase that flight"
            )
        return "begin"
