"""The users' buffers and the onboard server."""

from typing import Annotated, NamedTuple

from msgspec import Meta

from sim_bridge.physics.arrays import Array, namespace
from sim_bridge.physics.part import key
from sim_bridge.schema import Section


class Flow(NamedTuple):
    """Where each user's Mbit went in one slot: (B, K)."""

    sent_mbit: Array
    local_mbit: Array
    dropped_mbit: Array
    backlog_mbit: Array  # what is left
    received_mbit: Array  # (B, D, K): what was sent, by the drone that took it


class Computing(Section, frozen=True):
    """The users' processors and buffers, and the onboard server."""

    cycles_per_bit: Annotated[float, key(0.01, 1e6, "Mean work in a task")] = 1000.0
    cycles_spread: Annotated[
        float, key(0, 0.9, "It varies uniformly by this share, for each user and slot")
    ] = 0.0
    local_ghz: Annotated[float, key(0, 1000, "A user's own processor")] = 0.1
    server_ghz: Annotated[float, key(0.001, 1e5, "The onboard server, all cores together")] = 9.6
    buffer_mbit: Annotated[float, key(0.01, 1e5, "A user's buffer; the excess is dropped")] = 20.0
    server_queue: Annotated[bool, Meta(description="Whether work waits on the server")] = True

    @property
    def local_mbit_s(self) -> float:
        return self.local_ghz * 1000 / self.cycles_per_bit

    @property
    def server_mbit_s(self) -> float:
        return self.server_ghz * 1000 / self.cycles_per_bit

    def users_step(
        self,
        backlog_mbit: Array,
        weights: Array,
        link_mbit: Array,
        offered_mbit: Array,
        effort: Array | float,
        slot_s: float,
    ) -> Flow:
        """The chosen send what their links (B, D, K) carry, the others compute, tasks arrive."""
        each = weights * namespace(backlog_mbit).minimum(backlog_mbit[:, None], link_mbit)
        sent, idle = each.sum(axis=1), 1 - weights.sum(axis=1)
        local = idle * backlog_mbit.clip(max=self.local_mbit_s * slot_s / effort)
        wanted = backlog_mbit - sent - local + offered_mbit
        kept = wanted.clip(max=self.buffer_mbit)
        return Flow(sent, local, wanted - kept, kept, each)

    def server_step(self, backlog_mbit: Array, work_mbit: Array, slot_s: float) -> Array:
        """The server's backlog, in Mbit of mean work."""
        if not self.server_queue:
            return backlog_mbit
        left_mbit = backlog_mbit + work_mbit - self.server_mbit_s * slot_s
        return (left_mbit + abs(left_mbit)) / 2  # unlike `clip`, it takes the tick's plain floats
