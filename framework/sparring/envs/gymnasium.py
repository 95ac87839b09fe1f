"""Gymnasium envs, stepped one by one: its vector layer costs as much as a light env does."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium

from sparring.builtin.environments import GymnasiumSettings
from sparring.envs.attributes import layers
from sparring.envs.making import import_callable, import_module, make_copies, require
from sparring.envs.protocol import DECIDING, TERMINATED, TRUNCATED, EnvContext
from sparring.envs.roster import Role
from sparring.envs.spaces import check_overrides, describe
from sparring.envs.wrapped import WrappedArenas, mask_of
from sparring.errors import TrainerConfigError

BEHAVIOR = "agent"
# Ids that exist only once their package has been imported.
_PACKAGES = {"MiniGrid-": "minigrid", "BabyAI-": "minigrid", "ALE/": "ale_py"}


class GymnasiumEnv(WrappedArenas):
    def __init__(self, settings: GymnasiumSettings, context: EnvContext) -> None:
        envs = make_copies(_factory(settings.id), settings, context, "gymnasium.wrappers")
        env = envs[0]
        if not isinstance(getattr(env, "observation_space", None), gymnasium.Space) or hasattr(env, "num_envs"):
            hint = " Set environment.type to pettingzoo." if hasattr(env, "possible_agents") else ""
            raise TrainerConfigError(
                f"environment.id: {settings.id!r} gives a {type(env).__name__}, not a single Gymnasium env.{hint}"
            )
        spec = describe(env.observation_space, env.action_space, settings.observations, lambda: env.reset(seed=0)[0])
        check_overrides(settings.observations, [spec])
        super().__init__(envs, [Role(BEHAVIOR, BEHAVIOR)], {BEHAVIOR: spec})
        if isinstance(env.action_space, gymnasium.spaces.Discrete):
            # As the space itself samples them. Its `contains`, which many envs call, is slow on Python's own ints.
            start, kind = env.action_space.start, env.action_space.dtype
            self._decoders[BEHAVIOR] = lambda actions: list((actions.discrete[:, 0] + start).astype(kind))
        self._mask_methods = [_mask_method(env) for env in envs]

    def _begin(self, arena: int) -> None:
        observation, info = self._reset(arena)
        self._views[arena] = observation
        self._ask(arena, observation, self._mask(arena, observation, info))

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        envs, returns, views, add = self.envs, self._returns, self._views, self._deciding[BEHAVIOR].add
        plain = not self._mask_methods[0] and not isinstance(views[slots[0]], dict)
        for arena, action in zip(slots, actions, strict=True):
            observation, reward, terminated, truncated, info = envs[arena].step(action)
            reward = float(reward)
            returns[arena] += reward
            if terminated or truncated:
                self._owed[arena] = reward
                self._end(arena, observation, TERMINATED if terminated else TRUNCATED)
                self._finish(arena)
            else:
                views[arena] = observation
                mask = None if plain and not info else self._mask(arena, observation, info)
                add(arena, observation, mask, reward, DECIDING)

    def _mask(self, arena: int, observation: Any, info: Any) -> Any:
        method = self._mask_methods[arena]
        return method() if method else mask_of(observation, info)


def _mask_method(env: Any) -> Callable[[], Any] | None:
    """`action_masks()`, as envs written for sb3-contrib have it."""
    return next((layer.action_masks for layer in layers(env) if callable(getattr(layer, "action_masks", None))), None)


def _factory(name: str) -> Callable[..., Any]:
    if ":" in name:  # A factory, or in Gymnasium's own form a module that registers the id.
        module, _, rest = name.partition(":")
        import_module(module, "environment.id")
        if rest not in gymnasium.registry and "-" not in rest:
            return import_callable(name, "environment.id")
        name = rest
    for prefix, package in _PACKAGES.items():
        if name.startswith(prefix):
            require(package, f"environment.id: {name!r}", package)
    return functools.partial(gymnasium.make, name, disable_env_checker=True)
