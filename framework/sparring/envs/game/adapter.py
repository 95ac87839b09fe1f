"""Builds the env of `type: game`."""

import functools
from collections.abc import Callable
from typing import Any

from sparring.builtin.environments import PlainGameSettings
from sparring.envs.game.env import GameEnv
from sparring.envs.protocol import Env, EnvContext
from sparring.envs.workers.sharding import build_shards
from sparring.games.rules import find_game_class


def make_env(
    settings: PlainGameSettings, context: EnvContext, factory: Callable[..., Any] | None = None
) -> Env:
    """Build the copies of a game, from `factory` if a program has given one."""
    factory = factory or find_game_class(settings.id)
    build_shard = functools.partial(GameEnv, factory, settings, context.render_mode)
    return build_shards(build_shard, settings, context)
