"""Exploration whose noise persists from one step to the next."""

import math

import numpy as np
import torch
from torch import Tensor

from sparring.nn.distributions import ActionDistribution
from sparring.nn.policy import Policy, forward_arrays, to_array
from sparring.specs import Actions, Observations


class CorrelatedNoise:
    """An actor that draws from a policy, but whose random numbers change only slowly.

    Independent noise cancels out over a few steps, so a car or a limb only trembles. Here each
    agent's noise follows `noise = correlation * noise + sqrt(1 - correlation^2) * fresh noise`, and
    a push lasts for about `1 / (1 - correlation)` steps. Taken alone, each draw has the policy's
    distribution. This holds for discrete choices too, whose Gumbel noise is correlated alike.

    Put it in the place of the policy in a trainer's plan:

    ```python
    def plan(self):
        explorer = CorrelatedNoise(self.policy, 0.9)
        return attrs.evolve(super().plan(), actors={self.name: explorer})
    ```

    Args:
        policy: The policy to draw from.
        correlation: That of one step's noise with the next's, from 0 to below 1.

    Attributes:
        policy: The policy to draw from.
        correlation: That of one step's noise with the next's.
        memory_size: The width of an agent's memory, which holds the policy's and then the noise.
        recorded_memory_size: The width of the policy's part. A rollout records only that.
    """

    def __init__(self, policy: Policy, correlation: float) -> None:
        self.policy = policy
        self.correlation = correlation
        # An actor keeps nothing about an agent, so the noise travels behind the policy's memory.
        actions = policy.spec.actions
        self.memory_size = policy.memory_size + actions.continuous + actions.choices
        self.recorded_memory_size = policy.memory_size

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        """Choose an action for each of several agents.

        Args:
            obs: One array `[agents, *shape]` for each observation.
            mask: bool `[agents, choices]`, True where a choice is allowed. None allows all.
            memory: `[agents, memory_size]`. The policy's memory, and then the last noise.
            rng: The source of the fresh noise.

        Returns:
            The actions, their log-probabilities `[agents]` under the policy, and the next memory.
        """
        policy_memory, last_noise = np.hsplit(memory, [self.policy.memory_size])
        noise = self._next_noise(last_noise, rng)
        with torch.inference_mode():
            distribution, policy_memory = forward_arrays(self.policy, obs, mask, policy_memory)
            noise_tensor = torch.from_numpy(noise).to(distribution.mean.device)
            continuous, discrete = _actions_for(distribution, noise_tensor)
            log_prob = distribution.log_prob(continuous, discrete)
        actions = Actions(to_array(continuous), to_array(discrete))
        return actions, to_array(log_prob), np.hstack([policy_memory, noise])

    def _next_noise(self, last_noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        fresh = rng.standard_normal(last_noise.shape, np.float32)
        mixed = self.correlation * last_noise + math.sqrt(1 - self.correlation**2) * fresh
        # Memory is zero when an episode starts, and the first draw must be as wide as the others.
        has_begun = last_noise.any(1, keepdims=True)
        return np.where(has_begun, mixed, fresh)


def _actions_for(distribution: ActionDistribution, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The actions that standard normal `noise` `[rows, continuous + choices]` stands for."""
    spec = distribution.spec
    normal, for_choices = noise.split([spec.continuous, spec.choices], dim=1)
    mean = distribution.mean + distribution.log_std.exp() * normal
    gumbel = -torch.log(-torch.special.log_ndtr(for_choices))
    logits = distribution.logits + gumbel
    shifted = ActionDistribution(
        spec, mean, distribution.log_std, logits, None, distribution.squash
    )
    return shifted.mode()
