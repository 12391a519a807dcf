"""What a serving policy takes and gives.

B is the batch, K the users, M the memory. Positions are metres east and north of the site's
south-west corner.
"""

from typing import Protocol

from uav_agent.policy.contract import Contract, Floats

CONTRACT = Contract(
    "serve",
    inputs={"uav": ("B", 5), "users": ("B", "K", 4), "memory": ("B", "K", "M")},
    outputs={"velocity": ("B", 2), "scores": ("B", "K"), "next_memory": ("B", "K", "M")},
    motion="velocity",
    each_slot=True,
)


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
