"""Proximal policy optimisation, PPO (Schulman et al., 2017).

The hyperparameters have the names that ML-Agents gave them. `epsilon` is the clipping range, `beta`
is the weight of the entropy bonus, and `lambd` is the lambda of generalised advantage estimation.
"""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from sparring.algorithms import kept_values
from sparring.algorithms.clipped import (
    clipped_value_loss,
    epochs,
    policy_change,
    set_initial_deviation,
)
from sparring.algorithms.exploration import with_correlated_noise
from sparring.algorithms.plugin import (
    FINAL_EPSILON,
    FINAL_LEARNING_RATE,
    SMALL_VALUE_GAIN,
    PPOSettings,
)
from sparring.experience import Rollout
from sparring.nn import ActionDistribution, Critic
from sparring.training import (
    Batch,
    Metrics,
    OnPolicyTrainer,
    Optimizer,
    Plan,
    TrainerContext,
    clipped_policy_loss,
    explained_variance,
    for_all_rows,
    minibatches,
    standardized,
)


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
        self.optimizer = Optimizer(
            self.network.parameters(), self.hyper.max_grad_norm, ranks=self.ranks
        )
        set_initial_deviation(self)
        if self.hyper.normalize_returns:
            self.signals.normalize_returns()

    def plan(self) -> Plan:
        """Say who plays in the next round.

        Returns:
            The base class's plan, in which the policy explores as `noise_correlation` says. On
                large images, a shared critic notes its values alongside.
        """
        plan = with_correlated_noise(super().plan(), self)
        return kept_values.with_values(plan, self, self.critic)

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
        old_values = self._rollout_values(rollout)
        advantages, returns, estimates = self.estimate(rollout, old_values, hyper.lambd)
        explained = explained_variance(old_values, returns, rollout.transitions)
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
            errors = clipped_value_loss(values, targets, old_values, batch, hyper.value_clip)
            critic_loss = batch.mean(errors)
            entropy = batch.mean(distribution.entropy())

            loss = policy_loss + hyper.value_coef * critic_loss - beta * entropy
            gradient_norm = self.optimizer.step(loss, learning_rate)
            signal_metrics = self.signals.update(batch)  # Some reward signals learn too.
            return {
                "Losses/Policy Loss": policy_loss,
                "Losses/Value Loss": critic_loss,
                "Losses/Gradient Norm": gradient_norm,
                "Policy/Entropy": entropy,
                **signal_metrics,
            }

        def one_pass() -> Iterator[Batch]:
            return minibatches(
                rollout,
                hyper.batch_size,
                network_settings,
                self.rng,
                self.device,
                ranks=self.ranks,
                equal_sizes=True,
            )

        losses = self.gradient_steps(gradient_step, epochs(self, rollout, one_pass))
        change = policy_change(self, rollout, epsilon)
        final_metrics = self.finish_update(rollout)
        return {
            **losses,
            **estimates,
            **change,
            "Policy/Explained Variance": explained,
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

    def _rollout_values(self, rollout: Rollout) -> dict[str, np.ndarray]:
        if kept_values.COLUMN in rollout.columns:
            return kept_values.completed(self, self.critic, rollout)
        network_settings = self.settings.network_settings
        return for_all_rows(self._values, rollout, network_settings, self.device, self.ranks)

    def _values(self, batch: Batch) -> dict[str, Tensor]:
        return self.critic(batch.obs, batch.memory)
