"""How the variants of a game differ from the first."""

import math
from collections.abc import Mapping
from typing import Any

from sparring.config import RunConfig, to_plain

RULE_KEYS = ("type", "id", "args")


def rules_of(config: RunConfig) -> dict[str, Any]:
    """The part of a config that says which game is played."""
    environment = to_plain(config)["environment"]
    return {key: environment.get(key) for key in RULE_KEYS}


def difference(first: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    """`other` less `first`. With another number of seats, those are not compared."""
    seats = []
    if len(first["seats"]) == len(other["seats"]):
        for before, after in zip(first["seats"], other["seats"], strict=True):
            seats.append({"name": after["name"], **_change("score", before, after)})
    return {
        "run": other["run"],
        "against": first["run"],
        "seats": seats,
        **_change("draws", first, other),
        "mean_length": other["length"]["mean"] - first["length"]["mean"],
    }


def _change(key: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, float]:
    """The difference of two shares, with Newcombe's interval, which is built from their own."""
    low, high = f"{key}_low", f"{key}_high"
    change = after[key] - before[key]
    below = math.hypot(after[key] - after[low], before[high] - before[key])
    above = math.hypot(after[high] - after[key], before[key] - before[low])
    return {key: change, low: change - below, high: change + above}
