"""The maths that several algorithms share, as functions without state."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sparring.training.batch import ListeningTargets


def clipped_policy_loss(
    log_prob: Tensor, old_log_prob: Tensor, advantage: Tensor, epsilon: float
) -> Tensor:
    """Compute PPO's policy loss, `-min(r A, clip(r, 1 - epsilon, 1 + epsilon) A)`.

    `A` is the advantage, and `r` is the ratio of an action's new probability to its old one.

    Args:
        log_prob: `[rows]`. The actions' log-probabilities under the policy that is being trained.
        old_log_prob: `[rows]`. The same under the policy that took them.
        advantage: `[rows]`. How much better each action was than expected.
        epsilon: How far the ratio may move from 1 before a row's gain stops counting.

    Returns:
        Each row's loss, as `[rows]`.
    """
    ratio = (log_prob - old_log_prob).exp()
    # Where the clipped term is the smaller one it is a constant, so it needs no gradient.
    with torch.no_grad():
        clipped_ratio = ratio.clamp(1 - epsilon, 1 + epsilon)
        clipped_is_smaller = (ratio - clipped_ratio) * advantage > 0
    return torch.where(clipped_is_smaller, clipped_ratio, ratio) * -advantage


def value_loss(values: Mapping[str, Tensor], targets: Mapping[str, Tensor]) -> Tensor:
    """Compute a critic's squared error, averaged over the reward signals.

    Args:
        values: The critic's values `[rows]`, by the name of each signal.
        targets: What they should be, by the same names. If `td_targets` gave them for a replay that
            draws by priority, the errors are reported to it.

    Returns:
        Each row's loss, as `[rows]`.

    Raises:
        ValueError: Values and targets differ in shape. They are never broadcast.
    """
    errors = []
    for name, target in targets.items():
        value = values[name]
        if value.shape != target.shape:
            raise ValueError(
                f"The {name} values are {list(value.shape)}, their targets {list(target.shape)}."
            )
        errors.append(F.mse_loss(value, target, reduction="none"))
    loss = errors[0] if len(errors) == 1 else torch.stack(errors).mean(0)
    if isinstance(targets, ListeningTargets) and loss.dim() == 1:
        targets.batch.report_errors(loss.detach().sqrt())
    return loss


def standardized(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Shift and scale values, such as advantages, to mean 0 and standard deviation 1.

    Args:
        values: `[rows]`. One number for each row of a rollout.
        rows: The indices over which the mean and the deviation are taken, usually
            `rollout.transitions`.

    Returns:
        All of the values, shifted and scaled alike.
    """
    counted = values[rows]
    return (values - counted.mean()) / (counted.std() + 1e-8)


def explained_variance(
    values: Mapping[str, np.ndarray], returns: Mapping[str, np.ndarray], rows: np.ndarray
) -> float:
    """Compute how much of the returns' variance a critic foresaw, `1 - Var(error) / Var(return)`.

    Args:
        values: The critic's values `[rows]`, by the name of each signal.
        returns: Its targets, by the same names. Both are summed over the signals.
        rows: The indices that count, usually `rollout.transitions`.

    Returns:
        1 for a perfect critic, 0 for one that is no better than a constant, and at least -1. It is
            0 if the returns do not vary.
    """
    value = np.sum([values[name][rows] for name in returns], axis=0, dtype=np.float64)
    target = np.sum([returns[name][rows] for name in returns], axis=0, dtype=np.float64)
    if not target.var():
        return 0.0
    return max(-1.0, float(1 - (target - value).var() / target.var()))


def averaged(steps: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Average the metrics of several gradient steps.

    Args:
        steps: Each step's metrics, as scalar tensors. Some may lack a tag, as where the policy
            learns less often than the critics.

    Returns:
        Each metric's mean over the steps that have it, without a gradient.
    """
    by_tag = defaultdict(list)
    for step in steps:
        for tag, value in step.items():
            by_tag[tag].append(value.detach())
    return {tag: torch.stack(values).mean() for tag, values in by_tag.items()}


@torch.no_grad()
def move_toward(targets: Iterable[Tensor], sources: Iterable[Tensor], rate: float) -> None:
    """Move weights toward others in place (Polyak averaging): `target += rate * (source - target)`.

    Args:
        targets: The weights to move, such as a target network's.
        sources: The weights to move toward, in the same order.
        rate: From 0, which changes nothing, to 1, which copies the sources.
    """
    for target, source in zip(targets, sources, strict=True):
        target.lerp_(source, rate)
