"""Reads whatever an env gives as real numbers, and shows in a message what came instead."""

import reprlib
from typing import Any

import numpy as np

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def shown(value: Any) -> str:
    """Describe a value in a few words, however large it is."""
    if isinstance(value, np.ndarray) and value.ndim:
        return f"an array of {value.dtype} with shape {list(value.shape)}"
    if isinstance(value, np.ndarray | np.generic):
        value = value.item()
    return reprlib.repr(value)


def real_array(value: Any, name: str) -> np.ndarray:
    """Return an array of bools, integers or floats, which may share the value's memory.

    Raises:
        ValueError: The value is something else. The message calls it `name`.
    """
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array
        # A cast would drop an imaginary part, and would read None as NaN.
        if array.dtype.kind in "OU" and not any(item is None for item in array.flat):
            return array.astype(np.float64)
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError(f"{name} must hold real numbers, and is {shown(value)}")
