"""Measures what the copies of a `VectorEnv` pay beneath its wrappers, and beneath their own."""

import contextlib
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from sparring.envs.base.batch_answers import number_column
from sparring.envs.base.guards import all_finite
from sparring.envs.base.meter import Metering, RewardMeter, Tap
from sparring.envs.base.wrappers import wrapper_chain
from sparring.envs.notices import logger


class VectorMeter:
    """The meters of a `VectorEnv`, and those of its copies if they are in this process.

    Attributes:
        wrappers: The names of the wrappers that may change rewards.
    """

    def __init__(self, env: Any, metering: Metering) -> None:
        self._batch_meter = RewardMeter(env, metering, _BatchTap)
        self._copy_meters = [RewardMeter(copy, metering) for copy in local_copies(env)]
        self.wrappers = list(self._batch_meter.wrappers)
        for meter in self._copy_meters:
            self.wrappers += meter.wrappers

        innermost = wrapper_chain(env, metering.listed)[-1]
        if isinstance(innermost, AsyncVectorEnv) and metering.scores != "wrapped":
            _warn_of_hidden_wrappers(innermost, metering)

    def restart(self) -> None:
        """Call it after all copies have been reset."""
        for meter in (self._batch_meter, *self._copy_meters):
            meter.restart()

    def take(self, paid: np.ndarray) -> np.ndarray:
        """Return the own rewards `[copies]` since the last call, given those that were `paid`."""
        own = paid.copy()
        if totals := self._batch_meter.take():
            own[:] = totals[0]
        for arena, meter in enumerate(self._copy_meters):
            totals = meter.take()
            if totals is not None:
                own[arena] = totals.get(0, 0.0)
        return own


def local_copies(env: Any) -> list[Any]:
    """Return the single envs that a `SyncVectorEnv` steps. Any other has none to be reached."""
    innermost = getattr(env, "unwrapped", env)
    return list(innermost.envs) if isinstance(innermost, SyncVectorEnv) else []


class _BatchTap(Tap):
    """Its only total, under the key 0, is an array `[copies]`."""

    def _note(self, answer: Any) -> None:
        rewards = answer[1]
        if hasattr(rewards, "detach"):  # NumPy cannot read every tensor.
            rewards = rewards.detach().tolist()
        column = number_column(rewards, len(rewards))
        if column is None or not all_finite(column):
            self.is_sound = False
        else:
            self.totals[0] = self.totals.get(0, 0.0) + column.astype(np.float64)


def _warn_of_hidden_wrappers(env: AsyncVectorEnv, metering: Metering) -> None:
    with contextlib.closing(env.env_fns[0]()) as spare:
        wrappers = RewardMeter(spare, metering).wrappers
    if wrappers:
        logger.warning(
            "Scores count rewards as the wrapper %s gives them. It is inside the processes of an "
            "AsyncVectorEnv. For the env's own units, use environment.workers instead.",
            " or ".join(wrappers),
        )
