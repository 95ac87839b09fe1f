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
from sparring_ray.worker import RolloutWorker

logger = logging.getLogger("sparring")

# An actor that lasts this many rounds does not keep dying, so its predecessors no longer count.
STABLE_ROUNDS = 100
SECONDS_TO_CLOSE = 30


@attrs.define(eq=False)
class ManagedActor:
    """One numbered Ray actor. When it is lost, its replacement takes over this record.

    Attributes:
        index: Its number in the pool.
        handle: Ray's handle, or None while there is no actor.
        pending_open: The reference to the answer of `RolloutWorker.open`, until that has come.
        versions: The version of each player that the actor holds, by name.
        tick: Its Collector's count of env steps, as of its last round.
        rounds: How many rounds the present actor has played.
        losses: How many actors of this number were lost in a row.
    """

    index: int
    handle: Any = None
    pending_open: Any = None
    versions: dict[str, bytes] = attrs.field(factory=dict)
    tick: int = 0
    rounds: int = 0
    losses: int = 0

    @property
    def is_ready(self) -> bool:
        """Whether it has built its env, and can be called."""
        return self.handle is not None and self.pending_open is None

    def kill(self) -> None:
        """End the actor's process."""
        ray.kill(self.handle)
        self.handle = None
        self.pending_open = None


class RayActorPool:
    """Keeps a fixed number of actors running.

    A failure that must end the run is only noted where it happens, and `admit_replacements` raises
    it at the start of the next round. Saving a run therefore never fails for a lost actor.

    Args:
        settings: How many actors there are, and how long each may take.
        context: What each actor builds its Collector from.

    Attributes:
        actors: All of them in the order of their numbers, whether ready or not.
    """

    def __init__(self, settings: CollectorSettings, context: CollectorContext) -> None:
        self.settings = settings
        self.actors = [ManagedActor(index) for index in range(settings.actors)]
        self._context = context
        self._remote_class = ray.remote(num_cpus=settings.cpus)(RolloutWorker)
        self._failure: SparringError | None = None
        self._last_loss_time = 0.0
        self._last_loss_message = ""

    @property
    def ready(self) -> list[ManagedActor]:
        """The actors that can be called."""
        return [actor for actor in self.actors if actor.is_ready]

    def start(self) -> list[State]:
        """Start all actors and wait for them.

        Returns:
            Each actor's description of its env, in the order of their numbers.

        Raises:
            TrainerConfigError: An actor cannot build its env from the config.
            EnvError: An actor failed to start for another reason.
            SparringError: Some have not started within the timeout.
        """
        settings = self.settings
        needed = settings.actors * settings.cpus
        present = ray.cluster_resources().get("CPU", 0)
        if present < needed:
            message = "The actors need %g CPUs and the cluster has %g. Waiting for more."
            logger.warning(message, needed, present)
        for actor in self.actors:
            self._launch(actor)

        deadline = time.monotonic() + settings.timeout
        descriptions: dict[int, State] = {}
        while starting := self._starting():
            seconds_left = max(0, deadline - time.monotonic())
            answered, _ = ray.wait(list(starting), timeout=seconds_left)
            if not answered:
                raise SparringError(
                    f"Only {len(descriptions)} of {settings.actors} Ray actors have started after "
                    f"{settings.timeout:g} s. They need {needed:g} free CPUs. "
                    "Lower collector.actors or .cpus, or raise collector.timeout."
                )
            actor = starting[answered[0]]
            try:
                descriptions[actor.index] = _finish_opening(actor)
            except RayError as error:
                error_type = TrainerConfigError if _is_input_error(error) else EnvError
                raise error_type(f"Ray actor {actor.index} cannot start{explain(error)}") from error
        return [descriptions[actor.index] for actor in self.actors]

    def admit_replacements(self) -> list[State]:
        """Put the replacements that have started to use. Call it before each round.

        Returns:
            Their descriptions of the env.

        Raises:
            TrainerConfigError: An actor has met a fault in the config.
            EnvError: An actor was lost too often, or none has been left for the timeout.
        """
        descriptions = []
        if self._failure is None:
            descriptions = self._poll_starting()
        if self._failure is not None:  # The poll may have found one, too.
            raise self._failure

        timeout = self.settings.timeout
        if not self.ready and time.monotonic() - self._last_loss_time > timeout:
            raise EnvError(
                f"No Ray actor is left, and none has started in {timeout:g} s. "
                f"{self._last_loss_message}"
            )
        return descriptions

    def call_all(
        self, method: str, arguments: Callable[[ManagedActor], Sequence[Any]] = lambda _: ()
    ) -> dict[ManagedActor, Any]:
        """Call a method on all ready actors at once. One that fails or is late counts as lost.

        Args:
            method: The name of a method of `RolloutWorker`.
            arguments: Gives the arguments for one actor.

        Returns:
            The answers of the actors that were not lost, in the order of their numbers.
        """
        calls = {}
        for actor in self.ready:
            calls[actor] = getattr(actor.handle, method).remote(*arguments(actor))
        if not calls:
            return {}

        timeout = self.settings.timeout
        _, late = ray.wait(list(calls.values()), num_returns=len(calls), timeout=timeout)
        late_calls = set(late)
        answers = {}
        for actor, call in calls.items():
            if call in late_calls:
                cause = f": it gave no answer in {timeout:g} s (collector.timeout)."
                self._handle_loss(actor, cause)
                continue
            try:
                answers[actor] = ray.get(call, timeout=timeout)
            except RayError as error:
                self._handle_loss(actor, explain(error), _is_input_error(error))
        return answers

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None:
        """Give new environment parameters to all actors, and to any that replace them later."""
        self._context = attrs.evolve(self._context, samplers=samplers)
        # An actor that is still starting was given the old ones, so it starts over.
        for actor in self._starting().values():
            actor.kill()
            self._launch(actor)
        self.call_all("set_parameters", lambda _: [samplers])

    def close(self) -> None:
        """Give the actors some time to close their envs, and then end them."""
        with contextlib.suppress(RayError):
            calls = [actor.handle.close.remote() for actor in self.ready]
            if calls:
                ray.wait(calls, num_returns=len(calls), timeout=SECONDS_TO_CLOSE)
        for actor in self.actors:
            if actor.handle is not None:
                actor.kill()

    def _launch(self, actor: ManagedActor) -> None:
        """Start a new Ray actor for this record, without waiting for it."""
        actor.handle = self._remote_class.remote()
        actor.versions = {}
        actor.rounds = 0
        threads = max(1, int(self.settings.cpus))
        actor.pending_open = actor.handle.open.remote(
            self._context, actor.index, actor.tick, threads, str(Path.cwd())
        )

    def _starting(self) -> dict[ray.ObjectRef, ManagedActor]:
        """The actors that are building their envs, by the reference to their answer."""
        starting = [actor for actor in self.actors if actor.pending_open is not None]
        return {actor.pending_open: actor for actor in starting}

    def _poll_starting(self) -> list[State]:
        """Take the answers of the replacements that have started, and return their descriptions."""
        starting = self._starting()
        if not starting:
            return []
        # Even with no actor left the wait is short, so that the loop gets to see a signal.
        seconds = 0 if self.ready else 1
        answered, _ = ray.wait(list(starting), num_returns=len(starting), timeout=seconds)

        descriptions = []
        for reference in answered:
            actor = starting[reference]
            try:
                descriptions.append(_finish_opening(actor))
                logger.info("Ray actor %d is replaced.", actor.index)
            except RayError as error:
                self._handle_loss(actor, explain(error), _is_input_error(error))
        return descriptions

    def _handle_loss(self, actor: ManagedActor, cause: str, is_input_error: bool = False) -> None:
        """Replace a lost actor, or note why the run must end. `cause` ends a sentence."""
        actor.kill()
        if actor.rounds >= STABLE_ROUNDS:
            actor.losses = 0
        actor.losses += 1
        # With a later tick, no row of the replacement can be taken for one of the lost actor's.
        actor.tick += 1

        name = f"Ray actor {actor.index}"
        if is_input_error:  # A replacement would meet it too.
            self._failure = TrainerConfigError(f"{name} failed{cause}")
        elif actor.losses > self.settings.max_restarts:
            self._failure = EnvError(
                f"{name} is not replaced again, since collector.max_restarts is "
                f"{self.settings.max_restarts}. It was lost{cause}"
            )
        else:
            self._last_loss_time = time.monotonic()
            self._last_loss_message = f"{name} was lost{cause}"
            message = "%s Its running episodes are dropped, and another actor is started."
            logger.warning(message, self._last_loss_message)
            self._launch(actor)


def _finish_opening(actor: ManagedActor) -> State:
    """Take the answer of `RolloutWorker.open`, which makes the actor ready unless it raises."""
    description = ray.get(actor.pending_open)
    actor.pending_open = None
    return description


def _is_input_error(error: RayError) -> bool:
    return isinstance(error, RayTaskError) and isinstance(error.cause, InputError)
