"""Reads the `info` that comes with each observation into the columns of `Agents.info`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from sparring.envs.notices import logger
from sparring.envs.spaces.numbers import real_array
from sparring.errors import EnvError

# An env that makes up new keys as it goes would otherwise fill the logs without end.
MOST_FIELDS = 100
MOST_DEPTH = 4  # Of dicts within dicts.

_NUMBERS = (float, int, np.floating, np.integer, np.bool_)

InfoColumns = dict[str, np.ndarray]


class InfoRows:
    """Gathers the infos of a batch of agents: every single number, and the requested arrays.

    A field within a nested dict is named by its path, as in `reward/forward`.

    Attributes:
        requested: The names of the fields that are kept even if they are arrays.
    """

    def __init__(self) -> None:
        self.requested: Collection[str] = ()
        self._fields: dict[str, dict[int, Any]] = {}  # By name, and then by row.
        self._columns: InfoColumns = {}  # From `add_batch`, in the place of `_fields`.
        self._known: set[str] = set()

    def add(self, row: int, info: Mapping[Any, Any], prefix: str = "") -> None:
        """Copy one agent's values, so that the env may use its dict again."""
        fields = self._fields
        for key, value in info.items():
            name = f"{prefix}{key}"
            if not isinstance(value, _NUMBERS):
                value = self._read_other(row, name, value)
                if value is None:
                    continue
            if name in fields:
                fields[name][row] = value
            elif self._admits(name):
                fields[name] = {row: value}

    def add_batch(self, rows: np.ndarray, info: Mapping[Any, Any], prefix: str = "") -> None:
        """Copy the ascending `rows` of an info that holds whole batches, as rows 0, 1, ..."""
        for key, values in info.items():
            name = f"{prefix}{key}"
            if isinstance(values, Mapping):
                if key != "final_info" and name.count("/") < MOST_DEPTH:
                    self.add_batch(rows, values, f"{name}/")
            elif self._is_wanted_batch(name, values, rows) and not _is_presence_mask(key, info):
                # Under "_key", a VectorEnv says which copies gave "key".
                self._add_column(name, values, rows, info.get(f"_{key}"))

    def take(self, count: int) -> InfoColumns:
        """Return a column `[count, ...]` for each field, with NaN where a row lacks it."""
        columns = self._columns
        for name, by_row in self._fields.items():
            columns[name] = _column(name, by_row, count)
        self.clear()
        return columns

    def drop(self, rows: np.ndarray) -> None:
        """Forget what `add_batch` has added for these rows."""
        for name, column in list(self._columns.items()):
            column[rows] = np.nan
            if np.isnan(column).all():
                del self._columns[name]

    def clear(self) -> None:
        """Drop all rows."""
        self._fields = {}
        self._columns = {}

    def _add_column(self, name: str, values: np.ndarray, rows: np.ndarray, is_given: Any) -> None:
        """A row that is not given keeps what it had."""
        column = values[rows].astype(np.float64, copy=False)
        if is_given is not None:
            is_absent = np.logical_not(np.broadcast_to(is_given, len(values))[rows])
            if is_absent.all():
                return
            earlier = self._columns.get(name)
            column[is_absent] = np.nan if earlier is None else earlier[is_absent]
        self._columns[name] = column

    def _read_other(self, row: int, name: str, value: Any) -> Any:
        """The value to keep for what is not a plain number, or None. A dict's fields are added."""
        if name in self.requested and value is not None:
            try:
                array = real_array(value, f"The info field {name!r}")
            except ValueError as error:
                raise EnvError(f"{error}. A trainer has asked to record it.") from error
            return array.item() if array.size == 1 else array.copy()
        if isinstance(value, np.ndarray):
            return value.item() if value.size == 1 and value.dtype.kind in "biuf" else None
        if isinstance(value, dict) and name.count("/") < MOST_DEPTH:
            self.add(row, value, f"{name}/")
        return None

    def _is_wanted_batch(self, name: str, values: Any, rows: np.ndarray) -> bool:
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
            return False
        is_wanted = values.ndim == 1 or (values.ndim > 1 and name in self.requested)
        return is_wanted and len(values) > rows[-1] and self._admits(name)

    def _admits(self, name: str) -> bool:
        if name in self._known or name in self.requested or name == "is_success":
            return True
        if len(self._known) < MOST_FIELDS:
            self._known.add(name)
            return True
        if len(self._known) == MOST_FIELDS:
            self._known.add("")  # One more, so that this is said once.
            logger.warning(
                "The environment's info holds more than %d numbers, and the rest are not logged.",
                MOST_FIELDS,
            )
        return False


def join_infos(parts: Sequence[Mapping[str, Any]], counts: Sequence[int]) -> InfoColumns:
    """Put the columns of several batches, of `counts` rows each, one after another."""
    joined = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        shape = next(np.shape(part[name])[1:] for part in parts if name in part)
        pieces = []
        for part, count in zip(parts, counts, strict=True):
            pieces.append(part[name] if name in part else np.full((count, *shape), np.nan))
        joined[name] = np.concatenate(pieces)
    return joined


def _is_presence_mask(key: Any, info: Mapping[Any, Any]) -> bool:
    return isinstance(key, str) and key.startswith("_") and key[1:] in info


def _column(name: str, by_row: Mapping[int, Any], count: int) -> np.ndarray:
    try:
        values = np.array(list(by_row.values()), np.float64)
    except (ValueError, OverflowError) as error:
        raise EnvError(
            f"The info field {name!r} must have the same shape in every step, "
            "and numbers that fit a float."
        ) from error
    if list(by_row) == list(range(count)):
        return values
    column = np.full((count, *values.shape[1:]), np.nan)
    column[list(by_row)] = values
    return column
