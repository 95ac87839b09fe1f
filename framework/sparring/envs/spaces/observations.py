"""From observations as an env gives them to the arrays of a `BehaviorSpec`.

The leaves that steer this are described in `native`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.envs.spaces.native import Leaf
from sparring.specs import Observations, ObservationSpec


def follow_path(value: Any, path: Sequence[str | int]) -> Any:
    """Return the part of a nested observation that `path` leads to, or raise ValueError."""
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        name = ".".join(map(str, path))
        raise ValueError(f"it has no part {name!r}") from None
    return value


def leaf_width(leaf: Leaf) -> int:
    """Return how many numbers a box or a one-hot leaf gives."""
    if leaf["type"] == "one_hot":
        return int(sum(leaf["sizes"]))
    return int(np.prod(leaf["shape"]))


class ObservationBuffer:
    """Copies observations in one by one, and converts them as a batch.

    Every method raises ValueError for an observation that does not fit.

    Args:
        specs: What the behavior sees.
        leaves: For each spec, where its raw value is and how to convert it.
        capacity: The most rows that a batch may have.
    """

    def __init__(
        self, specs: Sequence[ObservationSpec], leaves: Sequence[Leaf], capacity: int
    ) -> None:
        # For each spec, its leaf and the raw values [capacity, *leaf shape].
        self._parts: list[tuple[ObservationSpec, Leaf, np.ndarray]] = []
        for spec, leaf in zip(specs, leaves, strict=True):
            # As a float64, a fraction or a NaN survives until `_one_hot` refuses it.
            dtype = np.float64 if leaf["type"] == "one_hot" else spec.dtype
            raw = np.zeros((capacity, *leaf["shape"]), dtype)
            self._parts.append((spec, leaf, raw))

        # Most envs give one bare array, which `put` copies without following a path.
        _, first_leaf, self._first_raw = self._parts[0]
        is_bare = len(leaves) == 1 and not first_leaf["path"] and first_leaf["type"] != "sequence"
        self._bare_shape = tuple(first_leaf["shape"]) if is_bare else None

    def put(self, row: int, observation: Any) -> None:
        """Copy one observation into a row."""
        if getattr(observation, "shape", ()) == self._bare_shape and self._bare_shape:
            self._first_raw[row] = observation
            return

        for spec, leaf, raw in self._parts:
            value = follow_path(observation, leaf["path"])
            if leaf["type"] == "sequence":
                _put_entities(raw[row], spec.name, leaf, value)
                continue

            shape = np.shape(value)
            wanted = raw.shape[1:]
            if shape == wanted:
                raw[row] = value
            elif np.size(value) == 1 and raw[row].size == 1:  # One number fits in any nesting.
                raw[row] = np.reshape(value, wanted)
            else:
                raise ValueError(f"{spec.name!r} has shape {list(shape)}, not {list(wanted)}")

    def put_batch(self, batch: Any, rows: np.ndarray) -> None:
        """Fill the first rows with those `rows` of a batch.

        The batch must be as long as the buffer's capacity, and may hold no sequence.
        """
        for spec, leaf, raw in self._parts:
            values = np.asarray(follow_path(batch, leaf["path"]))
            if values.shape != raw.shape:
                raise ValueError(
                    f"{spec.name!r} has shape {list(values.shape)}, not {list(raw.shape)}"
                )
            raw[: len(rows)] = values if len(rows) == len(raw) else values[rows]

    def take(self, count: int) -> Observations:
        """Return the first `count` rows, converted, in new arrays."""
        arrays = []
        for spec, leaf, raw in self._parts:
            converted = convert_leaf(leaf, raw[:count])
            arrays.append(converted.reshape(count, *spec.shape))
        return tuple(arrays)


def convert_leaf(leaf: Leaf, raw: np.ndarray) -> np.ndarray:
    """Turn a batch of one leaf's raw values into a new array that only needs reshaping."""
    if leaf["type"] == "one_hot":
        return _one_hot(leaf, raw.reshape(len(raw), -1))
    if leaf.get("axes"):
        batch_axes = [axis + 1 for axis in leaf["axes"]]
        raw = raw.transpose(0, *batch_axes)
    return raw.copy()


def _one_hot(leaf: Leaf, values: np.ndarray) -> np.ndarray:
    """From `values` `[rows, elements]` to `[rows, sum of the leaf's sizes]`."""
    sizes = np.array(leaf["sizes"])
    index = values - leaf["starts"]
    valid = (index >= 0) & (index < sizes) & (index == np.floor(index))
    if not valid.all():
        row, element = np.argwhere(~valid)[0]
        first = leaf["starts"][element]
        last = first + sizes[element] - 1
        raise ValueError(f"{values[row, element]:g} is not a whole number from {first} to {last}")

    offsets = sizes.cumsum() - sizes
    rows = np.arange(len(values))[:, None]
    result = np.zeros((len(values), sizes.sum()), np.float32)
    result[rows, index.astype(np.int64) + offsets] = 1
    return result


def _put_entities(table: np.ndarray, name: str, leaf: Leaf, entities: Any) -> None:
    """Fill `table` `[capacity, features + 1]`.

    The last column tells a real entity whose features are all 0 from padding.
    """
    table[:] = 0
    start = 0
    for feature in leaf["features"]:
        path = feature["path"]
        if leaf["stacked"]:
            raw = np.asarray(follow_path(entities, path))
        else:
            raw = np.asarray([follow_path(entity, path) for entity in entities])

        if raw.ndim and len(raw) == 0:
            return
        if not raw.ndim or list(raw.shape[1:]) != feature["shape"]:
            raise ValueError(
                f"an entity of {name!r} has shape {list(raw.shape[1:])}, not {feature['shape']}"
            )
        count = len(raw)
        if count > len(table):
            raise ValueError(
                f"{name!r} holds {count} entities, and there is room for {len(table)}. "
                f"Raise environment.observations.{name}.capacity"
            )

        width = leaf_width(feature)
        table[:count, start : start + width] = convert_leaf(feature, raw).reshape(count, width)
        table[:count, -1] = 1
        start += width
