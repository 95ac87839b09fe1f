"""Builds the env of `type: gymnasium`."""

import functools
from collections.abc import Callable
from typing import Any

from sparring.builtin.environments import GymnasiumSettings
from sparring.envs.base.builder import EnvBuilder
from sparring.envs.gymnasium.env import GymnasiumEnv
from sparring.envs.gymnasium.lookup import find_factory, find_vector_factory
from sparring.envs.gymnasium.vectorized import VectorizedEnv
from sparring.envs.protocol import Env, EnvContext
from sparring.envs.workers.sharding import build_shards


def make_env(
    settings: GymnasiumSettings, context: EnvContext, factory: Callable[..., Any] | None = None
) -> Env:
    """Build the copies of a Gymnasium env: in this process, in workers, or as one `VectorEnv`.

    A `factory` is called in the place of the one that the id names.
    """
    if settings.vectorized:
        return _make_vectorized_env(settings, context, factory or find_vector_factory(settings.id))

    factory = factory or find_factory(settings.id)
    builder = EnvBuilder(factory, settings, context.render_mode, "gymnasium.wrappers")
    build_shard = functools.partial(GymnasiumEnv, builder, settings)
    return build_shards(build_shard, settings, context)


def _make_vectorized_env(
    settings: GymnasiumSettings, context: EnvContext, factory: Callable[..., Any]
) -> Env:
    copies = context.copies or settings.copies
    factory = functools.partial(factory, num_envs=copies)
    builder = EnvBuilder(factory, settings, context.render_mode, "gymnasium.wrappers.vector")
    return VectorizedEnv(builder.build(), settings, copies, builder.metering)
