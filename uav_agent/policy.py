"""What a policy is. Models, baselines and researchers' own code all have these shapes.

Arrays are float32. B is the batch, K the users, S the servers. Positions are metres east and
north of the site's south-west corner.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Policy(Protocol):
    """Chooses a velocity and a user in every slot of a serving mission."""

    @property
    def memory_size(self) -> int:
        """M: the numbers that the policy keeps for each user, at least 1."""

    def __call__(
        self, uav: Floats, users: Floats, memory: Floats, /
    ) -> tuple[Floats, Floats, Floats]:
        """Decide one slot.

        Takes `uav` (B, 5: x, y, vx, vy, the server's backlog in Mbit), `users` (B, K, 4: x, y,
        backlog, Mbit offered since the last slot) and `memory` (B, K, M; zeros for a new user).
        Gives the velocity (B, 2), the scores (B, K; the first highest is served) and the next
        memory (B, K, M).
        """


class RelayPolicy(Protocol):
    """Chooses a hover point and a matching for a relay mission."""

    def __call__(self, users: Floats, servers: Floats, /) -> tuple[Floats, Floats]:
        """Plan for `users` (B, K, 3: x, y, Mbit) and `servers` (B, S, 3: x, y, Mbit/s).

        Gives the position (B, 3) and the scores (B, K, S); each user takes its highest.
        """
