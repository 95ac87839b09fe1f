"""Gymnasium envs, stepped one by one: its vector layer costs as much as a light env does."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium

from sparring.builtin.environments import GymnasiumSettings
from sparring.envs.base.arenas import Share
from sparring.envs.base.construction import EnvBuilder, import_callable, import_module, require
from sparring.envs.base.roster import Role
from sparring.envs.base.wrapped import WrappedArenas, first_look, mask_method, mask_of
from sparring.envs.gymnasium.vectorized import BEHAVIOR, VectorizedEnv
from sparring.envs.protocol import DECIDING, TERMINATED, TRUNCATED, Env, EnvContext
from sparring.envs.spaces.describe import check_overrides, describe
from sparring.envs.workers import spread
from sparring.errors import TrainerConfigError

# Ids that exist only once their package has been imported.
_PACKAGES = {"MiniGrid-": "minigrid", "BabyAI-": "minigrid", "ALE/": "ale_py"}


def make_env(settings: GymnasiumSettings, context: EnvContext) -> Env:
    found = _find(settings.id)
    if settings.vectorized:
        copies = context.copies or settings.copies
        factory = functools.partial(
            found if callable(found) else functools.partial(_make_vec, found), num_envs=copies
        )
        return VectorizedEnv(
            EnvBuilder(factory, settings, context, "gymnasium.wrappers.vector").one(),
            settings,
            copies,
        )
    single = (
        found
        if callable(found)
        else functools.partial(gymnasium.make, found, disable_env_checker=True)
    )
    builder = EnvBuilder(single, settings, context, "gymnasium.wrappers")
    return spread(functools.partial(GymnasiumEnv, builder, settings), settings, context)


class GymnasiumEnv(WrappedArenas):
    def __init__(self, builder: EnvBuilder, settings: GymnasiumSettings, share: Share) -> None:
        envs = builder.many(len(share.arenas))
        env = envs[0]
        if not isinstance(getattr(env, "observation_space", None), gymnasium.Space) or hasattr(
            env, "num_envs"
        ):
            hint = " Set environment.type to pettingzoo." if hasattr(env, "possible_agents") else ""
            hint = " Set environment.vectorized to true." if hasattr(env, "num_envs") else hint
            raise TrainerConfigError(
                f"environment.id: {settings.id!r} gives a {type(env).__name__}, not a single Gymnasium env.{hint}"
            )
        example = functools.partial(
            first_look, lambda env: env.reset(seed=0)[0], env, builder, share
        )
        spec = describe(env.observation_space, env.action_space, settings.observations, example)
        check_overrides(settings.observations, [spec])
        super().__init__(envs, [Role(BEHAVIOR, BEHAVIOR)], {BEHAVIOR: spec}, share)
        if isinstance(env.action_space, gymnasium.spaces.Discrete):
            # As the space itself samples them. Its `contains`, which many envs call, is slow on Python's own ints.
            start = env.action_space.start
            kind = env.action_space.dtype
            self._decoders[BEHAVIOR] = lambda actions: list(
                (actions.discrete[:, 0] + start).astype(kind)
            )
        self._mask_methods = [mask_method(env) for env in self.envs]

    def _begin(self, arena: int) -> None:
        observation, info = self._reset(arena)
        self._views[arena] = observation
        self._ask(arena, observation, self._mask(arena, observation, info))

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        envs = self.envs
        returns = self._returns
        views = self._views
        add = self._deciding[BEHAVIOR].add
        plain = not self._mask_methods[-1] and not isinstance(views[slots[0]], dict)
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


def _find(name: str) -> Callable[..., Any] | str:
    """A factory, or an id whose package has been imported."""
    for prefix, package in _PACKAGES.items():
        if name.startswith((prefix, f"{package}:")):
            require(package, f"environment.id: {name!r}", package)
    if ":" in name:  # A factory, or in Gymnasium's own form a module that registers the id.
        module, _, rest = name.partition(":")
        import_module(module, "environment.id")
        if rest not in gymnasium.registry and "-" not in rest:
            return import_callable(name, "environment.id")
        name = rest
    return name


def _make_vec(name: str, /, **args: Any) -> Any:
    if name in gymnasium.registry and gymnasium.registry[name].vector_entry_point is None:
        raise TrainerConfigError(
            f"environment.vectorized: {name!r} has no vector form of its own. Remove the key; "
            "to use more cores, set environment.workers."
        )
    return gymnasium.make_vec(name, vectorization_mode="vector_entry_point", **args)
