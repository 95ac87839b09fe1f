"""Builds the env of `type: pettingzoo`."""

import functools
from collections.abc import Callable
from typing import Any

from sparring.builtin.environments import PettingZooSettings
from sparring.envs.base.arenas import Shard
from sparring.envs.base.builder import EnvBuilder
from sparring.envs.base.roles import has_self_play
from sparring.envs.pettingzoo.aec import PettingZooAECEnv
from sparring.envs.pettingzoo.env import PettingZooEnv
from sparring.envs.pettingzoo.lookup import find_factory
from sparring.envs.pettingzoo.parallel import PettingZooParallelEnv
from sparring.envs.pettingzoo.pay import is_aec
from sparring.envs.protocol import Env, EnvContext
from sparring.envs.workers.sharding import build_shards
from sparring.errors import TrainerConfigError


def make_env(
    settings: PettingZooSettings, context: EnvContext, factory: Callable[..., Any] | None = None
) -> Env:
    """Build the copies of a PettingZoo game, in this process or in workers.

    A `factory` is called in the place of the one that the id names.
    """
    factory = factory or find_factory(settings.id, settings.api)
    builder = EnvBuilder(factory, settings, context.render_mode, "pettingzoo.utils.wrappers")
    self_play = has_self_play(context.config)
    build_shard = functools.partial(_build_shard, builder, settings, self_play)
    return build_shards(build_shard, settings, context)


def _build_shard(
    builder: EnvBuilder, settings: PettingZooSettings, self_play: bool, shard: Shard
) -> PettingZooEnv:
    """Build the games first, since only they can tell which API they have."""
    envs = builder.build_many(len(shard.arenas))
    first = envs[0]
    if not getattr(first, "possible_agents", None):
        raise TrainerConfigError(
            f"environment.id: {settings.id!r} gives a {type(first).__name__}, "
            "not a PettingZoo env that lists its possible_agents."
        )

    api = "aec" if is_aec(first) else "parallel"
    if settings.api not in (None, api):
        raise TrainerConfigError(
            f"environment.api: {settings.id!r} gives a game with the {api} API. Remove the key."
        )

    rivals = _are_rivals(first, self_play)
    if api == "aec":
        return PettingZooAECEnv(envs, builder, settings, rivals, shard)
    return PettingZooParallelEnv(envs, builder, settings, rivals, shard)


def _are_rivals(env: Any, self_play: bool) -> bool | None:
    """Whether agents that differ only by number are opponents. None leaves it to their names."""
    name = getattr(env, "metadata", {}).get("name")
    if "hanabi" in str(name):  # Its agents are called players, and yet they cooperate.
        return False
    return True if self_play else None
