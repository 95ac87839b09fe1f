"""A sweep's trials as Ray tasks."""

import contextlib
import signal

import ray
from ray.exceptions import RayError

from sparring.sweep import Trial
from sparring_ray.connection import connected, explain
from sparring_ray.plugin import LauncherSettings

SECONDS_TO_STOP = 90  # This is more than a trial gives itself to save.
WAKE_SECONDS = 0.2  # How often a task looks whether it was cancelled.


class RayLauncher:
    """A `sparring.sweep.Launcher` that runs each trial as a Ray task.

    If a task's machine is lost, Ray starts the task again, and the trial resumes.

    Args:
        settings: Which Ray to use.

    Attributes:
        cores: The CPUs of all machines that were in the cluster at the start.

    Raises:
        TrainerConfigError: The Ray at the address cannot be joined.
    """

    def __init__(self, settings: LauncherSettings) -> None:
        self._cleanup = contextlib.ExitStack()
        self._cleanup.enter_context(connected(settings.address, local_cpus=None))
        live_nodes = [node for node in ray.nodes() if node["Alive"]]
        node_cpus = [int(node["Resources"].get("CPU", 0)) for node in live_nodes]
        self.cores = max(1, sum(node_cpus))
        self._most_cpus = max(1, *node_cpus)
        self._remote_function = ray.remote(_run_trial)
        self._running: dict[ray.ObjectRef, Trial] = {}

    def start(self, trial: Trial) -> None:
        """Submit a trial, which reserves a CPU for each of its threads."""
        # A task that fits on no machine would wait for ever.
        cpus = min(trial.threads, self._most_cpus)
        task = self._remote_function.options(num_cpus=cpus).remote(trial)
        self._running[task] = trial

    def poll(self) -> list[tuple[Trial, str | None]]:
        """Return the trials that have ended since the last call, each with its error or None."""
        ended = []
        for task in self._wait(0):
            try:
                failure = ray.get(task)
            except RayError as error:
                failure = f"Its Ray task failed{explain(error)}"
            ended.append((self._running.pop(task), failure))
        return ended

    def close(self) -> None:
        """Cancel the running trials, wait for them to save, and leave Ray."""
        with self._cleanup:
            for task in self._running:
                ray.cancel(task)
            self._wait(SECONDS_TO_STOP)
            self._running = {}

    def _wait(self, seconds: float) -> list[ray.ObjectRef]:
        """Wait up to `seconds` for all tasks, and return those that have ended."""
        tasks = list(self._running)
        if not tasks:
            return []
        ended, _ = ray.wait(tasks, num_returns=len(tasks), timeout=seconds)
        return ended


def _run_trial(trial: Trial) -> str | None:
    """Run a trial so that `ray.cancel` reaches it as a KeyboardInterrupt, on which it saves."""
    # A Ray that was started in the background ignores SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # ray.cancel only sets a flag. Python does not read it during a blocking wait unless a signal
    # ends that wait, so a timer keeps sending one.
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, WAKE_SECONDS, WAKE_SECONDS)
    try:
        return trial.run()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
