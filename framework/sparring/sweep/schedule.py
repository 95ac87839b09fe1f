"""Taking up a sweep where it stands, and running the trials that are not finished yet."""

import collections
import contextlib
import logging
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NoReturn

from sparring.config import Choice, RunConfig, dump_config
from sparring.config.settings.run import CheckpointSettings
from sparring.errors import InputError
from sparring.registry import Registry
from sparring.running.interrupts import StopRequest
from sparring.storage import atomic_file
from sparring.storage.lock import LOCK, FolderLock
from sparring.sweep.folder import (
    CONFIG,
    RECORD,
    SweepRecord,
    is_sweep,
    read_record,
    refuse_changed_config,
)
from sparring.sweep.grid import Setting
from sparring.sweep.launcher import Launcher
from sparring.sweep.trial import Trial, log_path

logger = logging.getLogger("sparring")

POLL_SECONDS = 0.1


class SweepInterrupted(KeyboardInterrupt):
    """A signal stopped the sweep. The command line exits with `exit_status`."""

    def __init__(self, signal_number: int, folder: Path) -> None:
        super().__init__(
            "Stopped. The same command goes on from here; "
            f"`sparring report {folder}` shows what is done."
        )
        self.exit_status = 128 + signal_number


def sweep_place(
    config: RunConfig, source: str, run_id: str | None, seed_count: int
) -> tuple[Path, list[int]]:
    """A sweep's folder and its seeds, neither of which its settings can vary.

    Unless a flag or the config gives a run ID, the folder is named after the config's file.
    """
    settings = config.checkpoint_settings
    has_run_id = run_id is not None or settings.run_id != CheckpointSettings().run_id
    name = settings.run_id if has_run_id else f"{Path(source).stem}-sweep"
    first_seed = max(0, config.env_settings.seed)
    return settings.results_dir / name, list(range(first_seed, first_seed + seed_count))


@contextlib.contextmanager
def open_sweep(
    folder: Path,
    record: SweepRecord,
    configs: Mapping[str, RunConfig],
    registry: Registry,
    retry_failed: bool = True,
) -> Iterator[None]:
    """Hold the folder's lock, take over the outcomes of earlier trials, and store the configs.

    Args:
        folder: The sweep's folder, which is made if it is missing.
        record: What the command asks for. Its `outcomes` are filled in.
        configs: Each setting's config, by the setting's name.
        registry: The installed components.
        retry_failed: Whether to forget the outcomes of the trials that did not finish.

    Raises:
        InputError: The folder cannot be written, is in use, or holds something else.
        CheckpointError: Its record cannot be read, or its trials have another config.
    """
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

        if retry_failed:
            _load_earlier_outcomes(folder, record)
        for setting in record.settings:
            refuse_changed_config(folder, setting, configs[setting.name], registry)

        write_atomically(folder / RECORD, record.to_json())
        for name, config in configs.items():
            write_atomically(folder / name / CONFIG, dump_config(config))
        yield
    finally:
        lock.release()


def pending_trials(
    folder: Path, record: SweepRecord, configs: Mapping[str, RunConfig]
) -> list[Trial]:
    """Build the trials that have no outcome yet, in the order in which they should start."""
    trials = []
    for name, setting, seed in record.trials():
        if name not in record.outcomes:
            trials.append(build_trial(folder, name, setting, seed, configs[setting.name]))
    return trials


def build_trial(folder: Path, name: str, setting: Setting, seed: int, config: RunConfig) -> Trial:
    """The trial that trains a setting's stored config with one seed, into `folder / name`."""
    config_path = (folder / setting.name / CONFIG).absolute()
    run_folder = folder / name
    # The results folder stays the config's, since `initialize_from` is looked for in it.
    run_id = run_folder.relative_to(config.checkpoint_settings.results_dir)
    arguments = (str(config_path), f"--run-id={run_id}", f"--seed={seed}")
    threads = config.torch_settings.threads or 1
    return Trial(name, threads, arguments, run_folder.absolute(), Path.cwd())


def run_trials(
    folder: Path,
    record: SweepRecord,
    trials: list[Trial],
    launcher_type: Choice,
    jobs: int | None,
    most_jobs: int,
) -> None:
    """Run trials, and store the outcome of each as it ends.

    Args:
        folder: The sweep's folder.
        record: Its record, which takes the outcomes.
        trials: The trials to run.
        launcher_type: The launcher to build, if there is anything to run.
        jobs: How many trials run at once. By default, as many as the launcher's cores allow.
        most_jobs: How many the memory allows.

    Raises:
        SweepInterrupted: A signal came before all had ended.
    """
    if not trials:
        logger.info("Every trial in %s is finished already.", folder)
        return
    total = len(record.settings) * len(record.seeds)
    done = total - len(trials)

    launcher: Launcher = launcher_type.build()
    with StopRequest() as stop, contextlib.closing(launcher):
        jobs = min(len(trials), most_jobs, jobs or _jobs_that_fit(trials, launcher.cores))
        message = "Trials to train: %d of %d, %d at a time. Their logs are in %s."
        logger.info(message, len(trials), total, jobs, folder)

        waiting = collections.deque(trials)
        running: dict[str, float] = {}  # When each was started, by its name.
        while (waiting or running) and not stop.signal_number:
            while waiting and len(running) < jobs:
                trial = waiting.popleft()
                launcher.start(trial)
                running[trial.name] = time.monotonic()

            time.sleep(POLL_SECONDS)
            for trial, error in launcher.poll():
                seconds = time.monotonic() - running.pop(trial.name)
                record.outcomes[trial.name] = error
                write_atomically(folder / RECORD, record.to_json())
                done += 1
                outcome = describe_outcome(folder / trial.name, error, seconds)
                logger.info("[%d/%d] %s %s", done, total, trial.name, outcome)

        if waiting or running:
            interrupt_sweep(stop.signal_number, folder)


def interrupt_sweep(signal_number: int, folder: Path) -> NoReturn:
    """End a sweep that has trials left. The launcher, as it closes, lets them save."""
    logger.info("Stopping: the running trials save first. Another Ctrl-C ends them at once.")
    raise SweepInterrupted(signal_number, folder)


def write_atomically(path: Path, text: str) -> None:
    """Replace a text file, so that a crash leaves either the old one or the new one."""
    with atomic_file(path) as file:
        file.write(text.encode())


def _load_earlier_outcomes(folder: Path, record: SweepRecord) -> None:
    """Take over the stored outcomes, but for those of the trials that must run again."""
    if (folder / RECORD).is_file():
        record.outcomes = read_record(folder).outcomes
    for name, _, _ in record.trials():
        if record.status(folder, name) != "finished":
            record.outcomes.pop(name, None)


def _jobs_that_fit(trials: list[Trial], cores: int) -> int:
    most_threads = max(trial.threads for trial in trials)
    return max(1, cores // most_threads)


def describe_outcome(run_folder: Path, error: str | None, seconds: float) -> str:
    """The end of a sentence that begins with the trial's name."""
    if error:
        return f"failed: {error}\n  See {log_path(run_folder)}"
    return f"took {seconds:,.0f} s."
