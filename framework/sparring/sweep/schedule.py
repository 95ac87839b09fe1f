"""Running the trials that are not finished yet."""

import collections
import contextlib
import logging
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from sparring.config import Choice, RunConfig, dump_config
from sparring.errors import InputError
from sparring.registry import Registry
from sparring.running.interrupts import StopRequest
from sparring.storage import atomic_file
from sparring.storage.lock import LOCK, FolderLock
from sparring.sweep.folder import (
    CONFIG,
    RECORD,
    Record,
    is_sweep,
    read_record,
    refuse_changed_config,
)
from sparring.sweep.launcher import Launcher
from sparring.sweep.trial import Trial, log_path

logger = logging.getLogger("sparring")

POLL_SECONDS = 0.1


class Stopped(KeyboardInterrupt):
    def __init__(self, signal_number: int, folder: Path) -> None:
        super().__init__(
            f"Stopped. The same command goes on from here; `sparring report {folder}` shows what is done."
        )
        self.exit_status = 128 + signal_number


@contextlib.contextmanager
def opened(
    folder: Path, record: Record, configs: Mapping[str, RunConfig], registry: Registry
) -> Iterator[None]:
    """Lock the folder, take over the outcomes of earlier trials, and store each setting's config."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FolderLock(folder)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another --results-dir."
        ) from error
    try:
        if not is_sweep(folder) and any(entry.name != LOCK for entry in folder.iterdir()):
            raise InputError(f"{folder} holds files that are not a sweep. Choose another --run-id.")
        if (folder / RECORD).is_file():
            record.outcomes = read_record(folder).outcomes
        for setting in record.settings:
            refuse_changed_config(folder, setting, configs[setting.name], registry)
        for name, _, _ in record.trials():
            if record.status(folder, name) != "finished":
                record.outcomes.pop(name, None)
        store(folder / RECORD, record.to_json())
        for name, config in configs.items():
            store(folder / name / CONFIG, dump_config(config))
        yield
    finally:
        lock.release()


def run_trials(
    folder: Path, record: Record, configs: Mapping[str, RunConfig], choice: Choice, jobs: int | None
) -> None:
    waiting = collections.deque(
        _trial(folder, name, setting.name, seed, configs[setting.name])
        for name, setting, seed in record.trials()
        if name not in record.outcomes
    )
    total = len(record.settings) * len(record.seeds)
    done = total - len(waiting)
    if not waiting:
        logger.info("Every trial in %s is finished already.", folder)
        return
    launcher: Launcher = choice.build()
    with StopRequest() as stop, contextlib.closing(launcher):
        jobs = min(
            len(waiting), jobs or max(1, launcher.cores // max(trial.threads for trial in waiting))
        )
        logger.info(
            "Trials to train: %d of %d, %d at a time. Their logs are in %s.",
            len(waiting),
            total,
            jobs,
            folder,
        )
        started: dict[str, float] = {}
        while (waiting or started) and not stop.signal_number:
            while waiting and len(started) < jobs:
                launcher.start(trial := waiting.popleft())
                started[trial.name] = time.monotonic()
            time.sleep(POLL_SECONDS)
            for trial, error in launcher.poll():
                seconds = time.monotonic() - started.pop(trial.name)
                record.outcomes[trial.name] = error
                store(folder / RECORD, record.to_json())
                done += 1
                what = (
                    f"failed: {error}\n  See {log_path(folder / trial.name)}"
                    if error
                    else f"took {seconds:,.0f} s."
                )
                logger.info("[%d/%d] %s %s", done, total, trial.name, what)
        if waiting or started:
            logger.info(
                "Stopping: the running trials save first. Another Ctrl-C ends them at once."
            )
            raise Stopped(stop.signal_number, folder)


def store(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def _trial(folder: Path, name: str, setting: str, seed: int, config: RunConfig) -> Trial:
    # The results folder stays the config's, since `initialize_from` is looked for in it.
    run_id = (folder / name).relative_to(config.checkpoint_settings.results_dir)
    arguments = (
        str((folder / setting / CONFIG).absolute()),
        f"--run-id={run_id}",
        f"--seed={seed}",
    )
    return Trial(
        name, config.torch_settings.threads or 1, arguments, (folder / name).absolute(), Path.cwd()
    )
