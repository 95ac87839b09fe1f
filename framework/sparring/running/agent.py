"""A trained policy, used one observation at a time."""

from pathlib import Path
from typing import Any

import numpy as np

from sparring.discovery import discover
from sparring.envs import codec_for
from sparring.errors import InputError
from sparring.nn import Policy
from sparring.specs import Actions
from sparring.storage import find_checkpoint
from sparring.training import restore_policy


class PolicyAgent:
    """Speaks the env's own observations and actions, and carries the policy's memory through an episode."""

    def __init__(self, policy: Policy, seed: int | None = None) -> None:
        self.policy = policy
        self.spec = policy.spec
        self._codec = codec_for(policy.spec)
        self._rng = np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        """Forget the episode so far."""
        self._memory = np.zeros((1, self.policy.memory_size), np.float32)

    def predict(self, observation: Any, *, mask: Any = None, deterministic: bool = True) -> Any:
        """The likeliest allowed action, or without `deterministic` one drawn from the policy."""
        obs, allowed = self._codec.encode(observation, mask)
        self.policy.deterministic = deterministic
        actions, _, self._memory = self.policy.act(obs, allowed, self._memory, self._rng)
        return self._codec.decode(Actions(actions.continuous.clip(-1, 1), actions.discrete))

    def probabilities(self, observation: Any, *, mask: Any = None) -> np.ndarray:
        """The probability of each discrete choice, branches side by side. The memory stays as it is."""
        if not self.spec.actions.branches:
            raise InputError("This agent's actions are continuous, so they have no probabilities.")
        return self.policy.probabilities(*self._codec.encode(observation, mask), self._memory)[0]


def load_agent(
    source: str | Path, name: str | None = None, *, seed: int | None = None
) -> PolicyAgent:
    """The agent in a checkpoint, or in a run's newest. `name` picks among trainers; `seed` fixes its random draws."""
    return PolicyAgent(restore_policy(find_checkpoint(source, name), discover()), seed)
