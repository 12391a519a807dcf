"""A run's curves, as a TensorBoard event file.

torch's `SummaryWriter` writes from a thread, which dies with a traceback when the disk is full.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

_PREFIX = "events.out.tfevents."


def clear_curves(folder: Path) -> None:
    for path in folder.glob(f"{_PREFIX}*"):
        path.unlink()


@contextmanager
def open_curves(
    folder: Path, first_step: int
) -> Iterator[Callable[[int, Mapping[str, float]], None]]:
    """A function that adds a step's figures. They hide any earlier ones from `first_step` on."""
    path = folder / f"{_PREFIX}{_now_s():.6f}"
    with path.open("wb", buffering=0) as file:
        records = RecordWriter(file)

        def write(**fields: object) -> None:
            records.write(Event(wall_time=_now_s(), **fields).SerializeToString())

        def add(step: int, figures: Mapping[str, float]) -> None:
            values = [Summary.Value(tag=f"train/{k}", simple_value=v) for k, v in figures.items()]
            write(step=step, summary=Summary(value=values))

        write(file_version="brain.Event:2")
        write(step=first_step, session_log=SessionLog(status=SessionLog.START))
        yield add


def _now_s() -> float:
    return datetime.now(UTC).timestamp()
