"""Demonstrations as a rollout, so that imitation reads them as it reads the agent's experience."""

import logging
from pathlib import Path

import attrs
import numpy as np

from sparring.envs import DECIDING, TERMINATED, TRUNCATED
from sparring.errors import InputError
from sparring.experience import Rollout
from sparring.registry import Registry
from sparring.specs import ActionSpec, BehaviorSpec
from sparring.storage import DemoEpisode
from sparring.storage.demonstrations import describe, read_files

logger = logging.getLogger("sparring")


def expert_rollout(
    path: Path, spec: BehaviorSpec, registry: Registry, memory_size: int = 0
) -> Rollout:
    """Read the episodes at `path` into one rollout, with a segment for each and blank memories.

    Raises:
        InputError: An episode does not fit `spec`.
    """
    episodes = fitting_episodes(path, spec, registry)
    logger.info("Imitating %s: %s.", path, describe(episodes))
    return as_rollout(episodes, spec, memory_size)


def fitting_episodes(path: Path, spec: BehaviorSpec, registry: Registry) -> list[DemoEpisode]:
    """Read the episodes at `path`, or raise `InputError` if one does not fit `spec`."""
    episodes = []
    for file, recorded in read_files(path, registry).items():
        file_episodes = [_with_empty_inputs(episode, spec) for episode in recorded]
        for episode in file_episodes:
            mismatch = _find_mismatch(episode, spec)
            if mismatch:
                raise InputError(
                    f"The demonstration {file} does not fit this behavior: {mismatch}."
                )
        episodes += file_episodes
    return episodes


def _with_empty_inputs(episode: DemoEpisode, spec: BehaviorSpec) -> DemoEpisode:
    """Add the behavior's observations of size 0, which a reader may leave out."""
    parts = list(episode.observations)
    if len(parts) >= len(spec.observations):
        return episode
    for index, wanted in enumerate(spec.observations):
        if 0 in wanted.shape:
            parts.insert(index, np.zeros((len(episode) + 1, *wanted.shape), wanted.dtype))
    return attrs.evolve(episode, observations=tuple(parts))


def _find_mismatch(episode: DemoEpisode, spec: BehaviorSpec) -> str | None:
    """Describe the first way in which the episode does not fit the behavior, if there is one."""
    return (
        _observation_mismatch(episode, spec)
        or _action_mismatch(episode, spec.actions)
        or _mask_mismatch(episode, spec.actions)
    )


def _observation_mismatch(episode: DemoEpisode, spec: BehaviorSpec) -> str | None:
    shapes = [list(part.shape[1:]) for part in episode.observations]
    wanted_shapes = [list(wanted.shape) for wanted in spec.observations]
    if shapes != wanted_shapes:
        return f"its observations have the shapes {shapes}, and the environment's {wanted_shapes}"

    for part, wanted in zip(episode.observations, spec.observations, strict=True):
        would_lose_values = wanted.dtype == "uint8" and not _fits_in_bytes(part)
        is_other_kind_of_image = wanted.kind == "image" and part.dtype != wanted.dtype
        if would_lose_values or is_other_kind_of_image:
            return (
                f"its observation {wanted.name!r} is {part.dtype}, "
                f"and the environment's is {wanted.dtype}"
            )
    return None


def _fits_in_bytes(values: np.ndarray) -> bool:
    return values.dtype == np.uint8 or bool((values == values.clip(0, 255).round()).all())


def _action_mismatch(episode: DemoEpisode, wanted: ActionSpec) -> str | None:
    continuous = episode.continuous.shape[1]
    branch_count = episode.discrete.shape[1]
    same_widths = continuous == wanted.continuous and branch_count == len(wanted.branches)
    same_branches = episode.branches in (None, wanted.branches)  # An episode need not name them.
    if not (same_widths and same_branches):
        if episode.branches is None:
            discrete = f"{branch_count} discrete"
        else:
            discrete = f"the branches {list(episode.branches)}"
        return (
            f"its actions are {continuous} continuous and {discrete}, and the environment's "
            f"{wanted.continuous} continuous and the branches {list(wanted.branches)}"
        )

    if (episode.discrete >= wanted.branches).any():
        return (
            f"its choices reach {episode.discrete.max(0).tolist()}, "
            f"and the environment's branches are {list(wanted.branches)}"
        )
    return None


def _mask_mismatch(episode: DemoEpisode, wanted: ActionSpec) -> str | None:
    if episode.masks is None:
        return None
    width = episode.masks.shape[1]
    if width != wanted.choices:
        return f"its masks have the shape [{width}], and the environment's [{wanted.choices}]"

    branch_starts = np.cumsum((0, *wanted.branches))[:-1]
    chosen_columns = episode.discrete + branch_starts
    allowed = np.take_along_axis(episode.masks, chosen_columns, axis=1).all(1)  # [steps]
    if not allowed.all():
        return (
            f"at step {allowed.argmin()} of an episode it takes an action that its mask forbids "
            "(true allows)"
        )
    return None


def as_rollout(episodes: list[DemoEpisode], spec: BehaviorSpec, memory_size: int) -> Rollout:
    """Join episodes into one rollout, with a segment for each and blank memories."""
    # Each episode has a row for each step, and one for its last observation.
    lengths = np.array([len(episode) + 1 for episode in episodes])
    row_count = lengths.sum()
    last_rows = lengths.cumsum() - 1

    next_rows = np.arange(1, row_count + 1)
    next_rows[last_rows] = -1
    status = np.full(row_count, DECIDING, np.int8)
    status[last_rows] = [TERMINATED if episode.terminated else TRUNCATED for episode in episodes]

    obs = []
    for index, wanted in enumerate(spec.observations):
        parts = [episode.observations[index].astype(wanted.dtype) for episode in episodes]
        obs.append(np.concatenate(parts))

    def column(name: str, shape: tuple[int, ...], blank: np.generic) -> np.ndarray:
        """Join one attribute. `blank` fills the last rows, and whatever was not recorded."""
        values = np.full((row_count, *shape), blank)
        for episode, last_row in zip(episodes, last_rows, strict=True):
            recorded = getattr(episode, name)
            if recorded is not None:
                values[last_row - len(episode) : last_row] = recorded
        return values

    has_masks = any(episode.masks is not None for episode in episodes)
    return Rollout(
        obs=tuple(obs),
        mask=column("masks", (spec.actions.choices,), np.True_) if has_masks else None,
        memory=np.zeros((row_count, memory_size), np.float32),
        continuous=column("continuous", (spec.actions.continuous,), np.float32(0)),
        discrete=column("discrete", (len(spec.actions.branches),), np.int64(0)),
        log_prob=np.zeros(row_count, np.float32),
        reward=column("rewards", (), np.float32(0)),
        group_reward=np.zeros(row_count, np.float32),
        terminated=np.roll(status == TERMINATED, -1),
        next=next_rows,
        status=status,
        slot=np.repeat(np.arange(len(episodes)), lengths),
        group=np.zeros(row_count, np.int64),
        tick=np.arange(row_count),
    )
