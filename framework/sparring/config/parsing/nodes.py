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
from sparring.named_classes import name_of

MAX_DEPTH = 32
MAX_VALUES = 20_000  # Counted with aliases expanded.
MAX_NUMBER_LENGTH = 400  # Characters. Longer text is never read as a number.

# The way from the root to a value: keys of mappings and indices of lists.
Keys = tuple[Any, ...]


class Bare(str):
    """A YAML scalar without quotes. Its meaning depends on the type of the field that it fills."""


@attrs.frozen
class Node:
    """One value of a config, and where it came from.

    Attributes:
        value: A dict or a list of nodes, a `Bare`, or a plain scalar.
        place: Where it was written, such as "config.yaml:12" or "--set".
        keys: The way to it from the root.
        folder: The folder of the file that it stands in. None if it came from no file.
        replaced: The scalar that this mapping was laid over. When `{layer_size: 4}` is laid over
            `hyper`, that scalar still gives the component's type.
    """

    value: Any
    place: str
    keys: Keys = ()
    folder: Path | None = None
    replaced: "Node | None" = None

    def message(self, text: str) -> str:
        """Put this node's place and dotted key in front of `text`."""
        dotted = ".".join(shorten(str(key), 60) for key in self.keys)
        if not dotted:
            return f"{self.place}: {text}"
        return f"{self.place}: {dotted}: {text}"

    def with_value(self, value: Any) -> "Node":
        """A node in the same place that holds another value."""
        return attrs.evolve(self, value=value)

    def with_child(self, key: Any, child: "Node") -> "Node":
        """This mapping with one entry added or replaced."""
        return self.with_value(self.value | {key: child})

    def without(self, *keys: str) -> "Node":
        """This mapping less some entries. Any other node is returned as it is."""
        if not isinstance(self.value, dict):
            return self
        return self.with_value({key: child for key, child in self.value.items() if key not in keys})

    def get(self, key: str) -> "Node":
        """The child under `key`, or an empty node that stands in for it."""
        if isinstance(self.value, dict) and key in self.value:
            return self.value[key]
        return Node(None, self.place, (*self.keys, key))

    def describe(self) -> str:
        """The value in a few words, to end a sentence such as "expected a number, not ..."."""
        if isinstance(self.value, dict):
            return "a mapping"
        if isinstance(self.value, list):
            return "a list"
        if self.value is None:
            return "nothing"

        shown = shorten(repr(self.value), 60)
        is_quoted = isinstance(self.value, str) and not isinstance(self.value, Bare)
        return f"the text {shown}" if is_quoted else shown


class SizeLimit:
    """Counts a tree's values, and stops one that loops or fans out before it fills the memory."""

    def __init__(self) -> None:
        self.values = 0

    def count(self, place: str, keys: Keys) -> None:
        """Count one more value, and raise `TrainerConfigError` if the tree has grown too large."""
        self.values += 1
        if len(keys) > MAX_DEPTH:
            raise TrainerConfigError(f"{place}: values are nested more than {MAX_DEPTH} deep.")
        if self.values > MAX_VALUES:
            raise TrainerConfigError(
                f"{place}: more than {MAX_VALUES:,} values, counting each use of an alias."
            )


class ClassName(str):
    """The `module:Class` of a class that a program has put in a config."""

    cls: type

    @staticmethod
    def of(value: Any) -> Any:
        """The name of a class. Any other value stays as it is."""
        if not isinstance(value, type):
            return value
        name = ClassName(name_of(value))
        name.cls = value
        return name


def from_data(data: Any, place: str, keys: Keys = (), limit: SizeLimit | None = None) -> Node:
    """Build the tree of Python data, such as a dict that is given in place of a file."""
    limit = limit or SizeLimit()
    limit.count(place, keys)
    node = Node(None, place, keys)

    if isinstance(data, Mapping):
        data = {ClassName.of(key): child for key, child in data.items()}
        if not all(isinstance(key, str | int | float) for key in data):
            raise TrainerConfigError(node.message("each key must be a name or a number."))
        entries = {key: from_data(child, place, (*keys, key), limit) for key, child in data.items()}
        return node.with_value(entries)
    if isinstance(data, list | tuple):
        items = [from_data(child, place, (*keys, index), limit) for index, child in enumerate(data)]
        return node.with_value(items)
    return node.with_value(_plain_scalar(ClassName.of(data), node))


def _plain_scalar(data: Any, node: Node) -> Any:
    """Turn enums, paths and NumPy's numbers into Python's own scalars. Errors point at `node`."""
    if isinstance(data, enum.Enum):
        return data.value
    if isinstance(data, PurePath):
        return str(data)
    if isinstance(data, str | bool | None):
        return data
    if isinstance(data, numbers.Integral):
        return int(data)
    if isinstance(data, numbers.Real):
        return float(data)
    problem = f"a config holds only text, numbers, lists and mappings, not a {type(data).__name__}."
    if "environment" in node.keys:
        problem += " To train in an env of your own, pass it as train(env=...)."
    elif hasattr(data, "state_dict"):
        problem += " Give a component's class, which the run builds."
    raise TrainerConfigError(node.message(problem))


def overlay(base: Node, over: Node) -> Node:
    """Lay one tree over another.

    Mappings merge at every depth. Anything else replaces what was there, and so does a mapping
    that names another `type`.
    """
    if not isinstance(over.value, dict):
        return over
    if isinstance(base.value, str):
        return attrs.evolve(over, replaced=base)
    if not isinstance(base.value, dict) or _name_different_types(base, over):
        return over

    merged = dict(base.value)
    for key, child in over.value.items():
        merged[key] = overlay(base.get(key), child)
    return attrs.evolve(over, value=merged, replaced=over.replaced or base.replaced)


def _name_different_types(first: Node, second: Node) -> bool:
    first_type = first.get("type").value
    second_type = second.get("type").value
    if not isinstance(first_type, str) or not isinstance(second_type, str):
        return False
    return first_type.lower() != second_type.lower()


def read_number(text: str) -> int | float | None:
    """Read 12, 500_000, 010 (ten), 0x1f, 1e-4, 5.0e5 or .inf. Anything else gives None."""
    if len(text) > MAX_NUMBER_LENGTH:
        return None

    digits = r"[0-9]+(_[0-9]+)*"
    mantissa = rf"({digits}\.?({digits})?|\.{digits})"
    if re.fullmatch(rf"[-+]?{digits}", text):
        return int(text)
    if re.fullmatch(r"0x[0-9a-fA-F]+|0o[0-7]+", text):
        return int(text, 0)
    if re.fullmatch(rf"[-+]?{mantissa}([eE][-+]?[0-9]+)?", text):
        return float(text)
    if re.fullmatch(r"[-+]?\.inf|\.nan", text, re.IGNORECASE):
        return float(text.replace(".", ""))
    return None


def read_scalar(value: Any) -> Any:
    """What a scalar means where no field gives it a type.

    The rules are those of YAML 1.2, so that `no` and `1:30` stay text.
    """
    if not isinstance(value, Bare):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    number = read_number(value)
    return str(value) if number is None else number


def suggest(word: Any, known: Iterable[str]) -> str:
    """A " Did you mean ...?" to append to a message, or "" if no known word is close."""
    close = difflib.get_close_matches(str(word).lower(), list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def shorten(text: str, limit: int) -> str:
    """Make a user's text fit on one line of a message, in at most `limit` characters."""
    if not text.isprintable():
        text = repr(text)
    if len(text) <= limit:
        return text
    return f"{text[: limit - 3]}..."
