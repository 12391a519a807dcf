"""What a policy is shown of the drone and the users, in simulation and in flight.

Each function takes NumPy or torch arrays, with or without a batch.
"""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace

Array: TypeAlias = Any  # a NumPy array or a torch tensor


def namespace(array: Array) -> Any:
    """The array API of `array`. NumPy has its own, which is quicker than a wrapped one."""
    return np if isinstance(array, np.ndarray | np.generic) else array_namespace(array)


def uav_input(position_m: Array, velocity_m_s: Array, server_backlog_mbit: Array) -> Array:
    """(..., 5): x, y, vx, vy, and the onboard server's backlog."""
    return _join(position_m, velocity_m_s, server_backlog_mbit[..., None])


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


def _join(*columns: Array) -> Array:
    if isinstance(columns[0], np.ndarray):  # keeps a simulator's batch innermost in memory
        return np.concatenate([column.T for column in columns]).T
    return namespace(columns[0]).concat(columns, axis=-1)
