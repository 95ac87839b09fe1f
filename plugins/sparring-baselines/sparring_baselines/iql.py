"""Implicit Q-learning, IQL (Kostrikov et al., 2021).

It never asks a critic about an action that the dataset lacks. A state's value is an upper expectile
of the recorded actions' Q-values, and the policy clones the recorded actions that beat it.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from sparring.nn import Critic
from sparring.training import Batch, Metrics, OfflineTrainer, Optimizer, TrainerContext, value_loss
from sparring_baselines.critics import QNetworks, smaller_of, total, value_metrics
from sparring_baselines.plugin import SMALL_VALUE_GAIN, IQLSettings


def expectile_loss(errors: Tensor, expectile: float) -> Tensor:
    """Weigh each squared error by `expectile` if the target was higher, and else by the rest."""
    return torch.where(errors > 0, expectile, 1 - expectile) * errors.square()


class IQLTrainer(OfflineTrainer):
    """Learns a value function, two Q-functions and a policy from a dataset, for any actions.

    Values are counted in units of the dataset's returns, so the rewards may come in any.

    Args:
        context: The behavior's spec and settings, from which the base class builds `policy`.

    Attributes:
        value: The value function.
        critics: The two Q-functions.
        target_critics: A copy of them that follows by `tau`.
        value_optimizer: Adam for the value function.
        critic_optimizer: Adam for the Q-functions.
        policy_optimizer: Adam for the policy.
    """

    checkpointed = ("value_optimizer", "critic_optimizer", "policy_optimizer")
    hyper: IQLSettings

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.signals.normalize_returns()
        names = list(self.signals)
        network_settings = self.settings.network_settings
        self.value = Critic(self.policy, network_settings, names, gain=SMALL_VALUE_GAIN)
        self.critics = QNetworks(self.spec, network_settings, names, gain=SMALL_VALUE_GAIN)
        self.network.add_module("value", self.value.to(self.device))
        self.network.add_module("critics", self.critics.to(self.device))
        self.target_critics = self.make_target(self.critics)

        self.value_optimizer = Optimizer(self.value.parameters())
        self.critic_optimizer = Optimizer(self.critics.parameters())
        self.policy_optimizer = Optimizer(self.policy.parameters())

    def update(self) -> Metrics:
        """Take one round's gradient steps.

        Returns:
            Statistics by TensorBoard tag.
        """
        losses = self.gradient_steps(self.step, self.batches())
        return {**losses, "Policy/Learning Rate": self.learning_rate}

    def step(self, batch: Batch) -> dict[str, Tensor]:
        """Take one gradient step for each of the value function, the critics and the policy.

        Args:
            batch: Transitions from the dataset.

        Returns:
            The step's metrics, as scalar tensors by tag.
        """
        hyper = self.hyper
        actions = self.recorded_actions(batch)

        # The value function is fitted to an upper expectile of the recorded actions' Q-values.
        recorded_q = smaller_of(*self.target_critics(batch, actions))
        values = self.value(batch.obs)
        errors = {name: recorded_q[name] - values[name] for name in values}
        losses = {name: expectile_loss(error, hyper.expectile) for name, error in errors.items()}
        state_loss = batch.mean(total(losses))
        self.value_optimizer.step(state_loss, self.learning_rate)

        # Both critics are fitted to the reward plus the discounted value of the next state.
        targets = self.td_targets(batch, lambda rows: self.value(rows.obs), hyper.n_step)
        q1, q2 = self.critics(batch, actions)
        critic_loss = batch.mean(value_loss(q1, targets) + value_loss(q2, targets))
        self.critic_optimizer.step(critic_loss, self.learning_rate)

        # The policy clones each recorded action, with a weight that grows with its advantage.
        advantages = total(errors).detach()
        advantages = advantages / (advantages.std(correction=0) + 1e-8)
        weights = (hyper.beta * advantages).exp().clamp(max=hyper.max_weight)
        distribution, _ = self.policy(batch.obs, batch.mask)
        log_prob = distribution.log_prob(batch.continuous, batch.discrete)
        policy_loss = -batch.mean(weights * log_prob)
        self.policy_optimizer.step(policy_loss, self.learning_rate)

        return {
            "Losses/Value Loss": state_loss,
            "Losses/Q Loss": critic_loss,
            "Losses/Policy Loss": policy_loss,
            **value_metrics(values, self.signals.return_scale),
        }

    def recorded_actions(self, batch: Batch) -> Tensor:
        """Express the actions that were taken as the critics' input.

        Args:
            batch: The rows.

        Returns:
            `[rows, continuous + choices]`, with each discrete branch as a one-hot vector.
        """
        parts = [batch.continuous]
        for index, size in enumerate(self.spec.actions.branches):
            parts.append(F.one_hot(batch.discrete[:, index], size).float())
        return torch.cat(parts, dim=1)
