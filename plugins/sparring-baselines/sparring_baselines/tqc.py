"""Truncated quantile critics, TQC (Kuznetsov et al., 2020).

It is SAC with critics that estimate the return's distribution. A target pools the quantiles of all
critics and drops the highest few, which curbs overestimation more finely than a minimum does.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring import TrainerConfigError, TrainerSettings
from sparring.envs import BehaviorSpec
from sparring.nn import Policy
from sparring.training import Batch, Metrics, OffPolicyTrainer, Optimizer, TrainerContext
from sparring_baselines.critics import QNetworks, require_continuous_control, total, value_metrics
from sparring_baselines.plugin import SMALL_VALUE_GAIN, TQCSettings


def quantile_loss(quantiles: Tensor, targets: Tensor) -> Tensor:
    """Compute the quantile Huber loss of every estimate against every target.

    Args:
        quantiles: `[rows, critics, quantiles]`. Of n quantiles, number i is at (i + 0.5) / n.
        targets: `[rows, targets]`. Equally likely returns.

    Returns:
        Each row's mean loss, as `[rows]`.
    """
    count = quantiles.shape[-1]
    levels = (torch.arange(count, device=quantiles.device)[:, None] + 0.5) / count
    # Both are [rows, critics, quantiles, targets].
    estimates, returns = torch.broadcast_tensors(quantiles[..., None], targets[:, None, None])
    weights = torch.where(returns < estimates, 1 - levels, levels)
    return (weights * F.huber_loss(estimates, returns, reduction="none")).mean((1, 2, 3))


class TQCTrainer(OffPolicyTrainer):
    """Learns quantiles of the return, and a policy that maximises their mean plus entropy.

    Args:
        context: The behavior's spec and settings, from which the base class builds `policy`.

    Attributes:
        critics: The networks that give the quantiles.
        target_critics: A copy of them that follows by `tau`.
        log_temperature: The logarithm of the entropy bonus's weight.
        target_entropy: The entropy that the temperature holds the policy to.
        critic_optimizer: Adam for the critics.
        policy_optimizer: Adam for the policy and the temperature.

    Raises:
        TrainerConfigError: The behavior has discrete actions or memory, or no policy can meet
            `target_entropy`.
    """

    checkpointed = ("critic_optimizer", "policy_optimizer")
    hyper: TQCSettings

    def __init__(self, context: TrainerContext) -> None:
        require_continuous_control(context)
        super().__init__(context)
        hyper = self.hyper
        gain = 1.0
        if hyper.normalize_returns:
            self.signals.normalize_returns()
            gain = SMALL_VALUE_GAIN

        sizes = (hyper.critics, hyper.quantiles)
        network_settings = self.settings.network_settings
        self.critics = QNetworks(self.spec, network_settings, list(self.signals), *sizes, gain)
        self.network.add_module("critics", self.critics.to(self.device))
        self.target_critics = self.make_target(self.critics)

        first_value = torch.tensor(math.log(hyper.init_entcoef), device=self.device)
        self.log_temperature = nn.Parameter(first_value)
        self.network.register_parameter("log_temperature", self.log_temperature)
        self.target_entropy = self._checked_target_entropy()

        self.critic_optimizer = Optimizer(self.critics.parameters())
        self.policy_optimizer = Optimizer([*self.policy.parameters(), self.log_temperature])

    @classmethod
    def make_policy(cls, spec: BehaviorSpec, settings: TrainerSettings) -> Policy:
        """Build a policy whose actions are squashed by tanh.

        Args:
            spec: What the behavior's agents see and do.
            settings: The behavior's entry in the config.

        Returns:
            A policy with fresh weights.
        """
        return Policy(spec, settings.network_settings, squash=True)

    @property
    def temperature(self) -> Tensor:
        """What a unit of entropy is worth, without a gradient."""
        return self.log_temperature.detach().exp()

    def update(self) -> Metrics:
        """Take the gradient steps that are due for the latest round of play.

        Returns:
            Statistics by TensorBoard tag.
        """
        losses = self.gradient_steps(self.step, self.batches())
        return {**losses, **self.finish_update()}

    def step(self, batch: Batch) -> dict[str, Tensor]:
        """Take one gradient step for the critics, and then one for the policy and temperature.

        Args:
            batch: Transitions from the replay.

        Returns:
            The step's metrics, as scalar tensors by tag.
        """
        # Every quantile is fitted to the reward plus each of the next row's truncated quantiles.
        targets = self.td_targets(batch, self.truncated_quantiles, self.hyper.n_step)
        quantiles = self.quantiles(self.critics, batch, batch.continuous)
        losses = {name: quantile_loss(quantiles[name], targets[name].T) for name in targets}
        critic_loss = batch.mean(total(losses))
        gradient_norm = self.critic_optimizer.step(critic_loss, self.learning_rate)
        batch.report_errors(total(targets).mean(0) - total(quantiles).mean((1, 2)))

        # The policy maximises the mean of all quantiles, plus its entropy.
        distribution, _ = self.policy(batch.obs)
        actions, log_prob = distribution.rsample(self.rng)
        values = self.quantiles(self.critics, batch, actions)
        mean_value = total(values).mean((1, 2)) / len(values)
        policy_loss = batch.mean(self.temperature * log_prob - mean_value)

        # The temperature rises while the entropy is under its target. The two losses reach
        # different weights, so one step serves both.
        entropy = -batch.mean(log_prob.detach())
        temperature_loss = self.log_temperature * (entropy - self.target_entropy)
        self.policy_optimizer.step(policy_loss + temperature_loss, self.learning_rate)

        return {
            "Losses/Value Loss": critic_loss,
            "Losses/Policy Loss": policy_loss,
            "Losses/Gradient Norm": gradient_norm,
            "Policy/Entropy": entropy,
            "Policy/Continuous Entropy Coeff": self.temperature,
            **value_metrics(values, batch.feed(lambda: self.signals.return_scale)),
        }

    def truncated_quantiles(self, batch: Batch) -> dict[str, Tensor]:
        """Pool the target critics' quantiles for a drawn action, and drop the highest.

        Args:
            batch: The rows.

        Returns:
            The others plus the entropy bonus, as `[kept, rows]` by the name of each signal.
        """
        distribution, _ = self.policy(batch.obs)
        actions, log_prob = distribution.rsample(self.rng)
        kept = self.hyper.critics * (self.hyper.quantiles - self.hyper.dropped_quantiles)

        values = {}
        for name, quantiles in self.quantiles(self.target_critics, batch, actions).items():
            lowest = quantiles.flatten(1).sort().values[:, :kept]
            values[name] = lowest.T - self.temperature * log_prob
        return values

    def quantiles(self, critics: QNetworks, batch: Batch, actions: Tensor) -> dict[str, Tensor]:
        """Ask all critics about some actions.

        Args:
            critics: `critics` or `target_critics`.
            batch: The rows.
            actions: `[rows, continuous]`.

        Returns:
            `[rows, critics, quantiles]`, by the name of each signal.
        """
        outputs = critics(batch, actions)
        shape = (len(batch), self.hyper.critics, self.hyper.quantiles)
        return {
            name: torch.stack([output[name] for output in outputs], dim=1).reshape(shape)
            for name in self.signals
        }

    def _checked_target_entropy(self) -> float:
        count = self.spec.actions.continuous
        target = self.hyper.target_entropy
        if target is None:
            return -float(count)
        uniform_entropy = count * math.log(2)
        if target >= uniform_entropy:
            raise TrainerConfigError(
                f"behaviors.{self.context.behavior}.hyperparameters.target_entropy: no policy has "
                f"more than {uniform_entropy:.3f}, so {target} is out of reach. Lower it."
            )
        return target
