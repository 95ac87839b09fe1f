"""`--set a.b.c=VALUE` and the flags, laid over a config's tree."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from sparring.config.parsing.nodes import MAX_DEPTH, Bare, Keys, Node, from_data, overlay, shorten
from sparring.config.parsing.reader import read_text
from sparring.errors import TrainerConfigError

Values = Mapping[str, Any]  # By dotted key.
Overrides = Values | Sequence[str | Values | tuple[str, Values]]


def apply_overrides(root: Node, overrides: Overrides) -> Node:
    """Each override is `KEY=YAML`, or values, which may come after the flag to blame for them. Later ones win."""
    for override in [overrides] if isinstance(overrides, Mapping | str) else overrides:
        if isinstance(override, str):
            key, equals, text = override.partition("=")
            if not equals:
                raise TrainerConfigError(
                    f"--set {shorten(override, 80)}: expected KEY=VALUE, as in env_settings.seed=1."
                )
            keys = split_key(root, key.strip())
            root = place(root, keys, read_text(text, "--set", keys))
        else:
            source, values = override if isinstance(override, tuple) else ("option", override)
            for key, value in values.items():
                keys = split_key(root, key)
                root = place(root, keys, from_data(value, source, keys))
    return root


def split_key(node: Node, dotted: str) -> Keys:
    """Split at the dots, except those within a key that exists, such as a behavior called `Walker.v2`."""
    parts = dotted.split(".")
    if not all(parts) or len(parts) > MAX_DEPTH:
        raise TrainerConfigError(
            f"--set {shorten(dotted, 80)}: expected a key such as env_settings.seed."
        )
    keys: list[Any] = []
    while parts:
        if isinstance(node.value, list):
            if parts[0] not in map(str, range(len(node.value))):
                size = len(node.value)
                raise TrainerConfigError(
                    f"--set {dotted}: {keys[-1]} is a list of {size}, counted from 0."
                )
            keys.append(int(parts.pop(0)))
            node = node.value[keys[-1]]
            continue
        existing = node.value if isinstance(node.value, dict) else {}
        length = next((n for n in range(len(parts), 1, -1) if ".".join(parts[:n]) in existing), 1)
        keys.append(Bare(".".join(parts[:length])))
        node = node.get(keys[-1])
        parts = parts[length:]
    return tuple(keys)


def place(node: Node, keys: Keys, value: Node) -> Node:
    if not keys:
        return overlay(node, value)
    key = keys[0]
    if isinstance(node.value, list):
        return node.holding(
            [
                place(item, keys[1:], value) if i == key else item
                for i, item in enumerate(node.value)
            ]
        )
    if not isinstance(node.value, dict):
        node = overlay(node, attrs.evolve(node, value={}, place=value.place))
    return node.holding(node.value | {key: place(node.get(key), keys[1:], value)})
