"""Changing one place in a tree of plain data. Changed bytes seldom get past a parser."""

import copy
import random
from collections.abc import Iterator, Sequence
from typing import Any

ODD_VALUES = (
    *(None, True, "", "a", "\0", "\ud800", [], {}, [[]], [0], [-1], [0, 2**62], [1] * 70),
    *(0, 1, -1, 2, 3, 0.5, 2**31, 2**63, 10**400, 1e39, 1e308, float("inf"), float("nan")),
)


def change_tree(tree: Any, words: Sequence[Any], rng: random.Random) -> None:
    """Replace, remove, repeat or add one value, in place. `words` serve as keys and as values."""
    places = list(_places(tree))
    if not places:
        return
    parent, key = rng.choice(places)
    donor, donor_key = rng.choice(places)
    candidates = [rng.choice(ODD_VALUES), rng.choice(words), donor[donor_key]]
    value = copy.deepcopy(rng.choice(candidates))

    change = rng.choice(["replace", "replace", "replace", "remove", "add"])
    if change == "replace":
        parent[key] = value
    elif change == "remove":
        del parent[key]
    elif isinstance(parent, list):
        parent.insert(key, copy.deepcopy(parent[key]))
    else:
        parent[str(rng.choice(words))] = value


def words_in(tree: Any) -> Iterator[str]:
    """Every text in the tree, whether it is a key or a value."""
    for parent, key in _places(tree):
        yield from (word for word in (key, parent[key]) if isinstance(word, str))


def _places(tree: Any) -> Iterator[tuple[Any, Any]]:
    """The parent and the key of every value below the root."""
    if not isinstance(tree, dict | list):
        return
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        yield from _places(tree[key])
