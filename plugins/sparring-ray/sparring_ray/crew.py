"""The Ray actors of one run: starting them, calling them, and replacing the lost."""

import contextlib
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import ray
from ray.exceptions import RayError, RayTaskError

from sparring.config import Sampler
from sparring.errors import EnvError, InputError, SparringError, TrainerConfigError
from sparring.specs import State
from sparring.training import CollectorContext
from sparring_ray.connection import explain
from sparring_ray.plugin import CollectorSettings
from sparring_ray.worker import Worker

logger = logging.getLogger("sparring")

# An actor that lasts this many rounds is not one that keeps dying, and its predecessors' deaths are forgotten.
PROBATION = 100
SECONDS_TO_CLOSE = 30


@attrs.define(eq=False)
class Member:
    """One place in the crew, and the actor that holds it now."""

    index: int
    actor: Any = None
    opening: Any = None  # The answer of `Worker.open`, until it has come.
    versions: dict[str, bytes] = attrs.field(factory=dict)  # Of the players that the actor holds.
    tick: int = 0
    rounds: int = 0
    losses: int = 0


class Crew:
    """A failure is only noted where it happens, and `muster` raises it, so that saving a run never fails for one."""

    def __init__(self, settings: CollectorSettings, context: CollectorContext) -> None:
        self.settings = settings
        self._context = context
        self.members = [Member(index) for index in range(settings.actors)]
        self._remote = ray.remote(num_cpus=settings.cpus)(Worker)
        self._failure: SparringError | None = None
        self._last_loss = (0.0, "")  # When, and why.

    @property
    def ready(self) -> list[Member]:
        return [
            member for member in self.members if member.actor is not None and member.opening is None
        ]

    def start(self) -> list[State]:
        """Wait for all actors, and return their descriptions of the env."""
        settings = self.settings
        needed = settings.actors * settings.cpus
        free = ray.cluster_resources().get("CPU", 0)
        if free < needed:
            logger.warning(
                "The actors need %g CPUs and the cluster has %g. Waiting for more.", needed, free
            )
        for member in self.members:
            self._hire(member)
        deadline = time.monotonic() + settings.timeout
        found: dict[int, Any] = {}
        while waiting := {
            member.opening: member for member in self.members if member.opening is not None
        }:
            done, _ = ray.wait(list(waiting), timeout=max(0, deadline - time.monotonic()))
            if not done:
                raise SparringError(
                    f"Only {len(found)} of {settings.actors} Ray actors have started after {settings.timeout:g} s. "
                    f"They need {needed:g} free CPUs. Lower collector.actors or .cpus, or raise collector.timeout."
                )
            member = waiting[done[0]]
            try:
                found[member.index] = ray.get(member.opening)
                member.opening = None
            except RayError as error:
                kind = TrainerConfigError if _is_input_error(error) else EnvError
                raise kind(f"Ray actor {member.index} cannot start{explain(error)}") from error
        return [found[index] for index in sorted(found)]

    def muster(self) -> list[State]:
        """Let in the replacements that are ready, and return their descriptions of the env."""
        found = []
        waiting = {member.opening: member for member in self.members if member.opening is not None}
        if waiting and self._failure is None:
            # Even with nobody left the wait is short, so that the loop gets to see a signal.
            for answer in ray.wait(
                list(waiting), num_returns=len(waiting), timeout=0 if self.ready else 1
            )[0]:
                member = waiting[answer]
                try:
                    found.append(ray.get(answer))
                    member.opening = None
                    logger.info("Ray actor %d is replaced.", member.index)
                except RayError as error:
                    self._lose(member, explain(error), _is_input_error(error))
        if self._failure is not None:
            raise self._failure
        when, why = self._last_loss
        if not self.ready and time.monotonic() - when > self.settings.timeout:
            raise EnvError(
                f"No Ray actor is left, and none has started in {self.settings.timeout:g} s. {why}"
            )
        return found

    def ask(
        self, method: str, arguments: Callable[[Member], Sequence[Any]] = lambda _: ()
    ) -> dict[Member, Any]:
        """Call all ready actors at once. The answers come in the members' order, without those of the lost."""
        calls = {
            member: getattr(member.actor, method).remote(*arguments(member))
            for member in self.ready
        }
        timeout = self.settings.timeout
        answers = {}
        late = (
            set(ray.wait(list(calls.values()), num_returns=len(calls), timeout=timeout)[1])
            if calls
            else set()
        )
        for member, call in calls.items():
            if call in late:
                self._lose(member, f": it gave no answer in {timeout:g} s (collector.timeout).")
                continue
            try:
                answers[member] = ray.get(call, timeout=timeout)
            except RayError as error:
                self._lose(member, explain(error), _is_input_error(error))
        return answers

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None:
        self._context = attrs.evolve(self._context, samplers=samplers)
        for member in self.members:
            if member.opening is not None:  # It was given the old ones.
                ray.kill(member.actor)
                self._hire(member)
        self.ask("set_parameters", lambda _: [samplers])

    def close(self) -> None:
        with contextlib.suppress(RayError):
            if calls := [member.actor.close.remote() for member in self.ready]:
                ray.wait(calls, num_returns=len(calls), timeout=SECONDS_TO_CLOSE)
        for member in self.members:
            if member.actor is not None:
                ray.kill(member.actor)
                member.actor = member.opening = None

    def _hire(self, member: Member) -> None:
        member.actor = self._remote.remote()
        member.versions = {}
        member.rounds = 0
        threads = max(1, int(self.settings.cpus))
        member.opening = member.actor.open.remote(
            self._context, member.index, member.tick, threads, str(Path.cwd())
        )

    def _lose(self, member: Member, cause: str, is_input_error: bool = False) -> None:
        ray.kill(member.actor)
        member.actor = member.opening = None
        member.losses = 1 if member.rounds >= PROBATION else member.losses + 1
        member.tick += 1
        name = f"Ray actor {member.index}"
        if is_input_error:  # Another actor would meet it too.
            self._failure = TrainerConfigError(f"{name} failed{cause}")
        elif member.losses > self.settings.max_restarts:
            limit = f"collector.max_restarts is {self.settings.max_restarts}"
            self._failure = EnvError(
                f"{name} is not replaced again, since {limit}. It was lost{cause}"
            )
        else:
            self._last_loss = time.monotonic(), f"{name} was lost{cause}"
            logger.warning(
                "%s Its running episodes are dropped, and another actor is started.",
                self._last_loss[1],
            )
            self._hire(member)


def _is_input_error(error: RayError) -> bool:
    return isinstance(error, RayTaskError) and isinstance(error.cause, InputError)
