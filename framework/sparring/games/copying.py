"""Copies a game that is a plain class. A search does that for every leaf."""

import copy
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

_IMMUTABLE = frozenset(
    {type(None), bool, int, float, str, bytes, range, np.bool_, np.int8, np.int64, np.float64}
)
# A class that defines one of these has its own idea of how it is copied.
_COPY_HOOKS = ("__deepcopy__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")


def copier_for(game_class: Any) -> Callable[[Any], Any]:
    """The class's own `copy`, or else a function that makes a deep copy."""
    if callable(getattr(game_class, "copy", None)):
        return operator.methodcaller("copy")
    for base in game_class.__mro__[:-1]:
        is_built_in = base.__module__ == "builtins"
        has_hooks = any(name in vars(base) for name in _COPY_HOOKS)
        if is_built_in or has_hooks or vars(base).get("__slots__"):
            return copy.deepcopy
    return _copy_attributes


def _copy_attributes(game: Any) -> Any:
    """What `copy.deepcopy` gives. That takes a microsecond for each cell of a list."""
    twin = object.__new__(type(game))
    copies: dict[int, Any] = {id(game): twin}  # So that two names for one list stay so.
    attributes = vars(game).copy()
    for name, value in attributes.items():
        if type(value) not in _IMMUTABLE:
            attributes[name] = _copy_part(value, copies)
    vars(twin).update(attributes)
    return twin


def _copy_part(value: Any, copies: dict[int, Any]) -> Any:
    kind = type(value)
    if kind in _IMMUTABLE:
        return value
    if id(value) in copies:
        return copies[id(value)]

    if _is_flat(value):
        copies[id(value)] = value if kind is tuple else value.copy()
    elif kind is list:
        rows = copies[id(value)] = []  # Entered first, since a row may refer back to it.
        rows += [_copy_part(row, copies) for row in value]
    elif kind is tuple:
        parts = tuple([_copy_part(part, copies) for part in value])
        copies.setdefault(id(value), parts)
    else:
        return copy.deepcopy(value, copies)
    return copies[id(value)]


def _is_flat(value: Any) -> bool:
    """Whether it is a container that holds nothing which can change."""
    kind = type(value)
    if kind is np.ndarray:
        return not value.dtype.hasobject
    if kind is dict:
        return _IMMUTABLE.issuperset(map(type, (*value, *value.values())))
    return kind in (list, tuple, set) and _IMMUTABLE.issuperset(map(type, value))
