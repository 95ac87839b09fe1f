"""Scoring a stored run: policies by playing, and dataset trainers on their held-out data."""

import contextlib
import logging
import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import torch

from sparring import fastpath
from sparring.envs import Env, EnvContext
from sparring.errors import InputError
from sparring.nn import Policy
from sparring.registry import Registry
from sparring.running.environment import open_env
from sparring.running.hardware import borrowed_torch
from sparring.running.run import registry_for
from sparring.running.scoring import MOST_COPIES, play_games, score, why_unfit
from sparring.running.trained.loading import load_trainer, stored_config, stored_parameters
from sparring.running.trained.other_env import other_env
from sparring.running.trained.scores import Evaluation, evaluation_of
from sparring.running.trained.searching import Origin, search_player
from sparring.search.player import Budget
from sparring.selfplay import Player
from sparring.storage import Checkpoint, find_checkpoint, run_of, trainer_names
from sparring.training import RandomActor, restore_policy
from sparring.training.restore import plays_greedily

logger = logging.getLogger("sparring")


def evaluate(
    source: str | os.PathLike[str],
    *,
    env: Any = None,
    episodes: int = 100,
    seed: int = 0,
    deterministic: bool | None = None,
    name: str | None = None,
    trust_checkpoint: bool = False,
    simulations: int | None = None,
    seconds: float | None = None,
) -> Evaluation:
    """Play a trained agent, and score it in the env's own rewards.

    It may be called from a callback, and then changes nothing that the run learns. In a game of
    several teams the agent takes every seat in turn, against random players.

    Args:
        source: What `train` returned, a run's folder, or a checkpoint file.
        env: Where to play, in any form that `train` takes. It gets none of the run's
            `environment_parameters`. By default it is the env that the run was trained in.
        episodes: How many to play. Only each copy's first episode after a reset counts, so short
            ones are not favoured.
        seed: Fixes the episodes and the agent's draws.
        deterministic: Whether the agent takes its likeliest action, or draws one. With None it
            draws if it was trained with `stochastic: true`.
        name: Which trainer to score, where the run has several.
        trust_checkpoint: Whether a checkpoint outside its run folder may name modules to import.
        simulations: How many a search gets before each of the agent's moves, as in `load_agent`.
        seconds: How long that search may take.

    Returns:
        The episodes, their mean reward with its interval, and the success rate.

    Raises:
        InputError: There is no such checkpoint, it holds no policy or is not trusted, or the env is
            missing or has other spaces than the agent was trained on.
        EnvError: The env failed.
    """
    _check_arguments(source, episodes)
    budget = Budget(simulations=simulations, seconds=seconds)
    registry = registry_for(source)
    path = Path(source)
    saved = find_checkpoint(path, name)
    config = stored_config(path, registry, trust_checkpoint)
    parameters = stored_parameters(path, config) if env is None else None
    if env is not None:
        config = attrs.evolve(config, environment=other_env(env, config.environment, registry))

    with borrowed_torch(seed), fastpath.switched(config.torch_settings.fast_path):
        torch.set_num_threads(1)
        team = _actors([*_teammates(path, saved), saved], registry, deterministic)
        context = EnvContext(config=config, copies=min(episodes, MOST_COPIES))
        with contextlib.closing(open_env(context, registry, parameters)) as opened:
            spec = team[saved.behavior].spec
            if problem := why_unfit(opened, saved.behavior, spec):
                raise InputError(f"{saved.name} cannot play this env, since {problem}.")
            players = _with_search(team, Origin(path, saved, registry, trust_checkpoint), budget)
            played, *_ = play_games(opened, saved.behavior, players, episodes, seed)
    return evaluation_of(played, saved.steps, episodes)


def _check_arguments(source: object, episodes: object) -> None:
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "evaluate takes what train returned, a run's folder or a checkpoint file, not an "
            f"object of the type {type(source).__name__}. In a callback, pass event.save()."
        )
    if isinstance(episodes, bool) or not isinstance(episodes, numbers.Integral) or episodes < 1:
        raise InputError(f"episodes must be a whole number of at least 1, not {episodes!r}.")


def evaluate_run(
    source: str | Path,
    registry: Registry,
    *,
    name: str | None,
    episodes: int,
    seed: int,
    deterministic: bool | None,
    trust_checkpoint: bool = False,
    simulations: int | None = None,
    seconds: float | None = None,
) -> dict[str, dict[str, Any]]:
    """Do what `sparring evaluate` does.

    Args:
        source: A run's folder, or a checkpoint file.
        registry: The installed components.
        name: The one trainer to score, or None for all of them.
        episodes: How many episodes each policy plays.
        seed: Fixes the episodes and the actors' draws.
        deterministic: Whether a policy takes its likeliest action, or draws one. With None it
            draws if it was trained with `stochastic: true`.
        trust_checkpoint: Whether a checkpoint outside its run folder may name modules to import.
        simulations: How many a search gets before each of a policy's moves, as in `load_agent`.
        seconds: How long that search may take.

    Returns:
        The scores by trainer, as `--json` prints them. Each has `steps`. A dataset trainer adds
            its own metrics, and a policy adds `mean_reward`, `std_reward`, `mean_length` and
            `episodes`, and `success_rate` if the env gives `is_success`. Against other teams, which
            play at random, there are also `opponent` and `random_mean_reward`, and `wins`, `draws`
            and `losses` if the env reports results. Among more than two teams, `table` has its
            share of the wins beside par, in all and by seat.

    Raises:
        InputError: There is no such checkpoint, it is not trusted, or the env lacks its behavior.
        EnvError: The env failed.
    """
    budget = Budget(simulations=simulations, seconds=seconds)
    checkpoints = _checkpoints(source, name)
    results: dict[str, dict[str, Any]] = {each.name: {"steps": each.steps} for each in checkpoints}
    from_data = [each for each in checkpoints if each.spec is None]
    from_play = [each for each in checkpoints if each.spec is not None]

    if budget.searches and not from_play:
        raise InputError(f"{source} learned from data, so it has no game to search.")

    with borrowed_torch(seed):
        for saved in from_data:
            results[saved.name] |= _score_on_held_out_data(source, saved, trust_checkpoint)
        if not from_play:
            return results

        torch.set_num_threads(1)
        config = stored_config(source, registry, trust_checkpoint)
        context = EnvContext(config=config, copies=min(episodes, MOST_COPIES))
        env = open_env(context, registry, stored_parameters(source, config))
        with contextlib.closing(env), fastpath.switched(config.torch_settings.fast_path):
            for saved in from_play:
                team = _actors([*_teammates(source, saved), saved], registry, deterministic)
                origin = Origin(source, saved, registry, trust_checkpoint)
                players = _with_search(team, origin, budget)
                scores = _score_by_playing(env, saved.behavior, players, episodes, seed)
                results[saved.name] |= scores
    return results


def _checkpoints(source: str | Path, name: str | None) -> list[Checkpoint]:
    if name is None and (names := trainer_names(source)):
        return [find_checkpoint(source, each) for each in names]
    return [find_checkpoint(source, name)]


def _score_on_held_out_data(
    source: str | Path, saved: Checkpoint, trust_checkpoint: bool
) -> dict[str, float]:
    trainer = load_trainer(source, saved.name, trust_checkpoint=trust_checkpoint)
    if trainer.data_digest() != saved.data_digest:
        logger.warning(
            "The data set of %s has changed, so it may be scored on what it saw.", saved.name
        )
    return {tag: float(value) for tag, value in trainer.evaluate().items()}


def _teammates(source: str | Path, saved: Checkpoint) -> list[Checkpoint]:
    """The run's other policies, without any exploiters."""
    run = run_of(source)
    if run is None:
        return []
    others = [find_checkpoint(run, name) for name in trainer_names(run) if name != saved.name]
    return [other for other in others if other.spec and other.name == other.behavior]


def _actors(
    checkpoints: Sequence[Checkpoint], registry: Registry, deterministic: bool | None
) -> dict[str, Policy]:
    """The policies by behavior. Of two for one behavior, the later is taken."""
    actors = {}
    for saved in checkpoints:
        policy = restore_policy(saved, registry)
        policy.deterministic = plays_greedily(saved, deterministic)
        actors[saved.behavior] = policy
    return actors


def _with_search(team: Mapping[str, Policy], origin: Origin, budget: Budget) -> Player:
    """The same team, in which the policy of `origin` searches if the budget says so."""
    behavior = origin.saved.behavior
    if not budget.searches:
        return team
    return {**team, behavior: search_player(team[behavior], origin, budget)}


def _score_by_playing(
    env: Env, behavior: str, team: Player, episodes: int, seed: int
) -> dict[str, Any]:
    scores = score(env, behavior, team, episodes, seed)
    if "opponent" in scores:
        # A game need not be fair, so say what chance alone gets in the same seats.
        random_team = {behavior: RandomActor(env.specs[behavior])}
        by_chance = score(env, behavior, random_team, episodes, seed)
        scores["random_mean_reward"] = by_chance["mean_reward"]
    return scores
