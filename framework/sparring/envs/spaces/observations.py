"""From observations as an env gives them to the arrays of a BehaviorSpec. `sparring.envs.spaces.codec` has the format."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from sparring.specs import Observations, ObservationSpec

Leaf: TypeAlias = Mapping[str, Any]


def follow(value: Any, path: Sequence[str | int]) -> Any:
    """The part of a nested observation that `path` leads to."""
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        raise ValueError(f"it has no part {'.'.join(map(str, path))!r}") from None
    return value


def leaf_width(leaf: Leaf) -> int:
    """How many numbers a box or a one-hot leaf gives."""
    return int(sum(leaf["sizes"]) if leaf["type"] == "one_hot" else np.prod(leaf["shape"]))


class ObservationBuffer:
    """Copies observations in one by one and converts them as a batch. What does not fit raises ValueError."""

    def __init__(
        self, specs: Sequence[ObservationSpec], leaves: Sequence[Leaf], capacity: int
    ) -> None:
        self._parts = [
            (
                spec,
                leaf,
                np.zeros(
                    (capacity, *leaf["shape"]),
                    np.float64 if leaf["type"] == "one_hot" else spec.dtype,
                ),
            )
            for spec, leaf in zip(specs, leaves, strict=True)
        ]
        # Most envs give one bare array, which needs no walk.
        bare = len(leaves) == 1 and not leaves[0]["path"] and leaves[0]["type"] != "sequence"
        self._bare_shape = tuple(leaves[0]["shape"]) if bare else None
        self._first = self._parts[0][2]

    def put(self, row: int, observation: Any) -> None:
        if getattr(observation, "shape", ()) == self._bare_shape and self._bare_shape:
            self._first[row] = observation
            return
        for spec, leaf, raw in self._parts:
            value = follow(observation, leaf["path"])
            if leaf["type"] == "sequence":
                _put_entities(raw[row], spec.name, leaf, value)
                continue
            shape = np.shape(value)
            wanted = raw.shape[1:]
            if shape != wanted and not (np.size(value) == 1 == raw[row].size):
                raise ValueError(f"{spec.name!r} has shape {list(shape)}, not {list(wanted)}")
            raw[row] = value if shape == wanted else np.reshape(value, wanted)

    def put_batch(self, batch: Any, rows: np.ndarray) -> None:
        """Fill the first rows with these `rows` of a batch that has the buffer's capacity, and no sequence."""
        for spec, leaf, raw in self._parts:
            values = np.asarray(follow(batch, leaf["path"]))
            if values.shape != raw.shape:
                raise ValueError(
                    f"{spec.name!r} has shape {list(values.shape)}, not {list(raw.shape)}"
                )
            raw[: len(rows)] = values if len(rows) == len(raw) else values[rows]

    def take(self, count: int) -> Observations:
        """The first `count` rows, in new arrays."""
        return tuple(
            convert(leaf, raw[:count]).reshape(count, *spec.shape)
            for spec, leaf, raw in self._parts
        )


def convert(leaf: Leaf, raw: np.ndarray) -> np.ndarray:
    """A batch of one leaf's raw values as a new array that only needs reshaping."""
    if leaf["type"] == "one_hot":
        return _one_hot(leaf, raw.reshape(len(raw), -1))
    if leaf.get("axes"):
        raw = raw.transpose(0, *(axis + 1 for axis in leaf["axes"]))
    return raw.copy()


def _one_hot(leaf: Leaf, values: np.ndarray) -> np.ndarray:
    sizes = np.array(leaf["sizes"])
    index = values - leaf["starts"]
    valid = (index >= 0) & (index < sizes) & (index == np.floor(index))
    if not valid.all():
        row, column = np.argwhere(~valid)[0]
        first = leaf["starts"][column]
        raise ValueError(
            f"{values[row, column]:g} is not a whole number from {first} to {first + sizes[column] - 1}"
        )
    result = np.zeros((len(values), sizes.sum()), np.float32)
    result[np.arange(len(values))[:, None], index.astype(np.int64) + (sizes.cumsum() - sizes)] = 1
    return result


def _put_entities(table: np.ndarray, name: str, leaf: Leaf, entities: Any) -> None:
    """Fill `table` [capacity, features + 1]. The last column tells a real entity of zeros from padding."""
    table[:] = 0
    start = 0
    for feature in leaf["features"]:
        path = feature["path"]
        width = leaf_width(feature)
        raw = np.asarray(
            follow(entities, path) if leaf["stacked"] else [follow(one, path) for one in entities]
        )
        if raw.ndim and len(raw) == 0:
            return
        if not raw.ndim or list(raw.shape[1:]) != feature["shape"]:
            raise ValueError(
                f"an entity of {name!r} has shape {list(raw.shape[1:])}, not {feature['shape']}"
            )
        if len(raw) > len(table):
            raise ValueError(
                f"{name!r} holds {len(raw)} entities, and there is room for {len(table)}. "
                f"Raise environment.observations.{name}.capacity"
            )
        table[: len(raw), start : start + width] = convert(feature, raw).reshape(len(raw), width)
        table[: len(raw), -1] = 1
        start += width
