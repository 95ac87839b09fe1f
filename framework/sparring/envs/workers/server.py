"""A worker's life: build its share of the env, then answer the trainer until that closes it or ends."""

import contextlib
import faulthandler
import fcntl
import logging
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Mapping
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

import cloudpickle

from sparring.envs.base.arenas import Share
from sparring.envs.protocol import Agents, Step
from sparring.envs.workers.pickling import unpack
from sparring.envs.workers.shared_memory import SharedTables
from sparring.errors import SparringError
from sparring.specs import Actions, State

if TYPE_CHECKING:
    from sparring.config import Sampler

PULSE_SECONDS = 0.05


def serve(channel: int, lifeline: int, trace: int, memory: int) -> None:
    """Takes the descriptors that `Worker` passes. A request is a method of `_Server` with its arguments."""
    for descriptor in (channel, lifeline, trace, memory):
        os.set_inheritable(descriptor, False)
    _end_with_trainer(lifeline)
    for number in (
        signal.SIGINT,
        signal.SIGTERM,
    ):  # A scheduler signals every process, and the trainer must save.
        signal.signal(
            number, lambda *_: None
        )  # SIG_IGN would pass on to the programs that an env starts.
    faulthandler.enable(trace)
    faulthandler.register(signal.SIGUSR1, trace)
    connection = Connection(channel)
    server = _Server(connection, memory)
    method = ""
    with contextlib.suppress(EOFError, ConnectionError):
        while method != "close":
            method, arguments = pickle.loads(connection.recv_bytes())
            try:
                reply = pickle.dumps(("done", getattr(server, method)(*arguments)))
            except BaseException as error:
                reply = pickle.dumps(("failed", _account(error)))
            connection.send_bytes(reply)


def _end_with_trainer(lifeline: int) -> None:
    """Kill this process group, with whatever the env has started, when the pipe that the trainer holds is closed."""
    if hasattr(
        fcntl, "F_SETSIG"
    ):  # Linux does it even while an env is stuck in C, where no thread of ours would run.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def _watch_lifeline() -> None:
        os.read(lifeline, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=_watch_lifeline, daemon=True).start()


def _account(error: BaseException) -> tuple[type[SparringError] | None, str, str]:
    """The error's type if it is one of ours, its message, and the traceback of what caused it."""
    if isinstance(error, SparringError):
        return (
            type(error),
            str(error),
            "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else "",
        )
    return (
        None,
        f"The environment crashed with {type(error).__name__}: {error}.",
        traceback.format_exc(),
    )


class _Relay(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        self._connection.send_bytes(pickle.dumps(("log", (record.levelno, record.getMessage()))))


class _Server:
    def __init__(self, connection: Connection, memory: int) -> None:
        self._connection = connection
        self._memory = memory
        self._env: Any = None
        self._deciding: Mapping[str, Agents] = {}
        self._pulsed = 0.0

    def build(self, parcel: bytes, share: Share) -> Any:
        logger = logging.getLogger("sparring")
        # All workers would give the same notices.
        logger.addHandler(
            _Relay(self._connection) if share.arenas.start == 0 else logging.NullHandler()
        )
        logger.setLevel(logging.INFO)
        logger.propagate = False
        self._env = env = unpack(parcel)(share)
        env.after_replayed_step = self._pulse
        self._first = share.arenas.start * len(env.roles)
        if hasattr(
            os, "SCHED_BATCH"
        ):  # On waking, do not push aside the trainer, which has other workers to wake.
            with contextlib.suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        return env.roles, env.specs

    def attach(self) -> None:
        self._tables = SharedTables(
            self._memory, self._env.specs, self._env.copies * len(self._env.roles)
        )

    def reset(self, seed: int) -> Any:
        return self._publish(self._env.reset(seed))

    def step(self, firsts: Mapping[str, int]) -> Any:
        """`firsts` has the row at which this worker's actions begin, by behavior."""
        moves = {}
        for name, agents in self._deciding.items():
            rows = slice(firsts[name], firsts[name] + len(agents.slot))
            actions = self._tables.actions[name]
            moves[name] = agents.slot, Actions(actions.continuous[rows], actions.discrete[rows])
        return self._publish(self._env.apply(moves))

    def replay(self, state: State) -> Any:
        if (step := self._env.load_state_dict(state)) is None:
            return None
        arenas = self._env.share.arenas
        own = {
            name: (each.arena >= arenas.start) & (each.arena < arenas.stop)
            for name, each in step.deciding.items()
        }
        return self._publish(
            Step({}, {name: step.deciding[name][rows] for name, rows in own.items() if rows.any()})
        )

    def set_parameters(self, values: Mapping[str, "Sampler"]) -> None:
        self._env.set_parameters(values)

    def native_view(self, slot: int) -> bytes:
        return cloudpickle.dumps(self._env.native_view(slot))

    def render(self, arena: int) -> bytes:
        return cloudpickle.dumps(self._env.render(arena))

    def close(self) -> None:
        if self._env is not None:
            self._env.close()

    def _publish(self, step: Step) -> Any:
        self._deciding = step.deciding
        tables = self._tables
        return (
            {
                name: tables.ended[name].write(self._first, agents)
                for name, agents in step.ended.items()
            },
            {
                name: tables.deciding[name].write(self._first, agents)
                for name, agents in step.deciding.items()
            },
            [(result.arena, result.scores) for result in step.results],
        )

    def _pulse(self) -> None:
        if time.monotonic() - self._pulsed > PULSE_SECONDS:
            self._connection.send_bytes(pickle.dumps(("busy", None)))
            self._pulsed = time.monotonic()
