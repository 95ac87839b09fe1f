"""Letting a trained policy play, and keeping its episodes as a demonstration."""

import contextlib
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from sparring import fastpath
from sparring.config import load_config
from sparring.envs import Env, EnvContext
from sparring.envs.base.unwrapped_pay import UnwrappedPay
from sparring.errors import InputError
from sparring.experience import Rollout
from sparring.registry import Registry
from sparring.running.environment import open_env
from sparring.running.hardware import borrowed_torch
from sparring.running.scoring import MOST_COPIES
from sparring.running.trained.loading import stored_config, stored_parameters
from sparring.specs import ActionSpec, Actor
from sparring.storage import Checkpoint, DemoEpisode, find_checkpoint, run_of, trainer_names
from sparring.training import Collector, Plan, RandomActor, restore_policy
from sparring.training.collection.evaluation import MAX_EPISODE_STEPS
from sparring.training.restore import plays_greedily

logger = logging.getLogger("sparring")


def record_run(
    source: str | Path,
    registry: Registry,
    *,
    name: str | None,
    episodes: int,
    seed: int,
    deterministic: bool | None,
    trust_checkpoint: bool = False,
) -> list[DemoEpisode]:
    """Record one of a run's policies in the run's own env.

    The policy takes all seats of its behavior, and the run's other policies take theirs.

    Args:
        source: A run's folder, or a checkpoint.
        registry: Where the components of the env and the policies are looked up.
        name: The trainer to record, in a run that has several.
        episodes: How many to keep.
        seed: Picks the episodes.
        deterministic: Whether the policies take their likeliest actions, instead of drawing.
            None leaves that to each one's `stochastic` key.
        trust_checkpoint: Whether a checkpoint outside its run folder may name modules to import.
    """
    recorded = find_checkpoint(source, name)
    # The recorded one comes last, so that an exploiter replaces its behavior's main trainer.
    checkpoints = [*_other_main_checkpoints(source, recorded.name), recorded]

    with borrowed_torch(seed):
        torch.set_num_threads(1)
        policies = {}
        for saved in checkpoints:
            policies[saved.behavior] = restore_policy(saved, registry)
            policies[saved.behavior].deterministic = plays_greedily(saved, deterministic)

        config = stored_config(source, registry, trust_checkpoint)
        context = EnvContext(config=config, copies=min(episodes, MOST_COPIES))
        parameters = stored_parameters(source, config)
        env = open_env(context, registry, parameters)
        with contextlib.closing(env), fastpath.switched(config.torch_settings.fast_path):
            return record(env, policies, recorded.behavior, episodes, seed)


def record_random_play(
    environment: Mapping[str, Any], registry: Registry, episodes: int
) -> list[DemoEpisode]:
    """Record the same random episodes each time, in an `environment` section's only behavior."""
    config = load_config({"environment": environment}, registry)
    with contextlib.closing(open_env(EnvContext(config=config), registry)) as env:
        env.reset(0)
        ((behavior, spec),) = env.specs.items()
        return record(env, {behavior: RandomActor(spec)}, behavior, episodes, seed=0)


def record(
    env: Env,
    actors: Mapping[str, Actor],
    behavior: str,
    episodes: int,
    seed: int,
    max_steps: int = MAX_EPISODE_STEPS,
) -> list[DemoEpisode]:
    """Play, and keep the episodes of `behavior` that begin first.

    Those that end first would be the short ones.

    Args:
        env: Where to play.
        actors: The actor of each behavior. A behavior without one plays at random.
        behavior: The behavior to record.
        episodes: How many to keep.
        seed: Picks the episodes.
        max_steps: Once an episode has run for longer than this, all running ones are cut.

    Raises:
        InputError: The env has no such behavior.
    """
    # A demonstration's rewards are its score, so they are the env's own.
    collector = Collector(cast(Env, UnwrappedPay(env)), seed)
    ended = 0
    enough_begun_at = None  # The tick by which as many episodes had begun as are wanted.
    while True:
        # An env without results may announce the behavior late.
        may_yet_appear = not env.reports_results and collector.tick <= max_steps
        if behavior not in env.specs and not may_yet_appear:
            raise InputError(
                f"The environment has no behavior {behavior!r} to record; "
                f"it has {', '.join(env.specs)}."
            )
        harvest = collector.collect(_recording_plan(env, actors, behavior), steps=1)
        if episodes_of_step := harvest.episodes.get(behavior):
            # A game that ended before the agent's turn has nothing to record.
            ended += int((episodes_of_step.length > 0).sum())

        running_since = _running_since(collector, behavior)
        oldest = running_since.min(initial=collector.tick)
        if collector.tick - oldest > max_steps:
            logger.warning(
                "An episode had not ended after %d steps, so the running ones were cut.", max_steps
            )
            ended += len(collector.restart()[behavior])
            running_since = running_since[:0]

        if enough_begun_at is None and ended + len(running_since) >= episodes:
            enough_begun_at = collector.tick
        if enough_begun_at is not None and (running_since >= enough_begun_at).all():
            rollout = collector.recorders[behavior].cut()
            return _first_episodes(rollout, episodes, env.specs[behavior].actions)


def _other_main_checkpoints(source: str | Path, recorded_name: str) -> list[Checkpoint]:
    """The newest checkpoint of each other main trainer in the run, if it has a policy."""
    run = run_of(source)
    if run is None:
        return []
    others = [find_checkpoint(run, name) for name in trainer_names(run) if name != recorded_name]
    return [other for other in others if other.spec and other.name == other.behavior]


def _recording_plan(env: Env, actors: Mapping[str, Actor], behavior: str) -> Plan:
    """Seat each behavior's actor, and ask for so many rows that the collector never cuts them."""
    random_actors = {name: RandomActor(spec) for name, spec in env.specs.items()}
    seated = {**random_actors, **actors}
    return Plan(actors=seated, seats={name: name for name in seated}, rows={behavior: sys.maxsize})


def _running_since(collector: Collector, behavior: str) -> np.ndarray:
    """The tick at which each running episode of `behavior` began."""
    slots = collector.slots
    return slots.began_at[slots.actor == slots.names.index(behavior)]


def _first_episodes(rollout: Rollout, count: int, actions: ActionSpec) -> list[DemoEpisode]:
    firsts = np.flatnonzero(rollout.position == 0).tolist()
    lasts = np.flatnonzero(rollout.next < 0).tolist()
    segments = [(first, last) for first, last in zip(firsts, lasts, strict=True) if first < last]
    segments.sort(key=lambda segment: rollout.tick[segment[0]])
    return [_episode(rollout, first, last, actions) for first, last in segments[:count]]


def _episode(rollout: Rollout, first: int, last: int, actions: ActionSpec) -> DemoEpisode:
    """The rows from `first` to `last`. The last row holds only the final observation."""
    decisions = slice(first, last)
    return DemoEpisode(
        tuple(part[first : last + 1] for part in rollout.obs),
        continuous=rollout.continuous[decisions].clip(-1, 1),
        discrete=rollout.discrete[decisions],
        masks=None if rollout.mask is None else rollout.mask[decisions],
        rewards=rollout.reward[decisions] + rollout.group_reward[decisions],
        terminated=rollout.terminated[last - 1],
        branches=actions.branches,
    )
