"""How a setting's keys and values are written in tables, messages and folder names."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

LONGEST_FOLDER_NAME = 80  # In characters, without the hash.


def label(values: Mapping[str, Any]) -> str:
    """Describe a setting, as in "beta=0.01, hidden_units=64". Without values it is "base"."""
    if not values:
        return "base"
    pairs = zip(short_keys(list(values)), values.values(), strict=True)
    return ", ".join(f"{key}={format_value(value)}" for key, value in pairs)


def folder_name(values: Mapping[str, Any]) -> str:
    """Name a setting's folder.

    The name is the label, if every file system can hold that and tell it from others. Otherwise it
    is a part of the label and a hash.
    """
    in_key_order = dict(sorted(values.items()))  # So that the order of the flags does not matter.
    name = label(in_key_order).replace(", ", ",")
    safe = re.sub(r"[^a-z0-9_.,=+-]+", "_", name.lower())
    safe = safe[:LONGEST_FOLDER_NAME].strip(".")
    if safe == name:
        return name
    digest = hashlib.sha256(ascii(name).encode()).hexdigest()
    return f"{safe}-{digest[:8]}"


def short_keys(keys: Sequence[str]) -> list[str]:
    """Shorten each dotted key to the shortest ending that no other key has."""
    return [_short_key(key, keys) for key in keys]


def format_value(value: Any) -> str:
    """Write a value on one line, as in YAML."""
    if isinstance(value, dict):
        entries = [f"{key}: {format_value(child)}" for key, child in value.items()]
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(format_value, value)) + "]"
    if isinstance(value, str) and value and value.isprintable():
        return value
    return json.dumps(value)


def _short_key(key: str, keys: Sequence[str]) -> str:
    parts = key.split(".")
    says_too_little = parts[-1] in ("type", "id") or parts[-1].isdecimal()
    fewest_parts = 2 if says_too_little else 1
    for count in range(fewest_parts, len(parts)):
        ending = ".".join(parts[-count:])
        matches = [other for other in keys if f".{other}".endswith(f".{ending}")]
        if len(matches) == 1:
            return ending
    return key
