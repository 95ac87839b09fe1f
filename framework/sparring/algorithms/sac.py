"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018), for any mix of actions."""

import torch
from torch import Tensor

from sparring.algorithms.plugin import SACSettings
from sparring.algorithms.sac_networks import Temperatures, TwinCritics
from sparring.config import TrainerSettings
from sparring.envs import BehaviorSpec
from sparring.nn import Policy
from sparring.training import (
    Batch,
    Metrics,
    OffPolicyTrainer,
    Optimizer,
    TrainerContext,
    value_loss,
)


class SACTrainer(OffPolicyTrainer):
    checkpointed = ("critic_optimizer", "policy_optimizer")
    hyper: SACSettings

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.critics = TwinCritics(self.spec, self.settings.network_settings, list(self.signals))
        self.temperatures = Temperatures(self.spec.actions, self.hyper.init_entcoef)
        self.network.add_module("critics", self.critics.to(self.device))
        self.network.add_module("temperatures", self.temperatures.to(self.device))
        self.target_critics = self.make_target(self.critics)
        self.critic_optimizer = Optimizer(self.critics.parameters())
        self.policy_optimizer = Optimizer(
            [*self.policy.parameters(), *self.temperatures.parameters()]
        )

    @classmethod
    def make_policy(cls, spec: BehaviorSpec, settings: TrainerSettings) -> Policy:
        return Policy(spec, settings.network_settings, squash=True)

    def update(self) -> Metrics:
        losses = self.gradient_steps(self.step, self.batches())
        return {**losses, **(self.temperatures.metrics() if losses else {}), **self.finish_update()}

    def step(self, batch: Batch) -> dict[str, Tensor]:
        targets = self.td_targets(
            batch, lambda rows: self.soft_values(self.target_critics, rows)[0]
        )
        twins = self.critics(batch, batch.continuous, self.one_hot(batch))
        q1_loss, q2_loss = (batch.mean(value_loss(twin, targets)) for twin in twins)
        self.critic_optimizer.step(q1_loss + q2_loss, self.learning_rate)

        soft_values, entropies = self.soft_values(self.critics, batch)
        values = {name: batch.mean(value) for name, value in soft_values.items()}
        policy_loss = -torch.stack(list(values.values())).mean()
        temperature_loss = batch.mean(self.temperatures.loss(entropies, batch.mask))
        self.policy_optimizer.step(policy_loss + temperature_loss, self.learning_rate)

        losses = {
            "Losses/Q1 Loss": q1_loss,
            "Losses/Q2 Loss": q2_loss,
            "Losses/Policy Loss": policy_loss,
        }
        estimates = {f"Policy/{name.capitalize()} Value": value for name, value in values.items()}
        return {**losses, **estimates, "Policy/Entropy": batch.mean(entropies.detach().sum(1))}

    def soft_values(self, critics: TwinCritics, batch: Batch) -> tuple[dict[str, Tensor], Tensor]:
        """Each stream's min(Q1, Q2) + temperature * entropy under the policy [rows], and the entropies [rows, parts].

        The expectation is exact over discrete choices, and one draw over continuous actions.
        """
        actions, _ = self.policy(batch.obs, batch.mask, batch.memory)
        chances = [branch.exp() for branch in actions.branches]
        parts = [
            -(chance * branch).sum(1)
            for chance, branch in zip(chances, actions.branches, strict=True)
        ]
        continuous = actions.mean
        if self.spec.actions.continuous:
            continuous, log_density = actions.rsample(self.rng)
            parts.append(-log_density)
        entropies = torch.stack(parts, dim=1)
        bonus = self.temperatures(entropies)
        first, second = critics(batch, continuous, chances)
        return {name: torch.minimum(first[name], second[name]) + bonus for name in first}, entropies

    def one_hot(self, batch: Batch) -> list[Tensor]:
        sizes = enumerate(self.spec.actions.branches)
        return [
            batch.discrete[:, i, None] == torch.arange(size, device=self.device)
            for i, size in sizes
        ]
