"""Twin delayed deep deterministic policy gradient, TD3 (Fujimoto et al., 2018)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from sparring import TrainerSettings
from sparring.config import NetworkSettings
from sparring.envs import BehaviorSpec
from sparring.nn import ActionDistribution, Features, Policy
from sparring.specs import Actor
from sparring.training import (
    Batch,
    Metrics,
    OffPolicyTrainer,
    Optimizer,
    RandomActor,
    TrainerContext,
    value_loss,
)
from sparring_baselines.critics import (
    QNetworks,
    require_continuous_control,
    smaller_of,
    total,
    value_metrics,
)
from sparring_baselines.plugin import SMALL_VALUE_GAIN, TD3Settings


class DeterministicPolicy(Policy):
    """One action for each observation. A draw from it is that action plus Gaussian noise.

    Args:
        spec: What the agents see and do. The actions must be continuous.
        settings: The behavior's network settings.
        noise: The standard deviation of the noise.
    """

    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, noise: float) -> None:
        super().__init__(spec, settings)
        self.log_std = None  # The noise is not learned.
        self.noise = noise

    def forward(
        self, obs: Sequence[Tensor], mask: Tensor | None = None, memory: Tensor | None = None
    ) -> tuple[ActionDistribution, Features]:
        """Compute the actions.

        Args:
            obs: One tensor `[rows, ...]` for each observation.
            mask: Not used.
            memory: Not used.

        Returns:
            A distribution whose `mean` is the action, from -1 to 1, and the body's features.
        """
        features = self.body(obs)
        outputs = self.head(features.hidden, features.goal)["policy"]
        actions = outputs.reshape(-1, self.spec.actions.continuous).tanh()
        log_std = torch.full_like(actions, math.log(self.noise))
        no_logits = actions[:, :0]
        return ActionDistribution(self.spec.actions, actions, log_std, no_logits, None), features


class TD3Trainer(OffPolicyTrainer):
    """Learns two Q-functions from the replay, and less often a policy that maximises the first.

    Args:
        context: The behavior's spec and settings, from which the base class builds `policy`.

    Attributes:
        critics: The two Q-functions.
        target_critics: A copy of them that follows by `tau`.
        target_policy: A copy of the policy that follows alike.
        critic_optimizer: Adam for the critics.
        policy_optimizer: Adam for the policy.

    Raises:
        TrainerConfigError: The behavior has discrete actions or memory.
    """

    checkpointed = ("critic_optimizer", "policy_optimizer")
    hyper: TD3Settings

    def __init__(self, context: TrainerContext) -> None:
        require_continuous_control(context)
        super().__init__(context)
        gain = 1.0
        if self.hyper.normalize_returns:
            self.signals.normalize_returns()
            gain = SMALL_VALUE_GAIN

        network_settings = self.settings.network_settings
        self.critics = QNetworks(self.spec, network_settings, list(self.signals), gain=gain)
        self.network.add_module("critics", self.critics.to(self.device))
        self.target_critics = self.make_target(self.critics, every=self.hyper.policy_delay)
        self.target_policy = self.make_target(self.policy, every=self.hyper.policy_delay)
        self.critic_optimizer = Optimizer(self.critics.parameters())
        self.policy_optimizer = Optimizer(self.policy.parameters())

    @classmethod
    def make_policy(cls, spec: BehaviorSpec, settings: TrainerSettings) -> Policy:
        """Build a deterministic policy, with `exploration_noise` on its draws.

        Args:
            spec: What the behavior's agents see and do.
            settings: The behavior's entry in the config.

        Returns:
            A policy with fresh weights.
        """
        noise = settings.hyperparameters.exploration_noise
        return DeterministicPolicy(spec, settings.network_settings, noise)

    def training_actor(self) -> Actor:
        """Say who plays in the next round.

        Returns:
            A random player until `buffer_init_steps`, and then the policy.
        """
        is_warming_up = self.replay.seen < self.hyper.buffer_init_steps
        is_new = not self.gradient_step_count and not self.policy.deterministic
        return RandomActor(self.spec) if is_warming_up and is_new else self.policy

    def update(self) -> Metrics:
        """Take the gradient steps that are due for the latest round of play.

        Returns:
            Statistics by TensorBoard tag.
        """
        losses = self.gradient_steps(self.step, self.batches())
        return {**losses, **self.finish_update()}

    def step(self, batch: Batch) -> dict[str, Tensor]:
        """Take one gradient step for the critics, and one for the policy if it is its turn.

        Args:
            batch: Transitions from the replay.

        Returns:
            The step's metrics, as scalar tensors by tag.
        """
        # Both critics are fitted to the reward plus the discounted, smoothed value of the next row.
        targets = self.td_targets(batch, self.smoothed_values, self.hyper.n_step)
        q1, q2 = self.critics(batch, batch.continuous.clamp(-1, 1))
        q1_loss = batch.mean(value_loss(q1, targets))
        q2_loss = batch.mean(value_loss(q2, targets))
        gradient_norm = self.critic_optimizer.step(q1_loss + q2_loss, self.learning_rate)
        metrics = {
            "Losses/Q1 Loss": q1_loss,
            "Losses/Q2 Loss": q2_loss,
            "Losses/Gradient Norm": gradient_norm,
            **value_metrics(q1, batch.feed(lambda: self.signals.return_scale)),
        }

        # The policy climbs the first critic. The base class moves the targets after the same steps.
        if self.gradient_step_count % self.hyper.policy_delay == 0:
            distribution, _ = self.policy(batch.obs)
            values = self.critics.estimate(0, batch, distribution.mean)
            policy_loss = -batch.mean(total(values))
            self.policy_optimizer.step(policy_loss, self.learning_rate)
            metrics["Losses/Policy Loss"] = policy_loss
        return metrics

    def smoothed_values(self, batch: Batch) -> dict[str, Tensor]:
        """Value the target policy's actions, with noise so that a narrow peak counts for little.

        Args:
            batch: The rows.

        Returns:
            The lower of the two target critics' values `[rows]`, by the name of each signal.
        """
        distribution, _ = self.target_policy(batch.obs)
        shape = distribution.mean.shape
        deviation = self.hyper.target_noise
        noise = batch.feed(lambda: self.rng.normal(0, deviation, shape))
        limit = self.hyper.target_noise_clip
        actions = (distribution.mean + noise.clamp(-limit, limit)).clamp(-1, 1)
        return smaller_of(*self.target_critics(batch, actions))
