"""The format of `BehaviorSpec.native`, which describes an env's own spaces as plain JSON data.

It is stored with every policy, so that a trained agent can take the env's observations and give
its actions without the env at hand. It has these keys:

- `version`: 1.
- `observations`: one leaf for each `ObservationSpec`, in the same order.
- `mask`: the path of the action mask if that is part of the observation, and otherwise None.
- `action`: the root node of the action space.
- `openspiel`: for OpenSpiel games alone.
- `game`: for plain classes alone. It holds the number of `players`, and `perfect_information`. The
  leaves are those of an OpenSpiel game.

A leaf is one part of a nested observation. It has a `path` (the keys and indices that lead to its
raw value), that value's `shape`, and a `type`. What it gives is reshaped to its `ObservationSpec`.

- `box` gives the value, transposed to `axes` if the leaf has them.
- `one_hot` gives, for each element i, a one-hot vector of length `sizes[i]` for
  `value - starts[i]`. The vectors stand side by side.
- `sequence` gives a row for each entity: its `features`, which are leaves, and then a 1. Rows of
  zeros pad the table to `shape`. If `stacked`, each feature comes as one array over all entities.

A node has a `type` too. One that is not a container reads `Actions` from its `column` on.

- `box` reads continuous columns, and maps -1 to `low` and 1 to `high`, which are flat lists. The
  result has its `shape` and `dtype`.
- `discrete` reads one discrete column and adds `start`. The result is an int.
- `multi_discrete` reads discrete columns and adds `starts`, a flat list. The result has its
  `shape` and `dtype`. A MultiBinary space is such a node too.
- `tuple` has `parts`, and `dict` has `keys` and `parts`.

`openspiel` holds the `game` string, its short `name`, the number of `players`, the `tensor`
(`information_state` or `observation`), and `view`: the game's parameters that change that tensor
and not the rules. The paths of such a game's leaves are `observation`, for the tensor, and `seat`,
for the player's number where that is an input.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from sparring.specs import ActionSpec, BehaviorSpec

NATIVE_VERSION = 1

Leaf: TypeAlias = Mapping[str, Any]
Node: TypeAlias = Mapping[str, Any]


def native_of(spec: BehaviorSpec) -> Mapping[str, Any]:
    """Return `spec.native`, or a default for an env that describes no spaces.

    By default, an observation is a list of arrays. An action is one array, or the pair
    `(continuous, discrete)` if the behavior has both.
    """
    if spec.native is not None:
        return spec.native
    leaves = [
        {"type": "box", "path": [index], "shape": list(part.shape)}
        for index, part in enumerate(spec.observations)
    ]
    return {
        "version": NATIVE_VERSION,
        "observations": leaves,
        "mask": None,
        "action": _default_action(spec.actions),
    }


def has_sequence(spec: BehaviorSpec) -> bool:
    """Whether an observation is a list of any length, so that many cannot come as one array."""
    return any(leaf["type"] == "sequence" for leaf in native_of(spec)["observations"])


def game_of(spec: BehaviorSpec) -> Mapping[str, Any] | None:
    """The `openspiel` or the `game` entry of a spec, if it has either."""
    native = spec.native or {}
    return native.get("openspiel") or native.get("game")


def same_actions(one: Node, other: Node) -> bool:
    """Whether two nodes give the same actions for the same choices, if perhaps in other dtypes."""
    if one["type"] != other["type"] or list(one.get("keys", ())) != list(other.get("keys", ())):
        return False
    if "parts" in one:
        pairs = (one["parts"], other["parts"])
        return len(pairs[0]) == len(pairs[1]) and all(map(same_actions, *pairs))
    if list(one.get("shape", ())) != list(other.get("shape", ())):
        return False
    limits = [key for key in ("low", "high", "start", "starts") if key in one]
    return all(np.allclose(one[key], other[key], rtol=1e-4) for key in limits)


def _default_action(spec: ActionSpec) -> Node:
    continuous = {
        "type": "box",
        "column": 0,
        "shape": [spec.continuous],
        "dtype": "float32",
        "low": [-1] * spec.continuous,
        "high": [1] * spec.continuous,
    }
    discrete = {
        "type": "multi_discrete",
        "column": 0,
        "shape": [len(spec.branches)],
        "dtype": "int64",
        "starts": [0] * len(spec.branches),
    }
    if spec.continuous and spec.branches:
        return {"type": "tuple", "parts": [continuous, discrete]}
    return continuous if spec.continuous else discrete
