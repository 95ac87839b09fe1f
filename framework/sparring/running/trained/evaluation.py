"""Scoring a stored run: policies by playing, and dataset trainers on their held-out data."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from sparring import fastpath
from sparring.envs import Env, EnvContext
from sparring.registry import Registry
from sparring.running.environment import open_env
from sparring.running.hardware import borrowed_torch
from sparring.running.scoring import MOST_COPIES, score
from sparring.running.trained.loading import load_trainer, stored_config, stored_parameters
from sparring.specs import Actor
from sparring.storage import Checkpoint, find_checkpoint, run_of, trainer_names
from sparring.training import RandomActor, restore_policy

logger = logging.getLogger("sparring")


def evaluate_run(
    source: str | Path,
    registry: Registry,
    *,
    name: str | None,
    episodes: int,
    seed: int,
    deterministic: bool,
    trust_checkpoint: bool = False,
) -> dict[str, dict[str, Any]]:
    """Do what `sparring evaluate` does.

    Args:
        source: A run's folder, or a checkpoint file.
        registry: The installed components.
        name: The one trainer to score, or None for all of them.
        episodes: How many episodes each policy plays.
        seed: Fixes the episodes and the actors' draws.
        deterministic: Whether a policy takes its likeliest action, or draws one.
        trust_checkpoint: Whether a checkpoint outside its run folder may name modules to import.

    Returns:
        The scores by trainer, as `--json` prints them. Each has `steps`. A dataset trainer adds
            its own metrics, and a policy adds `mean_reward`, `std_reward`, `mean_length` and
            `episodes`. Against other teams, which play at random, there are also `opponent` and
            `random_mean_reward`, and `wins`, `draws` and `losses` if the env reports results.

    Raises:
        InputError: There is no such checkpoint, it is not trusted, or the env lacks its behavior.
        EnvError: The env failed.
    """
    checkpoints = _checkpoints(source, name)
    results: dict[str, dict[str, Any]] = {each.name: {"steps": each.steps} for each in checkpoints}
    from_data = [each for each in checkpoints if each.spec is None]
    from_play = [each for each in checkpoints if each.spec is not None]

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
                results[saved.name] |= _score_by_playing(env, saved.behavior, team, episodes, seed)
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
    checkpoints: Sequence[Checkpoint], registry: Registry, deterministic: bool
) -> dict[str, Actor]:
    """The policies by behavior. Of two for one behavior, the later is taken."""
    actors: dict[str, Actor] = {}
    for saved in checkpoints:
        policy = restore_policy(saved, registry)
        policy.deterministic = deterministic
        actors[saved.behavior] = policy
    return actors


def _score_by_playing(
    env: Env, behavior: str, team: dict[str, Actor], episodes: int, seed: int
) -> dict[str, Any]:
    scores = score(env, behavior, team, episodes, seed)
    if "opponent" in scores:
        # A game need not be fair, so say what chance alone gets in the same seats.
        random_team = {behavior: RandomActor(env.specs[behavior])}
        by_chance = score(env, behavior, random_team, episodes, seed)
        scores["random_mean_reward"] = by_chance["mean_reward"]
    return scores
