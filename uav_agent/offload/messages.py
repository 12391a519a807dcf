"""The messages that carry tasks, from a device to the drone and from there to a ground server."""

from typing import Annotated

import msgspec
from msgspec import Meta

from uav_agent.net.wire import Count, Name, lenient

MAX_TASK_BYTES = 16 * 2**20
MAX_RESULT_BYTES = 4 * 2**20
MAX_OPEN_TASKS = 1024  # of one sender: begun and not ended
MAX_CAUSE_CHARACTERS = 500
MAX_FRAME_BYTES = MAX_RESULT_BYTES + 4096
MAX_UPLOAD_BYTES = 2**17
MBIT_PER_BYTE = 8e-6

Size = Annotated[int, Meta(ge=0, le=MAX_TASK_BYTES)]
Tasks = Annotated[list[Count], Meta(max_length=MAX_OPEN_TASKS)]
Progress = Annotated[list[tuple[Count, Size]], Meta(max_length=MAX_OPEN_TASKS)]


class Chunk(msgspec.Struct, frozen=True):
    task: Count
    size: Size  # of the whole task
    offset: Size
    data: bytes


class Upload(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag="upload/1"):
    """Parts of tasks, with the sender's whole state, so that the next one reveals any loss."""

    name: Name
    session: Name
    sequence: Count
    open: Progress = []  # each open task and its bytes sent; the receiver forgets all others
    chunks: Annotated[list[Chunk], Meta(max_length=MAX_OPEN_TASKS)] = []
    resend: Tasks = []  # tasks whose results never came
    limit_rate: bool = False  # a relay is to hold the second hop to the channel model too


class Receipt(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag="receipt/1"):
    """The answer to each upload."""

    session: Name
    sequence: Count
    missing: Progress = []  # open tasks to send again, each from this offset
    finished: Tasks = []  # open tasks whose results were sent before this


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a task ended, and where."""

    server: Name
    value: Annotated[bytes, Meta(max_length=MAX_RESULT_BYTES)] = b""
    error: Annotated[str, Meta(max_length=MAX_CAUSE_CHARACTERS)] | None = None


class TaskResult(msgspec.Struct, frozen=True, kw_only=True, tag="result/1"):
    session: Name
    task: Count
    outcome: Outcome


class Hello(msgspec.Struct, frozen=True, tag="hello/1"):
    """A ground server offers to take tasks, twice a second."""

    name: Name


Message = Upload | Receipt | TaskResult | Hello
decode = lenient(msgspec.msgpack.Decoder[Message](Message))
