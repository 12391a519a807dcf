from typing import Annotated

from typer import Argument, Option

import uavmec
from uav_agent.net.sockets import FEED_ENDPOINT
from uav_agent.records import Action
from uavmec.cli.options import Json, Keys
from uavmec.cli.terminal import show


def order(
    action: Annotated[Action, Argument(help="What the drone is to do.")],
    agent: Annotated[str, Option(metavar="ENDPOINT", help="The agent's feed.")] = FEED_ENDPOINT,
    keys: Keys = None,
    as_json: Json = False,
) -> None:
    """Tell the running agent to hold, resume, return, land or offer a handover."""
    show(uavmec.order(action, agent=agent, keys=keys), as_json)
