"""Sets environment parameters as attributes of a Gymnasium or PettingZoo env, or of a wrapper."""

import difflib
import inspect
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

from sparring.envs.base.introspection import layers
from sparring.errors import TrainerConfigError


class _ParameterTarget(NamedTuple):
    """Where a parameter is written, and whether that held an int before the first write."""

    owner: Any
    attribute: str
    was_int: bool


class ParameterSetter:
    """Writes each parameter to the outermost layer of one env that has a number of that name.

    Dots in a name reach inside a layer, as in `world.damping`.
    """

    def __init__(self, env: Any) -> None:
        self._env = env
        self._targets: dict[str, _ParameterTarget] = {}

    def find(self, names: Iterable[str]) -> None:
        """Look up each name that is new, or raise TrainerConfigError."""
        for name in names:
            if name not in self._targets:
                self._targets[name] = self._search(name)

    def set(self, values: Mapping[str, float]) -> None:
        """Write the values. An int stays one as long as its value is whole."""
        self.find(values)
        for name, value in values.items():
            owner, attribute, was_int = self._targets[name]
            if was_int and value.is_integer():
                value = int(value)
            setattr(owner, attribute, value)

    def _search(self, name: str) -> _ParameterTarget:
        *path, attribute = name.split(".")
        known: set[str] = set()
        for layer in layers(self._env):
            owner = layer
            for part in path:
                owner = getattr(owner, part, None)
            if _is_parameter(owner, attribute):
                was_int = isinstance(getattr(owner, attribute), Integral)
                return _ParameterTarget(owner, attribute, was_int)
            known.update(".".join([*path, key]) for key in _numeric_attributes(owner))

        close = difflib.get_close_matches(name, known, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        listed = ", ".join(sorted(known)) or "none"
        raise TrainerConfigError(
            f"environment_parameters.{name}: neither the environment nor a wrapper "
            f"has such a number to set.{hint} It has: {listed}."
        )


def _is_parameter(owner: Any, attribute: str) -> bool:
    try:
        # Plain `getattr` would accept a wrapper that forwards reads, but would swallow the write.
        found = inspect.getattr_static(owner, attribute)
    except AttributeError:
        return False
    if isinstance(found, property):
        return found.fset is not None
    return isinstance(getattr(owner, attribute), Real | None)


def _numeric_attributes(owner: Any) -> list[str]:
    public = [key for key in getattr(owner, "__dict__", ()) if not key.startswith("_")]
    return [key for key in public if isinstance(getattr(owner, key), Real)]
