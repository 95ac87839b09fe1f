"""A config before it is checked: a tree whose every value knows where it was written."""

import difflib
import enum
import numbers
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

import attrs

from sparring.errors import TrainerConfigError

MAX_DEPTH = 32
MAX_VALUES = 20_000  # Counted with aliases expanded.

Keys = tuple[Any, ...]


class Bare(str):
    """A YAML scalar without quotes. What it means depends on the type of the field that it fills."""


@attrs.frozen
class Node:
    value: Any  # A dict or list of Nodes, a Bare, or a plain scalar.
    place: str  # "config.yaml:12", or "--set".
    keys: Keys = ()
    folder: Path | None = None  # Of the file that it stands in.
    replaced: "Node | None" = (
        None  # The scalar that this mapping was laid over: it may be a component's type.
    )

    def say(self, message: str) -> str:
        path = ".".join(shorten(str(key), 60) for key in self.keys)
        return f"{self.place}: {path}: {message}" if path else f"{self.place}: {message}"

    def holding(self, value: Any) -> "Node":
        return attrs.evolve(self, value=value)

    def get(self, key: str) -> "Node":
        """The child under `key`, or an empty node that stands in for it."""
        if isinstance(self.value, dict) and key in self.value:
            return self.value[key]
        return Node(None, self.place, (*self.keys, key))

    def without(self, *keys: str) -> "Node":
        if not isinstance(self.value, dict):
            return self
        return self.holding({key: child for key, child in self.value.items() if key not in keys})

    def describe(self) -> str:
        if isinstance(self.value, dict | list):
            return "a mapping" if isinstance(self.value, dict) else "a list"
        if self.value is None:
            return "nothing"
        quoted = isinstance(self.value, str) and not isinstance(self.value, Bare)
        return f"{'the text ' if quoted else ''}{shorten(repr(self.value), 60)}"


class Budget:
    """Stops a tree that loops or fans out, long before it fills the memory."""

    def __init__(self) -> None:
        self.values = 0

    def spend(self, place: str, keys: Keys) -> None:
        self.values += 1
        if len(keys) > MAX_DEPTH:
            raise TrainerConfigError(f"{place}: values are nested more than {MAX_DEPTH} deep.")
        if self.values > MAX_VALUES:
            raise TrainerConfigError(
                f"{place}: more than {MAX_VALUES:,} values, counting each use of an alias."
            )


def from_data(data: Any, place: str, keys: Keys = (), budget: Budget | None = None) -> Node:
    """The tree of Python data, such as a dict given in place of a file."""
    budget = budget or Budget()
    budget.spend(place, keys)
    if isinstance(data, Mapping):
        if not all(isinstance(key, str | int | float) for key in data):
            raise TrainerConfigError(
                Node(None, place, keys).say("each key must be a name or a number.")
            )
        data = {key: from_data(child, place, (*keys, key), budget) for key, child in data.items()}
    elif isinstance(data, list | tuple):
        data = [from_data(child, place, (*keys, index), budget) for index, child in enumerate(data)]
    elif isinstance(data, enum.Enum):
        data = data.value
    elif isinstance(data, PurePath):
        data = str(data)
    elif isinstance(data, numbers.Real) and not isinstance(
        data, bool
    ):  # NumPy's numbers become Python's.
        data = int(data) if isinstance(data, numbers.Integral) else float(data)
    elif not isinstance(data, str | bool | None):
        problem = (
            f"a config holds only text, numbers, lists and mappings, not a {type(data).__name__}."
        )
        raise TrainerConfigError(Node(None, place, keys).say(problem))
    return Node(data, place, keys)


def overlay(base: Node, over: Node) -> Node:
    """Merge mappings at every depth. Anything else replaces, as does a mapping that names another `type`."""
    if not isinstance(over.value, dict):
        return over
    if not isinstance(base.value, dict):
        return attrs.evolve(over, replaced=base) if isinstance(base.value, str) else over
    types = [node.get("type").value for node in (base, over)]
    if all(isinstance(name, str) for name in types) and types[0].lower() != types[1].lower():
        return over
    merged = {key: overlay(base.get(key), child) for key, child in over.value.items()}
    return attrs.evolve(over, value=base.value | merged, replaced=over.replaced or base.replaced)


def read_number(text: str) -> int | float | None:
    """Read 12, 500_000, 010 (ten), 0x1f, 1e-4, 5.0e5 or .inf. None for anything else."""
    digits = r"[0-9]+(_[0-9]+)*"
    if len(text) > 400:
        return None
    if re.fullmatch(rf"[-+]?{digits}", text):
        return int(text)
    if re.fullmatch(r"0x[0-9a-fA-F]+|0o[0-7]+", text):
        return int(text, 0)
    if re.fullmatch(rf"[-+]?({digits}\.?({digits})?|\.{digits})([eE][-+]?[0-9]+)?", text):
        return float(text)
    if re.fullmatch(r"[-+]?\.inf|\.nan", text, re.IGNORECASE):
        return float(text.replace(".", ""))
    return None


def read_scalar(value: Any) -> Any:
    """What a scalar means where no field gives it a type: as in YAML 1.2, so that `no` and `1:30` stay text."""
    if not isinstance(value, Bare):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    number = read_number(value)
    return str(value) if number is None else number


def suggest(word: Any, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(str(word).lower(), list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def shorten(text: str, limit: int) -> str:
    """Make a user's text fit on one line of a message."""
    text = text if text.isprintable() else repr(text)
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
