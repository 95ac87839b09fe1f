"""A trained policy, used one observation or one batch at a time."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.envs import codec_for
from sparring.envs.base.introspection import find_mask
from sparring.envs.spaces.actions import batch_decoder_for
from sparring.envs.spaces.batches import encode_rows, masks_in
from sparring.envs.spaces.native import native_of
from sparring.errors import InputError
from sparring.nn import Policy
from sparring.specs import Actions, Actor, Observations

logger = logging.getLogger("sparring")


class PolicyAgent:
    """What `load_agent` returns. It takes the env's own observations, and gives its own actions.

    Args:
        policy: The network that decides.
        seed: Fixes the agent's draws.
        masked: Whether the policy was trained with masks, so that it warns once without one.
        greedy: What `deterministic=None` stands for.

    Attributes:
        policy: The network that decides.
        spec: The observations and actions that it was trained on.
    """

    def __init__(
        self, policy: Policy, seed: int | None = None, masked: bool = False, greedy: bool = True
    ) -> None:
        self.policy = policy
        self.spec = policy.spec
        self._codec = codec_for(policy.spec)
        self._rng = np.random.default_rng(seed)
        self._warns_without_mask = masked
        self._greedy = greedy
        self.reset()

    def reset(self) -> None:
        """Forget the episode so far. A policy with memory needs this before each episode."""
        self._memory = np.zeros((1, self.policy.memory_size), np.float32)
        self._batch_memory: np.ndarray | None = None

    def predict(
        self,
        observation: Any,
        info: Mapping[str, Any] | None = None,
        *,
        mask: Any = None,
        deterministic: bool | None = None,
    ) -> Any:
        """Choose an action, and move the policy's memory on by one step.

        Args:
            observation: One observation, as the env gives it.
            info: The `info` that came with it. Its `action_mask` is used, if it has one.
            mask: Which discrete choices are allowed, `[choices]`. It wins over any other mask.
            deterministic: Take the likeliest allowed action. If false, draw one from the policy.
                None draws if the behavior was trained with `stochastic: true`.

        Returns:
            An action, as the env's `step` takes it.

        Raises:
            InputError: The observation or the mask does not fit the policy.
        """
        obs, allowed = self._encode(observation, info, mask)
        actor = self._actor(deterministic)
        actions, _, self._memory = actor.act(obs, allowed, self._memory, self._rng)
        in_range = Actions(actions.continuous.clip(-1, 1), actions.discrete)
        return self._codec.decode(in_range)

    def predict_batch(
        self,
        observations: Any,
        infos: Any = None,
        *,
        masks: Any = None,
        episode_starts: Any = None,
        deterministic: bool | None = None,
    ) -> Any:
        """Choose an action for each of several observations, in one pass of the network.

        Each row has a memory of its own, apart from that of `predict`.

        Args:
            observations: A batch as a vector env gives it, or a list of single observations.
            infos: A vector env's `info`, or a list with one for each row. Their `action_mask` is
                used, if they have one.
            masks: Which discrete choices are allowed, `[rows, choices]`. It wins over any other.
            episode_starts: bool `[rows]`. True clears a row's memory before it is used.
            deterministic: Take the likeliest allowed actions. If false, draw them from the policy.
                None draws if the behavior was trained with `stochastic: true`.

        Returns:
            A batch of actions, as a vector env's `step` takes it.

        Raises:
            InputError: The observations or the masks do not fit the policy, or the number of rows
                has changed for a policy with memory that was not `reset`.
        """
        if masks is None and self.spec.actions.branches:
            masks = masks_in(infos)
        obs, allowed = encode_rows(self._codec, observations, masks)
        self._warn_if_unmasked(allowed)

        memory = self._memory_of_rows(len(obs[0]), episode_starts)
        actor = self._actor(deterministic)
        actions, _, self._batch_memory = actor.act(obs, allowed, memory, self._rng)
        in_range = Actions(actions.continuous.clip(-1, 1), actions.discrete)
        return batch_decoder_for(native_of(self.spec)["action"])(in_range)

    def probabilities(
        self, observation: Any, info: Mapping[str, Any] | None = None, *, mask: Any = None
    ) -> np.ndarray:
        """Say how likely each discrete choice is. The policy's memory stays as it is.

        Args:
            observation: One observation, as the env gives it.
            info: The `info` that came with it. Its `action_mask` is used, if it has one.
            mask: Which discrete choices are allowed, `[choices]`. It wins over any other mask.

        Returns:
            The probabilities, `[choices]`, with the branches side by side.

        Raises:
            InputError: The actions are continuous, or the input does not fit the policy.
        """
        obs, allowed = self._encode(observation, info, mask)
        return self.policy.probabilities(obs, allowed, self._memory)[0]

    def _actor(self, deterministic: bool | None) -> Actor:
        self.policy.deterministic = self._is_greedy(deterministic)
        return self.policy

    def _is_greedy(self, deterministic: bool | None) -> bool:
        return self._greedy if deterministic is None else deterministic

    def _encode(
        self, observation: Any, info: Any, mask: Any
    ) -> tuple[Observations, np.ndarray | None]:
        if info is not None and not isinstance(info, Mapping):
            raise InputError(
                f"info must be the env's dict, not {type(info).__name__}. Pass a mask as mask=..."
            )
        if mask is None and self.spec.actions.branches:
            mask = find_mask(observation, info)
        obs, allowed = self._codec.encode(observation, mask)
        self._warn_if_unmasked(allowed)
        return obs, allowed

    def _memory_of_rows(self, count: int, episode_starts: Any) -> np.ndarray:
        starts = np.zeros(count, bool) if episode_starts is None else np.asarray(episode_starts)
        if starts.shape != (count,):
            raise InputError(
                f"episode_starts must have one flag for each of {count} rows, "
                f"and has the shape {list(starts.shape)}."
            )
        memory = self._batch_memory
        if memory is None or not self.policy.memory_size:
            return np.zeros((count, self.policy.memory_size), np.float32)
        if len(memory) != count:
            raise InputError(
                f"This agent remembers {len(memory)} rows, not {count}. Call reset() first."
            )
        return np.where(starts[:, None], np.float32(0), memory)

    def _warn_if_unmasked(self, allowed: np.ndarray | None) -> None:
        if allowed is None and self._warns_without_mask:
            self._warns_without_mask = False
            logger.warning(
                "This agent was trained with action masks and was given none, so it may choose an "
                "action that is not allowed. Pass the env's info, as in "
                "predict(observation, info=info), or the mask itself as mask=..."
            )
