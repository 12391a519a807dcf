"""What the checks before arming take and give."""

from typing import NamedTuple


class Check(NamedTuple):
    name: str
    passed: bool
    found: str
    cure: str


class Permissions(NamedTuple):
    """What the launcher allows. Each defaults to the careful answer."""

    simulated: bool = False  # as the autopilot has confirmed; then the parameters are ours to set
    set_parameters: bool = False
    tidy_fence: bool = False  # undo what an earlier flight left
    upload_fence: bool = False
