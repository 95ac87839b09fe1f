"""The `Env` that the trainer steps when workers play the copies."""

import contextlib
import itertools
import os
import pickle
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import attrs

from sparring.config import Sampler
from sparring.envs.base.arenas import ArenaEnv, Shard
from sparring.envs.base.journal import Moves
from sparring.envs.base.journaled import JournaledEnv
from sparring.envs.base.roles import Role
from sparring.envs.protocol import Agents, Result, Step
from sparring.envs.workers.messages import Span, StepReport
from sparring.envs.workers.pickling import pack
from sparring.envs.workers.process import WorkerProcess
from sparring.envs.workers.shared_memory import SharedTable, SharedTables, anonymous_file
from sparring.errors import EnvError, TrainerConfigError
from sparring.specs import BehaviorSpec, State

SERVER = "sparring.envs.workers.server:ShardServer"
# Importing and building may take at least this long, however short a step must be.
START_SECONDS = 300
# The time that the envs' own `close` gets: as a rule, and when a worker is in the middle of a step.
CLOSE_SECONDS = 10
HASTY_CLOSE_SECONDS = 1


class WorkerPool(JournaledEnv):
    """Splits the copies among workers, and joins their answers into one `Step`.

    Each worker has a run of neighbouring arenas, so their rows, one worker after the other, are in
    the order that a single process gives. The journal stays here, so the saved state is also that
    of a single process. If any worker fails, all are stopped.

    Args:
        build_shard: Builds the adapter for some of the copies, in a worker.
        whole: The shard that has all copies.
        workers: How many processes to start.
        timeout: Seconds after which a silent worker counts as hung.
    """

    def __init__(
        self, build_shard: Callable[[Shard], ArenaEnv], whole: Shard, workers: int, timeout: float
    ) -> None:
        if os.name != "posix":
            raise TrainerConfigError(
                "environment.workers: workers need Linux or macOS. Set it to 0, or use WSL."
            )
        copies = whole.copies
        self._workers: list[WorkerProcess] = []
        self._shards: list[Shard] = []  # By worker.
        # For each worker, by behavior: the row of the shared actions at which its own begin.
        self._first_action_rows: list[dict[str, int]] = []

        self._timeout = max(timeout, START_SECONDS)
        try:
            with anonymous_file() as memory:
                self._start_workers(whole, workers, memory.fileno())
                roles, specs = self._build_shards(build_shard)
                self._tables = SharedTables(memory.fileno(), specs, copies * len(roles))
            self._call_all("attach")
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):  # Too many open files, or too many processes.
                raise EnvError(
                    f"environment.workers: cannot start {workers} workers: {error}."
                ) from error
            raise
        self._timeout = timeout

        super().__init__(roles, specs, copies, whole.training_seed)
        self._clear(seed=0)

    def reset(self, seed: int) -> Step:
        self._clear(seed)
        for arena in range(self.copies):
            self._next_episode(arena)
        return self._gather(self._call_all("reset", seed))

    def apply(self, moves: Moves) -> Step:
        self._require_workers()
        for behavior, (slot, actions) in moves.items():
            shared = self._tables.actions[behavior]
            shared.continuous[: len(slot)] = actions.continuous
            shared.discrete[: len(slot)] = actions.discrete

        arguments = [(first_rows,) for first_rows in self._first_action_rows]
        return self._gather(self._call(self._workers, "step", arguments))

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        self._call_all("set_parameters", dict(values))
        super().set_parameters(values)

    def request_info(self, names: Collection[str]) -> None:
        self._call_all("request_info", names)

    def native_view(self, slot: int) -> Any:
        arena = slot // self._agents_per_arena
        return self._fetch(arena, "native_view", slot)

    def render(self, arena: int) -> Any:
        return self._fetch(arena, "render", arena)

    def close(self) -> None:
        workers = self._workers
        self._workers = []
        if hasattr(self, "_tables"):
            del self._tables  # This unmaps the shared memory.

        mid_step = any(worker.busy for worker in workers)
        seconds = HASTY_CLOSE_SECONDS if mid_step else CLOSE_SECONDS
        deadline = time.monotonic() + seconds
        # The stack stops every worker, even if a second Ctrl-C cuts the waiting short.
        with contextlib.ExitStack() as stack:
            for worker in workers:
                stack.callback(worker.stop, grace=0)
                worker.send("close")
            for worker in workers:
                worker.stop(grace=max(deadline - time.monotonic(), 0))

    def _start_workers(self, whole: Shard, count: int, memory_fd: int) -> None:
        edges = [whole.copies * number // count for number in range(count + 1)]
        for number, (first, end) in enumerate(itertools.pairwise(edges)):
            shard = attrs.evolve(whole, arenas=range(first, end))
            self._shards.append(shard)
            task = f"copy {first}" if end - first == 1 else f"copies {first} to {end - 1}"
            self._workers.append(WorkerProcess(SERVER, f"Worker {number}", task, memory_fd))

    def _build_shards(
        self, build_shard: Callable[[Shard], ArenaEnv]
    ) -> tuple[Sequence[Role], Mapping[str, BehaviorSpec]]:
        """Let each worker build its shard, and return the roles and specs that all agree on."""
        payload = pack(build_shard)
        arguments = [(payload, shard) for shard in self._shards]
        first, *others = self._call(self._workers, "build", arguments)
        if any(_without_scales(*other) != _without_scales(*first) for other in others):
            raise TrainerConfigError(
                "environment.workers: the workers' environments differ in their agents or spaces. "
                "Every copy must have the same."
            )
        return first

    def _replay_all(self, state: State, saved: Mapping[str, Agents]) -> bool:
        reports = self._call_all("replay", state)
        if None in reports:
            return False
        self._gather(reports)
        return True

    def _fetch(self, arena: int, method: str, argument: int) -> Any:
        """Get one of the env's own objects from the worker that plays `arena`."""
        pairs = zip(self._workers, self._shards, strict=False)
        owners = [worker for worker, shard in pairs if arena in shard.arenas]
        (pickled,) = self._call(owners, method, [(argument,)] * len(owners))
        return pickle.loads(pickled)

    def _require_workers(self) -> None:
        if not self._workers:
            raise EnvError("The environment's workers have stopped.")

    def _call_all(self, method: str, *arguments: Any) -> list[Any]:
        return self._call(self._workers, method, [arguments] * len(self._workers))

    def _call(
        self, workers: Sequence[WorkerProcess], method: str, arguments: Sequence[tuple[Any, ...]]
    ) -> list[Any]:
        """Run a method in these workers at once, each with its own arguments."""
        self._require_workers()
        try:
            for worker, own_arguments in zip(workers, arguments, strict=True):
                worker.send(method, *own_arguments)
            return [worker.receive(self._timeout) for worker in workers]
        except BaseException:
            self.close()
            raise

    def _gather(self, reports: Sequence[StepReport]) -> Step:
        """Join the workers' reports, with the rows that they point to, into one Step."""
        ended_spans, deciding_spans, finished_games = zip(*reports, strict=True)
        self._first_action_rows = _first_rows(deciding_spans)

        results = []
        for arena, scores, unmoved in itertools.chain.from_iterable(finished_games):
            results.append(Result(arena, scores, unmoved))
            self._next_episode(arena)

        ended = self._read(self._tables.ended, ended_spans)
        self._deciding = self._read(self._tables.deciding, deciding_spans)
        return Step(ended, dict(self._deciding), results)

    def _read(
        self, tables: Mapping[str, SharedTable], spans_by_worker: Sequence[Mapping[str, Span]]
    ) -> dict[str, Agents]:
        agents = {}
        for behavior, table in tables.items():
            spans = [own[behavior] for own in spans_by_worker if behavior in own]
            if spans:
                agents[behavior] = table.read(spans, self._slots)
        return agents


def _without_scales(roles: Sequence[Role], specs: Mapping[str, BehaviorSpec]) -> object:
    """What all workers must agree on. A scale may follow from one observation, which is random."""
    unscaled = {}
    for name, spec in specs.items():
        observations = [attrs.evolve(part, scale=1.0) for part in spec.observations]
        unscaled[name] = attrs.evolve(spec, observations=observations)
    return roles, unscaled


def _first_rows(spans_by_worker: Sequence[Mapping[str, Span]]) -> list[dict[str, int]]:
    """For each worker, by behavior: where its rows begin once all workers' rows are joined."""
    first_rows = []
    totals: Counter[str] = Counter()
    for spans in spans_by_worker:
        first_rows.append({behavior: totals[behavior] for behavior in spans})
        for behavior, (_, count, *_) in spans.items():
            totals[behavior] += count
    return first_rows
