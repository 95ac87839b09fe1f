"""A trainer's state after a fault, when some of it cannot be kept, and resuming from the rest."""

import logging
from collections.abc import Mapping
from typing import Any

import torch

from sparring.errors import SparringError
from sparring.selfplay import GhostTrainer
from sparring.specs import State
from sparring.storage.encoding import Encoder
from sparring.training import Trainer

logger = logging.getLogger("sparring")

LOST = "_lost"  # The key under which a partial state says, in words, what it lacks.


def salvage_state(trainer: Trainer, only_finite: bool) -> State:
    """The trainer's state without the parts that cannot be stored, and at least its weights.

    With `only_finite`, the parts that hold NaN or infinity are left out too.
    """
    weights = {"network": trainer.network.state_dict(), "steps": int(trainer.steps)}
    try:
        state = dict(trainer.state_dict())
    except (Exception, SystemExit):
        logger.debug("The state of %s cannot be gathered.", trainer.name, exc_info=True)
        return {**weights, LOST: "all but its weights"}

    lost = []
    for key, part in state.items():
        if not _is_storable(part) or (only_finite and not is_finite(part)):
            lost.append(key)
    if not lost:
        return state
    kept = {key: part for key, part in state.items() if key not in lost}
    return {**kept, **weights, LOST: "its " + ", ".join(f"`{key}`" for key in lost)}


def completed_state(trainer: Trainer, state: State) -> State:
    """Fill a partial state up from a new trainer that has its weights. Any other is left as is."""
    if LOST not in state:
        return state
    trainer.weights_loaded()
    # A `GhostTrainer` that is given no snapshots takes its first one of the loaded weights.
    learner = trainer.trainer if isinstance(trainer, GhostTrainer) else trainer
    kept = {key: part for key, part in state.items() if key != LOST}
    return {**learner.state_dict(), **kept}


def is_finite(part: Any) -> bool:
    """Whether all tensors in a nested state are free of NaN and infinity."""
    if isinstance(part, torch.Tensor):
        return bool(part.isfinite().all())
    if isinstance(part, Mapping):
        return all(map(is_finite, part.values()))
    if isinstance(part, list | tuple):
        return all(map(is_finite, part))
    return True


def _is_storable(part: Any) -> bool:
    try:
        Encoder().encode(part, "part")
    except SparringError:
        return False
    return True
