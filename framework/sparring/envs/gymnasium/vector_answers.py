"""Reads what a `VectorEnv` returns for all its copies at once."""

from typing import Any

import numpy as np

from sparring.envs.spaces.masks import is_binary
from sparring.envs.spaces.numbers import real_array, shown
from sparring.errors import EnvError


def reward_column(value: Any, copies: int) -> np.ndarray:
    """Return the rewards `[copies]`, or raise EnvError."""
    column = _column(value, copies)
    if column is None:
        raise EnvError(
            f"A vectorized env must give {copies} rewards, one real number for each copy, "
            f"and it gave {shown(value)}."
        )
    return column


def flag_column(field: str, value: Any, copies: int) -> np.ndarray:
    """Return the flags `[copies]` as bools, or raise EnvError."""
    if value is False:  # An env without a time limit may not bother with an array.
        return np.zeros(copies, bool)
    column = _column(value, copies)
    if column is None or not is_binary(column):
        raise EnvError(
            f"A vectorized env must give {copies} flags `{field}`, True or False for each copy, "
            f"and it gave {shown(value)}."
        )
    return column.astype(bool, copy=False)


def _column(value: Any, copies: int) -> np.ndarray | None:
    """One number for each copy, which may come as `[copies, 1]`. None for anything else."""
    try:
        array = real_array(value, "it")
    except ValueError:
        return None
    return array.reshape(copies) if array.shape in ((copies,), (copies, 1)) else None
