"""Environment parameters reach a Gymnasium or PettingZoo env as attributes of the env or of a wrapper."""

import difflib
import inspect
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

from sparring.errors import TrainerConfigError


class Attributes:
    """Finds each parameter's owner once: the outermost layer that has a number of that name."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self._found: dict[
            str, tuple[Any, str, bool]
        ] = {}  # Owner, attribute, and whether it held an int at first.

    def find(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._found:
                self._found[name] = self._search(name)

    def set(self, values: Mapping[str, float]) -> None:
        self.find(values)
        for name, value in values.items():
            owner, attribute, whole = self._found[name]
            setattr(owner, attribute, int(value) if whole and value.is_integer() else value)

    def _search(self, name: str) -> tuple[Any, str, bool]:
        *path, attribute = name.split(".")
        known: set[str] = set()
        for owner in layers(self._env):
            for part in path:
                owner = getattr(owner, part, None)
            if _is_parameter(owner, attribute):
                return owner, attribute, isinstance(getattr(owner, attribute), Integral)
            own = [key for key in getattr(owner, "__dict__", ()) if not key.startswith("_")]
            known.update(
                ".".join([*path, key]) for key in own if isinstance(getattr(owner, key), Real)
            )
        close = difflib.get_close_matches(name, known, n=1)
        raise TrainerConfigError(
            f"environment_parameters.{name}: neither the environment nor a wrapper has such a number to set."
            + (f" Did you mean {close[0]!r}?" if close else "")
            + f" It has: {', '.join(sorted(known)) or 'none'}."
        )


def layers(env: Any) -> Iterator[Any]:
    """The wrappers, from the outside in, and the env itself."""
    while env is not None:
        yield env
        inside = getattr(env, "__dict__", {})
        env = inside.get("env", inside.get("aec_env"))


def _is_parameter(owner: Any, attribute: str) -> bool:
    try:
        found = inspect.getattr_static(
            owner, attribute
        )  # A wrapper that forwards reads would swallow the write.
    except AttributeError:
        return False
    if isinstance(found, property):
        return found.fset is not None
    return isinstance(getattr(owner, attribute), Real | None)
