"""What PPO and POCA share around their clipped objective."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.plugin import ClippedSettings
from sparring.errors import TrainerConfigError
from sparring.experience import Rollout
from sparring.training import Batch, OnPolicyTrainer, for_all_rows, value_loss

LARGEST_LOG_RATIO = 50.0  # So that the statistics of a policy that has jumped stay finite.
SAMPLED_ROWS = 256  # The fewest that those statistics are taken from.


def set_initial_deviation(trainer: OnPolicyTrainer) -> None:
    """Apply `init_std` to the trainer's fresh policy."""
    hyper: ClippedSettings = trainer.settings.hyperparameters
    if hyper.init_std is None:
        return
    if not trainer.spec.actions.continuous:
        raise TrainerConfigError(
            f"behaviors.{trainer.context.behavior}.hyperparameters.init_std: it is for continuous "
            "actions, and this behavior has none. Remove it."
        )
    trainer.policy.set_deviation(hyper.init_std)


def epochs(
    trainer: OnPolicyTrainer, rollout: Rollout, one_pass: Callable[[], Iterator[Batch]]
) -> Iterator[Batch]:
    """The batches of `num_epoch` passes, or of fewer once the policy has moved by `target_kl`."""
    hyper: ClippedSettings = trainer.settings.hyperparameters
    yield from one_pass()
    for _ in range(hyper.num_epoch - 1):
        if hyper.target_kl and _approximate_kl(_log_ratios(trainer, rollout)) > hyper.target_kl:
            return
        yield from one_pass()


def policy_change(trainer: OnPolicyTrainer, rollout: Rollout, epsilon: float) -> dict[str, float]:
    """How far the policy has moved from the one that played `rollout`, as metrics."""
    if trainer.settings.network_settings.memory:
        log_ratios = _log_ratios(trainer, rollout)
    else:
        log_ratios = _sampled_log_ratios(trainer, rollout)
    is_clipped = np.abs(np.expm1(log_ratios)) > epsilon
    return {
        "Policy/Approx KL": _approximate_kl(log_ratios),
        "Policy/Clip Fraction": float(is_clipped.mean()),
    }


def clipped_value_loss(
    values: Mapping[str, Tensor],
    targets: Mapping[str, Tensor],
    old_values: Mapping[str, np.ndarray],
    batch: Batch,
    clip: float | None,
) -> Tensor:
    """The squared error `[rows]`, which a value cannot lower by moving more than `clip`.

    `old_values` are those of the whole rollout before the update.
    """
    loss = value_loss(values, targets)
    if clip is None:
        return loss
    clipped = {}
    for name, value in values.items():
        old_value = batch.take(old_values[name])
        clipped[name] = old_value + (value - old_value).clamp(-clip, clip)
    return torch.maximum(loss, value_loss(clipped, targets))


def _log_ratios(trainer: OnPolicyTrainer, rollout: Rollout) -> np.ndarray:
    """`[transitions]`. The logarithm of each action's present probability over its recorded one."""

    def log_prob(batch: Batch) -> dict[str, Tensor]:
        return {"log_prob": _log_prob(trainer, batch)}

    network_settings = trainer.settings.network_settings
    present = for_all_rows(log_prob, rollout, network_settings, trainer.device, trainer.ranks)
    log_ratios = present["log_prob"] - rollout.log_prob
    return np.minimum(log_ratios[rollout.transitions], LARGEST_LOG_RATIO, dtype=np.float64)


@torch.no_grad()
def _sampled_log_ratios(trainer: OnPolicyTrainer, rollout: Rollout) -> np.ndarray:
    """The same for an evenly spread sample, since a statistic is not worth a whole pass."""
    transitions = rollout.transitions
    count = min(len(transitions), max(SAMPLED_ROWS, trainer.settings.hyperparameters.batch_size))
    rows = transitions[np.arange(count) * len(transitions) // count]
    present = _log_prob(trainer, Batch(rollout, rows, trainer.device)).cpu().numpy()
    return np.minimum(present - rollout.log_prob[rows], LARGEST_LOG_RATIO, dtype=np.float64)


def _log_prob(trainer: OnPolicyTrainer, batch: Batch) -> Tensor:
    distribution, _ = trainer.policy(batch.obs, batch.mask, batch.memory)
    return distribution.log_prob(batch.continuous, batch.discrete)


def _approximate_kl(log_ratios: np.ndarray) -> float:
    """The mean of `ratio - 1 - log ratio`, which estimates KL(old || new) and is never negative."""
    return float(np.mean(np.expm1(log_ratios) - log_ratios))
