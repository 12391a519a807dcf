"""What a relay policy takes and gives.

B is the batch, K the users, S the servers. Positions are metres east and north of the site's
south-west corner.
"""

from typing import Protocol

from uav_agent.policy.contract import Contract, Floats

CONTRACT = Contract(
    "relay",
    inputs={"users": ("B", "K", 3), "servers": ("B", "S", 3)},
    outputs={"position": ("B", 3), "scores": ("B", "K", "S")},
    motion="position",
    each_slot=False,
)


class RelayPolicy(Protocol):
    """Chooses a hover point and a matching for a relay mission."""

    def __call__(self, users: Floats, servers: Floats, /) -> tuple[Floats, Floats]:
        """Plan for `users` (B, K, 3: x, y, Mbit) and `servers` (B, S, 3: x, y, Mbit/s).

        Gives the position (B, 3) and the scores (B, K, S); each user takes its highest.
        """
