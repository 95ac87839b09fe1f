"""Decides whether an env's copies are played in this process or in workers."""

from collections.abc import Callable
from typing import cast

from sparring.builtin.environments import GameSettings
from sparring.envs.base.arenas import ArenaEnv, Shard
from sparring.envs.protocol import Env


def build_shards(
    build_shard: Callable[[Shard], ArenaEnv], settings: GameSettings, copies_override: int | None
) -> Env:
    """Build an env as one shard in this process, or as one shard in each worker.

    Args:
        build_shard: Builds the adapter for some of the copies. Workers are sent it by cloudpickle.
        settings: The `environment` section.
        copies_override: `EnvContext.copies`. A caller that asks for one copy, as `sparring play`
            does, always gets it in this process.
    """
    copies = copies_override or settings.copies
    if settings.workers == 0 or copies_override == 1:
        return cast(Env, build_shard(Shard(range(copies), copies)))

    # Imported late, since most runs have no workers.
    from sparring.envs.workers.pool import WorkerPool

    workers = min(settings.workers, copies)
    return WorkerPool(build_shard, copies, workers, settings.worker_timeout)
