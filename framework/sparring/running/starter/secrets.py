"""Finds out whether a game keeps something from a player who has to move."""

import contextlib
from typing import Any

import numpy as np

from sparring.config import RunConfig
from sparring.config.settings.choice import built_in_type
from sparring.envs import Agents, Env, EnvContext, Step
from sparring.envs.base.introspection import metadata_of
from sparring.registry import Registry
from sparring.running.environment import build_env, rules_hide_nothing
from sparring.specs import Actions

PROBED_MOVES = 8
PROBED_SEEDS = 8

AT_ONCE = "The players move at the same time"


def find_secret(config: RunConfig, registry: Registry) -> str | None:
    """Say what a game of several teams hides, as the start of a sentence. None is nothing."""
    environment = config.environment
    assert environment is not None
    if built_in_type(environment) not in ("batched", "game", "openspiel", "pettingzoo"):
        return None
    env: Any = build_env(environment, EnvContext(config=config, copies=1), registry)
    with contextlib.closing(env):
        if environment.type in ("batched", "pettingzoo"):
            is_open = metadata_of(env.envs[0]).get("perfect_information")
            if is_open is None:
                return _probe(env)
        elif (
            environment.type == "openspiel" and env.game.get_type().dynamics.name == "SIMULTANEOUS"
        ):
            return AT_ONCE
        else:
            is_open = rules_hide_nothing(env)
    return None if is_open else "The game says that it hides something"


def _probe(env: Env) -> str | None:
    """Play the openings of a game that does not say, with small changes."""
    usual = _opening(env, seed=0)
    for step in usual:
        teams = {team for agents in step.deciding.values() for team in agents.team.tolist()}
        if len(teams) > 1:
            return AT_ONCE

    views = list(map(_views, usual))
    for seed in range(1, PROBED_SEEDS):
        if list(map(_views, _opening(env, seed))) != views:
            return "The game has chance, which may deal each player something of its own"

    for move, step in enumerate(usual[:-1]):
        changed = _opening(env, seed=0, changed_move=move)
        has_choice = any(
            agents.mask is None or agents.mask.sum() > 1 for agents in step.deciding.values()
        )
        if has_choice and len(changed) > move + 1 and _views(changed[move + 1]) == views[move + 1]:
            return "A player does not see which move was made before its own"
    return None


def _opening(env: Env, seed: int, changed_move: int | None = None) -> list[Step]:
    """The steps of a game in which each move is the first allowed one, and one move the last."""
    steps = [env.reset(seed)]
    for move in range(PROBED_MOVES):
        actions = {
            name: _outermost_choices(env, name, agents, last=move == changed_move)
            for name, agents in steps[-1].deciding.items()
        }
        step = env.step(actions)
        if step.results:
            break
        steps.append(step)
    return steps


def _outermost_choices(env: Env, behavior: str, agents: Agents, last: bool) -> Actions:
    spec = env.specs[behavior].actions
    allowed = np.ones((len(agents), spec.choices), bool) if agents.mask is None else agents.mask
    numbers = np.arange(spec.choices)
    scores = np.where(allowed, numbers if last else -numbers, -np.inf)
    branches = np.hsplit(scores, np.cumsum(spec.branches)[:-1])
    discrete = np.stack([branch.argmax(1) for branch in branches], axis=1)
    return Actions(np.zeros((len(agents), 0), np.float32), discrete)


def _views(step: Step) -> list[bytes]:
    return [part.tobytes() for agents in step.deciding.values() for part in agents.obs]
