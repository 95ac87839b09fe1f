"""Works out the behavior, team and group of each agent of a game, from its name and spaces.

An agent's stem is its name without the number: `adversary` for `adversary_0`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import attrs

from sparring.builtin.environments import AgentSettings
from sparring.config import RunConfig
from sparring.errors import TrainerConfigError

# Stems that name a side of a symmetric game, and not a kind of agent.
_ORDINALS = ("first", "second", "third", "fourth")
_COLOURS = ("black", "white", "red", "blue")
_SIDE_STEMS = frozenset({*_ORDINALS, *_COLOURS, "left", "right", "x", "o"})
# All the stems of some of Farama's games. In each, the first plays for the team of the second.
_GAMES_WITH_ALLIES = (
    ("listener", "speaker"),
    ("knight", "archer"),
    ("deposit", "collector"),
    ("bob", "alice", "eve"),
    ("leadadversary", "adversary", "agent"),
)
# The group of an agent for which the config names none, until `_with_groups` has run.
_UNASSIGNED = -1


@attrs.frozen
class Role:
    """One agent's place in a game. Every copy of the game has the same roles.

    Attributes:
        name: The agent's name in the env.
        behavior: The behavior whose policy plays it.
        team: The team that it wins or loses with.
        group: Its group within the game, or 0 for none.
    """

    name: str
    behavior: str
    team: int = 0
    group: int = 0


def assign_roles(
    spaces: Mapping[str, object], overrides: Mapping[str, AgentSettings], rivals: bool | None = None
) -> list[Role]:
    """Return a role for each agent. By default, agents of one stem share a behavior and a team.

    Args:
        spaces: By name, any value that is equal for agents that can share a network.
        overrides: The config's corrections, by name or glob pattern. Later entries win.
        rivals: Where all agents have one stem, whether each is a team of its own. If it is None,
            that holds only for the stem `player`.

    Raises:
        TrainerConfigError: A correction matches no agent, or asks for the impossible.
    """
    _check_patterns(overrides, list(spaces))
    stems = {name: _stem(name) for name in spaces}
    behaviors = _default_behaviors(stems, spaces)
    teams = _default_teams(stems, rivals)

    roles = [Role(name, behaviors[name], teams[name], _UNASSIGNED) for name in spaces]
    roles = [_with_overrides(role, overrides) for role in roles]
    roles = _with_groups(roles)
    _check_roles(roles, spaces)
    return roles


def has_self_play(config: RunConfig) -> bool:
    """Say whether a behavior has `self_play`, in which case agents of one stem are rivals."""
    behaviors = getattr(config, "behaviors", {})
    return any(behavior.self_play for behavior in behaviors.values())


def _stem(name: str) -> str:
    return re.sub(r"[\W_]*\d+$", "", name) or "agent"


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def _all_equal(values: Sequence[object]) -> bool:
    return all(value == values[0] for value in values)


def _default_behaviors(stems: Mapping[str, str], spaces: Mapping[str, object]) -> dict[str, str]:
    """An agent's behavior is its stem, or its own name if that stem's agents differ in spaces."""
    distinct = set(stems.values())
    are_sides = len(distinct) > 1 and all(stem.lower() in _SIDE_STEMS for stem in distinct)
    if are_sides and _all_equal(list(spaces.values())):
        return dict.fromkeys(stems, "player")

    spaces_by_stem = defaultdict(list)
    for name, stem in stems.items():
        spaces_by_stem[stem].append(spaces[name])
    shared_stems = {stem for stem in distinct if _all_equal(spaces_by_stem[stem])}
    return {name: stem if stem in shared_stems else name for name, stem in stems.items()}


def _default_teams(stems: Mapping[str, str], rivals: bool | None) -> dict[str, int]:
    """Teams are numbered in the order of their first members."""
    distinct = set(stems.values())
    if len(distinct) == 1:
        (only_stem,) = distinct
        if rivals is None:
            rivals = only_stem.lower() == "player"
        if rivals:
            return {name: team for team, name in enumerate(stems)}

    plays_for = {game[0]: game[1] for game in _GAMES_WITH_ALLIES if set(game) == distinct}
    numbers: dict[str, int] = {}
    teams = {}
    for name, stem in stems.items():
        team_stem = plays_for.get(stem, stem)
        teams[name] = numbers.setdefault(team_stem, len(numbers))
    return teams


def _with_overrides(role: Role, overrides: Mapping[str, AgentSettings]) -> Role:
    for pattern, settings in overrides.items():
        if _matches(role.name, pattern):
            changes = attrs.asdict(settings, filter=lambda _, value: value is not None)
            role = attrs.evolve(role, **changes)
    return role


def _with_groups(roles: list[Role]) -> list[Role]:
    """Teammates for which the config names no group form one of their own."""
    team_sizes = Counter(role.team for role in roles if role.group == _UNASSIGNED)
    teams = [team for team, size in team_sizes.items() if size > 1]
    first_free_group = max(0, *(role.group for role in roles)) + 1
    team_groups = {team: group for group, team in enumerate(teams, first_free_group)}

    grouped = []
    for role in roles:
        if role.group == _UNASSIGNED:
            role = attrs.evolve(role, group=team_groups.get(role.team, 0))
        grouped.append(role)
    return grouped


def _check_patterns(overrides: Mapping[str, AgentSettings], names: Sequence[str]) -> None:
    for pattern in overrides:
        if not any(_matches(name, pattern) for name in names):
            raise TrainerConfigError(
                f"environment.agents: {pattern!r} matches no agent. It has: {', '.join(names)}."
            )


def _check_roles(roles: list[Role], spaces: Mapping[str, object]) -> None:
    first_of_behavior: dict[str, Role] = {}
    first_of_group: dict[int, Role] = {}
    for role in roles:
        other = first_of_behavior.setdefault(role.behavior, role)
        if spaces[other.name] != spaces[role.name]:
            raise TrainerConfigError(
                f"environment.agents: {other.name} and {role.name} cannot share the behavior "
                f"{role.behavior!r}, because their spaces differ. "
                "Give each a behavior of its own, or pad the spaces with a wrapper."
            )

        other = first_of_group.setdefault(role.group, role)
        if role.group and other.team != role.team:
            raise TrainerConfigError(
                f"environment.agents: {other.name} and {role.name} are in one group "
                "but on different teams. Give each team a group of its own."
            )
