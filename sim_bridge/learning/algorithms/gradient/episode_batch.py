"""A batch of training episodes that is played a window at a time, and can be saved between."""

from itertools import islice
from typing import Any

import torch

from sim_bridge.missions import serve
from sim_bridge.missions.serve.dynamics import State
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.serve.surveyor import Surveyor
from sim_bridge.missions.trace import Slot, blocks, slot_by_slot
from sim_bridge.physics.arrays import leaves, map_arrays, with_leaves
from sim_bridge.physics.draws import Draws
from uav_agent.policy.observation import Sight


class EpisodeBatch:
    def __init__(
        self, scenario: ServeScenario, draws: Draws, memory_size: int, device: torch.device
    ) -> None:
        self.scenario, self._device = scenario, device
        self._trace = slot_by_slot(
            map_arrays(lambda array: torch.from_numpy(array).to(device), block)
            for block in blocks(scenario, draws)
        )
        self.played = 0
        self.state = serve.start(scenario, first := next(self._trace))
        self._roofs_m, self._surveyor = first.roofs_m, Surveyor(scenario, surveys=True)
        users, batch = scenario.users.count, draws.batch
        self.memory = torch.zeros(memory_size, users, batch, device=device).permute(2, 1, 0)

    def begin_window(self) -> None:
        """With a new survey, so that a resumed run goes on as an unbroken one."""
        self._surveyor.forget()

    def sight(self, state: State) -> Sight:
        return self._surveyor.sight(state, self._roofs_m, self.played)

    def take(self, slots: int) -> tuple[Slot, ...]:
        self.played += slots
        return tuple(islice(self._trace, slots))

    def state_dict(self) -> dict[str, Any]:
        # Copies, or a slot's view would bring its whole block of the trace.
        tensors = [tensor.clone() for tensor in leaves((self.state, self.memory))]
        return {"played": self.played, "tensors": tensors}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        tensors = (tensor.to(self._device) for tensor in saved["tensors"])
        self.state, self.memory = with_leaves((self.state, self.memory), tensors)
        self.played = saved["played"]
        self._trace = islice(self._trace, self.played, None)
