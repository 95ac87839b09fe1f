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
    """What `load_agent` returns. It takes the env's own observations, and gives its own actions.

    Attributes:
        policy: The network that decides.
        spec: The observations and actions that it was trained on.
    """

    def __init__(self, policy: Policy, seed: int | None = None) -> None:
        self.policy = policy
        self.spec = policy.spec
        self._codec = codec_for(policy.spec)
        self._rng = np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        """Forget the episode so far. A policy with memory needs this before each episode."""
        self._memory = np.zeros((1, self.policy.memory_size), np.float32)

    def predict(self, observation: Any, *, mask: Any = None, deterministic: bool = True) -> Any:
        """Choose an action, and move the policy's memory on by one step.

        Args:
            observation: One observation, as the env gives it.
            mask: Which discrete choices are allowed, `[choices]`, if the observation does not say.
            deterministic: Take the likeliest allowed action. If false, draw one from the policy.

        Returns:
            An action, as the env's `step` takes it.

        Raises:
            InputError: The observation or the mask does not fit the policy.
        """
        obs, allowed = self._codec.encode(observation, mask)
        self.policy.deterministic = deterministic
        actions, _, self._memory = self.policy.act(obs, allowed, self._memory, self._rng)
        in_range = Actions(actions.continuous.clip(-1, 1), actions.discrete)
        return self._codec.decode(in_range)

    def probabilities(self, observation: Any, *, mask: Any = None) -> np.ndarray:
        """Say how likely each discrete choice is. The policy's memory stays as it is.

        Args:
            observation: One observation, as the env gives it.
            mask: Which discrete choices are allowed, `[choices]`, if the observation does not say.

        Returns:
            The probabilities, `[choices]`, with the branches side by side.

        Raises:
            InputError: The actions are continuous, or the input does not fit the policy.
        """
        if not self.spec.actions.branches:
            raise InputError("This agent's actions are continuous, so they have no probabilities.")
        obs, allowed = self._codec.encode(observation, mask)
        return self.policy.probabilities(obs, allowed, self._memory)[0]


def load_agent(
    source: str | Path, name: str | None = None, *, seed: int | None = None
) -> PolicyAgent:
    """Load a trained policy, to act with it from Python.

    Args:
        source: A run's folder, whose newest checkpoint is taken, or a checkpoint file.
        name: Which trainer's policy to load, where the run has several.
        seed: Fixes the draws of `predict(..., deterministic=False)`.

    Returns:
        An agent with `predict`, `probabilities` and `reset`.

    Raises:
        InputError: There is no such checkpoint, it is damaged, it holds no policy, or it needs a
            plugin that is not installed.
    """
    checkpoint = find_checkpoint(source, name)
    return PolicyAgent(restore_policy(checkpoint, discover()), seed)
