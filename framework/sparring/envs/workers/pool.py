"""An Env whose copies are played by workers. It keeps the journal, so that its state is that of one process."""

import contextlib
import itertools
import os
import pickle
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sparring.envs.base.arenas import Arenas, Share
from sparring.envs.base.journal import Moves
from sparring.envs.base.journaled import JournaledEnv
from sparring.envs.protocol import Agents, Result, Step
from sparring.envs.workers.pickling import pack
from sparring.envs.workers.process import Worker
from sparring.envs.workers.shared_memory import SharedTable, SharedTables, Span, nameless_file
from sparring.errors import EnvError, TrainerConfigError
from sparring.specs import State

if TYPE_CHECKING:
    from sparring.config import Sampler

START_SECONDS = 300  # At least this long for importing and building, however short a step must be.
CLOSE_SECONDS, HASTY_CLOSE_SECONDS = (
    10,
    1,
)  # For the envs' own `close`: as a rule, and in the middle of a step.


class WorkerPool(JournaledEnv):
    """Each worker has a run of neighbouring arenas, so their rows in turn are in the order that one process gives."""

    def __init__(
        self, build: Callable[[Share], Arenas], copies: int, count: int, timeout: float
    ) -> None:
        if os.name != "posix":
            raise TrainerConfigError(
                "environment.workers: workers need Linux or macOS. Set it to 0, or use WSL."
            )
        self._workers: list[Worker] = []
        self._timeout = max(timeout, START_SECONDS)
        edges = [copies * number // count for number in range(count + 1)]
        try:
            with nameless_file() as memory:
                for number, (first, end) in enumerate(itertools.pairwise(edges)):
                    self._workers.append(
                        Worker(number, Share(range(first, end), copies), memory.fileno())
                    )
                parcel = pack(build)
                (roles, specs), *others = self._ask(
                    (worker, "build", parcel, worker.share) for worker in self._workers
                )
                if any(other != (roles, specs) for other in others):
                    raise TrainerConfigError(
                        "environment.workers: the workers' environments differ in their agents or spaces. "
                        "Every copy must have the same."
                    )
                self._tables = SharedTables(memory.fileno(), specs, copies * len(roles))
            self._ask_all("attach")
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):  # Too many open files, or too many processes.
                raise EnvError(
                    f"environment.workers: cannot start {count} workers: {error}."
                ) from error
            raise
        self._timeout = timeout
        super().__init__(roles, specs, copies)
        self._forget(0)

    def reset(self, seed: int) -> Step:
        self._forget(seed)
        for arena in range(self.copies):
            self._count_episode(arena)
        return self._gather(self._ask_all("reset", seed))

    def apply(self, moves: Moves) -> Step:
        for name, (slot, actions) in moves.items():
            shared = self._tables.actions[name]
            shared.continuous[: len(slot)] = actions.continuous
            shared.discrete[: len(slot)] = actions.discrete
        return self._gather(self._ask(zip(self._workers, itertools.repeat("step"), self._firsts)))

    def set_parameters(self, values: Mapping[str, "Sampler"]) -> None:
        self._ask_all("set_parameters", dict(values))
        super().set_parameters(values)

    def native_view(self, slot: int) -> Any:
        return self._fetch(slot // self._size, "native_view", slot)

    def render(self, arena: int) -> Any:
        return self._fetch(arena, "render", arena)

    def close(self) -> None:
        workers = self._workers
        self._workers = []
        vars(self).pop("_tables", None)
        deadline = time.monotonic() + (
            HASTY_CLOSE_SECONDS if any(each.busy for each in workers) else CLOSE_SECONDS
        )
        with (
            contextlib.ExitStack() as stack
        ):  # Each is stopped, even if a second Ctrl-C cuts the waiting short.
            for worker in workers:
                stack.callback(worker.stop, 0)
                worker.ask("close")
            for worker in workers:
                worker.stop(max(deadline - time.monotonic(), 0))

    def _replay_all(self, state: State, saved: Mapping[str, Agents]) -> bool:
        reports = self._ask_all("replay", state)
        if None in reports:
            return False
        self._gather(reports)
        return True

    def _fetch(self, arena: int, method: str, argument: int) -> Any:
        (packed,) = self._ask(
            (worker, method, argument) for worker in self._workers if arena in worker.share.arenas
        )
        return pickle.loads(packed)

    def _ask_all(self, *request: Any) -> list[Any]:
        return self._ask((worker, *request) for worker in self._workers)

    def _ask(self, requests: Iterable[tuple[Any, ...]]) -> list[Any]:
        """Send each worker its method and arguments, then collect the answers. A failure ends all workers."""
        if not self._workers:
            raise EnvError("The environment's workers have stopped.")
        try:
            asked = []
            for worker, *request in requests:
                worker.ask(*request)
                asked.append(worker)
            return [worker.answer(self._timeout) for worker in asked]
        except BaseException:
            self.close()
            raise

    def _gather(self, reports: Sequence[Any]) -> Step:
        ended, deciding, finished = zip(*reports, strict=True)
        self._firsts: list[
            dict[str, int]
        ] = []  # For each worker, by behavior: where its actions will begin.
        rows: Counter[str] = Counter()
        for spans in deciding:
            self._firsts.append({name: rows[name] for name in spans})
            for name, (_, count, _) in spans.items():
                rows[name] += count
        results = [Result(*result) for own in finished for result in own]
        for result in results:
            self._count_episode(result.arena)
        self._last = self._read(self._tables.deciding, deciding)
        return Step(self._read(self._tables.ended, ended), dict(self._last), results)

    def _read(
        self, tables: Mapping[str, SharedTable], by_worker: Sequence[Mapping[str, Span]]
    ) -> dict[str, Agents]:
        return {
            name: table.read(spans, self._slots)
            for name, table in tables.items()
            if (spans := [own[name] for own in by_worker if name in own])
        }
