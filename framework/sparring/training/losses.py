"""The maths that several algorithms share, as pure functions."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


def clipped_policy_loss(
    log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, epsilon: float
) -> Tensor:
    """PPO's -min(r A, clip(r, 1 - epsilon, 1 + epsilon) A), with r the probability ratio. All are [rows]."""
    ratio = (log_prob - old_log_prob).exp()
    with (
        torch.no_grad()
    ):  # Where the clipped term wins it is a constant, so only the choice needs making.
        clipped = ratio.clamp(1 - epsilon, 1 + epsilon)
        is_clipped = (ratio - clipped) * advantage > 0
    return torch.where(is_clipped, clipped, ratio) * -advantage


def value_loss(values: Mapping[str, Tensor], targets: Mapping[str, Tensor]) -> Tensor:
    """The squared error [rows], averaged over the reward streams."""
    errors = []
    for name, target in targets.items():
        if values[name].shape != target.shape:
            raise ValueError(
                f"The {name} values are {list(values[name].shape)}, their targets {list(target.shape)}."
            )
        errors.append(F.mse_loss(values[name], target, reduction="none"))
    return errors[0] if len(errors) == 1 else torch.stack(errors).mean(0)


def standardized(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values`, shifted and scaled so that those in `rows` have mean 0 and deviation 1."""
    return (values - values[rows].mean()) / (values[rows].std() + 1e-8)


def averaged(steps: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Each metric's mean over several gradient steps."""
    with torch.no_grad():
        return {
            tag: torch.stack([step[tag] for step in steps]).mean()
            for tag in (steps[0] if steps else ())
        }


@torch.no_grad()
def move_toward(targets: Iterable[Tensor], sources: Iterable[Tensor], rate: float) -> None:
    """target += rate * (source - target), for each pair of weights."""
    for target, source in zip(targets, sources, strict=True):
        target.lerp_(source, rate)
