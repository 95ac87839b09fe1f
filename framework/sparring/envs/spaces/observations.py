"""From observations as an env gives them to the arrays of a `BehaviorSpec`.

The leaves that steer this are described in `native`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sparring.envs.spaces.native import Leaf
from sparring.envs.spaces.numbers import LARGEST_FLOAT32, real_array, shown
from sparring.specs import Observations, ObservationSpec


def follow_path(value: Any, path: Sequence[str | int]) -> Any:
    """Return the part of a nested observation that `path` leads to, or raise ValueError."""
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        name = ".".join(map(str, path))
        raise ValueError(f"it has no part {name!r} in {shown(value)}") from None
    return value


def leaf_width(leaf: Leaf) -> int:
    """Return how many numbers a box or a one-hot leaf gives."""
    if leaf["type"] == "one_hot":
        return int(sum(leaf["sizes"]))
    return int(np.prod(leaf["shape"]))


class RawPart:
    """The values of one leaf, as the env gave them, for the rows of a batch.

    Attributes:
        spec: What the values become.
        leaf: Where they are in an observation, and how to convert them.
        raw: `[capacity, *leaf shape]`. It turns into float64 once values come that the spec's dtype
            might not hold, so that `take` can see what converting them would lose.
        given_dtype: The dtype that came last.
    """

    def __init__(self, spec: ObservationSpec, leaf: Leaf, capacity: int) -> None:
        self.spec = spec
        self.leaf = leaf
        # As a float64, a fraction or a NaN survives until `_one_hot` refuses it.
        dtype = np.float64 if leaf["type"] == "one_hot" else spec.dtype
        self.raw = np.zeros((capacity, *leaf["shape"]), dtype)
        self.given_dtype = self.raw.dtype
        self._name = repr(spec.name)

    @property
    def is_widened(self) -> bool:
        """Whether `raw` can hold values that the spec's dtype cannot."""
        return self.raw.dtype != self.spec.dtype and self.leaf["type"] != "one_hot"

    def put(self, row: int, value: Any) -> None:
        """Copy this leaf's part of one observation into a row."""
        if self.leaf["type"] == "sequence":
            self._put_entities(row, value)
            return

        array = self._admit(value)
        wanted = self.raw.shape[1:]
        if array.shape == wanted:
            self.raw[row] = array
        elif array.size == 1 and self.raw[row].size == 1:  # One number fits in any nesting.
            self.raw[row] = array.reshape(wanted)
        else:
            raise ValueError(f"{self._name} has shape {list(array.shape)}, not {list(wanted)}")

    def put_batch(self, batch: Any, rows: np.ndarray) -> None:
        """Fill the first rows with those `rows` of this leaf's part of a batch."""
        values = self._admit(batch)
        raw = self.raw
        if values.shape != raw.shape:
            raise ValueError(f"{self._name} has shape {list(values.shape)}, not {list(raw.shape)}")
        raw[: len(rows)] = values if len(rows) == len(raw) else values.take(rows, axis=0)

    def take(self, count: int) -> np.ndarray:
        """Return the first `count` rows, converted, in a new array."""
        values = self.raw[:count]
        if values.itemsize == 8 and self.is_widened:
            values = self._narrowed(values)
        return convert_leaf(self.leaf, values, self._name).reshape(count, *self.spec.shape)

    def _admit(self, value: Any) -> np.ndarray:
        """Return the value as an array, and make `raw` wide enough for it."""
        array = real_array(value, self._name)
        if array.dtype != self.given_dtype:
            self.given_dtype = array.dtype
            if not np.can_cast(array.dtype, self.raw.dtype):
                self.raw = self.raw.astype(np.float64)
        return array

    def _narrowed(self, values: np.ndarray) -> np.ndarray:
        """Cast float64 values to the spec's dtype, unless that would make them something else."""
        if self.spec.dtype == "uint8":
            self._require_bytes(values)
        elif np.count_nonzero(np.abs(values) > LARGEST_FLOAT32):
            largest = np.abs(values[np.isfinite(values)]).max(initial=0)
            if largest > LARGEST_FLOAT32:
                raise ValueError(
                    f"{self._name} holds {largest:g}, which is too large for the network's float32"
                )
        return values.astype(self.spec.dtype)

    def _require_bytes(self, values: np.ndarray) -> None:
        low = values.min()
        high = values.max()
        are_fractions = high <= 1 and np.any(values != np.floor(values))
        if are_fractions or not 0 <= low <= high <= 255:
            raise ValueError(
                f"{self._name} holds {self.given_dtype} values from {low:g} to {high:g}, and its "
                "space declares bytes, which are whole numbers from 0 to 255. "
                "Give the space the dtype and the bounds of the values"
            )

    def _put_entities(self, row: int, entities: Any) -> None:
        """Fill a table `[capacity, features + 1]`.

        The last column tells a real entity whose features are all 0 from padding.
        """
        self.raw[row] = 0
        start = 0
        for feature in self.leaf["features"]:
            values = self._feature_values(feature, entities)
            count = len(values)
            if count == 0:
                return
            table = self.raw[row]
            if count > len(table):
                raise ValueError(
                    f"{self._name} holds {count} entities, and there is room for {len(table)}. "
                    f"Raise environment.observations.{self.spec.name}.capacity"
                )

            width = leaf_width(feature)
            converted = convert_leaf(feature, values, self._name)
            table[:count, start : start + width] = converted.reshape(count, width)
            table[:count, -1] = 1
            start += width

    def _feature_values(self, feature: Leaf, entities: Any) -> np.ndarray:
        """One feature of all entities, as `[entities, *feature shape]`."""
        path = feature["path"]
        if self.leaf["stacked"]:
            values = self._admit(follow_path(entities, path))
        elif isinstance(entities, Iterable):
            values = self._admit([follow_path(entity, path) for entity in entities])
        else:
            raise ValueError(f"{self._name} must be a sequence, and is {shown(entities)}")

        shape = list(values.shape[1:])
        if not values.ndim or (len(values) and shape != feature["shape"]):
            raise ValueError(f"an entity of {self._name} has shape {shape}, not {feature['shape']}")
        return values


class ObservationBuffer:
    """Copies observations in one by one, and converts them as a batch.

    Every method raises ValueError for an observation that does not fit.

    Args:
        specs: What the behavior sees.
        leaves: For each spec, where its raw value is and how to convert it.
        capacity: The most rows that a batch may have.

    Attributes:
        parts: The raw values for each spec.
    """

    def __init__(
        self, specs: Sequence[ObservationSpec], leaves: Sequence[Leaf], capacity: int
    ) -> None:
        pairs = zip(specs, leaves, strict=True)
        self.parts = [RawPart(spec, leaf, capacity) for spec, leaf in pairs]

        # Most envs give one bare array, which `put` copies without following a path.
        self._first = self.parts[0]
        first_leaf = leaves[0]
        is_bare = len(leaves) == 1 and not first_leaf["path"] and first_leaf["type"] != "sequence"
        self._bare_shape = tuple(first_leaf["shape"]) if is_bare else None

    def put(self, row: int, observation: Any) -> None:
        """Copy one observation into a row."""
        first = self._first
        if (
            type(observation) is np.ndarray
            and observation.dtype is first.given_dtype
            and observation.shape == self._bare_shape
        ):
            first.raw[row] = observation
            return
        for part in self.parts:
            part.put(row, follow_path(observation, part.leaf["path"]))

    def put_batch(self, batch: Any, rows: np.ndarray) -> None:
        """Fill the first rows with those `rows` of a batch.

        The batch must be as long as the buffer's capacity, and may hold no sequence.
        """
        for part in self.parts:
            part.put_batch(follow_path(batch, part.leaf["path"]), rows)

    def take(self, count: int) -> Observations:
        """Return the first `count` rows, converted, in new arrays."""
        return tuple([part.take(count) for part in self.parts])


def convert_leaf(leaf: Leaf, raw: np.ndarray, name: str = "it") -> np.ndarray:
    """Turn a batch of one leaf's raw values into a new array that only needs reshaping."""
    if leaf["type"] == "one_hot":
        return _one_hot(leaf, raw.reshape(len(raw), -1), name)
    if leaf.get("axes"):
        batch_axes = [axis + 1 for axis in leaf["axes"]]
        raw = raw.transpose(0, *batch_axes)
    return raw.copy()


def _one_hot(leaf: Leaf, values: np.ndarray, name: str) -> np.ndarray:
    """From `values` `[rows, elements]` to `[rows, sum of the leaf's sizes]`."""
    sizes = np.array(leaf["sizes"])
    index = values - leaf["starts"]
    valid = (index >= 0) & (index < sizes) & (index == np.floor(index))
    if not valid.all():
        row, element = np.argwhere(~valid)[0]
        first = leaf["starts"][element]
        last = first + sizes[element] - 1
        raise ValueError(
            f"in {name}, {values[row, element]:g} is not a whole number from {first} to {last}"
        )

    offsets = sizes.cumsum() - sizes
    rows = np.arange(len(values))[:, None]
    result = np.zeros((len(values), sizes.sum()), np.float32)
    result[rows, index.astype(np.int64) + offsets] = 1
    return result


def restore_leaf(leaf: Leaf, stored: np.ndarray) -> np.ndarray:
    """Turn a batch of one box or one-hot observation back into the values that the env gave."""
    shape = leaf["shape"]
    if leaf["type"] == "one_hot":
        parts = np.split(stored, np.cumsum(leaf["sizes"])[:-1], axis=1)
        values = np.stack([part.argmax(1) for part in parts], axis=1) + leaf["starts"]
        return values.reshape(len(stored), *shape)
    axes = leaf.get("axes") or range(len(shape))
    transposed = stored.reshape(len(stored), *[shape[axis] for axis in axes])
    return transposed.transpose(0, *np.argsort(axes) + 1)
