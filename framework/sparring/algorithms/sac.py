"""Soft actor-critic, SAC, with a learned temperature (Haarnoja et al., 2018).

It takes any mix of actions. Each discrete branch is one *part* of an action, and the continuous
actions together are another. Every part has its own entropy and its own temperature, which is the
paper's alpha. With continuous actions alone there is one part, and this is the paper's algorithm.
"""

import math

import torch
from torch import Tensor

from sparring.algorithms.exploration import with_correlated_noise
from sparring.algorithms.plugin import SMALL_VALUE_GAIN, SACSettings
from sparring.algorithms.sac_networks import Temperatures, TwinCritics
from sparring.config import TrainerSettings
from sparring.envs import BehaviorSpec
from sparring.errors import TrainerConfigError
from sparring.nn import Policy
from sparring.training import (
    Batch,
    Metrics,
    OffPolicyTrainer,
    Optimizer,
    Plan,
    TrainerContext,
    value_loss,
)


class SACTrainer(OffPolicyTrainer):
    """Learns two Q-functions from the replay, and a policy that maximises Q plus entropy.

    The base class fills the replay, samples its batches, and moves the target critics after each.

    Args:
        context: The behavior's spec and settings, from which the base class builds `policy`.

    Attributes:
        critics: The two Q-functions.
        target_critics: A copy of them that follows by `tau`.
        temperatures: The weight of each part's entropy.
        critic_optimizer: Adam for the critics.
        policy_optimizer: Adam for the policy and the temperatures.
    """

    checkpointed = ("critic_optimizer", "policy_optimizer")
    hyper: SACSettings

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        _check_target_entropy(self.hyper.target_entropy, self.spec, context.behavior)
        if self.hyper.normalize_returns:
            self.signals.normalize_returns()

        gain = SMALL_VALUE_GAIN if self.hyper.normalize_returns else 1.0
        self.critics = TwinCritics(
            self.spec, self.settings.network_settings, list(self.signals), gain
        )
        self.temperatures = Temperatures(
            self.spec.actions, self.hyper.init_entcoef, self.hyper.target_entropy
        )
        self.network.add_module("critics", self.critics.to(self.device))
        self.network.add_module("temperatures", self.temperatures.to(self.device))
        self.target_critics = self.make_target(self.critics)

        self.critic_optimizer = Optimizer(self.critics.parameters())
        policy_parameters = [*self.policy.parameters(), *self.temperatures.parameters()]
        self.policy_optimizer = Optimizer(policy_parameters)

    @classmethod
    def make_policy(cls, spec: BehaviorSpec, settings: TrainerSettings) -> Policy:
        """Build a policy whose continuous actions are squashed by tanh.

        Args:
            spec: What the behavior's agents see and do.
            settings: The behavior's entry in the config.

        Returns:
            A policy with fresh weights.
        """
        return Policy(spec, settings.network_settings, squash=True)

    def plan(self) -> Plan:
        """Say who plays in the next round.

        Returns:
            The base class's plan, in which the policy explores as `noise_correlation` says.
        """
        return with_correlated_noise(super().plan(), self)

    def update(self) -> Metrics:
        """Take the gradient steps that are due for the latest round of play.

        Returns:
            Statistics by TensorBoard tag.
        """
        losses = self.gradient_steps(self.step, self.batches())
        temperature_metrics = self.temperatures.metrics() if losses else {}
        final_metrics = self.finish_update()
        return {**losses, **temperature_metrics, **final_metrics}

    def step(self, batch: Batch) -> dict[str, Tensor]:
        """Take one gradient step for the critics, and then one for the policy and temperatures.

        Args:
            batch: Transitions from the replay.

        Returns:
            The step's metrics, as scalar tensors by tag.
        """
        # Both critics are fitted to the reward plus the discounted soft value of the next row.
        targets = self.td_targets(batch, self._target_soft_values, self.hyper.n_step)
        q1, q2 = self.critics(batch, batch.continuous, self.one_hot(batch))
        q1_loss = batch.mean(value_loss(q1, targets))
        q2_loss = batch.mean(value_loss(q2, targets))
        gradient_norm = self.critic_optimizer.step(q1_loss + q2_loss, self.learning_rate)

        # The policy maximises the soft value, averaged over the reward signals. This leaves the
        # critics as they are, since an optimizer differentiates only its own parameters.
        soft_values, entropies = self.soft_values(self.critics, batch)
        mean_values = {name: batch.mean(value) for name, value in soft_values.items()}
        policy_loss = -torch.stack(list(mean_values.values())).mean()

        # The temperatures hold the entropies to their targets. This loss reaches only them, and the
        # policy's loss does not, so one step serves both.
        temperature_loss = batch.mean(self.temperatures.loss(entropies, batch.mask))
        self.policy_optimizer.step(policy_loss + temperature_loss, self.learning_rate)

        metrics = {
            "Losses/Q1 Loss": q1_loss,
            "Losses/Q2 Loss": q2_loss,
            "Losses/Policy Loss": policy_loss,
            "Losses/Gradient Norm": gradient_norm,
        }
        return_scale = batch.feed(lambda: self.signals.return_scale)
        for name, value in mean_values.items():
            metrics[f"Policy/{name.capitalize()} Value"] = return_scale * value
        metrics["Policy/Entropy"] = batch.mean(entropies.detach().sum(1))
        return metrics

    def soft_values(self, critics: TwinCritics, batch: Batch) -> tuple[dict[str, Tensor], Tensor]:
        """Estimate `min(Q1, Q2) + temperature * entropy` for the actions of the present policy.

        The expectation over discrete choices is exact. That over continuous actions is taken from
        one reparameterised draw.

        Args:
            critics: The critics to ask, which are either `critics` or `target_critics`.
            batch: The rows whose observations are valued.

        Returns:
            The soft values `[rows]` by the name of each reward signal, and the entropies
                `[rows, parts]`.
        """
        distribution, _ = self.policy(batch.obs, batch.mask, batch.memory)
        log_probs = distribution.branches
        probs = [branch.exp() for branch in log_probs]
        part_entropies = []
        for branch_probs, branch_log_probs in zip(probs, log_probs, strict=True):
            part_entropies.append(-(branch_probs * branch_log_probs).sum(1))

        if self.spec.actions.continuous:
            continuous, log_density = distribution.rsample(self.rng)
            part_entropies.append(-log_density)
        else:
            continuous = distribution.mean  # It is empty: `[rows, 0]`.
        entropies = torch.stack(part_entropies, dim=1)

        entropy_bonus = self.temperatures(entropies)
        q1, q2 = critics(batch, continuous, probs)
        values = {name: torch.minimum(q1[name], q2[name]) + entropy_bonus for name in q1}
        return values, entropies

    def one_hot(self, batch: Batch) -> list[Tensor]:
        """Express the discrete actions that were taken as probabilities, for the critics.

        Args:
            batch: The rows.

        Returns:
            One tensor bool `[rows, size]` for each branch, which is True at the choice taken.
        """
        branches = []
        for index, size in enumerate(self.spec.actions.branches):
            taken = batch.discrete[:, index, None]
            branches.append(taken == torch.arange(size, device=self.device))
        return branches

    def _target_soft_values(self, batch: Batch) -> dict[str, Tensor]:
        values, _ = self.soft_values(self.target_critics, batch)
        return values


def _check_target_entropy(target: float | None, spec: BehaviorSpec, behavior: str) -> None:
    """Refuse a target that no policy can meet, since the temperature would rise without end."""
    if target is None:
        return
    key = f"behaviors.{behavior}.hyperparameters.target_entropy"
    if not spec.actions.continuous:
        raise TrainerConfigError(
            f"{key}: it is for continuous actions, and this behavior has none. Remove it."
        )
    uniform_entropy = spec.actions.continuous * math.log(2)  # Each action ranges from -1 to 1.
    if target >= uniform_entropy:
        raise TrainerConfigError(
            f"{key}: {target} is out of reach, since even uniformly random actions have an "
            f"entropy of only {uniform_entropy:.3f}. Lower it."
        )
