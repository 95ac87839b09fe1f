"""Where trials run: the interface, and processes on this machine."""

import contextlib
import os
import time
from typing import Protocol

from sparring.sweep.trial import GRACE, Trial, TrialProcess


class Launcher(Protocol):
    """The sweep decides what starts when, and keeps the record. No method but `close` blocks."""

    cores: int  # In all. Unless --jobs says otherwise, as many trials are started at once as their threads fit.

    def start(self, trial: Trial) -> None:
        """Have `trial.run()` called somewhere."""

    def poll(self) -> list[tuple[Trial, str | None]]:
        """The trials that have ended since the last call, each with None or the reason why it failed."""

    def close(self) -> None:
        """Stop the trials that still run, and wait until they have ended."""


class LocalLauncher:
    def __init__(self, settings: object) -> None:
        self.cores = (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
        self._running: dict[Trial, TrialProcess] = {}

    def start(self, trial: Trial) -> None:
        self._running[trial] = TrialProcess(trial)

    def poll(self) -> list[tuple[Trial, str | None]]:
        ended = [trial for trial, process in self._running.items() if process.ended]
        return [(trial, self._running.pop(trial).wait()) for trial in ended]

    def close(self) -> None:
        processes = list(self._running.values())
        self._running = {}
        deadline = time.monotonic() + GRACE
        with contextlib.ExitStack() as stack:  # After a second Ctrl-C, all are killed at once.
            for process in processes:
                stack.callback(process.wait, 0)
                process.ask_to_stop()
            for process in processes:
                process.wait(deadline - time.monotonic())
