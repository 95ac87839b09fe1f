"""Steps Gymnasium envs one by one, since Gymnasium's vector layer costs as much as a light env."""

import functools
from typing import Any

import gymnasium

from sparring.builtin.environments import GymnasiumSettings
from sparring.envs.base.answers import reset_answer, step_answer
from sparring.envs.base.arenas import Shard
from sparring.envs.base.builder import EnvBuilder
from sparring.envs.base.introspection import find_mask, find_mask_method, layers
from sparring.envs.base.meter import Tap
from sparring.envs.base.roles import Role
from sparring.envs.base.wrapped import WrappedEnv, example_observation
from sparring.envs.protocol import DECIDING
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
        super().__init__(
            envs, [Role(BEHAVIOR, BEHAVIOR)], {BEHAVIOR: spec}, shard, builder.metering
        )

        if isinstance(first.action_space, gymnasium.spaces.Discrete):
            self._decoders[BEHAVIOR] = _numpy_int_decoder(first.action_space)
        self._mask_methods = [find_mask_method(env) for env in self.envs]

    def _spaces_of(self, env: Any) -> list[Any]:
        return spaces_of(env)

    def _make_tap(self, layer: Any) -> Tap:
        return Tap(layer)

    def _begin(self, arena: int) -> None:
        observation, info = reset_answer(self._reset_env(arena))
        self._native_views[arena] = observation
        self._request_decision(arena, observation, self._mask(arena, observation, info), info)

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        # This loop runs for every sample. So it looks its attributes up beforehand, and does the
        # work of `_add_reward` and `_request_decision` itself.
        envs = self.envs
        returns = self._returns
        views = self._native_views
        rows = self._deciding_rows[BEHAVIOR]
        add_deciding = rows.add
        read = self._read
        own_rewards = self._own_rewards
        # Whether a mask can come from anywhere but `info`.
        may_have_mask = self._mask_methods[-1] is not None or isinstance(views[slots[0]], dict)

        for arena, action in zip(slots, actions, strict=True):
            answer = envs[arena].step(action)
            if type(answer) is not tuple or len(answer) != 5:
                answer = step_answer(answer)
            observation, reward, terminated, truncated, info = answer
            if type(reward) is not float:
                reward = read.reward(arena, reward)
            returns[arena] += reward
            if own_rewards:
                own = self._meters[arena].take()
                own_rewards.add(arena, reward if own is None else own.get(0, 0.0))

            plays_on = terminated is False and truncated is False
            status = DECIDING if plays_on else read.status(arena, terminated, truncated)
            if status == DECIDING:
                views[arena] = observation
                mask = None
                if may_have_mask or type(info) is not dict or info:
                    mask = self._mask(arena, observation, info)
                    if info:
                        rows.infos.add(rows.count, info)
                add_deciding(arena, observation, mask, reward, DECIDING)
            else:
                self._pending_rewards[arena] = reward
                self._end_agent(arena, observation, status, info)
                self._end_game(arena)

    def _mask(self, arena: int, observation: Any, info: Any) -> Any:
        method = self._mask_methods[arena]
        info = self._read.info(arena, info)
        return method() if method else find_mask(observation, info)


def spaces_of(env: Any) -> list[Any]:
    """Return the spaces of a Gymnasium env, single or vectorized, and those of its wrappers."""
    names = ("observation_space", "action_space", "single_observation_space", "single_action_space")
    return [getattr(layer, name, None) for layer in layers(env) for name in names]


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
    elif type(getattr(env, "observation_space", None)).__module__.startswith("gym."):
        hint = " Its spaces are of the older package gym. Convert it with Shimmy."
    elif hasattr(env, "step"):
        hint = " Its observation_space must be a Gymnasium space."
    raise TrainerConfigError(
        f"environment.id: {env_id!r} gives a {type(env).__name__}, "
        f"not a single Gymnasium env.{hint}"
    )


def _reset_and_observe(env: Any) -> Any:
    observation, _ = reset_answer(env.reset(seed=0))
    return observation


def _numpy_int_decoder(space: gymnasium.spaces.Discrete) -> Decoder:
    """Give NumPy ints, as the space itself samples them.

    Many envs call the space's `contains` at each step, which is slow on Python's own ints.
    """
    start = space.start
    dtype = space.dtype
    return lambda actions: list((actions.discrete[:, 0] + start).astype(dtype))
