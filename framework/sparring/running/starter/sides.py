"""Tells from the returns of random play who opposes whom, where the agents' names do not."""

import contextlib
import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.config import RunConfig
from sparring.config.settings.choice import built_in_type
from sparring.envs import EnvContext
from sparring.envs.base.roles import Role
from sparring.registry import Registry
from sparring.running.environment import build_env
from sparring.running.starter.notes import Noted
from sparring.training import RandomActor

logger = logging.getLogger("sparring")

COPIES = 4
MOST_STEPS = 2000
ENOUGH_GAMES = 64
# Rivals' gains cancel, so the sum of their returns varies less than their returns do. For agents
# that have nothing to do with each other, this ratio of variances is 1.
OPPOSED_RATIO = 0.4
LEAST_GAMES = 16  # That it takes to trust that ratio, unless it is 0.
LEAST_UNUSUAL_GAMES = 6  # In which partners have shared another return than their commonest.


def corrected_sides(config: RunConfig, registry: Registry) -> Noted | None:
    """An `environment.agents` section, if the rewards contradict what the names suggest."""
    environment = config.environment
    assert environment is not None
    if (
        built_in_type(environment) not in ("batched", "game", "pettingzoo")
        or environment.settings.agents
    ):
        return None
    env: Any = build_env(environment, EnvContext(config=config, copies=COPIES), registry)
    with contextlib.closing(env):
        roles = env.roles
        if len(roles) < 2:
            return None
        returns = _random_returns(env)
        specs = list(env.specs.values())

    named_teams = [role.team for role in roles]
    if len(returns) < 2 or not np.ptp(returns, axis=0).any():
        _warn_without_evidence(roles)
        return None
    teams = _teams_by_returns(returns)
    evidence = f"In {len(returns)} random games,"
    if max(teams) == 0 and max(named_teams) > 0:
        reason = f"{evidence} all were always paid alike, so they are one team."
        return Noted({role.name: {"team": 0} for role in roles}, reason)
    if max(teams) == 0 or not _are_opposed(returns, teams):
        return None

    section: dict[str, dict[str, Any]] = {role.name: {} for role in roles}
    reasons = [f"{evidence} one side's gain was the other's loss."]
    are_alike = all(spec == specs[0] for spec in specs) and len(set(Counter(teams).values())) == 1
    if len(specs) > 1 and are_alike:
        section = {role.name: {"behavior": "player"} for role in roles}
        reasons.append(
            "The sides see and do the same, so they share one network. If their rules differ and "
            "their observations do not show it, give each a behavior of its own."
        )
    elif max(named_teams) > 0 and (len(specs) > 1 or teams == named_teams):
        return None
    for role, team in zip(roles, teams, strict=True):
        section[role.name]["team"] = team
    return Noted(section, " ".join(reasons))


def _warn_without_evidence(roles: Sequence[Role]) -> None:
    are_one_team = len({role.team for role in roles}) == 1
    if are_one_team and len(roles) == 2:
        logger.warning(
            "Random play never told %s from %s by their returns, so they are taken to be partners. "
            "If they are rivals, add: --set environment.agents.%s.team=1",
            roles[0].name,
            roles[1].name,
            roles[1].name,
        )


def _random_returns(env: Any) -> np.ndarray:
    """`[games, agents]`. What each agent was paid in each game that ended."""
    rng = np.random.default_rng(0)
    actors = {name: RandomActor(spec) for name, spec in env.specs.items()}
    paid = np.zeros((env.copies, len(env.roles)))
    games = []
    step = env.reset(0)
    for _ in range(MOST_STEPS):
        for agents in step.ended.values():
            paid.flat[agents.slot] += agents.reward
        for result in step.results:
            for slot, (_, reward) in result.unmoved.items():
                paid.flat[slot] = reward
            games.append(paid[result.arena].copy())
            paid[result.arena] = 0
        if len(games) >= ENOUGH_GAMES:
            break

        actions = {}
        for name, agents in step.deciding.items():
            paid.flat[agents.slot] += agents.reward
            no_memory = np.zeros((len(agents), 0))
            actions[name], _, _ = actors[name].act(agents.obs, agents.mask, no_memory, rng)
        step = env.step(actions)
    return np.array(games).reshape(-1, len(env.roles))


def _teams_by_returns(returns: np.ndarray) -> list[int]:
    """Agents that were paid alike in every game are a team. Teams are numbered as they come."""
    numbers: dict[object, int] = {}
    teams = []
    for agent, column in enumerate(returns.T.astype(np.float32)):
        # Two who have merely lost or drawn together need not be partners.
        _, counts = np.unique(column, return_counts=True)
        is_telling = len(column) - counts.max() >= LEAST_UNUSUAL_GAMES
        key = tuple(column.tolist()) if is_telling else agent
        teams.append(numbers.setdefault(key, len(numbers)))
    return teams


def _are_opposed(returns: np.ndarray, teams: list[int]) -> bool:
    by_team = returns[:, [teams.index(team) for team in range(max(teams) + 1)]]
    apart = by_team.var(axis=0).sum()
    together = min(by_team.sum(axis=1).var(), returns.sum(axis=1).var())
    if together < 1e-9 * apart:
        return True
    return len(returns) >= LEAST_GAMES and together < OPPOSED_RATIO * apart
