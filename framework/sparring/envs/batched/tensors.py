"""Converts between nested tensors and arrays. Only a game that has tensors has imported torch."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def map_parts(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply the function to each value inside nested dicts, tuples and lists."""
    if isinstance(value, np.ndarray):  # The commonest case, and the test for a Mapping is slow.
        return function(value)
    if isinstance(value, dict | Mapping):
        return {key: map_parts(function, part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        parts = [map_parts(function, part) for part in value]
        return tuple(parts) if isinstance(value, tuple) else parts
    return function(value)


def is_tensor(value: Any) -> bool:
    """Say whether the value is one of torch's tensors."""
    return hasattr(value, "detach")


def device_in(value: Any) -> Any:
    """Return the device of the first tensor in a nested value, or None if it has none."""
    parts: list[Any] = []
    map_parts(parts.append, value)
    return next((part.device for part in parts if is_tensor(part)), None)


def to_arrays(value: Any) -> Any:
    """Return a nested value with an array for each tensor. The two may share their memory."""
    return map_parts(_to_array, value)


def to_tensors(value: Any, device: Any) -> Any:
    """Return nested arrays as tensors on that device."""
    import torch

    return map_parts(lambda array: torch.from_numpy(array).to(device), value)


def _to_array(part: Any) -> Any:
    if not is_tensor(part):
        return part
    if part.is_floating_point() and part.element_size() < 4:  # NumPy has no bfloat16.
        part = part.float()
    return part.numpy(force=True)
