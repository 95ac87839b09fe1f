"""Finding what an offline trainer's `dataset` names, and reading it as one rollout."""

import hashlib
import logging
import os
from pathlib import Path

import numpy as np

from sparring.errors import InputError, TrainerConfigError
from sparring.experience import Rollout
from sparring.registry import Registry
from sparring.specs import BehaviorSpec
from sparring.storage.demonstrations import describe
from sparring.storage.minari_datasets import find_minari_dataset, minari_spec, read_minari
from sparring.training.imitation.expert import as_rollout, fitting_episodes

logger = logging.getLogger("sparring")


def dataset_spec(source: Path, key: str) -> BehaviorSpec:
    """What the agent of a dataset saw and did, for a run without an env. Errors name `key`."""
    folder = _minari_folder(source, key)
    if folder is None:
        raise TrainerConfigError(
            f"{key}: a demonstration does not hold its env's spaces, so the config needs an "
            "`environment` section. Training never plays in it."
        )
    return minari_spec(folder)


def read_dataset(source: Path, spec: BehaviorSpec, registry: Registry, key: str) -> Rollout:
    """Read all episodes into one rollout.

    Raises:
        InputError: The dataset is missing or damaged, does not fit `spec`, or lacks rewards.
    """
    folder = _minari_folder(source, key)
    episodes = read_minari(folder, spec) if folder else fitting_episodes(source, spec, registry)
    if any(episode.rewards is None for episode in episodes):
        raise InputError(
            f"{key}: {source} has episodes without rewards, which offline learning needs. "
            "To imitate them, use behavioral_cloning."
        )
    logger.info("Learning from %s: %s.", source, describe(episodes))
    return as_rollout(episodes, spec, memory_size=0)


def digest_of(data: Rollout) -> str:
    """A hash of all that is learned from."""
    digest = hashlib.sha256()
    for column in (*data.obs, data.continuous, data.discrete, data.reward, data.status):
        digest.update(np.ascontiguousarray(column).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _minari_folder(source: Path, key: str) -> Path | None:
    """None stands for a demonstration."""
    folder = find_minari_dataset(source)
    if folder is None and not os.path.lexists(source):
        raise TrainerConfigError(
            f"{key}: there is no file or folder {source.as_posix()!r}, and no Minari dataset of "
            "that id on this machine. `minari download ID` fetches a published one."
        )
    return folder
