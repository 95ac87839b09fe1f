"""Advantage actor-critic, A2C: the synchronous form of A3C (Mnih et al., 2016).

The hyperparameters have the names that ML-Agents gave them. `beta` is the weight of the entropy
bonus, and `lambd` is the lambda of generalised advantage estimation.
"""

from torch import Tensor

from sparring.nn import Critic
from sparring.training import (
    Batch,
    Metrics,
    OnPolicyTrainer,
    Optimizer,
    TrainerContext,
    explained_variance,
    for_all_rows,
    minibatches,
    standardized,
    value_loss,
)
from sparring_baselines.plugin import SMALL_VALUE_GAIN, A2CSettings

_VALUE_LOSS_WEIGHT = 0.5
_SCHEDULE_END = 1e-10  # Where the learning rate and `beta` end, if their schedules are linear.


class A2CTrainer(OnPolicyTrainer):
    """Plays `buffer_size` steps, learns from each of them once, and discards them.

    Args:
        context: The behavior's spec and settings, from which the base class builds `policy`.

    Attributes:
        hyper: Short for `settings.hyperparameters`.
        critic: Estimates the value of an observation, once for each reward signal.
        optimizer: One Adam for the policy and the critic.
    """

    checkpointed = ("optimizer",)  # `network` is saved in any case.

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.hyper: A2CSettings = self.settings.hyperparameters
        # A shared body learns through the critic's head, and would get next to nothing from a
        # small one.
        starts_small = self.hyper.normalize_returns and not self.hyper.shared_critic
        self.critic = Critic(
            self.policy,
            self.settings.network_settings,
            list(self.signals),
            self.hyper.shared_critic,
            gain=SMALL_VALUE_GAIN if starts_small else 1.0,
        )
        self.network.add_module("critic", self.critic.to(self.device))
        self.optimizer = Optimizer(self.network.parameters())
        if self.hyper.normalize_returns:
            self.signals.normalize_returns()

    def update(self) -> Metrics:
        """Learn from the latest rollout, in one pass.

        Returns:
            Statistics by TensorBoard tag. There are none while the rollout is still being played.
        """
        rollout = self.rollout
        if rollout is None:
            return {}

        hyper = self.hyper
        learning_rate = self.scheduled(
            hyper.learning_rate_schedule, hyper.learning_rate, _SCHEDULE_END
        )
        beta = self.scheduled(hyper.beta_schedule, hyper.beta, _SCHEDULE_END)

        # Advantages and returns are computed once, from the critic as it is before the update.
        network_settings = self.settings.network_settings
        old_values = for_all_rows(self._values, rollout, network_settings, self.device)
        advantages, returns, estimates = self.estimate(rollout, old_values, hyper.lambd)
        explained = explained_variance(old_values, returns, rollout.transitions)
        advantages = standardized(advantages, rollout.transitions)

        def gradient_step(batch: Batch) -> dict[str, Tensor]:
            distribution, features = self.policy(batch.obs, batch.mask, batch.memory)
            values = self.critic(batch.obs, batch.memory, features)

            # `batch.take` picks this minibatch's rows from a column of the whole rollout.
            log_prob = distribution.log_prob(batch.continuous, batch.discrete)
            policy_loss = -batch.mean(log_prob * batch.take(advantages))

            targets = {name: batch.take(column) for name, column in returns.items()}
            critic_loss = batch.mean(value_loss(values, targets))
            entropy = batch.mean(distribution.entropy())

            loss = policy_loss + _VALUE_LOSS_WEIGHT * critic_loss - beta * entropy
            gradient_norm = self.optimizer.step(loss, learning_rate)
            signal_metrics = self.signals.update(batch)  # Some reward signals learn too.
            return {
                "Losses/Policy Loss": policy_loss,
                "Losses/Value Loss": critic_loss,
                "Losses/Gradient Norm": gradient_norm,
                "Policy/Entropy": entropy,
                **signal_metrics,
            }

        batches = minibatches(rollout, hyper.batch_size, network_settings, self.rng, self.device)
        losses = self.gradient_steps(gradient_step, batches)
        final_metrics = self.finish_update(rollout)
        return {
            **losses,
            **estimates,
            "Policy/Explained Variance": explained,
            "Policy/Learning Rate": learning_rate,
            "Policy/Beta": beta,
            **final_metrics,
        }

    def _values(self, batch: Batch) -> dict[str, Tensor]:
        """The critic's values `[rows]`, by the name of each reward signal."""
        return self.critic(batch.obs, batch.memory)
