"""`parameters`: keeps a flight controller's set-up safe while it is used on the bench."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from uav_agent.errors import unknown
from uav_agent.system.files import claim_output
from uavmec.console import say
from uavmec.library import arguments
from uavmec.library.arguments import PathLike
from uavmec.library.result import Block, Result, TextTable

if TYPE_CHECKING:
    from uav_agent.autopilot.backup import Difference

Task = Literal["save", "restore", "verify"]


@dataclass(frozen=True, repr=False)
class BoardParameters(Result):
    """`to_dataframe` has a row for each parameter that was restored, or that differs."""

    task: Task
    file: Path
    count: int
    restored: list["Difference"]
    differing: list["Difference"]

    @property
    def succeeded(self) -> bool:
        return not self.differing

    def blocks(self) -> list[Block]:
        from uav_agent.autopilot.parameter_file import spelled

        if self.task == "save":
            return [f"Saved {self.count:,} parameters in {self.file}."]
        rows = [
            (name, "absent" if found is None else spelled(found), spelled(saved), outcome)
            for outcome, each in (("restored", self.restored), ("DIFFERS", self.differing))
            for name, saved, found in each
        ]
        table = [TextTable(["parameter", "found", "saved", "result"], rows)] if rows else []
        return [*table, self._verdict()]

    def _verdict(self) -> str:
        if self.restored:
            return (
                f"Restored {len(self.restored):,}. Reboot the board and restore again, until "
                "nothing changes: an airframe's own defaults come in only at a boot."
            )
        if self.differing:
            cure = "restore them" if self.task == "verify" else "this firmware does not take them"
            return f"{len(self.differing):,} of {self.count:,} differ from {self.file}; {cure}."
        return f"The board agrees with all {self.count:,} parameters in {self.file}."

    def _figures(self) -> Mapping[str, object]:
        return {"task": self.task, "file": self.file, "count": self.count, "changes": self._rows()}

    def _rows(self) -> list[dict[str, Any]]:
        return [
            each._asdict() | {"restored": each in self.restored}
            for each in self.restored + self.differing
        ]


def parameters(
    task: Task, url: str, file: PathLike, *, system_id: int | None = None, force: bool = False
) -> BoardParameters:
    """Save a board's parameters in a file, restore them from it, or verify the board against it."""
    from uav_agent.autopilot import backup
    from uav_agent.autopilot.link import Link
    from uav_agent.autopilot.parameter_file import read_parameters, write_parameters

    if task not in get_args(Task):
        raise unknown("task", str(task), get_args(Task))
    path, force = arguments.path("file", file), force is True
    system_id = arguments.optional_whole("system_id", system_id, 1, 255)
    if task == "save":
        claim_output(path, force)
        with Link(url, system_id=system_id) as link:
            saved = backup.read_board(link)
        write_parameters(path, saved)
        if saved.values.get("SYS_HITL", 0) > 0:
            say("note: SYS_HITL is above 0, so this is a bench set-up, not the aircraft's own")
        return BoardParameters(task, path, len(saved.values), [], [])
    saved = read_parameters(path)
    with Link(url, system_id=system_id) as link:
        say(f"comparing the autopilot at {url} with {path}")
        restored = backup.restore(link, saved, force) if task == "restore" else []
        return BoardParameters(task, path, len(saved.values), restored, backup.compare(link, saved))
