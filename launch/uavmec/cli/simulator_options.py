"""The options that `autopilot` and `hil` share."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from uav_agent.errors import InputError
from uav_agent.system.files import claim_output

if TYPE_CHECKING:
    from sim_bridge.live.px4 import Px4

_DEFAULT_LINKS = ["udpout://127.0.0.1:14540", "udpout://127.0.0.1:14550"]


def _a_number(speed: float) -> float:
    if math.isnan(speed):
        raise InputError("--speed must be a number from 1 to 100")
    return speed


Links = Annotated[
    list[str] | None,
    Option(
        "--link",
        metavar="URL",
        help="udpout://HOST:PORT or serial://DEVICE:BAUD. Repeatable; the agent's comes first.",
        show_default="UDP ports 14540 and 14550 of this machine",
    ),
]
Speed = Annotated[float, Option(min=1, max=100, callback=_a_number, help="Times real time.")]
Px4Path = Annotated[
    Path | None,
    Option(
        metavar="PATH|auto",
        help="Run real PX4 SITL: its binary, build folder or checkout, or `auto` to find it.",
    ),
]
Ulog = Annotated[Path | None, Option(help="With --px4: keep PX4's own log here.")]


def link_urls(links: list[str] | None) -> list[str]:
    from sim_bridge.live.px4 import MAX_LINKS

    urls = list(dict.fromkeys(links or _DEFAULT_LINKS))
    if len(urls) > MAX_LINKS:
        raise InputError(f"an autopilot has room for {MAX_LINKS} links, not {len(urls)}")
    return urls


def asked_px4(px4: Path | None, ulog: Path | None, force: bool) -> "Px4 | None":
    """The PX4 SITL that the options ask for, not yet entered."""
    from sim_bridge.live.px4 import Px4, find_px4

    if px4 is None:
        if ulog:
            raise InputError("only PX4 SITL writes a ULog here; add --px4")
        return None
    return Px4(find_px4(px4), ulog and claim_output(ulog, force))
