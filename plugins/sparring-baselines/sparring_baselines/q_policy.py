"""Acting on Q-values: greedily, or with random moves mixed in."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from sparring.config import NetworkSettings
from sparring.envs import Actions, BehaviorSpec
from sparring.nn import ActionDistribution, Features, HeadShape, Policy
from sparring.training import RandomActor

# The gaps between Q-values are multiplied by this to make logits. Whatever draws from the policy,
# such as an exported model, then gets the best choice.
SHARPNESS = 1e4


class QPolicy(Policy):
    """A policy whose head gives one Q-value for each reward stream and choice.

    Args:
        spec: What the agents see and do. The actions must be discrete.
        settings: The behavior's network settings. The head is built from `value_head`.
        stream_names: The names of the reward signals.
        gain: What the head's first weights are multiplied by.

    Attributes:
        head: Turns the body's features into Q-values.
    """

    def __init__(
        self,
        spec: BehaviorSpec,
        settings: NetworkSettings,
        stream_names: Sequence[str],
        gain: float = 1.0,
    ) -> None:
        super().__init__(spec, settings)
        shape = HeadShape(
            stream_names,
            input_size=self.body.output_size,
            output_size=spec.actions.choices,
            goal_size=self.body.goal_size,
            gain=gain,
        )
        self.head = settings.value_head.build(shape)

    def forward(
        self, obs: Sequence[Tensor], mask: Tensor | None = None, memory: Tensor | None = None
    ) -> tuple[ActionDistribution, Features]:
        """Find the best allowed choices, by the sum of all streams' Q-values.

        Args:
            obs: One tensor `[rows, ...]` for each observation.
            mask: `[rows, choices]`, True where a choice is allowed. None allows all.
            memory: `[sequences, memory_size]`. The memory at the start of each sequence, if the
                network has one.

        Returns:
            A distribution that puts nearly all its weight on each branch's best allowed choice, and
                the body's features.
        """
        # The Q-values become log-probabilities before they are sharpened. That puts each branch's
        # best allowed choice near 0, at any scale of rewards.
        soft, features = self.unsharpened(obs, mask, memory)
        log_probs = torch.cat(soft.branches, dim=1)
        sharp = self._distribution(SHARPNESS * log_probs, mask)
        return sharp, features

    def unsharpened(
        self, obs: Sequence[Tensor], mask: Tensor | None, memory: Tensor | None
    ) -> tuple[ActionDistribution, Features]:
        """Do as `forward` does, but with the sums of the Q-values themselves for logits."""
        features = self.body(obs, memory)
        first, *others = self.q_values(features).values()
        total = sum(others, start=first)  # [rows, choices]
        return self._distribution(total, mask), features

    def q_values(self, features: Features) -> Mapping[str, Tensor]:
        """Compute the Q-value of every choice, whether it is allowed or not.

        Args:
            features: What `body` made of the observations.

        Returns:
            By stream name, `[rows, choices]`, with the choices of all branches side by side.
        """
        outputs = self.head(features.hidden, features.goal)
        choices = self.spec.actions.choices
        # A head leaves out the last axis when there is only one choice.
        return {name: output.reshape(-1, choices) for name, output in outputs.items()}

    def _distribution(self, logits: Tensor, mask: Tensor | None) -> ActionDistribution:
        """Make a distribution from `[rows, choices]` logits, with no continuous actions."""
        empty = logits.detach()[:, :0]  # [rows, 0], for their mean and standard deviation.
        return ActionDistribution(self.spec.actions, empty, empty, logits, mask)


class Explorer:
    """An actor that replaces some of a policy's actions by random allowed ones.

    Args:
        policy: The greedy policy.
        epsilon: The share of actions to replace, from 0 to 1.

    Attributes:
        policy: The greedy policy.
        epsilon: The share of actions to replace.
        memory_size: The width of each agent's memory, which is that of the policy.
    """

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
        """Choose an action for each agent: a random one with chance `epsilon`, or else the best.

        Args:
            obs: One array `[agents, ...]` for each observation.
            mask: `[agents, choices]`, True where a choice is allowed. None allows all.
            memory: `[agents, memory_size]`. What each agent remembers.
            rng: The source of the draws.

        Returns:
            The actions, their log-probabilities `[agents]`, and the policy's next memory
                `[agents, memory_size]`.
        """
        best, _, next_memory = self.policy.act(obs, mask, memory, rng)
        agents = len(memory)
        explores = rng.random((agents, 1)) < self.epsilon
        if mask is None and not explores.any():  # The usual case needs no random action.
            chance = 1 - self.epsilon + self.epsilon / math.prod(self.policy.spec.actions.branches)
            log_prob = np.full(agents, math.log(chance), np.float32)
            return Actions(best.continuous, best.discrete), log_prob, next_memory

        random_actor = RandomActor(self.policy.spec)
        random, random_log_prob, _ = random_actor.act(obs, mask, memory, rng)
        discrete = np.where(explores, random.discrete, best.discrete)

        # Any allowed action can come from a random draw. The best can also come from the policy.
        is_best = (discrete == best.discrete).all(1)
        random_chance = self.epsilon * np.exp(random_log_prob)
        greedy_chance = (1 - self.epsilon) * is_best
        log_prob = np.log(random_chance + greedy_chance, dtype=np.float32)
        return Actions(best.continuous, discrete), log_prob, next_memory
