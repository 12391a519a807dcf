"""What a serving policy takes and gives, in its two forms, and the one translation between them.

B is the batch, D the drones, K the users, P the survey's points and M the memory. Positions are
metres east and north of the site's south-west corner, and above the ground.
"""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from sim_bridge.missions.serve.settings import PolicySettings
from uav_agent.errors import InputError, unknown
from uav_agent.policy.contract import Columns, Contract, Floats, Shape
from uav_agent.policy.observation import COLUMNS, Sight, named_inputs, simple_inputs

Answer = tuple[Floats, Floats, Floats]  # the velocity, the scores and the next memory

_AXES: Mapping[str, Shape] = {
    "drones": ("B", "D"),
    "users": ("B", "K"),
    "links": ("B", "D", "K"),
    "points": ("B", "D", "P"),
    "point_links": ("B", "D", "P", "K"),
    "settings": ("B",),
}
_MEMORY = ("B", "K", "M")


def _named(columns: Columns) -> Contract:
    for name, wanted in columns.items():
        if name not in _AXES:
            raise unknown("input", name, _AXES)
        known = PolicySettings._fields if name == "settings" else COLUMNS[name]
        for column in wanted:
            if column not in known:
                raise unknown(f"column of {name}", column, known)
    if not any("D" in _AXES[name] for name in columns):
        raise InputError("name a column of drones or links too: they give the count of drones")
    return Contract(
        "serve",
        inputs={name: (*_AXES[name], len(wanted)) for name, wanted in columns.items()}
        | {"memory": _MEMORY},
        outputs={"velocity": ("B", "D", 3), "scores": ("B", "D", "K"), "next_memory": _MEMORY},
        motion="velocity",
        each_slot="slot_s" not in columns.get("settings", ()),
    )


CONTRACT = Contract(
    "serve",
    inputs={"uav": ("B", 5), "users": ("B", "K", 4), "memory": _MEMORY},
    outputs={"velocity": ("B", 2), "scores": ("B", "K"), "next_memory": _MEMORY},
    motion="velocity",
    each_slot=True,
    named=_named,
)


class Policy(Protocol):
    """Chooses a velocity and a user in every slot of a serving mission.

    With an attribute `columns`, it takes the inputs named there and then `memory`. It gives a
    velocity (B, D, 3), scores (B, D, K) and the next memory.

    Without one it has the simple form, for one drone at one height. It takes `uav` (B, 5: x, y,
    vx, vy, the server's backlog in Mbit), `users` (B, K, 4: x, y, backlog, Mbit offered since the
    last slot) and `memory`. It gives a velocity (B, 2), scores (B, K) and the next memory.

    The first highest score is served. `memory` is (B, K, M), and zeros for a new user.
    """

    @property
    def memory_size(self) -> int:
        """M: the numbers that the policy keeps for each user, at least 1."""

    def __call__(self, *inputs: Floats) -> Answer: ...


def columns_of(policy: object) -> Columns | None:
    return getattr(policy, "columns", None)


def wants_survey(policy: object) -> bool:
    return not {"points", "point_links"}.isdisjoint(columns_of(policy) or ())


def ask(policy: Policy, sight: Sight, memory: Floats) -> Answer:
    """The answer of a policy of either form, in the named form's shapes."""
    columns = columns_of(policy)
    inputs = named_inputs(sight, columns) if columns else simple_inputs(sight)
    # A user's own part may work in float64.
    velocity, scores, memory = policy(*(a.astype(np.float32, copy=False) for a in inputs), memory)
    if columns:
        return velocity, scores, memory
    level = np.zeros((len(velocity), 1, 3), np.float32, order="F")
    level[:, 0, :2] = velocity
    return level, scores[:, None], memory
