"""The columns that an actor or a trainer adds to the usual ones, which some rows may lack."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from sparring.envs import Agents
from sparring.errors import SparringError
from sparring.specs import Actions

PREFIX = "column:"  # Sets them apart where they are stored beside the usual columns.
INFO = "info/"  # The start of the name of a column that holds a field of the env's info.


def own_columns(
    actions: Actions, agents: Agents, info_fields: Sequence[str]
) -> dict[str, np.ndarray]:
    """Copy what is to be recorded for these agents, under prefixed names.

    Raises:
        SparringError: One of the actor's columns is not an array with a row for each agent.
    """
    columns = {}
    for name, values in actions.columns.items():
        _check_column(name, values, len(agents))
        columns[PREFIX + name] = values.copy()  # The actor may use its array again.
    for name in info_fields:
        if name in agents.info:
            values = agents.info[name].astype(np.float32)
            columns[PREFIX + INFO + name] = np.where(np.isnan(values), np.float32(0), values)
    return columns


def unprefixed(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the further columns from among all stored ones, under their own names."""
    names = [name for name in stored if name.startswith(PREFIX)]
    return {name.removeprefix(PREFIX): stored[name] for name in names}


def is_awaited(name: str, column: np.ndarray) -> bool:
    """Whether a column may only stand in for an info field, whose shape is not known yet."""
    return _is_info(name) and column.ndim == 1 and not column.any()


def _is_info(name: str) -> bool:
    return name.removeprefix(PREFIX).startswith(INFO)


def join_columns(
    parts: Sequence[Mapping[str, np.ndarray]], lengths: Sequence[int]
) -> dict[str, np.ndarray]:
    """Put each column's parts one after another, with zeros for a part that lacks it.

    Raises:
        SparringError: The parts of a column differ in the shape of a row.
    """
    joined = {}
    for name in dict.fromkeys(chain.from_iterable(parts)):
        pieces = [part[name] for part in parts if name in part]
        if len(pieces) < len(parts) or _is_info(name):
            pieces = _filled_pieces(name, parts, lengths)
        try:
            joined[name] = np.concatenate(pieces)
        except ValueError as error:
            raise changed_shape_error(name, pieces) from error
    return joined


def _filled_pieces(
    name: str, parts: Sequence[Mapping[str, np.ndarray]], lengths: Sequence[int]
) -> list[np.ndarray]:
    """Each part's piece of a column, with zeros where that is absent or only stands in."""
    given = [part[name] for part in parts if name in part]
    example = next((each for each in reversed(given) if not is_awaited(name, each)), given[0])
    pieces = []
    for part, length in zip(parts, lengths, strict=True):
        piece = part.get(name)
        if piece is None or is_awaited(name, piece):
            piece = np.zeros((length, *example.shape[1:]), example.dtype)
        pieces.append(piece)
    return pieces


def changed_shape_error(name: str, pieces: Sequence[np.ndarray]) -> SparringError:
    """The error for a column whose rows do not all have one shape."""
    shapes = dict.fromkeys(str(list(piece.shape[1:])) for piece in pieces)
    return SparringError(
        f"The column {name.removeprefix(PREFIX)!r} has rows of the shapes {' and '.join(shapes)}. "
        "Give it the same shape in every step."
    )


def _check_column(name: object, values: object, count: int) -> None:
    if not isinstance(name, str):
        raise SparringError(f"The names of an actor's columns must be text, not {name!r}.")
    if not isinstance(values, np.ndarray):
        found = f"a {type(values).__name__}"
    elif values.shape[:1] != (count,) or values.dtype.kind not in "biuf":
        found = f"{values.dtype} of the shape {list(values.shape)}"
    else:
        return
    raise SparringError(
        f"The actor's column {name!r} must be a NumPy array of numbers with one row for each of "
        f"its {count} agents, and is {found}."
    )
