"""Letting a trained policy play, and keeping its episodes as a demonstration."""

import contextlib
import logging
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from sparring.envs import Env, EnvContext
from sparring.errors import InputError
from sparring.experience import Rollout
from sparring.registry import Registry
from sparring.running.environment import open_env, stored_config, stored_parameters
from sparring.running.evaluation import MOST_COPIES
from sparring.running.hardware import borrowed_torch
from sparring.specs import ActionSpec, Actor
from sparring.storage import DemoEpisode, find_checkpoint, run_of, trainer_names
from sparring.training import Collector, Plan, RandomActor, restore_policy
from sparring.training.collection.episodes import MAX_EPISODE_STEPS

logger = logging.getLogger("sparring")


def record_run(
    source: str | Path,
    registry: Registry,
    *,
    name: str | None,
    episodes: int,
    seed: int,
    deterministic: bool,
) -> list[DemoEpisode]:
    """Episodes of one of a run's policies. It takes all seats of its behavior, and the run's others take theirs."""
    saved = find_checkpoint(source, name)
    run = run_of(source)
    others = (
        [find_checkpoint(run, other) for other in trainer_names(run) if other != saved.name]
        if run
        else []
    )
    players = [other for other in others if other.spec and other.name == other.behavior] + [saved]
    with borrowed_torch(seed):
        torch.set_num_threads(1)
        policies = {player.behavior: restore_policy(player, registry) for player in players}
        for policy in policies.values():
            policy.deterministic = deterministic
        config = stored_config(source, registry)
        context = EnvContext(config=config, copies=min(episodes, MOST_COPIES))
        with contextlib.closing(
            open_env(context, registry, stored_parameters(source, config))
        ) as env:
            return record(env, policies, saved.behavior, episodes, seed)


def record(
    env: Env,
    actors: Mapping[str, Actor],
    behavior: str,
    episodes: int,
    seed: int,
    max_steps: int = MAX_EPISODE_STEPS,
) -> list[DemoEpisode]:
    """The episodes of `behavior` that begin first, since those that end first would be the short ones."""
    collector = Collector(env, seed)
    slots = collector.slots
    ended = 0
    enough_at = None
    while True:
        # An env without results may announce the behavior late.
        if behavior not in env.specs and (env.reports_results or collector.tick > max_steps):
            raise InputError(
                f"The environment has no behavior {behavior!r} to record; it has {', '.join(env.specs)}."
            )
        seated = {**{name: RandomActor(spec) for name, spec in env.specs.items()}, **actors}
        plan = Plan(
            actors=seated, seats={name: name for name in seated}, rows={behavior: sys.maxsize}
        )
        ended += len(collector.collect(plan, steps=1).episodes.get(behavior, ()))
        began_at = slots.began_at[
            slots.actor == slots.names.index(behavior)
        ]  # Of the running episodes.
        if collector.tick - began_at.min(initial=collector.tick) > max_steps:
            logger.warning(
                "An episode had not ended after %d steps, so the running ones were cut.", max_steps
            )
            ended = ended + len(collector.restart()[behavior])
            began_at = began_at[:0]
        if enough_at is None and ended + len(began_at) >= episodes:
            enough_at = collector.tick
        if enough_at is not None and not (began_at < enough_at).any():
            return _episodes(
                collector.recorders[behavior].cut(), episodes, env.specs[behavior].actions
            )


def _episodes(rollout: Rollout, count: int, actions: ActionSpec) -> list[DemoEpisode]:
    firsts = np.flatnonzero(rollout.position == 0)
    lasts = np.flatnonzero(rollout.next < 0)
    segments = [(first, last) for first, last in zip(firsts, lasts, strict=True) if first < last]
    return [
        DemoEpisode(
            tuple(part[first : last + 1] for part in rollout.obs),
            continuous=rollout.continuous[first:last].clip(-1, 1),
            discrete=rollout.discrete[first:last],
            masks=None if rollout.mask is None else rollout.mask[first:last],
            rewards=rollout.reward[first:last] + rollout.group_reward[first:last],
            terminated=rollout.terminated[last - 1],
            branches=actions.branches,
        )
        for first, last in sorted(segments, key=lambda segment: rollout.tick[segment[0]])[:count]
    ]
