"""What the agent knows of the users when their reports are late, lost or noisy."""

from typing import Annotated, NamedTuple

from msgspec import Meta

from sim_bridge.physics.arrays import Array, namespace
from sim_bridge.physics.part import key
from sim_bridge.schema import Section
from uav_agent.policy.observation import after_grant, offered_per_slot


class UserReports(NamedTuple):
    position_m: Array
    backlog_mbit: Array  # less what has been granted since it was taken
    offered_mbit: Array  # in one slot


class View(NamedTuple):
    newest: UserReports  # of those that arrived
    on_the_way: tuple[UserReports, ...]  # oldest first
    unheard_mbit: Array  # offered in the reports that were lost since the newest
    unheard_slots: Array


class Reports(Section, frozen=True):
    """Faults in the users' reports, in simulation and with simulated devices."""

    delay_slots: Annotated[int, key(0, 20, "Every report arrives this many slots late")] = 0
    loss_fraction: Annotated[float, key(0, 0.9, "Share of the reports that never arrive")] = 0.0
    position_noise_m: Annotated[
        float, key(0, 100, "Standard deviation of a reported position, on each axis")
    ] = 0.0
    correct_rates: Annotated[
        bool, Meta(description="Whether the agent corrects the model's rates by what is sent")
    ] = True

    @property
    def perfect(self) -> bool:
        return not (self.delay_slots or self.loss_fraction or self.position_noise_m)

    def start(self, first: UserReports) -> View:
        zeros = namespace(first.backlog_mbit).zeros_like(first.backlog_mbit)
        return View(first, (first,) * self.delay_slots, zeros, zeros)

    def step(
        self, view: View, weights: Array, link_mbit: Array, taken: UserReports, lost: Array | None
    ) -> View:
        """The view after a slot's grant, when the users have sent the report `taken`.

        Like the agent, it takes the grants made since off an old backlog. After a gap, the
        offered figure is the mean for one slot; during one, it stays as it was.
        """
        xp = namespace(link_mbit)
        held, *on_the_way = (
            old._replace(backlog_mbit=after_grant(old.backlog_mbit, link_mbit, weights))
            for old in (view.newest, *view.on_the_way)
        )
        due, *on_the_way = (*on_the_way, taken)
        if lost is None:
            return view._replace(newest=due, on_the_way=tuple(on_the_way))
        offered_mbit, slots = view.unheard_mbit + due.offered_mbit, view.unheard_slots + 1
        newest = UserReports(
            xp.where(lost[..., None], held.position_m, due.position_m),
            xp.where(lost, held.backlog_mbit, due.backlog_mbit),
            xp.where(lost, held.offered_mbit, offered_per_slot(offered_mbit, slots)),
        )
        return View(newest, tuple(on_the_way), offered_mbit * lost, slots * lost)
