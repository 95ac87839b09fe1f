"""What `--force` deletes of a run folder, and what it spares."""

import logging
from pathlib import Path

from sparring.storage.layout import STATE_FOLDER, is_run
from sparring.storage.lock import LOCK

logger = logging.getLogger("sparring")

# An env writes here from its start: before the folder is cleared, and even if the start fails.
ENV_LOGS = "run_logs"
SWEEP_RECORD = "sweep.json"


def clear_run(run: Path) -> None:
    """Delete a run's files, but not the runs and sweeps that lie inside its folder."""
    # The state folder stays, so that the folder is still known as a run if this is cut short.
    state_folder = run / STATE_FOLDER
    state_folder.mkdir(exist_ok=True)
    spared = (state_folder, run / LOCK, run / ENV_LOGS)
    for entry in [*state_folder.iterdir(), *run.iterdir()]:
        if entry not in spared:
            _delete(entry)


def would_clear(run: Path, path: Path) -> bool:
    """Whether `clear_run` would delete `path`, or empty it if it is the run itself."""
    run = run.resolve()
    path = path.resolve()
    if not path.is_relative_to(run):
        return False
    inner = [each for each in (path, *path.parents) if run in each.parents]
    return not any(each == run / ENV_LOGS or is_separate(each) for each in inner)


def is_separate(folder: Path) -> bool:
    """Whether a folder inside a run is another run, even one that is only starting, or a sweep."""
    return is_run(folder) or (folder / LOCK).exists() or (folder / SWEEP_RECORD).is_file()


def _delete(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    if is_separate(path):
        logger.info("%s is a separate run or sweep, so --force leaves it.", path)
        return
    for entry in list(path.iterdir()):
        _delete(entry)
    if not any(path.iterdir()):
        path.rmdir()
