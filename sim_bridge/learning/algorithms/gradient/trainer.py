"""Truncated backpropagation through the simulator.

An update plays a window of slots in each lane, and back-propagates through it. The best-scored
user is served, as in flight; the gradient is that of a softmax over the scores. A window alone
would make the policy short-sighted, so the backlog left at its end is charged at prices that a
critic learns from the same backward pass.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from statistics import fmean
from typing import Any

import torch

from sim_bridge.learning.algorithms.gradient.lane import Lane, WindowGradient
from sim_bridge.learning.algorithms.gradient.learners import LEARNERS
from sim_bridge.learning.algorithms.gradient.settings import GradientSettings
from sim_bridge.learning.algorithms.gradient.soap import Soap
from sim_bridge.learning.forked import Forked
from sim_bridge.learning.threads import one_thread
from sim_bridge.learning.trainer import Exportable, StartingPoint, Update
from sim_bridge.missions.interface import Ranges
from sim_bridge.missions.serve.conditions import widened
from sim_bridge.missions.serve.scenario import ServeScenario
from uav_agent.errors import RunError, option

_MOST_SKIPPED = 8
_WARM_UP_UPDATES = 15  # a first step at the full rate would wreck a good start


class _Lanes:
    """Those of one process."""

    def __init__(self, lanes: dict[int, Lane]) -> None:
        self.lanes = lanes

    def play_windows(self, weights: dict[str, torch.Tensor], update: int) -> dict[int, Any]:
        return {n: tuple(lane.play_window(weights, update)) for n, lane in self.lanes.items()}

    def state_dicts(self) -> dict[int, Any]:
        return {number: lane.state_dict() for number, lane in self.lanes.items()}


class GradientTrainer:
    Settings = GradientSettings

    def __init__(
        self, scenario: ServeScenario, settings: GradientSettings, seed: int, device: torch.device
    ) -> None:
        self._settings, self._device = settings, device
        learner = LEARNERS[settings.network](scenario, settings.width, settings.favour_quiet)
        self._networks, self._memory_size = learner.networks.to(device), learner.memory_size
        self._optimizer = Soap(self._networks.parameters())
        numbers = range(settings.lanes)
        self._own = _Lanes({n: Lane(scenario, settings, learner, seed, n, device) for n in numbers})
        self._workers: list[Forked] = []
        self._updates = 0
        self._skipped = 0  # in a row, for a gradient that overflowed
        self._ranges: Ranges = {}

    @contextmanager
    def on_cores(self, cores: int) -> Iterator[None]:
        """Deal the lanes out to processes. Their number changes no result."""
        lanes = self._own.lanes
        count = min(cores, len(lanes)) if self._device.type == "cpu" else 1
        shares = [_Lanes({n: lanes[n] for n in lanes if n % count == k}) for k in range(count)]
        with one_thread(), ExitStack() as stack:
            self._own, *others = shares
            self._workers = [stack.enter_context(closing(Forked(share))) for share in others]
            yield

    def update(self, progress: float) -> Update:
        played = self._in_all_lanes("play_windows", self._networks.state_dict(), self._updates)
        windows = [WindowGradient(*window) for window in played]
        usable = [w.gradients for w in windows if all(g.isfinite().all() for g in w.gradients)]
        self._skipped = 0 if usable else self._skipped + 1
        if self._skipped >= _MOST_SKIPPED:
            raise RunError(f"the gradient is not finite; give {option('tune', 'window_slots=50')}")
        if usable:
            for parameter, *gradients in zip(self._networks.parameters(), *usable, strict=True):
                parameter.grad = torch.stack(gradients).mean(0)
            warmth = min(1, (self._updates + 1) / _WARM_UP_UPDATES)
            self._optimizer.step(self._settings.learning_rate * warmth * (1 - progress))
        self._updates += 1
        for window in windows:
            self._ranges = widened(self._ranges, window.conditions)
        figures = {name: fmean(w.figures[name] for w in windows) for name in windows[0].figures}
        return Update(sum(window.steps for window in windows), figures)

    def _in_all_lanes(self, method: str, *arguments: Any) -> list[Any]:
        for worker in self._workers:
            worker.begin(method, *arguments)
        results = getattr(self._own, method)(*arguments)
        for worker in self._workers:
            results |= worker.result()
        return [results[number] for number in sorted(results)]

    def state_dict(self) -> dict[str, Any]:
        return {
            "networks": self._networks.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "updates": self._updates,
            "ranges": self._ranges,
            "lanes": self._in_all_lanes("state_dicts"),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """What is left out, after a migration or from a model, begins anew."""
        self._networks.load_state_dict(state["networks"])
        if "optimizer" in state:
            self._optimizer.load_state_dict(state["optimizer"])
        self._updates, self._ranges = state.get("updates", 0), state.get("ranges", {})
        for number, saved in enumerate(state.get("lanes", ())):
            self._own.lanes[number].load_state_dict(saved)

    def policy(self) -> Exportable:
        shape = {"network": self._settings.network, "width": self._settings.width}
        start = StartingPoint("gradient", shape, self._networks.state_dict())
        return Exportable(
            self._networks[0], self._memory_size, ranges=self._ranges or None, start=start
        )
