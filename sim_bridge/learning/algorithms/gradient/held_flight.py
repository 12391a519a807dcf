"""The slots of flight under one command, with a gradient that takes few operations.

Autograd through the airframe would be most of an update's time. So the limiter and the airframe
run in NumPy, exactly, and the gradient is that of the airframe's response to small changes.
"""

from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from sim_bridge.missions.serve import dynamics
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import Slot
from sim_bridge.physics.airframe import Airframe, Drone
from sim_bridge.physics.arrays import Array, through_numpy

_NUDGE = 0.01  # small enough to meet none of an airframe's limits
_FIELDS = len(Drone._fields)


def fly_held(
    scenario: ServeScenario, drones: Drone, command_m_s: Tensor, slots: tuple[Slot, ...]
) -> list[dynamics.FlightStep]:
    asked_m_s = dynamics.within_airframe(scenario, command_m_s)
    given = torch.stack([vectors.permute(2, 1, 0) for vectors in (*drones, asked_m_s)], 1)
    chances = (slot.chance for slot in slots)
    exact, refused_m_s = through_numpy(partial(_exactly, scenario), given, *chances)
    if given.requires_grad:
        given.register_hook(partial(_along_the_limit, refused_m_s[-1]))  # type: ignore[no-untyped-call]
    response = _response(scenario.airframe, scenario.slot_s, len(slots)).to(given.device)
    change = (response @ (given - given.detach()).flatten(2)).view(
        3, len(slots), *given[0, 1:].shape
    )
    path = (exact + change).permute(1, 2, 4, 3, 0)  # (slots, fields, B, D, 3)

    before = torch.cat([given[:, None, :-1].permute(1, 2, 4, 3, 0), path[:-1]])
    energy_j = dynamics.flight_energy_j(scenario, Drone(*path.unbind(1)), Drone(*before.unbind(1)))
    refused_m_s = refused_m_s.permute(0, 3, 2, 1)
    allowed_m_s = torch.where(refused_m_s == 0, asked_m_s, asked_m_s.detach() - refused_m_s)
    return [
        dynamics.FlightStep(Drone._make(fields), asked_m_s, allowed, energy)
        for fields, allowed, energy in zip(path, allowed_m_s, energy_j, strict=True)
    ]


def _exactly(scenario: ServeScenario, given: Array, *chances: Array) -> tuple[Array, Array]:
    """The path (3, slots, fields, D, B), and what the limiter refused (slots, 3, D, B)."""
    *fields, asked_m_s = (vectors.T for vectors in given.swapaxes(0, 1))
    drones = Drone._make(fields)
    path = np.empty((3, len(chances), _FIELDS, *given.shape[2:]), np.float32)
    refused_m_s = np.empty((len(chances), 3, *given.shape[2:]), np.float32)
    for slot, chance in enumerate(chances):
        drones, allowed_m_s = dynamics.fly(scenario, drones, asked_m_s, chance)
        refused_m_s[slot] = (asked_m_s - allowed_m_s).T
        for field, vectors in enumerate(drones):
            path[:, slot, field] = vectors.T
    return path, refused_m_s


@lru_cache(maxsize=64)
def _response(airframe: Airframe, slot_s: float, slots: int) -> Tensor:
    """(3, slots × fields, fields + 1): on each axis, from the state and the command to the path."""
    nudged = np.eye(_FIELDS + 1, _FIELDS + 2)[:, :, None, None] * np.full(3, _NUDGE)
    drones, path = Drone._make(nudged[:-1]), []
    for _ in range(slots):
        drones = airframe.fly(drones, nudged[-1], slot_s, np.full(_FIELDS + 2, 0.5))
        path += [vectors[:-1, 0] - vectors[-1, 0] for vectors in drones]  # the last is not nudged
    return torch.tensor(np.array(path) / _NUDGE, dtype=torch.float32).permute(2, 0, 1).contiguous()


def _along_the_limit(refused_m_s: Tensor, gradient: Tensor) -> Tensor:
    """In a direction in which the limiter held the drone back, a small change does nothing."""
    if not refused_m_s.any():
        return gradient
    parts = []
    for refused, part in zip(
        torch.split(refused_m_s[:, None], 2), torch.split(gradient, 2), strict=True
    ):
        normal = refused / ((refused * refused).sum(0).sqrt() + 1e-6)
        parts.append(part - normal * (part * normal).sum(0))
    return torch.cat(parts)
