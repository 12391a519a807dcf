"""The few operations that the physics shares, for NumPy and torch alike."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uav_agent.policy.observation import Array as Array
from uav_agent.policy.observation import namespace as namespace

Mask = NDArray[np.bool_]

_EPSILON = 1e-12  # a plain root has no gradient at rest


def squared_length(vectors: Array) -> Array:
    return (vectors * vectors).sum(axis=-1)


def length(vectors: Array) -> Array:
    return (squared_length(vectors) + _EPSILON) ** 0.5


def limit_length(vectors: Array, longest: float) -> Array:
    return vectors * (longest / length(vectors)[..., None].clip(min=longest))


def one_hot(scores: Array) -> Array:
    """Weights (..., K) that pick the first of the highest scores."""
    xp = namespace(scores)
    users = xp.arange(scores.shape[-1], device=scores.device)
    chosen = (users[:, None] == scores.argmax(axis=-1).reshape(-1)).T
    return xp.astype(chosen, scores.dtype).reshape(scores.shape)


def through_numpy(function: Callable[..., Array], *arrays: Array) -> Array:
    """A function of NumPy arrays, on arrays of either kind. No gradient passes through it."""
    first = arrays[0]
    if isinstance(first, np.ndarray):
        return function(*arrays)
    result = function(*(None if tensor is None else tensor.numpy(force=True) for tensor in arrays))
    as_tensor, device = namespace(first).as_tensor, first.device
    return map_arrays(lambda array: as_tensor(array, device=device), result)


def map_arrays[Tree](function: Callable[..., Array], first: Tree, *others: Tree) -> Tree:
    """Apply `function` to the matching arrays of equally nested tuples and dictionaries."""
    mapped: Any
    if isinstance(first, dict):
        trees: Any = (first, *others)
        mapped = {key: map_arrays(function, *(tree[key] for tree in trees)) for key in first}
    elif isinstance(first, tuple):
        trees = (first, *others)
        items = [map_arrays(function, *matching) for matching in zip(*trees, strict=True)]
        mapped = type(first)(*items) if hasattr(first, "_fields") else tuple(items)
    else:
        mapped = None if first is None else function(first, *others)
    return mapped  # type: ignore[no-any-return]


def replace_rows[Tree](rows: Mask, new: Tree, old: Tree) -> Tree:
    """`old`, with the episodes in `rows` taken from `new`."""
    return map_arrays(lambda a, b: np.where(rows, a.T, b.T).T, new, old)


def leaves(tree: object) -> list[Array]:
    """The arrays in nested tuples and dictionaries, in order."""
    arrays: list[Array] = []
    map_arrays(arrays.append, tree)
    return arrays


def with_leaves[Tree](tree: Tree, arrays: Iterable[Array]) -> Tree:
    """`tree`, with these arrays in place of its own."""
    waiting = iter(arrays)
    return map_arrays(lambda _: next(waiting), tree)
