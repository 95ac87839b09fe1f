"""Demonstrations as a Rollout, so that imitation reads them as it reads the agent's own experience."""

import logging
from pathlib import Path

import numpy as np

from sparring.envs import DECIDING, TERMINATED, TRUNCATED
from sparring.errors import InputError
from sparring.experience import Rollout
from sparring.registry import Registry
from sparring.specs import BehaviorSpec
from sparring.storage import DemoEpisode
from sparring.storage.demonstrations import describe, read_files

logger = logging.getLogger("sparring")


def expert_rollout(
    path: Path, spec: BehaviorSpec, registry: Registry, memory_size: int = 0
) -> Rollout:
    """The episodes at `path`, one segment each. Any that does not fit `spec` is refused."""
    episodes = []
    for file, found in read_files(path, registry).items():
        for episode in found:
            if misfit := _misfit(episode, spec):
                raise InputError(f"The demonstration {file} does not fit this behavior: {misfit}.")
        episodes += found
    logger.info("Imitating %s: %s.", path, describe(episodes))
    return _joined(episodes, spec, memory_size)


def _misfit(episode: DemoEpisode, spec: BehaviorSpec) -> str | None:
    shapes = [list(part.shape[1:]) for part in episode.observations]
    wanted = [list(o.shape) for o in spec.observations]
    if shapes != wanted:
        return f"its observations have the shapes {shapes}, and the environment's {wanted}"
    for part, own in zip(episode.observations, spec.observations, strict=True):
        lossy = (
            own.dtype == "uint8"
            and part.dtype != np.uint8
            and (part != part.clip(0, 255).round()).any()
        )
        if lossy or (own.kind == "image" and part.dtype != own.dtype):
            return f"its observation {own.name!r} is {part.dtype}, and the environment's is {own.dtype}"
    sizes = spec.actions.branches
    widths = episode.continuous.shape[1], episode.discrete.shape[1]
    if widths != (spec.actions.continuous, len(sizes)) or episode.branches not in (None, sizes):
        discrete = (
            f"{widths[1]} discrete"
            if episode.branches is None
            else f"the branches {list(episode.branches)}"
        )
        return (
            f"its actions are {widths[0]} continuous and {discrete}, "
            f"and the environment's {spec.actions.continuous} continuous and the branches {list(sizes)}"
        )
    if (episode.discrete >= sizes).any():
        return f"its choices reach {episode.discrete.max(0).tolist()}, and the environment's branches are {list(sizes)}"
    if episode.masks is not None:
        if episode.masks.shape[1] != sum(sizes):
            return f"its masks have the shape [{episode.masks.shape[1]}], and the environment's [{sum(sizes)}]"
        allowed = np.take_along_axis(
            episode.masks, episode.discrete + np.cumsum((0, *sizes))[:-1], axis=1
        ).all(1)
        if not allowed.all():
            return f"at step {allowed.argmin()} of an episode it takes an action that its mask forbids (true allows)"
    return None


def _joined(episodes: list[DemoEpisode], spec: BehaviorSpec, memory_size: int) -> Rollout:
    lengths = np.array([len(episode) + 1 for episode in episodes])
    count = lengths.sum()
    last = lengths.cumsum() - 1
    following = np.arange(1, count + 1)
    status = np.full(count, DECIDING, np.int8)
    following[last] = -1
    status[last] = [TERMINATED if episode.terminated else TRUNCATED for episode in episodes]

    def column(name: str, shape: tuple[int, ...], blank: np.generic) -> np.ndarray:
        """`blank` fills each episode's last row, and stands for what was not recorded."""
        values = np.full((count, *shape), blank)
        for episode, end in zip(episodes, last, strict=True):
            if getattr(episode, name) is not None:
                values[end - len(episode) : end] = getattr(episode, name)
        return values

    masked = any(episode.masks is not None for episode in episodes)
    return Rollout(
        obs=tuple(
            np.concatenate([episode.observations[index].astype(part.dtype) for episode in episodes])
            for index, part in enumerate(spec.observations)
        ),
        mask=column("masks", (spec.actions.choices,), np.True_) if masked else None,
        memory=np.zeros((count, memory_size), np.float32),
        continuous=column("continuous", (spec.actions.continuous,), np.float32(0)),
        discrete=column("discrete", (len(spec.actions.branches),), np.int64(0)),
        log_prob=np.zeros(count, np.float32),
        reward=column("rewards", (), np.float32(0)),
        group_reward=np.zeros(count, np.float32),
        terminated=np.roll(status == TERMINATED, -1),
        next=following,
        status=status,
        slot=np.repeat(np.arange(len(episodes)), lengths),
        group=np.zeros(count, np.int64),
        tick=np.arange(count),
    )
