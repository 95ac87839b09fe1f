"""Reads the rewards and flags that an env returns for all its copies at once.

Each function raises an EnvError that begins with `giver`.
"""

from typing import Any

import numpy as np

from sparring.envs.spaces.masks import is_binary
from sparring.envs.spaces.numbers import real_array, shown
from sparring.errors import EnvError

_VECTORIZED = "A vectorized env"


def reward_column(value: Any, copies: int, giver: str = _VECTORIZED) -> np.ndarray:
    """Return the rewards `[copies]`."""
    column = number_column(value, copies)
    if column is None:
        raise EnvError(
            f"{giver} must give {copies} rewards, one real number for each copy, "
            f"and it gave {shown(value)}."
        )
    return column


def flag_column(field: str, value: Any, copies: int, giver: str = _VECTORIZED) -> np.ndarray:
    """Return the flags `[copies]` as bools."""
    if value is False:  # An env without a time limit may not bother with an array.
        return np.zeros(copies, bool)
    column = number_column(value, copies)
    if column is None or not is_binary(column):
        raise EnvError(
            f"{giver} must give {copies} flags `{field}`, True or False for each copy, "
            f"and it gave {shown(value)}."
        )
    return column.astype(bool, copy=False)


def number_column(value: Any, copies: int) -> np.ndarray | None:
    """Return one number for each copy, which may come as `[copies, 1]`. None for anything else."""
    try:
        array = real_array(value, "it")
    except ValueError:
        return None
    if array.shape == (copies,):
        return array
    return array.reshape(copies) if array.shape == (copies, 1) else None
