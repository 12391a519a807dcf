"""What `--tune` sets for the gradient trainer."""

from typing import Annotated, Literal

from msgspec import Meta

from sim_bridge.physics.part import key
from sim_bridge.schema import Section


class GradientSettings(Section, frozen=True):
    learning_rate: Annotated[float, key(1e-6, 1, "At the start; it falls to zero")] = 0.012
    batch_users: Annotated[int, key(1, 2**20, "Episodes side by side, times their users")] = 1024
    lanes: Annotated[int, key(1, 256, "Batches in one update; each can have a core")] = 2
    first_window_slots: Annotated[int, key(2, 3000, "Slots in the first update")] = 40
    window_slots: Annotated[int, key(2, 3000, "Slots in one update, at the most")] = 300
    hold_slots: Annotated[int, key(1, 100, "Action repeat: slots for each call of the actor")] = 5
    network: Annotated[Literal["places", "set"], Meta(description="Which network")] = "places"
    width: Annotated[int, key(4, 512, "Units in each layer")] = 32
    vary: Annotated[float, key(0, 1, "Share of the batches played on varied scenarios")] = 0.0
    sites: Annotated[float, key(0, 1, "Share of the batches played on random sites")] = 0.0
    favour_quiet: Annotated[float, key(0, 2, "Scores fall by this times the log of demand")] = 0.0
