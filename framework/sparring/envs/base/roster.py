"""Which behavior, team and group each agent of a game has."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import attrs

from sparring.builtin.environments import AgentSettings
from sparring.errors import TrainerConfigError

# Stems that name a side of a symmetric game, not a role.
_SIDES = frozenset(
    {
        "first",
        "second",
        "third",
        "fourth",
        "black",
        "white",
        "red",
        "blue",
        "left",
        "right",
        "x",
        "o",
    }
)
# The casts of Farama's games in which the first role plays for the second's team.
_CASTS = (
    ("listener", "speaker"),
    ("knight", "archer"),
    ("deposit", "collector"),
    ("bob", "alice", "eve"),
    ("leadadversary", "adversary", "agent"),
)


@attrs.frozen
class Role:
    name: str
    behavior: str
    team: int = 0
    group: int = 0  # Within the game; 0 is none.


def assign_roles(
    shapes: Mapping[str, object], overrides: Mapping[str, AgentSettings], rivals: bool | None = None
) -> list[Role]:
    """A role for each agent. `shapes` are equal for agents that can share a network.

    An agent's stem is its name without the number. Agents of one stem share a behavior and a team. Where all have
    the same stem, `rivals` says whether each is a team of its own; if it is None, only "player"s are.
    """
    for pattern in overrides:
        if not any(_matches(name, pattern) for name in shapes):
            raise TrainerConfigError(
                f"environment.agents: {pattern!r} matches no agent. It has: {', '.join(shapes)}."
            )
    names = list(shapes)
    stems = [re.sub(r"[\W_]*\d+$", "", name) or "agent" for name in names]
    allies = {cast[0]: cast[1] for cast in _CASTS if set(cast) == set(stems)}
    sides = [allies.get(stem, stem) for stem in stems]
    if len(set(stems)) == 1 and (stems[0].lower() == "player" if rivals is None else rivals):
        sides = names
    if (
        len(set(stems)) > 1
        and _SIDES.issuperset(map(str.lower, stems))
        and _alike(list(shapes.values()))
    ):
        stems = ["player"] * len(names)

    roles = []
    for name, stem, side in zip(names, stems, sides, strict=True):
        alike = _alike(
            [shapes[other] for other, its in zip(names, stems, strict=True) if its == stem]
        )
        role = Role(name, stem if alike else name, list(dict.fromkeys(sides)).index(side), group=-1)
        for pattern, given in overrides.items():
            if _matches(name, pattern):
                role = attrs.evolve(
                    role, **attrs.asdict(given, filter=lambda _, value: value is not None)
                )
        roles.append(role)
    return _checked(_with_groups(roles), shapes)


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def _alike(shapes: Sequence[object]) -> bool:
    return all(shape == shapes[0] for shape in shapes)


def _with_groups(roles: list[Role]) -> list[Role]:
    """Teammates that the config puts in no group form one of their own."""
    sizes = Counter(role.team for role in roles if role.group < 0)
    first = max(0, *(role.group for role in roles)) + 1
    groups = {
        team: first + index
        for index, team in enumerate(team for team, size in sizes.items() if size > 1)
    }
    return [
        attrs.evolve(role, group=groups.get(role.team, 0)) if role.group < 0 else role
        for role in roles
    ]


def _checked(roles: list[Role], shapes: Mapping[str, object]) -> list[Role]:
    by_behavior: dict[str, Role] = {}
    by_group: dict[int, Role] = {}
    for role in roles:
        other = by_behavior.setdefault(role.behavior, role)
        if shapes[other.name] != shapes[role.name]:
            raise TrainerConfigError(
                f"environment.agents: {other.name} and {role.name} cannot share the behavior {role.behavior!r}, "
                "because their spaces differ. Give each a behavior of its own, or pad the spaces with a wrapper."
            )
        other = by_group.setdefault(role.group, role)
        if role.group and other.team != role.team:
            raise TrainerConfigError(
                f"environment.agents: {other.name} and {role.name} are in one group but on different teams. "
                "Give each team a group of its own."
            )
    return roles
