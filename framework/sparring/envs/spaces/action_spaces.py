"""Reads a Gymnasium action space as continuous columns and discrete branches."""

from typing import Any

import numpy as np
from gymnasium import spaces

from sparring.envs.notices import logger
from sparring.envs.spaces.native import Node
from sparring.errors import TrainerConfigError
from sparring.specs import ActionSpec

# A bound beyond this counts as none, since some envs write the largest float for infinity.
UNBOUNDED = 1e30
# The same for integers, where Gymnasium itself writes the largest one.
UNBOUNDED_INTEGER = 2**31 - 3


def describe_actions(space: spaces.Space) -> tuple[ActionSpec, Node]:
    """Return what a policy must choose, and the node that turns its choice into the env's action.

    Raises:
        TrainerConfigError: The space is not supported.
    """
    columns = _ActionColumns()
    node = columns.add(space)
    return ActionSpec(columns.continuous, columns.branches), node  # type: ignore[arg-type]


class _ActionColumns:
    """Gives each part of an action space the next free columns of `Actions`."""

    def __init__(self) -> None:
        self.continuous = 0
        self.branches: list[int] = []

    def add(self, space: spaces.Space) -> Node:
        if isinstance(space, spaces.Dict):
            parts = [self.add(part) for part in space.spaces.values()]
            return {"type": "dict", "keys": list(space.spaces), "parts": parts}
        if isinstance(space, spaces.Tuple):
            parts = [self.add(part) for part in space.spaces]
            return {"type": "tuple", "parts": parts}
        if isinstance(space, spaces.Discrete):
            return self._add_discrete(space)
        if isinstance(space, spaces.MultiDiscrete):
            return self._add_branches(space.nvec, space.start) | _array_keys(space)
        if isinstance(space, spaces.MultiBinary):
            sizes = np.full(space.shape, 2)
            return self._add_branches(sizes, np.zeros_like(sizes)) | _array_keys(space)
        if isinstance(space, spaces.Box):
            return self._add_box(space) | _array_keys(space)
        raise TrainerConfigError(
            f"environment: the action space {space} is not supported. Add a wrapper that turns it "
            "into Box, Discrete, MultiDiscrete, MultiBinary, or a Dict or Tuple of them."
        )

    def _add_discrete(self, space: spaces.Discrete) -> dict[str, Any]:
        column = len(self.branches)
        self.branches.append(int(space.n))
        return {"type": "discrete", "column": column, "start": int(space.start)}

    def _add_branches(self, sizes: np.ndarray, starts: np.ndarray) -> dict[str, Any]:
        column = len(self.branches)
        self.branches += sizes.ravel().tolist()
        return {"type": "multi_discrete", "column": column, "starts": starts.ravel().tolist()}

    def _add_box(self, space: spaces.Box) -> dict[str, Any]:
        low, high = _finite_bounds(space)
        column = self.continuous
        self.continuous += len(low)
        return {"type": "box", "column": column, "low": low.tolist(), "high": high.tolist()}


def _array_keys(space: spaces.Space) -> dict[str, Any]:
    """The keys of a node whose action is an array."""
    return {"shape": list(map(int, space.shape or ())), "dtype": str(space.dtype)}


def _finite_bounds(space: spaces.Box) -> tuple[np.ndarray, np.ndarray]:
    """The flat bounds. A missing one lies 2 from the other, and with neither they are -1 and 1."""
    low = space.low.ravel().astype(float)
    high = space.high.ravel().astype(float)
    limit = UNBOUNDED if np.issubdtype(space.dtype, np.floating) else UNBOUNDED_INTEGER
    no_low = (low < -limit) | ~space.bounded_below.ravel()
    no_high = (high > limit) | ~space.bounded_above.ravel()
    if not (no_low.any() or no_high.any()):
        return low, high

    logger.warning(
        "The action space %s lacks bounds, so agents use a range of width 2. Give it bounds.", space
    )
    default_low = np.where(no_high, -1, high - 2)
    low = np.where(no_low, default_low, low)
    high = np.where(no_high, low + 2, high)
    return low, high
