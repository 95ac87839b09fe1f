"""Proximal policy optimisation, PPO (Schulman et al., 2017).

The hyperparameters have the names that ML-Agents gave them. `epsilon` is the clipping range, `beta`
is the weight of the entropy bonus, and `lambd` is the lambda of generalised advantage estimation.
"""

from collections.abc import Iterator

from torch import Tensor

from sparring.algorithms.plugin import FINAL_EPSILON, FINAL_LEARNING_RATE, PPOSettings
from sparring.experience import Rollout
from sparring.nn import ActionDistribution, Critic
from sparring.training import (
    Batch,
    Metrics,
    OnPolicyTrainer,
    Optimizer,
    TrainerContext,
    clipped_policy_loss,
    for_all_rows,
    minibatches,
    standardized,
    value_loss,
)

VALUE_LOSS_WEIGHT = 0.5


class PPOTrainer(OnPolicyTrainer):
    """Plays `buffer_size` steps, learns from them in `num_epoch` passes, and discards them.

    Args:
        context: The behavior's spec and settings, from which the base class builds `policy`.

    Attributes:
        hyper: Short for `settings.hyperparameters`.
        critic: Estimates the value of an observation, once for each reward signal.
        optimizer: One Adam for the policy and the critic.
    """

    checkpointed: tuple[str, ...] = ("optimizer",)
    data_parallel = True

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.hyper: PPOSettings = self.settings.hyperparameters
        self.critic = Critic(
            self.policy,
            self.settings.network_settings,
            list(self.signals),
            self.hyper.shared_critic,
        )
        self.network.add_module("critic", self.critic.to(self.device))
        self.optimizer = Optimizer(
            self.network.parameters(), self.hyper.max_grad_norm, ranks=self.ranks
        )

    def update(self) -> Metrics:
        """Learn from the latest rollout.

        Returns:
            Statistics by TensorBoard tag. There are none while the rollout is still being played.
        """
        rollout = self.rollout
        if rollout is None:
            return {}

        hyper = self.hyper
        learning_rate = self.scheduled(
            hyper.learning_rate_schedule, hyper.learning_rate, FINAL_LEARNING_RATE
        )
        beta = self.scheduled(hyper.beta_schedule, hyper.beta, hyper.beta_final)
        epsilon = self.scheduled(hyper.epsilon_schedule, hyper.epsilon, FINAL_EPSILON)

        # Advantages and returns are computed once, from the critic as it is before the update.
        network_settings = self.settings.network_settings
        old_values = for_all_rows(self._values, rollout, network_settings, self.device, self.ranks)
        advantages, returns, estimates = self.estimate(rollout, old_values, hyper.lambd)
        if hyper.normalize_advantages:
            advantages = standardized(advantages, rollout.transitions)

        def gradient_step(batch: Batch) -> dict[str, Tensor]:
            distribution, features = self.policy(batch.obs, batch.mask, batch.memory)
            values = self.critic(batch.obs, batch.memory, features)

            # `batch.take` picks this minibatch's rows from a column of the whole rollout.
            log_prob = distribution.log_prob(batch.continuous, batch.discrete)
            old_log_prob = batch.take(rollout.log_prob)
            surrogate = clipped_policy_loss(log_prob, old_log_prob, batch.take(advantages), epsilon)
            policy_loss = batch.mean(self.regularized(surrogate, distribution, batch, beta))

            targets = {name: batch.take(column) for name, column in returns.items()}
            critic_loss = batch.mean(value_loss(values, targets))
            entropy = batch.mean(distribution.entropy())

            loss = policy_loss + VALUE_LOSS_WEIGHT * critic_loss - beta * entropy
            self.optimizer.step(loss, learning_rate)
            signal_metrics = self.signals.update(batch)  # Some reward signals learn too.
            return {
                "Losses/Policy Loss": policy_loss,
                "Losses/Value Loss": critic_loss,
                "Policy/Entropy": entropy,
                **signal_metrics,
            }

        losses = self.gradient_steps(gradient_step, self._minibatches(rollout))
        final_metrics = self.finish_update(rollout)
        return {
            **losses,
            **estimates,
            "Policy/Learning Rate": learning_rate,
            "Policy/Beta": beta,
            "Policy/Epsilon": epsilon,
            **final_metrics,
        }

    def regularized(
        self, loss: Tensor, actions: ActionDistribution, batch: Batch, beta: float
    ) -> Tensor:
        """Let a variant of PPO, such as MMD, add a term to the policy loss. PPO adds none.

        Args:
            loss: `[rows]`. The clipped policy loss.
            actions: The policy's distribution for these rows.
            batch: The rows.
            beta: The present weight of the entropy bonus.

        Returns:
            The policy loss to use, as `[rows]`.
        """
        return loss

    def _values(self, batch: Batch) -> dict[str, Tensor]:
        return self.critic(batch.obs, batch.memory)

    def _minibatches(self, rollout: Rollout) -> Iterator[Batch]:
        """Go through the rollout `num_epoch` times, each time in a new order."""
        for _ in range(self.hyper.num_epoch):
            yield from minibatches(
                rollout,
                self.hyper.batch_size,
                self.settings.network_settings,
                self.rng,
                self.device,
                ranks=self.ranks,
            )
