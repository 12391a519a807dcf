"""What a policy is shown of the drones and the users, in simulation and in flight.

Each function takes NumPy or torch arrays. B is the batch, D the drones, K the users and P the
points of a survey.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace

from uav_agent.policy.contract import Columns

type Array = Any  # a NumPy array or a torch tensor

_NAMESPACES: dict[type, Any] = {}
_RATE_GAIN = 0.25  # of each measured slot in a rate's correction
_LEAST_RATE_SHARE = 0.02


class Survey(NamedTuple):
    """The link rates from points around each drone. It is renewed once a second."""

    points_m: Array  # (B, D, P, 3)
    open: Array  # (B, D, P): 1 where the drone may fly straight there, else 0
    rate_mbit_s: Array  # (B, D, P, K); at a point that is not open, the drone's own
    age_s: float = 0.0


class Sight(NamedTuple):
    """All that a serving policy may know in one slot."""

    position_m: Array  # (B, D, 3)
    velocity_m_s: Array  # (B, D, 3)
    server_backlog_mbit: Array  # (B, D)
    battery_fraction: Array  # (B, D)
    users_m: Array  # (B, K, 2)
    backlog_mbit: Array  # (B, K)
    offered_mbit: Array  # (B, K) in one slot
    rate_mbit_s: Array  # (B, D, K)
    survey: Survey | None  # None if the policy wants none
    settings: Mapping[str, float]  # the scenario's limits and weights


def _survey(sight: Sight) -> Survey:
    assert sight.survey is not None
    return sight.survey


def _filled(like: Array, value: float) -> Array:
    return namespace(like).full_like(like, value)


COLUMNS: Mapping[str, Mapping[str, Callable[[Sight], Array]]] = {
    "drones": {
        "x_m": lambda sight: sight.position_m[..., 0],
        "y_m": lambda sight: sight.position_m[..., 1],
        "z_m": lambda sight: sight.position_m[..., 2],
        "vx_m_s": lambda sight: sight.velocity_m_s[..., 0],
        "vy_m_s": lambda sight: sight.velocity_m_s[..., 1],
        "vz_m_s": lambda sight: sight.velocity_m_s[..., 2],
        "server_backlog_mbit": lambda sight: sight.server_backlog_mbit,
        "battery_fraction": lambda sight: sight.battery_fraction,
    },
    "users": {
        "x_m": lambda sight: sight.users_m[..., 0],
        "y_m": lambda sight: sight.users_m[..., 1],
        "backlog_mbit": lambda sight: sight.backlog_mbit,
        "offered_mbit": lambda sight: sight.offered_mbit,
    },
    "links": {"rate_mbit_s": lambda sight: sight.rate_mbit_s},
    "points": {
        "x_m": lambda sight: _survey(sight).points_m[..., 0],
        "y_m": lambda sight: _survey(sight).points_m[..., 1],
        "z_m": lambda sight: _survey(sight).points_m[..., 2],
        "open": lambda sight: _survey(sight).open,
        "age_s": lambda sight: _filled(_survey(sight).open, _survey(sight).age_s),
    },
    "point_links": {"rate_mbit_s": lambda sight: _survey(sight).rate_mbit_s},
}


def namespace(array: Array) -> Any:
    """The array API of `array`. NumPy has its own, which is quicker than a wrapped one."""
    if (known := _NAMESPACES.get(type(array))) is None:
        is_numpy = isinstance(array, np.ndarray | np.generic)
        known = _NAMESPACES[type(array)] = np if is_numpy else array_namespace(array)
    return known


def named_inputs(sight: Sight, columns: Columns) -> list[Array]:
    """Each input that a policy names, with the columns that it wants on the last axis."""
    return [
        _settings(sight, wanted)
        if name == "settings"
        else _join(*(COLUMNS[name][column](sight)[..., None] for column in wanted))
        for name, wanted in columns.items()
    ]


def simple_inputs(sight: Sight) -> tuple[Array, Array]:
    """The simple form's `uav` (B, 5) and `users` (B, K, 4): one drone, and no height."""
    level = (vectors[:, 0, :2] for vectors in (sight.position_m, sight.velocity_m_s))
    uav = _join(*level, sight.server_backlog_mbit[:, :1])
    return uav, users_input(sight.users_m, sight.backlog_mbit, sight.offered_mbit)


def users_input(position_m: Array, backlog_mbit: Array, offered_mbit: Array) -> Array:
    """(..., K, 4): x, y, the backlog, and what was offered in one slot."""
    return _join(position_m, backlog_mbit[..., None], offered_mbit[..., None])


def after_grant(backlog_mbit: Array, link_mbit: Array, granted: Array | float = 1.0) -> Array:
    """A stale report's backlog, less what a slot granted since then can have carried."""
    # `granted` multiplies what a grant can take, not the whole link, or its gradient explodes.
    return backlog_mbit - granted * namespace(backlog_mbit).minimum(backlog_mbit, link_mbit)


def offered_per_slot(offered_mbit: Array | float, slots: Array | int) -> Array:
    """After a gap in a user's reports, the policy sees the gap's mean and not its sum."""
    return offered_mbit / slots


def corrected_share(share: Array, link_mbit: Array, sent_mbit: Array, waiting_mbit: Array) -> Array:
    """The share of the model's rate that a user really gets, after one more granted slot.

    `link_mbit` is what the model allowed. A user who sent all that was waiting shows only that
    its link is at least so good.
    """
    xp = namespace(share)
    seen = sent_mbit / link_mbit.clip(min=1e-9)
    seen = xp.where(sent_mbit < 0.99 * waiting_mbit, seen, xp.maximum(seen, share))
    return (share + _RATE_GAIN * (seen - share)).clip(min=_LEAST_RATE_SHARE)


def _settings(sight: Sight, wanted: Sequence[str]) -> Array:
    like, xp = sight.backlog_mbit, namespace(sight.backlog_mbit)
    row = xp.asarray(
        [sight.settings[name] for name in wanted], dtype=like.dtype, device=like.device
    )
    return xp.zeros_like(like[:, :1]) + row


def _join(*columns: Array) -> Array:
    if len(columns) == 1:
        return columns[0]
    if isinstance(columns[0], np.ndarray):  # keeps a simulator's batch innermost in memory
        return np.concatenate([column.T for column in columns]).T
    return namespace(columns[0]).concat(columns, axis=-1)
