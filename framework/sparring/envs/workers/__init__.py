"""Env copies in other processes. `pool` and `process` run in the trainer, `serving` in the workers."""

from collections.abc import Callable
from typing import Any

from sparring.builtin.environments import GameSettings
from sparring.envs.base.arenas import Arenas, Share
from sparring.envs.protocol import Env, EnvContext


def spread(build: Callable[[Share], Arenas], settings: GameSettings, context: EnvContext) -> Env:
    """The env that `build` makes, here or in shares among the workers. A copy that is asked for alone stays here."""
    copies = context.copies or settings.copies
    env: Any
    if settings.workers == 0 or context.copies == 1:
        env = build(Share(range(copies), copies))
    else:
        from sparring.envs.workers.pool import WorkerPool

        env = WorkerPool(build, copies, min(settings.workers, copies), settings.worker_timeout)
    return env
