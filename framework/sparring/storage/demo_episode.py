"""One episode of recorded play, and the checks on the arrays that a user builds it from."""

import math
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

import attrs
import numpy as np

from sparring.errors import InputError
from sparring.specs import Observations


@attrs.frozen(eq=False, init=False)
class DemoEpisode:
    """One agent's episode. Row `i` of the actions is what it did on seeing row `i` of its inputs.

    Each argument may be anything that `numpy.asarray` takes, and a flat array counts as one column.
    At least one of `continuous` and `discrete` is needed.

    Args:
        observations: An array `[steps, ...]`, or a tuple of them for several inputs. It may have
            one more row, for what the agent saw last. Otherwise its last row is repeated.
        continuous: `[steps, continuous]`. The continuous actions, scaled to lie from -1 to 1.
        discrete: `[steps, branches]`. The choice from each branch, counted from 0.
        masks: `[steps, choices]`. True where a choice was allowed.
        rewards: `[steps]`. What each action earned.
        terminated: False if the episode was cut short, as by a time limit.
        branches: The size of each discrete branch. If given, training checks it against the env's.

    Attributes:
        observations: One array `[steps + 1, ...]` for each input. Bytes stay uint8, and other
            numbers become float32.
        continuous: float32 `[steps, continuous]`. It has no columns if none were given.
        discrete: int32 `[steps, branches]`. It has no columns if none were given.
        masks: bool `[steps, choices]`, or None.
        rewards: float32 `[steps]`, or None.
        terminated: Whether the episode came to its own end.
        branches: The size of each discrete branch, or None.

    Raises:
        InputError: Observations or actions are missing, the arrays differ in length, or a value is
            not finite or is out of range.
    """

    observations: Observations
    continuous: np.ndarray
    discrete: np.ndarray
    masks: np.ndarray | None
    rewards: np.ndarray | None
    terminated: bool
    branches: tuple[int, ...] | None

    def __init__(
        self,
        observations: Any,
        *,
        continuous: Any = None,
        discrete: Any = None,
        masks: Any = None,
        rewards: Any = None,
        terminated: bool = True,
        branches: Iterable[int] | None = None,
    ) -> None:
        given = {"continuous": continuous, "discrete": discrete, "masks": masks, "rewards": rewards}
        tables = {name: _as_table(name, rows) for name, rows in given.items() if rows is not None}
        if not isinstance(observations, tuple):
            observations = (observations,)
        inputs = [_as_numbers("observations", part) for part in observations]

        steps = _count_steps(inputs, tables)
        no_actions = np.zeros((steps, 0))
        continuous = tables.get("continuous", no_actions)
        discrete = tables.get("discrete", no_actions)
        # In a narrow dtype the checks themselves would overflow.
        _check_actions(continuous.astype(np.float64), discrete.astype(np.float64))
        if rewards is not None and tables["rewards"].shape[1] != 1:
            raise InputError("The demonstration's `rewards` must be one number for each step.")

        self.__attrs_init__(
            observations=tuple(_as_observation(part, steps) for part in inputs),
            continuous=continuous.astype(np.float32),
            discrete=discrete.astype(np.int32),
            masks=None if masks is None else tables["masks"].astype(bool),
            rewards=None if rewards is None else _as_float32("rewards", tables["rewards"][:, 0]),
            terminated=_as_switch(terminated),
            branches=None if branches is None else _as_sizes(branches),
        )

    def __len__(self) -> int:
        """The number of steps."""
        return len(self.discrete)


def _as_numbers(name: str, values: Any) -> np.ndarray:
    """Convert to an array `[steps, ...]` of finite numbers."""
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"The demonstration's `{name}` is not an array: {error}") from error
    is_numeric = array.dtype.kind in "biuf"  # Boolean, integer, unsigned or float.
    if not is_numeric or array.ndim == 0 or not np.isfinite(array).all():
        raise InputError(
            f"The demonstration's `{name}` must be an array of finite numbers, "
            "with a row for each step."
        )
    return array


def _as_table(name: str, values: Any) -> np.ndarray:
    """Convert to `[steps, columns]`, where a flat array is one column."""
    array = _as_numbers(name, values)
    return array.reshape(len(array), math.prod(array.shape[1:]))


def _as_float32(name: str, array: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        narrowed = array.astype(np.float32)
    if not np.isfinite(narrowed).all():
        raise InputError(f"The demonstration's `{name}` has a number too large for float32.")
    return narrowed


def _as_switch(terminated: Any) -> bool:
    if not isinstance(terminated, Sized):
        return bool(terminated)
    # The truth of a list or a text says only that it is not empty.
    problem = "The demonstration's `terminated` must be one switch for the episode."
    try:
        switches = _as_numbers("terminated", [terminated])
    except InputError as error:
        raise InputError(problem) from error
    if switches.size != 1:
        raise InputError(problem)
    return bool(switches.item())


def _as_sizes(branches: Iterable[int]) -> tuple[int, ...]:
    try:
        return tuple(int(size) for size in branches)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("The demonstration's `branches` must list whole numbers.") from error


def _as_observation(array: np.ndarray, steps: int) -> np.ndarray:
    """Convert to uint8 or float32 `[steps + 1, ...]`, repeating the last row if one is missing."""
    if array.ndim == 1:
        array = array[:, None]
    if array.dtype != np.uint8:
        array = _as_float32("observations", array)
    return array.take(np.arange(steps + 1), axis=0, mode="clip")


def _count_steps(inputs: Sequence[np.ndarray], tables: Mapping[str, np.ndarray]) -> int:
    """Count the actions, and check that every array has as many rows."""
    actions = [tables[name] for name in ("continuous", "discrete") if name in tables]
    # Rows without columns take no memory, so there may be any number of them.
    steps = max((len(table) for table in actions if table.size), default=0)
    if not steps or not inputs:
        raise InputError(
            "A demonstration's episode needs observations, and `continuous` or `discrete` actions."
        )

    for name, table in tables.items():
        if len(table) != steps:
            raise InputError(f"The episode has {steps} actions, and {len(table)} rows of `{name}`.")
    for part in inputs:
        if len(part) not in (steps, steps + 1):
            hint = " A tuple holds one array for each input." if len(inputs) > 1 else ""
            raise InputError(
                f"The episode has {steps} actions, and {len(part)} rows of `observations`.{hint}"
            )
    return steps


def _check_actions(continuous: np.ndarray, discrete: np.ndarray) -> None:
    largest = np.abs(continuous).max(initial=0)
    if largest > 1 + 1e-6:
        raise InputError(
            f"The demonstration's `continuous` actions reach {largest:g}. Scale them to [-1, 1], "
            "with 2 * (action - low) / (high - low) - 1."
        )

    out_of_range = (discrete < 0).any() or (discrete >= 2**31).any()  # They are stored as int32.
    if out_of_range or (discrete != discrete.astype(np.int64)).any():
        raise InputError(
            "The demonstration's `discrete` actions must be whole numbers, counted from 0."
        )
