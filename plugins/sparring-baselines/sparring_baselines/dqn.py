"""Double deep Q-learning (van Hasselt et al., 2016)."""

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
    averaged,
    value_loss,
)
from sparring_baselines.plugin import DQNSettings
from sparring_baselines.q_policy import Explorer, QPolicy


class DQNTrainer(OffPolicyTrainer):
    checkpointed = ("optimizer",)  # `network` and the target are saved in any case.
    hyper: DQNSettings
    policy: QPolicy

    def __init__(self, context: TrainerContext) -> None:
        if context.spec is not None and context.spec.actions.continuous:
            raise TrainerConfigError(
                f"behaviors.{context.behavior}.trainer_type: dqn takes only discrete actions, and this behavior has "
                f"{context.spec.actions.continuous} continuous. Use sac, ppo or a2c."
            )
        if context.settings.network_settings.policy_head.type != "linear":
            raise TrainerConfigError(
                f"behaviors.{context.behavior}.network_settings.policy_head: dqn has no such head. Set value_head."
            )
        super().__init__(context)
        self.target = self.make_target(self.policy)
        self.optimizer = Optimizer(self.policy.parameters())
        self.branch_starts = torch.tensor(
            np.cumsum([0, *self.spec.actions.branches[:-1]]), device=self.device
        )

    @classmethod
    def make_policy(cls, spec: BehaviorSpec, settings: TrainerSettings) -> QPolicy:
        return QPolicy(spec, settings.network_settings, list(settings.reward_signals))

    @property
    def epsilon(self) -> float:
        """The share of random actions. All of them, until there is something to learn from."""
        hyper = self.hyper
        if self.settings.network_settings.deterministic or self.progress >= 1:
            return 0.0
        if self.steps < max(hyper.buffer_init_steps, hyper.batch_size):
            return 1.0
        done = (
            min(1.0, self.steps / hyper.exploration_steps)
            if hyper.exploration_schedule == "linear"
            else 0.0
        )
        return (1 - done) * hyper.exploration_initial_eps + done * hyper.exploration_final_eps

    def plan(self) -> Plan:
        # Only here does the policy explore. Its snapshots, evaluation and export are greedy.
        return attrs.evolve(super().plan(), actors={self.name: Explorer(self.policy, self.epsilon)})

    def update(self) -> Metrics:
        steps = []
        for batch in self.batches():
            targets = self.td_targets(batch, self.best_values)
            values = self.values(self.policy, batch, batch.discrete)
            loss = batch.mean(value_loss(values, targets))
            self.optimizer.step(loss, self.learning_rate)
            estimates = {
                f"Policy/{name.capitalize()} Value": batch.mean(values[name].detach())
                for name in values
            }
            steps.append({"Losses/Value Loss": loss.detach(), **estimates})
        return {**averaged(steps), **self.finish_update()}

    def readings(self) -> Metrics:
        return {"Policy/epsilon": self.epsilon}

    def best_values(self, batch: Batch) -> dict[str, Tensor]:
        """The policy picks and the target network values, so that neither's errors are also picked for."""
        actions, _ = self.policy(batch.obs, batch.mask, batch.memory)
        return self.values(self.target, batch, actions.mode()[1])

    def values(self, network: QPolicy, batch: Batch, discrete: Tensor) -> dict[str, Tensor]:
        """Each stream's value [rows] of these actions: a sum over branches, so each branch's best is the best."""
        q_values = network.q_values(network.body(batch.obs, batch.memory))
        return {
            name: q.gather(1, self.branch_starts + discrete).sum(1) for name, q in q_values.items()
        }
