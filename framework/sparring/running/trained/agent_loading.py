"""From a stored run to an agent."""

from pathlib import Path
from typing import Any

import attrs

from sparring.envs.spaces.native import game_of
from sparring.errors import InputError
from sparring.running.run import registry_for
from sparring.running.trained.agent import PolicyAgent
from sparring.running.trained.game_agent import GameAgent
from sparring.running.trained.level_agent import LevelAgent
from sparring.running.trained.levels.level import check_level
from sparring.running.trained.levels.stored_game import StoredGame
from sparring.running.trained.searching import Origin
from sparring.search import ValuedPolicy
from sparring.search.player import NO_SEARCH, Budget
from sparring.storage import find_checkpoint
from sparring.training import restore_policy
from sparring.training.restore import plays_greedily


def load_agent(
    source: str | Path,
    name: str | None = None,
    *,
    seed: int | None = None,
    simulations: int | None = None,
    seconds: float | None = None,
    level: int | None = None,
    env: Any = None,
    trust_checkpoint: bool = False,
) -> PolicyAgent:
    """Load a trained policy, to act with it from Python.

    Args:
        source: A run's folder, whose newest checkpoint is taken, or a checkpoint file.
        name: Which trainer's policy to load, where the run has several.
        seed: Fixes the actions that the agent draws, and the chance in a search.
        simulations: How many a search gets before each move, up to 100,000. Without this or
            `seconds`, the agent plays straight from its network.
        seconds: How long a search may take for each move. With both limits, the first counts.
        level: In a game with rivals, from 1 for a beginner to 5 for full strength, in place of
            `simulations` and `seconds`. The first use of a level below 5 calibrates them all, which
            may take a minute, and stores that in the run's folder.
        env: For a level, the game's class or a function that makes the env. It is needed if the run
            was given its env from Python in another program.
        trust_checkpoint: Whether a checkpoint outside its run folder may have the modules imported
            that it names. A level needs them, since it is found by playing the game.

    Returns:
        An agent with `predict`, `predict_batch`, `probabilities` and `reset`. For a plain class or
            an OpenSpiel game it also has `analyze(position)`, which returns an `Analysis`.

    Raises:
        InputError: There is no such checkpoint, it is damaged, it holds no policy, or it needs a
            plugin that is not installed. Or a search or a level is asked for, and this run allows
            none.
    """
    budget = Budget(simulations=simulations, seconds=seconds)
    registry = registry_for(source)
    checkpoint = find_checkpoint(source, name)
    if level is not None:
        check_level(level)
        if budget != NO_SEARCH:
            raise InputError("A level has its own search. Leave out simulations and seconds.")
        game = StoredGame(source, registry, trust_checkpoint, checkpoint, env)
        return LevelAgent(game, checkpoint.behavior, level, seed)
    if env is not None:
        raise InputError("env has no effect without a level. Leave it out.")

    policy = restore_policy(checkpoint, registry)
    spec = policy.spec
    if budget.searches or spec.players or game_of(spec):
        if isinstance(policy, ValuedPolicy):  # It needs no more of the state, which holds a replay.
            checkpoint = attrs.evolve(checkpoint, state={})
        origin = Origin(source, checkpoint, registry, trust_checkpoint)
        return GameAgent(policy, seed, origin, budget)
    # An older checkpoint does not say whether it was `masked`.
    has_mask_source = (spec.native or {}).get("mask") is not None and bool(spec.actions.branches)
    masked = checkpoint.masked or has_mask_source
    return PolicyAgent(policy, seed, masked, plays_greedily(checkpoint))
