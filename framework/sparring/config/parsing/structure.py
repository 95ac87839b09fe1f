"""Nodes to values of any annotated type, strictly, since plugins bring their own settings classes."""

import collections.abc
import contextlib
import enum
import functools
import math
import re
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NoReturn

import attrs
import cattrs

from sparring.config.choice import Choice
from sparring.config.parsing.nodes import Bare, Node, from_data, read_number, read_scalar, suggest
from sparring.errors import TrainerConfigError
from sparring.registry import Component, Registry

# ML-Agents drops unknown keys in these sections, so configs that work there may have some.
LENIENT = (
    "network_settings",
    "memory",
    "self_play",
    "behavioral_cloning",
    "completion_criteria",
    "torch_settings",
)
TRUE = ("true", "yes", "on", "1")
FALSE = ("false", "no", "off", "0")


class Refused(Exception):
    """A value cannot be built. The reasons are in `Structurer.problems`."""


class Structurer:
    """Each hook takes a Node and a type. All problems are gathered, so that the user sees them at once."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.metadata: Mapping[str, Any] = {}  # Of the field that is being filled.
        self.converter = cattrs.BaseConverter()
        self.build = self.converter.structure
        self.converter.register_structure_hook_func(lambda hint: True, self.unsupported)
        self.converter.register_structure_hook_func(attrs.has, self.record)
        self.converter.register_structure_hook_func(lambda hint: hint is Any, self.anything)
        self.converter.register_structure_hook_func(is_enum, self.option)
        self.on([Literal], self.option)
        self.on([typing.Union, types.UnionType], self.union)
        self.on([tuple, list, collections.abc.Sequence], self.sequence)
        self.on([dict, collections.abc.Mapping], self.dictionary)
        self.on([Choice], self.choice)
        self.on([typing.Annotated], lambda node, hint: self.build(node, hint.__origin__))
        for cls, hook in {
            bool: self.flag,
            int: self.number,
            float: self.number,
            str: self.text,
        }.items():
            self.converter.register_structure_hook(cls, hook)
        self.converter.register_structure_hook(enum.Enum, self.option)
        self.converter.register_structure_hook(Path, self.path)

    def on(self, origins: list[Any], hook: Callable[[Node, Any], Any]) -> None:
        self.converter.register_structure_hook_func(
            lambda hint: (typing.get_origin(hint) or hint) in origins, hook
        )

    def refuse(self, node: Node, message: str) -> NoReturn:
        self.problems.append(node.say(message))
        raise Refused

    def gather(self, jobs: Iterable[Callable[[], Any]]) -> list[Any]:
        """Run every job, even after one has failed."""
        results = []
        failed = False
        for job in jobs:
            try:
                results.append(job())
            except Refused:
                failed = True
        if failed:
            raise Refused
        return results

    def unsupported(self, node: Node, hint: Any) -> NoReturn:
        self.refuse(
            node, f"its settings class gives it the type {hint}, which a config cannot hold."
        )

    def flag(self, node: Node, _: Any) -> bool:
        word = str(node.value).lower() if isinstance(node.value, Bare | int) else None
        if word not in TRUE + FALSE:
            self.refuse(node, f"expected true or false, not {node.describe()}.")
        return word in TRUE

    def number(self, node: Node, hint: type) -> int | float:
        number = read_number(node.value.strip()) if isinstance(node.value, str) else node.value
        wanted = "a whole number" if hint is int else "a number"
        if isinstance(number, bool) or not isinstance(number, int | float):
            self.refuse(node, f"expected {wanted}, not {node.describe()}.")
        if not abs(number) < (2**63 if hint is int else 1e308) or math.isnan(number):
            self.refuse(node, f"expected {wanted} of ordinary size, not {node.describe()}.")
        if hint is int and number != int(number):
            self.refuse(node, f"expected {wanted}, not {node.describe()}.")
        return hint(number)

    def text(self, node: Node, _: Any = str) -> str:
        if isinstance(node.value, bool) or not isinstance(node.value, str | int | float):
            self.refuse(node, f"expected text, not {node.describe()}.")
        return str(node.value)

    def path(self, node: Node, _: Any) -> Path:
        text = self.text(node)
        if not text or "\0" in text:
            self.refuse(node, f"expected a path, not {node.describe()}.")
        path = Path(text)
        with contextlib.suppress(
            OSError, RuntimeError
        ):  # Whoever opens a path that is too long will say so.
            path = path.expanduser()
            if (
                node.folder
                and not self.metadata.get("output")
                and not path.exists()
                and (node.folder / path).exists()
            ):
                return node.folder / path
        return path

    def option(self, node: Node, hint: Any) -> Any:
        members = list(hint) if is_enum(hint) else typing.get_args(hint)
        options = {str(getattr(member, "value", member)).lower(): member for member in members}
        names = {member.name.lower(): member for member in members if isinstance(member, enum.Enum)}
        word = "" if isinstance(node.value, dict | list) else str(node.value).lower()
        if word not in options | names or (node.value is None and None not in members):
            self.refuse(
                node,
                f"expected one of {', '.join(options)}, not {node.describe()}.{suggest(word, options)}",
            )
        return (names | options)[word]

    def anything(self, node: Node, _: Any = Any) -> Any:
        if isinstance(node.value, dict):
            return {read_scalar(key): self.anything(child) for key, child in node.value.items()}
        if isinstance(node.value, list):
            return [self.anything(child) for child in node.value]
        return read_scalar(node.value)

    def union(self, node: Node, hint: Any) -> Any:
        members = [member for member in typing.get_args(hint) if member is not types.NoneType]
        nothing = node.value is None or (isinstance(node.value, Bare) and node.value == "None")
        if nothing and types.NoneType in typing.get_args(hint):
            return None
        if len(members) == 1:
            return self.build(node, members[0])
        # Try the type that the value looks like first, and text last, since every scalar is text.
        looks = type(read_scalar(node.value))
        members.sort(
            key=lambda member: (
                member is not looks or member is str is not type(node.value),
                member is str,
            )
        )
        start = len(self.problems)
        reasons = []
        for member in members:
            with contextlib.suppress(Refused):
                return self.build(node, member)
            reasons.append(self.problems[start:])
            del self.problems[start:]
        # A problem further inside means that the shape was right, so it is the one to show.
        inner = [reason for reason in reasons if not reason[0].startswith(node.say("expected "))]
        if inner:
            self.problems += inner[0]
            raise Refused
        wanted = [
            reason[0].removeprefix(node.say("expected ")).partition(", not ")[0]
            for reason in reasons
        ]
        return self.refuse(
            node, f"expected {' or '.join(dict.fromkeys(wanted))}, not {node.describe()}."
        )

    def sequence(self, node: Node, hint: Any) -> Any:
        if not isinstance(node.value, list):
            self.refuse(node, f"expected a list, not {node.describe()}.")
        origin = typing.get_origin(hint) or hint
        members = typing.get_args(hint) or (Any, ...)
        if origin is not tuple or members[-1] is ...:
            members = members[:1] * len(node.value)
        elif len(members) != len(node.value):
            self.refuse(
                node, f"expected a list of {len(members)} values, not of {len(node.value)}."
            )
        items = self.gather(
            functools.partial(self.build, *pair) for pair in zip(node.value, members, strict=True)
        )
        return items if origin is list else tuple(items)

    def entries(self, node: Node) -> dict[Any, Node]:
        if not isinstance(node.value, dict | None):
            spacing = (
                " Put a space after the colon."
                if isinstance(node.value, Bare) and ":" in node.value
                else ""
            )
            self.refuse(
                node, f"expected a mapping of keys to values, not {node.describe()}.{spacing}"
            )
        return node.value or {}

    def dictionary(self, node: Node, hint: Any) -> dict[Any, Any]:
        key_hint, value_hint = typing.get_args(hint) or (Any, Any)

        def entry(key: Any, child: Node) -> tuple[Any, Any]:
            if value_hint is not Choice:
                return self.build(child.holding(key), key_hint), self.build(child, value_hint)
            component = self.component(child.holding(key), self.metadata["kind"])
            if child.value is None:
                self.refuse(
                    child,
                    "write {} to use this with its defaults, or leave the key out to do without it.",
                )
            return component.name, Choice(component, self.build(child, component.settings))

        built = dict(
            self.gather(functools.partial(entry, *pair) for pair in self.entries(node).items())
        )
        if len(built) < len(self.entries(node)):
            self.refuse(node, "two of its keys mean the same. Keep one.")
        return built

    def component(self, name: Node, kind: str) -> Component:
        try:
            return self.registry.get(kind, self.text(name))
        except TrainerConfigError as error:
            self.refuse(name, str(error))

    def choice(self, node: Node, _: Any) -> Choice:
        kind = self.metadata["kind"]
        default = self.metadata["default"]
        name = node
        settings = node.holding(None)
        if isinstance(node.value, dict):
            name = node.get("type")
            settings = node.without("type")
        if isinstance(node.value, dict) and name.value is None:
            name = node.replaced or node.holding(default if isinstance(default, str) else None)
        if name.value is None:
            self.refuse(
                node,
                f"say which with `type`. Installed: {', '.join(self.registry.names(kind)) or 'none'}.",
            )
        component = self.component(name, kind)
        return Choice(component, self.build(settings, component.settings))

    def record(self, node: Node, cls: Any, hints: Mapping[str, Any] | None = None) -> Any:
        """Build an attrs class. `hints` replaces the types of some of its fields."""
        fields = {
            field.alias: field for field in attrs.fields(attrs.resolve_types(cls)) if field.init
        }
        values: dict[str, Any] = {}

        def fill(name: str, field: Any) -> None:
            hint = (hints or {}).get(name, field.type or Any)
            child = node.get(name)
            if name not in self.entries(node):
                if "default" in field.metadata:
                    child = from_data(field.metadata["default"], node.place, child.keys)
                elif field.default is not attrs.NOTHING:
                    return
                elif not attrs.has(hint) or hint is Choice:
                    self.refuse(node, f"the key {name!r} is required.")
            with self.filling(field):
                values[name] = self.build(child, hint)
            self.check_field(child, field, values[name])

        checks = [functools.partial(fill, *pair) for pair in fields.items()]
        self.entries(node)
        self.gather([functools.partial(self.check_keys, node, fields), *checks])
        try:
            return cls(**values)
        except (ValueError, TypeError, TrainerConfigError) as error:
            # Point at the first key that the message names.
            named = [
                word for word in re.findall(r"\w+", explain(error)) if word in self.entries(node)
            ]
            self.refuse(node.get(named[0]) if named else node, explain(error))

    @contextlib.contextmanager
    def filling(self, field: Any) -> Iterator[None]:
        outer = self.metadata
        self.metadata = field.metadata
        try:
            yield
        finally:
            self.metadata = outer

    def check_field(self, node: Node, field: Any, value: Any) -> None:
        """Run a field's validator now, since attrs itself stops at the first that fails."""
        if "notice" in field.metadata and value != field.default:
            self.warnings.append(node.say(f"{field.metadata['notice'].rstrip('.')}."))
        if field.validator and not field.converter:
            try:
                field.validator(None, field, value)
            except ValueError as error:
                self.refuse(node, explain(error).removeprefix(f"'{field.name}' "))
            except (AttributeError, TypeError):
                pass  # It needs the instance, and runs again when that is made.

    def home_of(self, node: Node, key: str) -> str:
        """Advice on a key that stands in the wrong section, if the schema knows a right one."""
        return ""

    def check_keys(self, node: Node, known: Iterable[str]) -> None:
        unknown = [key for key in self.entries(node) if key not in known]
        lenient = bool(node.keys) and node.keys[-1] in LENIENT
        for key in unknown:
            listing = f" Known keys: {', '.join(known)}." if known else " This takes no keys."
            hint = self.home_of(node, key) or suggest(key, known) or listing
            messages = self.warnings if lenient else self.problems
            messages.append(
                node.get(key).say(f"unknown key{', ignored' if lenient else ''}.{hint}")
            )
        if unknown and not lenient:
            raise Refused


def is_enum(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, enum.Enum)


def explain(error: Exception) -> str:
    """A validator's message as a sentence. attrs writes "'x' must be >= 1: 0", and may add further arguments."""
    message = str(error.args[0]) if error.args else type(error).__name__
    return re.sub(r"(must be [<>]=? \S+): ", r"\1, not ", message).rstrip(".") + "."
