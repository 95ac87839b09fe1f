"""`--set a.b.c=VALUE` and the flags, laid over a config's tree."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from sparring.config.parsing.nodes import MAX_DEPTH, Bare, Keys, Node, from_data, overlay, shorten
from sparring.config.parsing.reader import read_text
from sparring.errors import TrainerConfigError

# Values by dotted key, such as {"env_settings.seed": 1}.
Values = Mapping[str, Any]
# A `KEY=YAML` text, or values, or values after the name of the flag that errors should blame.
Override = str | Values | tuple[str, Values]
Overrides = Values | Sequence[Override]


def apply_overrides(root: Node, overrides: Overrides) -> Node:
    """Lay each override over the tree in turn, so that later ones win."""
    if isinstance(overrides, Mapping | str):
        overrides = [overrides]

    for override in overrides:
        if isinstance(override, str):
            root = _apply_text(root, override)
        elif isinstance(override, tuple):
            flag, values = override
            root = _apply_values(root, values, place=flag)
        else:
            root = _apply_values(root, override, place="option")
    return root


def _apply_text(root: Node, assignment: str) -> Node:
    dotted, equals, text = assignment.partition("=")
    if not equals:
        raise TrainerConfigError(
            f"--set {shorten(assignment, 80)}: expected KEY=VALUE, as in env_settings.seed=1."
        )
    keys = _split_key(root, dotted.strip())
    return _set_value(root, keys, read_text(text, "--set", keys))


def _apply_values(root: Node, values: Values, place: str) -> Node:
    for dotted, value in values.items():
        keys = _split_key(root, dotted)
        root = _set_value(root, keys, from_data(value, place, keys))
    return root


def _split_key(root: Node, dotted: str) -> Keys:
    """Split at the dots, except those within a key that exists, such as a behavior `Walker.v2`."""
    parts = dotted.split(".")
    if not all(parts) or len(parts) > MAX_DEPTH:
        raise TrainerConfigError(
            f"--set {shorten(dotted, 80)}: expected a key such as env_settings.seed."
        )

    node = root
    keys: list[Any] = []
    while parts:
        if isinstance(node.value, list):
            size = len(node.value)
            if parts[0] not in map(str, range(size)):
                raise TrainerConfigError(
                    f"--set {dotted}: {keys[-1]} is a list of {size}, counted from 0."
                )
            index = int(parts.pop(0))
            keys.append(index)
            node = node.value[index]
        else:
            length = _parts_in_next_key(node, parts)
            key = Bare(".".join(parts[:length]))
            del parts[:length]
            keys.append(key)
            node = node.get(key)
    return tuple(keys)


def _parts_in_next_key(node: Node, parts: list[str]) -> int:
    """How many of the leading parts spell the longest key that `node` has. At least one."""
    if isinstance(node.value, dict):
        for length in range(len(parts), 1, -1):
            if ".".join(parts[:length]) in node.value:
                return length
    return 1


def _set_value(node: Node, keys: Keys, value: Node) -> Node:
    """A copy of `node` with `value` laid over what stands at `keys`."""
    if not keys:
        return overlay(node, value)
    key = keys[0]

    if isinstance(node.value, list):
        items = list(node.value)
        items[key] = _set_value(items[key], keys[1:], value)
        return node.with_value(items)

    if not isinstance(node.value, dict):
        # The key leads through a section that is absent, or that is only a component's name.
        empty_section = attrs.evolve(node, value={}, place=value.place)
        node = overlay(node, empty_section)
    return node.with_child(key, _set_value(node.get(key), keys[1:], value))
