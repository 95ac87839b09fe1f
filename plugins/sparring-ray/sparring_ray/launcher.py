"""A sweep's trials as Ray tasks."""

import contextlib
import signal

import ray
from ray.exceptions import RayError

from sparring.sweep import Trial
from sparring_ray.connection import connected, explain
from sparring_ray.plugin import LauncherSettings

SECONDS_TO_STOP = 90  # More than a trial gives itself to save.


class RayLauncher:
    def __init__(self, settings: LauncherSettings) -> None:
        self._cleanup = contextlib.ExitStack()
        self._cleanup.enter_context(connected(settings.address, local_cpus=None))
        sizes = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        self.cores = max(1, sum(sizes))
        self._largest = max(1, *sizes)
        self._task = ray.remote(
            _run
        )  # Ray starts it again if its machine is lost, and the trial resumes.
        self._running: dict[ray.ObjectRef, Trial] = {}

    def start(self, trial: Trial) -> None:
        cpus = min(
            trial.threads, self._largest
        )  # A task that fits on no machine would wait for ever.
        self._running[self._task.options(num_cpus=cpus).remote(trial)] = trial

    def poll(self) -> list[tuple[Trial, str | None]]:
        ended = []
        for task in self._wait(0):
            try:
                failure = ray.get(task)
            except RayError as error:
                failure = f"Its Ray task failed{explain(error)}"
            ended.append((self._running.pop(task), failure))
        return ended

    def close(self) -> None:
        with self._cleanup:
            for task in self._running:
                ray.cancel(task)
            self._wait(SECONDS_TO_STOP)
            self._running = {}

    def _wait(self, seconds: float) -> list[ray.ObjectRef]:
        tasks = list(self._running)
        return ray.wait(tasks, num_returns=len(tasks), timeout=seconds)[0] if tasks else []


def _run(trial: Trial) -> str | None:
    signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # A Ray that was started in the background ignores it.
    # ray.cancel only sets a flag, which Python does not read during a blocking wait unless some signal ends that.
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    try:
        return trial.run()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
