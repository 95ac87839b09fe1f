"""Multi-agent posthumous credit assignment, MA-POCA (Cohen et al., 2021).

It is PPO for agents that succeed or fail as a group, with two differences. An agent's return is
what its whole group earns, even after the agent has left. And its advantage is measured against a
baseline that knows what its mates did, which leaves the part that its own action made.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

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
    POCASettings,
)
from sparring.algorithms.poca_critic import GroupCritic
from sparring.experience import Groups
from sparring.training import (
    Batch,
    Metrics,
    OnPolicyTrainer,
    Optimizer,
    Plan,
    TrainerContext,
    averaged,
    clipped_policy_loss,
    explained_variance,
    minibatches,
    standardized,
    value_loss,
)

BASELINE_SHARE = 0.5  # The weight of the baseline's loss, as a share of the value's.
PIECE_ROWS = 1024  # About how many rows the critic takes at once, outside gradient steps.

# One array `[rows]` for the whole rollout, by the name of each reward signal.
Columns = dict[str, np.ndarray]


class POCATrainer(OnPolicyTrainer):
    """Trains a policy that sees one agent's observations, with a critic that sees its group's.

    Args:
        context: The behavior's spec and settings, from which the base class builds `policy`.

    Attributes:
        hyper: Short for `settings.hyperparameters`.
        critic: Estimates the group's value and the agent's baseline.
        optimizer: One Adam for the policy and the critic.
        carried: Rewards from the last rollout that some agents have yet to be credited with.
    """

    checkpointed: tuple[str, ...] = ("optimizer", "carried")
    data_parallel = True

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.hyper: POCASettings = self.settings.hyperparameters
        gain = SMALL_VALUE_GAIN if self.hyper.normalize_returns else 1.0
        self.critic = GroupCritic(
            self.policy, self.settings.network_settings, list(self.signals), gain
        )
        self.network.add_module("critic", self.critic.to(self.device))
        self.optimizer = Optimizer(
            self.network.parameters(), self.hyper.max_grad_norm, ranks=self.ranks
        )
        set_initial_deviation(self)
        if self.hyper.normalize_returns:
            self.signals.normalize_returns()
        self.carried: np.ndarray | None = None

    def plan(self) -> Plan:
        """Say who plays in the next round.

        Returns:
            The base class's plan, in which the policy explores as `noise_correlation` says.
        """
        return with_correlated_noise(super().plan(), self)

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

        groups = Groups(rollout, self.carried)
        self.carried = groups.carried
        old_values, old_baselines = self._values_and_baselines(groups)
        _, returns, estimates = self.estimate(rollout, old_values, hyper.lambd)
        # Only the env's rewards are shared. Any other signal pays each agent for its own steps.
        if "extrinsic" in self.signals:
            returns["extrinsic"] = self._group_returns(groups, old_values["extrinsic"])
        advantages = self._advantages(returns, old_baselines)
        explained = explained_variance(old_values, returns, rollout.transitions)
        if hyper.normalize_advantages:
            advantages = standardized(advantages, rollout.transitions)

        def gradient_step(batch: Batch) -> dict[str, Tensor]:
            distribution, _ = self.policy(batch.obs, batch.mask, batch.memory)
            values, baselines = self.critic(batch, groups.members)

            log_prob = distribution.log_prob(batch.continuous, batch.discrete)
            old_log_prob = batch.take(rollout.log_prob)
            surrogate = clipped_policy_loss(log_prob, old_log_prob, batch.take(advantages), epsilon)
            targets = {name: batch.take(column) for name, column in returns.items()}

            policy_loss = batch.mean(surrogate)
            entropy = batch.mean(distribution.entropy())
            errors = clipped_value_loss(values, targets, old_values, batch, hyper.value_clip)
            critic_loss = batch.mean(errors)
            baseline_loss = batch.mean(value_loss(baselines, targets))
            fitting_loss = critic_loss + BASELINE_SHARE * baseline_loss
            loss = policy_loss + hyper.value_coef * fitting_loss - beta * entropy
            gradient_norm = self.optimizer.step(loss, learning_rate)
            signal_metrics = self.signals.update(batch)  # Some reward signals learn too.
            return {
                "Losses/Policy Loss": policy_loss,
                "Losses/Value Loss": critic_loss,
                "Losses/Baseline Loss": baseline_loss,
                "Losses/Gradient Norm": gradient_norm,
                "Policy/Entropy": entropy,
                **signal_metrics,
            }

        def one_pass() -> Iterator[Batch]:
            # Mates that decided together stay together, so that the critic encodes few rows twice.
            return minibatches(
                rollout,
                hyper.batch_size,
                self.settings.network_settings,
                self.rng,
                self.device,
                together=groups.moment,
                ranks=self.ranks,
            )

        losses = averaged([gradient_step(batch) for batch in epochs(self, rollout, one_pass)])
        change = policy_change(self, rollout, epsilon)
        final_metrics = self.finish_update(rollout)

        baseline_estimates = {}
        for name, baseline in old_baselines.items():
            mean_baseline = self.signals.return_scale * baseline[rollout.transitions].mean()
            baseline_estimates[f"Policy/{name.capitalize()} Baseline Estimate"] = mean_baseline
        return {
            **losses,
            **estimates,
            **change,
            "Policy/Explained Variance": explained,
            "Policy/Learning Rate": learning_rate,
            "Policy/Beta": beta,
            "Policy/Epsilon": epsilon,
            **baseline_estimates,
            **final_metrics,
        }

    @torch.no_grad()
    def _values_and_baselines(self, groups: Groups) -> tuple[Columns, Columns]:
        """Apply the critic to the whole rollout, in pieces that keep group-mates together."""
        order = np.argsort(groups.moment, kind="stable")
        value_pieces = []
        baseline_pieces = []
        for rows in np.array_split(order, 1 + len(order) // PIECE_ROWS):
            batch = Batch(groups.rollout, rows, self.device)
            values, baselines = self.critic(batch, groups.members)
            value_pieces.append(values)
            baseline_pieces.append(baselines)

        rollout_order = np.argsort(order)

        def join(pieces: list[dict[str, Tensor]]) -> Columns:
            columns = {}
            for name in self.signals:
                column = torch.cat([piece[name] for piece in pieces])
                columns[name] = column.cpu().numpy()[rollout_order]
            return columns

        return join(value_pieces), join(baseline_pieces)

    def _group_returns(self, groups: Groups, values: np.ndarray) -> np.ndarray:
        """The lambda returns `[rows]` of all that the env paid each row's group."""
        signal = self.signals["extrinsic"]
        reward = signal.strength * groups.reward / self.signals.return_scale
        horizon = self.settings.time_horizon
        return groups.returns(reward, values, signal.gamma, self.hyper.lambd, horizon)

    def _advantages(self, returns: Columns, baselines: Columns) -> np.ndarray:
        """The return less the baseline, averaged over the signals, as `[rows]`."""
        signal_advantages = []
        for name, signal in self.signals.items():
            advantage = returns[name] - baselines[name]
            # A signal of strength 0 pays nothing, so its advantages are only its critic's errors.
            signal_advantages.append(advantage * bool(signal.strength))
        return np.mean(signal_advantages, axis=0)
