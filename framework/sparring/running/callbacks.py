"""The functions through which a program watches its run, and stops or saves it."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from sparring.errors import InputError, SparringError
from sparring.running.checkpointing import Checkpointer
from sparring.stats import Summary
from sparring.storage.layout import checkpoint_files
from sparring.training import Trainer


class TrainingEvent:
    """What a callback is given at each summary, which comes every `summary_freq` steps.

    It comes between two rounds, so a save from it resumes exactly. The run builds it.

    Args:
        summary: The statistics of the period that has ended.
        callbacks: What calls the callbacks.

    Attributes:
        trainer: The trainer whose summary it is. Its `name` tells several apart.
        steps: That trainer's step count.
        metrics: The summary's values by tag, such as `Environment/Cumulative Reward`. A tag is
            absent if nothing was measured for it in this period, as when no episode ended.
    """

    def __init__(self, summary: Summary, callbacks: "Callbacks") -> None:
        self.trainer: Trainer = callbacks.session.trainers[summary.trainer]
        self.steps: int = summary.step
        self.metrics: Mapping[str, float] = dict(summary.values)
        self._callbacks = callbacks

    def __repr__(self) -> str:
        return f"TrainingEvent(trainer={self.trainer.name!r}, steps={self.steps})"

    def stop(self) -> None:
        """End the run once the callbacks have been called. It is saved, and `train` returns."""
        self._require_present("stop")
        self._callbacks.session.stop("A callback has stopped the run")

    def save(self) -> Path:
        """Save the run now. The checkpoint counts among the newest `keep_checkpoints`.

        Returns:
            The file of this trainer's checkpoint, which `evaluate` and `load_agent` take.
        """
        self._require_present("save")
        return self._callbacks.save(self.trainer.name)

    def _require_present(self, method: str) -> None:
        if self._callbacks.event is not self:
            raise SparringError(f"An event's {method}() works only while its callback is running.")


Callback: TypeAlias = Callable[[TrainingEvent], object]


class Callbacks:
    """Calls a run's callbacks.

    Attributes:
        session: The run's live parts.
        event: The event that is being handled. It stays set if a callback raises.
    """

    def __init__(self, functions: Sequence[Callback], checkpointer: Checkpointer) -> None:
        self.session = checkpointer.session
        self.event: TrainingEvent | None = None
        self._functions = functions
        self._checkpointer = checkpointer
        self._is_saved = False

    def notify(self, summaries: Iterable[Summary], is_saved: bool = False) -> None:
        """Call each function with each summary. `is_saved` says that the run is saved as it is."""
        if not self._functions:
            return
        self._is_saved = is_saved
        for summary in summaries:
            self.event = TrainingEvent(summary, self)
            for function in self._functions:
                function(self.event)
        self.event = None

    def save(self, trainer: str) -> Path:
        """Save the run, and return the file of that trainer's checkpoint."""
        if not self._is_saved:
            self._checkpointer.save()
        return checkpoint_files(self._checkpointer.folder.path / trainer)[-1]


def checked_callbacks(callbacks: Any) -> list[Callback]:
    """Return `train`'s argument as a list, or raise `InputError` before anything is trained."""
    if callbacks is None:
        return []
    is_several = isinstance(callbacks, Iterable) and not isinstance(callbacks, str)
    functions = list(callbacks) if is_several else [callbacks]
    for function in functions:
        if problem := _why_no_callback(function):
            raise InputError(
                f"callbacks: {problem}. A callback is a function that takes one argument, the "
                "event, as in `def report(event): print(event.steps, event.metrics)`."
            )
    return functions


def _why_no_callback(function: Any) -> str | None:
    name = getattr(function, "__name__", type(function).__name__)
    if hasattr(function, "on_step"):
        return f"{name} is a callback of Stable-Baselines3"
    if isinstance(function, type):
        return f"{name} is a class, where an instance of it may be meant"
    if not callable(function):
        return f"an object of the type {type(function).__name__} cannot be called"
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        return f"{name} is a coroutine or a generator, so calling it would not run it"
    try:
        inspect.signature(function).bind("event")
    except TypeError:
        return f"{name} takes ({', '.join(inspect.signature(function).parameters)})"
    except ValueError:  # A built-in function need not tell its signature.
        pass
    return None
