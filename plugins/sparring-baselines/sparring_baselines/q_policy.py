"""Acting on Q-values: greedily, or with random moves mixed in."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from sparring.config import NetworkSettings
from sparring.envs import Actions, BehaviorSpec
from sparring.nn import ActionDistribution, Features, HeadShape, Policy
from sparring.training import RandomActor

# Logits are Q-values times this. Whatever draws from the policy, such as an exported model, then gets its best choice.
SHARPNESS = 1e4


class QPolicy(Policy):
    """A policy whose head gives one Q-value for each reward stream and choice."""

    def __init__(
        self, spec: BehaviorSpec, settings: NetworkSettings, stream_names: Sequence[str]
    ) -> None:
        super().__init__(spec, settings)
        shape = HeadShape(
            stream_names, self.body.output_size, spec.actions.choices, self.body.goal_size
        )
        self.head = settings.value_head.build(shape)

    def forward(
        self, obs: Sequence[Tensor], mask: Tensor | None = None, memory: Tensor | None = None
    ) -> tuple[ActionDistribution, Features]:
        features = self.body(obs, memory)
        total = torch.stack(list(self.q_values(features).values())).sum(0)
        nothing = total.detach()[:, :0]
        # As log-probabilities first, which puts each branch's best allowed choice near 0 at any scale of rewards.
        soft = ActionDistribution(self.spec.actions, nothing, nothing, total, mask)
        logits = SHARPNESS * torch.cat(soft.branches, dim=1)
        return ActionDistribution(self.spec.actions, nothing, nothing, logits, mask), features

    def q_values(self, features: Features) -> Mapping[str, Tensor]:
        """[rows, choices] for each stream."""
        values = self.head(features.hidden, features.goal)
        return {
            name: value.reshape(-1, self.spec.actions.choices) for name, value in values.items()
        }


class Explorer:
    """An actor that replaces the share `epsilon` of a policy's actions by random allowed ones."""

    def __init__(self, policy: Policy, epsilon: float) -> None:
        self.policy = policy
        self.epsilon = epsilon
        self.memory_size = policy.memory_size

    def act(
        self,
        obs: tuple[np.ndarray, ...],
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        best, _, next_memory = self.policy.act(obs, mask, memory, rng)
        blind, blind_log_prob, _ = RandomActor(self.policy.spec).act(obs, mask, memory, rng)
        discrete = np.where(
            rng.random((len(memory), 1)) < self.epsilon, blind.discrete, best.discrete
        )
        chance = self.epsilon * np.exp(blind_log_prob) + (1 - self.epsilon) * (
            discrete == best.discrete
        ).all(1)
        return Actions(best.continuous, discrete), np.log(chance, dtype=np.float32), next_memory
