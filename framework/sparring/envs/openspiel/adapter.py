"""Builds the env of `type: openspiel`."""

import functools

from sparring.builtin.environments import OpenSpielSettings
from sparring.envs.openspiel.env import OpenSpielEnv
from sparring.envs.openspiel.lookup import find_factory
from sparring.envs.protocol import Env, EnvContext
from sparring.envs.workers.sharding import build_shards


def make_env(settings: OpenSpielSettings, context: EnvContext) -> Env:
    """Build the copies of an OpenSpiel game, in this process or in workers."""
    factory = find_factory(settings.id)
    build_shard = functools.partial(OpenSpielEnv, factory, settings)
    return build_shards(build_shard, settings, context)
