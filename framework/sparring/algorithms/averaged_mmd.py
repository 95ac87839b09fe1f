"""Magnetic mirror descent with an average policy, for games of hidden information.

A pull that is strong enough to stop a policy from circling also holds it away from the equilibrium.
Here the pull is weak, and the *current* policy keeps circling. The middle of its circles is close
to the equilibrium, as in fictitious play, so the agent is a second network that learns its average.
"""

import copy

import torch
from torch import Tensor

from sparring.algorithms.average_policy import AveragePolicy, Shadowed
from sparring.algorithms.plugin import SMALL_VALUE_GAIN, AveragedMMDSettings
from sparring.algorithms.soap import Soap
from sparring.errors import TrainerConfigError
from sparring.experience import Rollout
from sparring.nn import Critic, update_normalizers
from sparring.specs import Actor
from sparring.training import (
    Batch,
    Metrics,
    OnPolicyTrainer,
    TrainerContext,
    explained_variance,
    for_all_rows,
    minibatches,
    move_toward,
    value_loss,
)

# While an average is learned, the current policy keeps this share of its learning rate to the end.
LAST_RATE_SHARE = 0.3
# The barrier costs a little for each bad choice that it keeps alive. More than this many choices
# share the weight of this many.
BARRIER_CHOICES = 3


class AveragedMMDTrainer(OnPolicyTrainer):
    """Takes one gradient step on each rollout, and teaches `policy` the average of all its play.

    Args:
        context: The behavior's spec and settings.

    Attributes:
        hyper: Short for `settings.hyperparameters`.
        current: The policy that plays in training. Without a reservoir it is `policy` itself.
        magnet: A frozen copy of `current`, which moves toward it after each update.
        critic: Estimates the value of an observation, in units of `payoff_scale`.
        optimizer: For `current` and the critic.
        average: What teaches `policy`, or None without a reservoir.

    Raises:
        TrainerConfigError: The behavior has continuous actions.
    """

    checkpointed = ("optimizer", "current", "magnet", "average")

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        if self.spec.actions.continuous:
            raise TrainerConfigError(
                f"averaged_mmd takes only discrete actions, and {self.name} has continuous ones. "
                "Use mmd or ppo."
            )
        self.hyper: AveragedMMDSettings = self.settings.hyperparameters
        self.cloning = None  # It would pull the average away from what was played.
        self.average = AveragePolicy(self.policy, context) if self.hyper.reservoir_size else None
        self.current = copy.deepcopy(self.policy) if self.average else self.policy
        self.magnet = self.policy.frozen()

        network_settings = self.settings.network_settings
        self.critic = Critic(
            self.current, network_settings, list(self.signals), gain=SMALL_VALUE_GAIN
        )
        self.network.add_module("critic", self.critic.to(self.device))
        # Momentum keeps responding to an opponent who has since changed, which widens the circle.
        self.optimizer = Soap([*self.current.parameters(), *self.critic.parameters()], momentum=0)

    def weights_loaded(self) -> None:
        """Let the current policy and the magnet start from the loaded one."""
        self.current.load_state_dict(self.policy.state_dict())
        self.magnet.load_state_dict(self.policy.state_dict())

    def training_actor(self) -> Actor:
        """Say who plays for this trainer.

        Returns:
            The current policy.
        """
        if self.average and self.policy.memory_size:
            return Shadowed(self.current, self.policy)
        return self.current

    def update(self) -> Metrics:
        """Learn from the latest rollout.

        Returns:
            Statistics by TensorBoard tag. There are none while the rollout is still being played.
        """
        rollout = self.rollout
        if rollout is None:
            return {}

        hyper = self.hyper
        remaining = self.scheduled("linear", 1.0, 0.0)
        rate_share = self.scheduled("linear", 1.0, LAST_RATE_SHARE) if self.average else remaining
        learning_rate = hyper.learning_rate * rate_share
        beta = hyper.beta_final * (hyper.beta / hyper.beta_final) ** remaining

        network_settings = self.settings.network_settings
        old_values = for_all_rows(self._values, rollout, network_settings, self.device)
        advantages, returns, estimates = self.estimate(rollout, old_values, hyper.lambd)

        # One step on the whole rollout. A second would answer an opponent who has already moved on.
        (batch,) = minibatches(rollout, len(rollout), network_settings, self.rng, self.device)
        memory = self._memory(batch)
        actions, _ = self.current(batch.obs, batch.mask, memory)
        with torch.no_grad():
            magnet_actions, _ = self.magnet(batch.obs, batch.mask, memory)
        log_prob = actions.log_prob(batch.continuous, batch.discrete)
        policy_loss = -batch.mean(log_prob * batch.take(advantages)) / hyper.payoff_scale
        pull = batch.mean(actions.kl(magnet_actions))
        entropy = batch.mean(actions.entropy())

        # The entropy bonus stops pushing on a choice as its probability vanishes, and the lines of
        # play behind that choice then go untrained. A log barrier keeps pushing.
        log_probs = torch.cat(actions.branches, dim=-1)
        allowed = torch.ones_like(log_probs) if batch.mask is None else batch.mask
        crowding = (allowed.sum(-1) / BARRIER_CHOICES).clamp(min=1)
        barrier = -batch.mean((log_probs * allowed).sum(-1) / crowding)

        targets = {name: batch.take(column) for name, column in returns.items()}
        critic_loss = batch.mean(value_loss(self._values(batch), targets)) / hyper.payoff_scale**2

        regularizers = hyper.kl_weight * pull + beta * (hyper.barrier_ratio * barrier - entropy)
        self.optimizer.step(policy_loss + regularizers + critic_loss, learning_rate)
        move_toward(self.magnet.parameters(), self.current.parameters(), hyper.magnet_rate)

        metrics = {
            "Losses/Policy Loss": policy_loss.detach(),
            "Losses/Value Loss": critic_loss.detach(),
            "Policy/Entropy": entropy.detach(),
            "Policy/Explained Variance": explained_variance(
                old_values, returns, rollout.transitions
            ),
            "Policy/Learning Rate": learning_rate,
            "Policy/Beta": beta,
            **estimates,
            **self.signals.update(batch),
        }
        if self.average:
            self.average.remember(batch, log_probs.exp(), self.rng)
            average_loss = self.average.learn(hyper.learning_rate * remaining, self.rng)
            metrics["Losses/Average Loss"] = average_loss
        return {**metrics, **self.finish_update(rollout)}

    def finish_update(self, rollout: Rollout) -> Metrics:
        """Show the rollout to the normalisers of all networks, and to the reward signals.

        Args:
            rollout: The experience that was just learned from.

        Returns:
            No metrics.
        """
        obs = [part[rollout.transitions] for part in rollout.obs]
        update_normalizers(self.magnet, obs)
        if self.average:
            update_normalizers(self.current, obs)
        return super().finish_update(rollout)

    def _values(self, batch: Batch) -> dict[str, Tensor]:
        """In the rewards' units."""
        values = self.critic(batch.obs, self._memory(batch))
        return {name: self.hyper.payoff_scale * value for name, value in values.items()}

    def _memory(self, batch: Batch) -> Tensor | None:
        """The current policy's part of what `Shadowed` has recorded."""
        return None if batch.memory is None else batch.memory[:, : self.policy.memory_size]
