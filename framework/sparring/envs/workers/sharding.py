"""Decides whether an env's copies are played in this process or in workers."""

from collections.abc import Callable
from typing import cast

from sparring.builtin.environments import GameSettings
from sparring.envs.base.arenas import ArenaEnv, Shard
from sparring.envs.base.draws import first_training_seed
from sparring.envs.protocol import Env, EnvContext


def build_shards(
    build_shard: Callable[[Shard], ArenaEnv], settings: GameSettings, context: EnvContext
) -> Env:
    """Build an env as one shard in this process, or as one shard in each worker.

    Args:
        build_shard: Builds the adapter for some of the copies. Workers are sent it by cloudpickle.
        settings: The `environment` section.
        context: What the env is for. A caller that asks for one copy, as `sparring play` does,
            always gets it in this process.
    """
    copies = context.copies or settings.copies
    whole = Shard(range(copies), copies, first_training_seed(context.config.env_settings.seed))
    if settings.workers == 0 or context.copies == 1:
        return cast(Env, build_shard(whole))

    # Imported late, since most runs have no workers.
    from sparring.envs.workers.pool import WorkerPool

    workers = min(settings.workers, copies)
    return WorkerPool(build_shard, whole, workers, settings.worker_timeout)
