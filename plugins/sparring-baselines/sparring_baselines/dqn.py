"""Double deep Q-learning, DQN (van Hasselt et al., 2016).

An action may have several discrete branches. The network gives a Q-value to each choice of each
branch, and an action is worth the sum of its choices. So the best action is made of each branch's
best choice, and the combinations never have to be listed.
"""

import attrs
import numpy as np
import torch
from torch import Tensor

from sparring import TrainerConfigError, TrainerSettings
from sparring.envs import BehaviorSpec
from sparring.training import (
    Batch,
    Metrics,
    OffPolicyTrainer,
    Optimizer,
    Plan,
    TrainerContext,
    value_loss,
)
from sparring_baselines.plugin import SMALL_VALUE_GAIN, DQNSettings
from sparring_baselines.q_policy import Explorer, QPolicy


class DQNTrainer(OffPolicyTrainer):
    """Learns Q-values from the replay, and plays the best action or at times a random one.

    The base class fills the replay, samples its batches, and moves the target network after each.

    Args:
        context: The behavior's spec and settings, from which the base class builds `policy`.

    Attributes:
        hyper: Short for `settings.hyperparameters`.
        policy: The Q-network.
        target: A copy of it that follows by `tau`.
        optimizer: Adam for the Q-network.
        branch_starts: `[branches]`. The column of each branch's first choice among the Q-values.

    Raises:
        TrainerConfigError: The behavior has continuous actions, or its settings name a
            `policy_head` other than `linear`.
    """

    checkpointed = ("optimizer",)  # `network` and the target are saved in any case.
    hyper: DQNSettings
    policy: QPolicy

    def __init__(self, context: TrainerContext) -> None:
        _refuse_unsupported(context)
        super().__init__(context)
        self.target = self.make_target(self.policy)
        self.optimizer = Optimizer(self.policy.parameters())
        if self.hyper.normalize_returns:
            self.signals.normalize_returns()

        branch_sizes = self.spec.actions.branches
        branch_starts = np.cumsum([0, *branch_sizes[:-1]])
        self.branch_starts = torch.tensor(branch_starts, device=self.device)

    @classmethod
    def make_policy(cls, spec: BehaviorSpec, settings: TrainerSettings) -> QPolicy:
        """Build a policy that acts on Q-values.

        Args:
            spec: What the behavior's agents see and do.
            settings: The behavior's entry in the config.

        Returns:
            A policy with fresh weights, and one stream of Q-values for each reward signal.
        """
        gain = SMALL_VALUE_GAIN if settings.hyperparameters.normalize_returns else 1.0
        return QPolicy(spec, settings.network_settings, list(settings.reward_signals), gain)

    @property
    def epsilon(self) -> float:
        """The share of actions that are random at present.

        It is 1 until there is enough in the replay to learn from, and then follows its schedule.
        It is 0 once training is over, and always with `network_settings.deterministic`.
        """
        hyper = self.hyper
        if self.settings.network_settings.deterministic or self.progress >= 1:
            return 0.0
        warm_up_steps = max(hyper.buffer_init_steps, hyper.batch_size)
        if self.steps < warm_up_steps:
            return 1.0

        elapsed = 0.0  # A constant schedule stays at its start.
        if hyper.exploration_schedule == "linear":
            elapsed = min(1.0, self.steps / hyper.exploration_steps)
        return (1 - elapsed) * hyper.exploration_initial_eps + elapsed * hyper.exploration_final_eps

    def plan(self) -> Plan:
        """Say who plays in the next round.

        Only here does the policy explore. Its snapshots, evaluation and export are greedy.

        Returns:
            The base class's plan, with an `Explorer` in the place of the policy.
        """
        greedy_plan = super().plan()
        explorer = Explorer(self.policy, self.epsilon)
        return attrs.evolve(greedy_plan, actors={self.name: explorer})

    def update(self) -> Metrics:
        """Take the gradient steps that are due for the latest round of play.

        Returns:
            Statistics by TensorBoard tag.
        """
        losses = self.gradient_steps(self._gradient_step, self.batches())
        final_metrics = self.finish_update()
        return {**losses, **final_metrics}

    def readings(self) -> Metrics:
        """Report what is logged as it stands, instead of being averaged over updates.

        Returns:
            The present `epsilon`, by its TensorBoard tag.
        """
        return {"Policy/epsilon": self.epsilon}

    def best_values(self, batch: Batch) -> dict[str, Tensor]:
        """Estimate what the best allowed action is worth in each row.

        The policy picks the action and the target network values it. If one network did both, it
        would favour the actions that it overrates, and the estimate would be too high.

        Args:
            batch: The rows.

        Returns:
            The values `[rows]`, by the name of each reward signal.
        """
        # Sharpening changes no choice. A subclass may choose in its own way, though.
        choose = self.policy.unsharpened if type(self.policy) is QPolicy else self.policy
        distribution, _ = choose(batch.obs, batch.mask, batch.memory)
        _, best_choices = distribution.mode()
        return self.values(self.target, batch, best_choices)

    def values(self, network: QPolicy, batch: Batch, discrete: Tensor) -> dict[str, Tensor]:
        """Compute what the given actions are worth: the sum of their choices' Q-values.

        Args:
            network: `policy` or `target`.
            batch: The rows.
            discrete: `[rows, branches]`. The choice in each branch.

        Returns:
            The values `[rows]`, by the name of each reward signal.
        """
        features = network.body(batch.obs, batch.memory)
        q_values = network.q_values(features)
        columns = self.branch_starts + discrete  # [rows, branches]
        return {name: q.gather(1, columns).sum(1) for name, q in q_values.items()}

    def _gradient_step(self, batch: Batch) -> dict[str, Tensor]:
        """Fit the played actions' values to their targets, and return the metrics."""
        targets = self.td_targets(batch, self.best_values, self.hyper.n_step)
        values = self.values(self.policy, batch, batch.discrete)
        loss = batch.mean(value_loss(values, targets))
        gradient_norm = self.optimizer.step(loss, self.learning_rate)

        metrics = {"Losses/Value Loss": loss.detach(), "Losses/Gradient Norm": gradient_norm}
        return_scale = batch.feed(lambda: self.signals.return_scale)
        for name, value in values.items():
            mean_value = return_scale * batch.mean(value.detach())
            metrics[f"Policy/{name.capitalize()} Value"] = mean_value
        return metrics


def _refuse_unsupported(context: TrainerContext) -> None:
    """Raise `TrainerConfigError` if the behavior has actions or a network that DQN cannot use."""
    where = f"behaviors.{context.behavior}"
    spec = context.spec
    if spec is not None and spec.actions.continuous:
        raise TrainerConfigError(
            f"{where}.trainer_type: dqn takes only discrete actions, and this behavior has "
            f"{spec.actions.continuous} continuous. Use sac, ppo or a2c."
        )
    if context.settings.network_settings.policy_head.type != "linear":
        raise TrainerConfigError(
            f"{where}.network_settings.policy_head: dqn has no such head. Set value_head."
        )
    if context.settings.network_settings.critic_layers is not None:
        raise TrainerConfigError(
            f"{where}.network_settings.critic_layers: dqn has only one network. Set hidden_layers."
        )
