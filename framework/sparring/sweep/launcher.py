"""Where trials run: the interface, and processes on this machine."""

import contextlib
import time
from typing import Protocol

from sparring.cores import usable_cores
from sparring.sweep.trial import GRACE_SECONDS, Trial, TrialProcess


class Launcher(Protocol):
    """Runs a sweep's trials somewhere. The sweep decides what starts when, and keeps the record.

    Register one with `registry.sweep_launcher`. Its target is called with its settings.

    Attributes:
        cores: How many CPUs there are in all. Unless `--jobs` says otherwise, the sweep runs as
            many trials at once as their threads fit into these.
    """

    cores: int

    def start(self, trial: Trial) -> None:
        """Have `trial.run()` called somewhere, and return at once.

        Args:
            trial: The trial to run.
        """

    def poll(self) -> list[tuple[Trial, str | None]]:
        """Report the trials that have ended since the last call, without waiting for any.

        Returns:
            Each such trial, with None if it finished, or else with the reason why it failed.
        """

    def close(self) -> None:
        """Stop the trials that still run, and wait until they have ended. It is always called."""


class LocalLauncher:
    """Runs each trial as a child process."""

    def __init__(self, settings: object) -> None:
        self.cores = usable_cores()
        self._running: dict[Trial, TrialProcess] = {}

    def start(self, trial: Trial) -> None:
        self._running[trial] = TrialProcess(trial)

    def poll(self) -> list[tuple[Trial, str | None]]:
        ended = [trial for trial, process in self._running.items() if process.ended]
        outcomes = []
        for trial in ended:
            process = self._running.pop(trial)
            outcomes.append((trial, process.wait()))
        return outcomes

    def close(self) -> None:
        processes = list(self._running.values())
        self._running = {}
        deadline = time.monotonic() + GRACE_SECONDS
        with contextlib.ExitStack() as stack:
            for process in processes:
                # If a second Ctrl-C ends the waiting below, these callbacks kill all at once.
                stack.callback(process.wait, 0)
                process.ask_to_stop()
            for process in processes:
                process.wait(deadline - time.monotonic())
