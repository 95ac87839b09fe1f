"""Steps Gymnasium envs one by one, since Gymnasium's vector layer costs as much as a light env."""

import functools
from typing import Any

import gymnasium

from sparring.builtin.environments import GymnasiumSettings
from sparring.envs.base.arenas import Shard
from sparring.envs.base.builder import EnvBuilder
from sparring.envs.base.introspection import find_mask, find_mask_method
from sparring.envs.base.roles import Role
from sparring.envs.base.wrapped import WrappedEnv, example_observation
from sparring.envs.protocol import DECIDING, TERMINATED, TRUNCATED
from sparring.envs.spaces.actions import Decoder
from sparring.envs.spaces.describe import check_overrides, describe
from sparring.errors import TrainerConfigError

# The name of a Gymnasium env's only agent, and of its behavior.
BEHAVIOR = "agent"


class GymnasiumEnv(WrappedEnv):
    """Copies of a Gymnasium env. Each has one agent, so a slot is the same number as its arena."""

    def __init__(self, builder: EnvBuilder, settings: GymnasiumSettings, shard: Shard) -> None:
        envs = builder.build_many(len(shard.arenas))
        first = envs[0]
        _check_is_single_env(first, settings.id)

        example = functools.partial(example_observation, _reset_and_observe, first, builder, shard)
        spec = describe(first.observation_space, first.action_space, settings.observations, example)
        check_overrides(settings.observations, [spec])
        super().__init__(envs, [Role(BEHAVIOR, BEHAVIOR)], {BEHAVIOR: spec}, shard)

        if isinstance(first.action_space, gymnasium.spaces.Discrete):
            self._decoders[BEHAVIOR] = _numpy_int_decoder(first.action_space)
        self._mask_methods = [find_mask_method(env) for env in self.envs]

    def _begin(self, arena: int) -> None:
        observation, info = self._reset_env(arena)
        self._native_views[arena] = observation
        self._request_decision(arena, observation, self._mask(arena, observation, info))

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        # This loop runs for every sample. So it looks its attributes up beforehand, and does the
        # work of `_add_reward` and `_request_decision` itself.
        envs = self.envs
        returns = self._returns
        views = self._native_views
        add_deciding = self._deciding_rows[BEHAVIOR].add
        # Whether a mask can come from anywhere but `info`.
        may_have_mask = self._mask_methods[-1] is not None or isinstance(views[slots[0]], dict)

        for arena, action in zip(slots, actions, strict=True):
            observation, reward, terminated, truncated, info = envs[arena].step(action)
            reward = float(reward)
            returns[arena] += reward
            if terminated or truncated:
                self._pending_rewards[arena] = reward
                self._end_agent(arena, observation, TERMINATED if terminated else TRUNCATED)
                self._end_game(arena)
            else:
                views[arena] = observation
                mask = self._mask(arena, observation, info) if may_have_mask or info else None
                add_deciding(arena, observation, mask, reward, DECIDING)

    def _mask(self, arena: int, observation: Any, info: Any) -> Any:
        method = self._mask_methods[arena]
        return method() if method else find_mask(observation, info)


def _check_is_single_env(env: Any, env_id: str) -> None:
    has_space = isinstance(getattr(env, "observation_space", None), gymnasium.Space)
    is_vectorized = hasattr(env, "num_envs")
    if has_space and not is_vectorized:
        return

    hint = ""
    if is_vectorized:
        hint = " Set environment.vectorized to true."
    elif hasattr(env, "possible_agents"):
        hint = " Set environment.type to pettingzoo."
    raise TrainerConfigError(
        f"environment.id: {env_id!r} gives a {type(env).__name__}, "
        f"not a single Gymnasium env.{hint}"
    )


def _reset_and_observe(env: Any) -> Any:
    return env.reset(seed=0)[0]


def _numpy_int_decoder(space: gymnasium.spaces.Discrete) -> Decoder:
    """Give NumPy ints, as the space itself samples them.

    Many envs call the space's `contains` at each step, which is slow on Python's own ints.
    """
    start = space.start
    dtype = space.dtype
    return lambda actions: list((actions.discrete[:, 0] + start).astype(dtype))
