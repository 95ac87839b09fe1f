"""What runs in a worker: it builds its shard of the env, and answers the trainer's requests."""

import contextlib
import logging
import os
import pickle
import time
from collections.abc import Collection, Mapping, Sequence
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from sparring.config import Sampler
from sparring.envs.base.arenas import Shard, select_arenas
from sparring.envs.base.chance import seed_global_generators
from sparring.envs.base.roles import Role
from sparring.envs.protocol import Agents, Step
from sparring.envs.workers.messages import BUSY, LOG, StepReport
from sparring.envs.workers.pickling import unpack
from sparring.envs.workers.shared_memory import SharedTables
from sparring.seeds import derive_seed
from sparring.specs import Actions, BehaviorSpec, State

# During a replay, the least time between two messages that say that the worker is still busy.
HEARTBEAT_SECONDS = 0.05


class ShardServer:
    """Each public method is a request that the trainer may send. `build` and `attach` are first."""

    def __init__(self, channel: Connection, memory_fd: int) -> None:
        self._channel = channel
        self._memory_fd = memory_fd
        self._env: Any = None
        self._deciding: Mapping[str, Agents] = {}
        self._last_heartbeat = 0.0

    def build(
        self, payload: bytes, shard: Shard
    ) -> tuple[Sequence[Role], Mapping[str, BehaviorSpec]]:
        """Build the shard with the function in `payload`, and return its roles and specs."""
        # All workers would give the same notices, so only the first is heard.
        is_first = shard.arenas.start == 0
        logger = logging.getLogger("sparring")
        logger.addHandler(_LogRelay(self._channel) if is_first else logging.NullHandler())
        logger.setLevel(logging.INFO)
        logger.propagate = False

        seed_global_generators(derive_seed(shard.training_seed, "build", shard.arenas.start))
        build_shard = unpack(payload)
        self._env = build_shard(shard)
        self._env.after_replayed_step = self._send_heartbeat
        self._first_slot = shard.arenas.start * len(self._env.roles)
        _yield_to_trainer()
        return self._env.roles, self._env.specs

    def attach(self) -> None:
        """Map the shared memory, which the trainer has sized by the specs."""
        slot_count = self._env.copies * len(self._env.roles)
        self._tables = SharedTables(self._memory_fd, self._env.specs, slot_count)

    def reset(self, seed: int) -> StepReport:
        seed_global_generators(derive_seed(seed, "worker", self._env.shard.arenas.start))
        return self._publish(self._env.reset(seed))

    def step(self, first_rows: Mapping[str, int]) -> StepReport:
        """Play the shared actions. `first_rows` says where this worker's begin, by behavior."""
        moves = {}
        for behavior, agents in self._deciding.items():
            first = first_rows[behavior]
            rows = slice(first, first + len(agents.slot))
            shared = self._tables.actions[behavior]
            moves[behavior] = (agents.slot, Actions(shared.continuous[rows], shared.discrete[rows]))
        return self._publish(self._env.apply(moves))

    def replay(self, state: State) -> StepReport | None:
        """Resume this shard's episodes from the whole env's state. Return None if that fails."""
        step = self._env.load_state_dict(state)
        if step is None:
            return None
        deciding = select_arenas(step.deciding, self._env.shard.arenas)
        return self._publish(Step(ended={}, deciding=deciding))

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        self._env.set_parameters(values)

    def request_info(self, names: Collection[str]) -> None:
        self._env.request_info(names)

    def native_view(self, slot: int) -> bytes:
        return cloudpickle.dumps(self._env.native_view(slot))

    def render(self, arena: int) -> bytes:
        return cloudpickle.dumps(self._env.render(arena))

    def close(self) -> None:
        if self._env is not None:
            self._env.close()

    def _publish(self, step: Step) -> StepReport:
        """Write the step's agents into the shared memory, and say where they are."""
        self._deciding = step.deciding
        ended = {}
        for behavior, agents in step.ended.items():
            ended[behavior] = self._tables.ended[behavior].write(self._first_slot, agents)
        deciding = {}
        for behavior, agents in step.deciding.items():
            deciding[behavior] = self._tables.deciding[behavior].write(self._first_slot, agents)
        finished_games = [(each.arena, each.scores, each.unmoved) for each in step.results]
        return ended, deciding, finished_games

    def _send_heartbeat(self) -> None:
        if time.monotonic() - self._last_heartbeat > HEARTBEAT_SECONDS:
            self._channel.send_bytes(pickle.dumps((BUSY, None)))
            self._last_heartbeat = time.monotonic()


class _LogRelay(logging.Handler):
    """Sends log records to the trainer, which logs them as its own."""

    def __init__(self, channel: Connection) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        content = (record.levelno, record.getMessage())
        self._channel.send_bytes(pickle.dumps((LOG, content)))


def _yield_to_trainer() -> None:
    """On waking, do not push aside the trainer, which has other workers to wake."""
    if hasattr(os, "SCHED_BATCH"):
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
