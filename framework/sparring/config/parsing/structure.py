"""From a tree of nodes to a value of any annotated type, strictly.

Plugins bring settings classes of their own, so this module knows types and no particular section.
"Structuring" is cattrs' word for it, and cattrs picks the hook for each type.
"""

import collections.abc
import contextlib
import enum
import math
import re
import types
import typing
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, NoReturn

import attrs
import cattrs

from sparring.config.parsing.lookalikes import likely_meaning
from sparring.config.parsing.nodes import (
    Bare,
    ClassName,
    Node,
    from_data,
    read_number,
    read_scalar,
    suggest,
)
from sparring.config.parsing.reader import BACKSLASH_PROBLEM
from sparring.config.settings.choice import Choice
from sparring.errors import TrainerConfigError
from sparring.importing import import_module
from sparring.named_classes import names_class
from sparring.registry import Component, Registry, admit_class, given_classes

# ML-Agents drops unknown keys in these sections, so configs that work there may have some.
LENIENT_SECTIONS = (
    "network_settings",
    "memory",
    "self_play",
    "behavioral_cloning",
    "completion_criteria",
    "torch_settings",
)
TRUE_WORDS = ("true", "yes", "on", "1")
FALSE_WORDS = ("false", "no", "off", "0")
CONTROL_CHARACTER = re.compile(r"[\x01-\x1f]")  # As in "demos\new".


class Refused(Exception):
    """A value cannot be built. The reasons are in `Structurer.problems`."""


class Structurer:
    """Builds values from nodes, and gathers all problems so that the user sees them at once.

    Call `build(node, hint)`, where `hint` is a type annotation. It calls the `build_*` hook for
    that type, with the same arguments. A hook that fails notes why and raises `Refused`.

    Attributes:
        registry: Where the components that a config names are looked up.
        may_import: Whether the module of a component that is named `module:Class` is imported.
        problems: Why values were refused.
        warnings: Messages on keys that are accepted but have no effect.
        metadata: The attrs metadata of the field that is being filled.
    """

    def __init__(self, registry: Registry, may_import: bool = True) -> None:
        self.registry = registry
        self.may_import = may_import
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.metadata: Mapping[str, Any] = {}
        self.converter = cattrs.BaseConverter()
        self.build = self.converter.structure
        self._register_hooks()

    def _register_hooks(self) -> None:
        # Of the predicates that match a type, cattrs takes the one that was registered last.
        for_predicate = self.converter.register_structure_hook_func
        for_predicate(lambda hint: True, self.refuse_type)
        for_predicate(attrs.has, self.build_attrs)
        for_predicate(lambda hint: hint is Any, self.build_any)
        for_predicate(_is_enum, self.build_option)
        for_predicate(_is_one_of(Literal), self.build_option)
        for_predicate(_is_one_of(typing.Union, types.UnionType), self.build_union)
        for_predicate(_is_one_of(tuple, list, collections.abc.Sequence), self.build_sequence)
        for_predicate(_is_one_of(dict, collections.abc.Mapping), self.build_dict)
        for_predicate(_is_one_of(Choice), self.build_choice)
        for_predicate(_is_one_of(typing.Annotated), self.build_annotated)

        # A hook for a class serves its subclasses too, and comes before every predicate.
        for_class = self.converter.register_structure_hook
        for_class(bool, self.build_bool)
        for_class(int, self.build_number)
        for_class(float, self.build_number)
        for_class(str, self.build_text)
        for_class(enum.Enum, self.build_option)
        for_class(Path, self.build_path)

    # Reporting.

    def add_problem(self, node: Node, text: str) -> None:
        """Note a problem and go on. The config as a whole is refused in the end."""
        self.problems.append(node.message(text))

    def warn(self, node: Node, text: str) -> None:
        self.warnings.append(node.message(text))

    def refuse(self, node: Node, text: str) -> NoReturn:
        """Note a problem, and give up on this value."""
        self.add_problem(node, text)
        raise Refused

    def refuse_type(self, node: Node, hint: Any) -> NoReturn:
        problem = f"its settings class gives it the type {hint}, which a config cannot hold."
        self.refuse(node, problem)

    def gather(self, jobs: Iterable[Callable[[], Any]]) -> list[Any]:
        """Run every job and return the results. If one is refused, the rest still run first."""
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

    # Scalars.

    def build_bool(self, node: Node, _: Any) -> bool:
        # Text in quotes is no switch, even if it reads "false".
        word = str(node.value).lower() if isinstance(node.value, Bare | int) else None
        if word not in TRUE_WORDS + FALSE_WORDS:
            self.refuse(node, f"expected true or false, not {node.describe()}.")
        return word in TRUE_WORDS

    def build_number(self, node: Node, hint: type) -> int | float:
        number = node.value
        if isinstance(number, str):
            number = read_number(number.strip())
        wanted = "a whole number" if hint is int else "a number"
        limit = 2**63 if hint is int else 1e308

        if isinstance(number, bool) or not isinstance(number, int | float):
            self.refuse(node, f"expected {wanted}, not {node.describe()}.")
        if abs(number) >= limit or math.isnan(number):
            self.refuse(node, f"expected {wanted} of ordinary size, not {node.describe()}.")
        if hint is int and number != int(number):
            self.refuse(node, f"expected {wanted}, not {node.describe()}.")
        return hint(number)

    def build_text(self, node: Node, _: Any = str) -> str:
        if isinstance(node.value, bool) or not isinstance(node.value, str | int | float):
            self.refuse(node, f"expected text, not {node.describe()}.")
        return str(node.value)

    def build_path(self, node: Node, _: Any) -> Path:
        """An input that is not in the working directory is looked for beside the config."""
        text = self.build_text(node)
        if not text or "\0" in text:
            self.refuse(node, f"expected a path, not {node.describe()}.")
        if CONTROL_CHARACTER.search(text):
            self.warn(node, f"this path has a control character, since {BACKSLASH_PROBLEM}.")

        path = Path(text)
        # A name that is too long raises here. Whoever opens the path will report that.
        with contextlib.suppress(OSError, RuntimeError):
            path = path.expanduser()
            is_input = not self.metadata.get("output")
            if is_input and node.folder and not path.exists():
                beside_config = node.folder / path
                if beside_config.exists():
                    return beside_config
        return path

    def build_option(self, node: Node, hint: Any) -> Any:
        """A member of a `Literal` or an enum, in any letter case. An enum's names count too."""
        members = list(hint) if _is_enum(hint) else typing.get_args(hint)
        by_value = {str(getattr(member, "value", member)).lower(): member for member in members}
        enum_members = [member for member in members if isinstance(member, enum.Enum)]
        by_name = {member.name.lower(): member for member in enum_members}
        by_word = by_name | by_value

        word = "" if isinstance(node.value, dict | list) else str(node.value).lower()
        # A null would otherwise pass for the option "none".
        is_stray_null = node.value is None and None not in members
        if word not in by_word or is_stray_null:
            problem = f"expected one of {', '.join(by_value)}, not {node.describe()}."
            self.refuse(node, problem + suggest(word, by_value))
        return by_word[word]

    # Types that stand for other types.

    def build_any(self, node: Node, _: Any = Any) -> Any:
        if isinstance(node.value, dict):
            built = {read_scalar(key): self.build_any(child) for key, child in node.value.items()}
            self._check_no_key_is_lost(node, built)
            return built
        if isinstance(node.value, list):
            return [self.build_any(child) for child in node.value]
        return self._build_free_scalar(node)

    def _build_free_scalar(self, node: Node) -> Any:
        if isinstance(node.value, ClassName):
            self.refuse(node, "a config holds only text, numbers, lists and mappings, not a class.")
        value = read_scalar(node.value)
        is_unquoted_text = isinstance(node.value, Bare) and isinstance(value, str)
        if is_unquoted_text and (meaning := likely_meaning(value)):
            effect = ", which counts as true" if meaning == "false" else ""
            advice = f"Write {meaning}, or put it in quotes if it is meant as text."
            self.warn(node, f"{node.describe()} is read as text{effect}. {advice}")
        return value

    def build_annotated(self, node: Node, hint: Any) -> Any:
        return self.build(node, hint.__origin__)

    def build_union(self, node: Node, hint: Any) -> Any:
        """The value as the first member that accepts it."""
        members = list(typing.get_args(hint))
        if types.NoneType in members:
            says_none = isinstance(node.value, Bare) and node.value == "None"
            if node.value is None or says_none:
                return None
            members.remove(types.NoneType)
        if len(members) == 1:
            return self.build(node, members[0])

        problems_before = len(self.problems)
        failures = []
        for member in sorted(members, key=partial(_trial_order, node)):
            with contextlib.suppress(Refused):
                return self.build(node, member)
            failures.append(self.problems[problems_before:])
            del self.problems[problems_before:]
        return self._refuse_union(node, failures)

    def _refuse_union(self, node: Node, failures: list[list[str]]) -> NoReturn:
        """Make one complaint out of the problems that each member of a union had."""
        wrong_type = node.message("expected ")
        wanted = []
        for problems in failures:
            # Any other problem means that this member's type was right, so it is the one to show.
            if not problems[0].startswith(wrong_type):
                self.problems += problems
                raise Refused
            wanted.append(problems[0].removeprefix(wrong_type).partition(", not ")[0])

        alternatives = " or ".join(dict.fromkeys(wanted))
        self.refuse(node, f"expected {alternatives}, not {node.describe()}.")

    # Lists and mappings.

    def build_sequence(self, node: Node, hint: Any) -> list[Any] | tuple[Any, ...]:
        if not isinstance(node.value, list):
            self.refuse(node, f"expected a list, not {node.describe()}.")
        size = len(node.value)

        origin = typing.get_origin(hint) or hint
        item_hints = typing.get_args(hint) or (Any, ...)
        has_fixed_size = origin is tuple and item_hints[-1] is not ...
        if not has_fixed_size:
            item_hints = (item_hints[0],) * size
        elif len(item_hints) != size:
            self.refuse(node, f"expected a list of {len(item_hints)} values, not of {size}.")

        pairs = zip(node.value, item_hints, strict=True)
        items = self.gather(partial(self.build, child, item_hint) for child, item_hint in pairs)
        return items if origin is list else tuple(items)

    def entries(self, node: Node) -> dict[Any, Node]:
        """The children of a node that must be a mapping. A null counts as an empty one."""
        if not isinstance(node.value, dict | None):
            problem = f"expected a mapping of keys to values, not {node.describe()}."
            if isinstance(node.value, Bare) and ":" in node.value:
                problem += " Put a space after the colon."
            self.refuse(node, problem)
        return node.value or {}

    def build_dict(self, node: Node, hint: Any) -> dict[Any, Any]:
        key_hint, value_hint = typing.get_args(hint) or (Any, Any)

        def build_entry(key: Any, child: Node) -> tuple[Any, Any]:
            key_node = child.with_value(key)
            if value_hint is Choice:
                choice = self._build_keyed_choice(key_node, child)
                return choice.type, choice
            return self.build(key_node, key_hint), self.build(child, value_hint)

        entries = self.entries(node)
        pairs = self.gather(partial(build_entry, key, child) for key, child in entries.items())
        built = dict(pairs)
        self._check_no_key_is_lost(node, built)
        return built

    def _check_no_key_is_lost(self, node: Node, built: dict[Any, Any]) -> None:
        if len(built) < len(self.entries(node)):
            self.refuse(node, "two of its keys mean the same. Keep one.")

    # Components.

    def component(self, name: Node, kind: str) -> Component:
        """The component that a node names."""
        self.build_text(name)
        try:
            return self.look_up(kind, name.value)
        except TrainerConfigError as error:
            self.refuse(name, str(error))

    def look_up(self, kind: str, value: Any) -> Component:
        """The component of that name or class, or else a `TrainerConfigError`."""
        name = str(value)
        if isinstance(value, ClassName):
            admit_class(self.registry, value.cls)
        is_unknown = name not in given_classes(self.registry)
        if self.may_import and is_unknown and names_class(kind, name):
            import_module(name.partition(":")[0], f"the {kind.replace('_', ' ')} {name!r}")
        return self.registry.get(kind, name)

    def build_choice(self, node: Node, _: Any) -> Choice:
        """A component, from its name or from a mapping of `type` and the component's own keys."""
        kind = self.metadata["kind"]
        if isinstance(node.value, dict):
            name = self._type_of(node)
            settings = node.without("type")
        else:
            name = node
            settings = node.with_value(None)

        if name.value is None:
            installed = ", ".join(self.registry.names(kind)) or "none"
            self.refuse(node, f"say which with `type`. Installed: {installed}.")
        component = self.component(name, kind)
        return Choice(component, self.build(settings, component.settings))

    def _type_of(self, mapping: Node) -> Node:
        """A mapping's `type`, or else the name that it was laid over, or else the default type."""
        written = mapping.get("type")
        if written.value is not None:
            return written
        if mapping.replaced:
            return mapping.replaced
        default = self.metadata["default"]
        return mapping.with_value(default if isinstance(default, str) else None)

    def _build_keyed_choice(self, name: Node, settings: Node) -> Choice:
        """A component whose type is its key in a mapping, as under `reward_signals`."""
        component = self.component(name, self.metadata["kind"])
        if settings.value is None:
            self.refuse(
                settings,
                "write {} to use this with its defaults, or leave the key out to do without it.",
            )
        return Choice(component, self.build(settings, component.settings))

    # Settings classes.

    def build_attrs(self, node: Node, cls: Any, hints: Mapping[str, Any] | None = None) -> Any:
        """An instance of an attrs class. `hints` replaces the types of some of its fields."""
        hints = hints or {}
        attrs.resolve_types(cls)
        fields = {field.alias: field for field in attrs.fields(cls) if field.init}
        entries = self.entries(node)
        values: dict[str, Any] = {}

        def fill(key: str, field: Any) -> None:
            hint = hints.get(key, field.type or Any)
            child = entries[key] if key in entries else self._default_node(node, field, hint)
            if child is None:
                return
            with self._filling(field):
                values[key] = self.build(child, hint)
            self._check_field(child, field, values[key])

        jobs = [partial(self.check_keys, node, fields)]
        jobs += [partial(fill, key, field) for key, field in fields.items()]
        self.gather(jobs)

        try:
            return cls(**values)
        except (ValueError, TypeError, TrainerConfigError) as error:
            problem = _as_sentence(error)
            self.refuse(_first_key_named(node, problem), problem)

    def _default_node(self, section: Node, field: Any, hint: Any) -> Node | None:
        """What to build a field from when its key is absent. None leaves the default to attrs."""
        absent = section.get(field.alias)
        if "default" in field.metadata:  # See `choice_field`.
            return from_data(field.metadata["default"], section.place, absent.keys)
        if field.default is not attrs.NOTHING:
            return None
        # A nested settings class is built from nothing, which gives it its own defaults.
        if attrs.has(hint) and hint is not Choice:
            return absent
        return self.refuse(section, f"the key {field.alias!r} is required.")

    @contextlib.contextmanager
    def _filling(self, field: Any) -> Iterator[None]:
        outer = self.metadata
        self.metadata = field.metadata
        try:
            yield
        finally:
            self.metadata = outer

    def _check_field(self, node: Node, field: Any, value: Any) -> None:
        """Give the field's notice, and run its validator: attrs would stop at the first to fail."""
        if "notice" in field.metadata and value != field.default:
            self.warn(node, field.metadata["notice"].rstrip(".") + ".")

        if not field.validator or field.converter:
            return
        try:
            field.validator(None, field, value)
        except ValueError as error:
            self.refuse(node, _as_sentence(error).removeprefix(f"'{field.name}' "))
        except (AttributeError, TypeError):
            pass  # It needs the instance, and runs again when that is made.

    def check_keys(self, node: Node, known: Collection[str]) -> None:
        """Refuse a mapping with unknown keys, or only warn of them in a lenient section."""
        unknown = [key for key in self.entries(node) if key not in known]
        is_lenient = bool(node.keys) and node.keys[-1] in LENIENT_SECTIONS

        for key in unknown:
            advice = self.advice_on_key(node, key, known)
            if is_lenient:
                self.warn(node.get(key), f"unknown key, ignored.{advice}")
            else:
                self.add_problem(node.get(key), f"unknown key.{advice}")
        if unknown and not is_lenient:
            raise Refused

    def advice_on_key(self, node: Node, key: str, known: Collection[str]) -> str:
        """What to append to the message on a key that the mapping `node` does not take."""
        if suggestion := self.suggest_section(node, key) or suggest(key, known):
            return suggestion
        if known:
            return f" Known keys: {', '.join(known)}."
        return " This takes no keys."

    def suggest_section(self, node: Node, key: str) -> str:
        """Advice on a key that stands in the wrong section. Only a subclass knows the sections."""
        return ""


def _is_enum(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, enum.Enum)


def _is_one_of(*origins: Any) -> Callable[[Any], bool]:
    """A test for these types, with or without parameters: `list` matches `list[int]` too."""
    return lambda hint: (typing.get_origin(hint) or hint) in origins


def _trial_order(node: Node, member: Any) -> int:
    """When to try a member of a union. The type that the value looks like comes first."""
    if member is str:
        # Every scalar can be read as text, so text comes last unless the value is in quotes.
        is_quoted = type(node.value) is str
        return 0 if is_quoted else 2
    return 0 if member is type(read_scalar(node.value)) else 1


def _as_sentence(error: Exception) -> str:
    """A validator's message as a sentence."""
    # The message is the first of several arguments that attrs may give.
    message = str(error.args[0]) if error.args else type(error).__name__
    # attrs writes "'x' must be >= 1: 0", which becomes "'x' must be >= 1, not 0".
    message = re.sub(r"(must be [<>]=? \S+): ", r"\1, not ", message)
    return message.rstrip(".") + "."


def _first_key_named(section: Node, problem: str) -> Node:
    """The first entry of `section` that the problem mentions, or else the section itself."""
    entries = section.value or {}
    for word in re.findall(r"\w+", problem):
        if word in entries:
            return entries[word]
    return section
