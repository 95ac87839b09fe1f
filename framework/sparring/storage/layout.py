"""Where things lie in a run folder, and finding them without writing anything.

The files that matter here are these:

    <run>/configuration.yaml
    <run>/<trainer>/<trainer>-<steps>.safetensors    a periodic checkpoint
    <run>/<trainer>/best.safetensors
    <run>/run_state/state-<serial>.safetensors       which checkpoints make up one save
    <run>/run_state/autosave-<serial>.safetensors    all of a save that the clock called for
"""

import logging
import re
from pathlib import Path

from sparring.config.stored_place import CONFIGURATION as CONFIGURATION
from sparring.config.stored_place import STATE_FOLDER, is_run
from sparring.errors import CheckpointError
from sparring.specs import State
from sparring.storage.checkpoint import Checkpoint, TrustedCheckpoint, read_checkpoint
from sparring.storage.container import DamagedFileError, read_state

logger = logging.getLogger("sparring")

STATE_KIND = "run state"
SUFFIX = ".safetensors"


def checkpoint_path(run: Path, name: str, steps: int) -> Path:
    """Where a trainer's periodic checkpoint belongs."""
    return _trainer_folder(run, name) / f"{name}-{steps}{SUFFIX}"


def best_checkpoint_path(run: Path, name: str) -> Path:
    """Where a trainer's best checkpoint belongs."""
    return _trainer_folder(run, name) / f"best{SUFFIX}"


def state_path(run: Path, serial: int) -> Path:
    """Where the state file of a save belongs."""
    return run / STATE_FOLDER / f"state-{serial}{SUFFIX}"


def autosave_path(run: Path, serial: int) -> Path:
    """Where the autosave belongs that follows the save with this serial."""
    return run / STATE_FOLDER / f"autosave-{serial}{SUFFIX}"


def numbered_files(folder: Path, stem: str | None = None) -> dict[int, Path]:
    """Find the files named `<stem>-<number>.safetensors`.

    Args:
        folder: Where to look. It need not exist.
        stem: What comes before the number. By default, anything that does not start with a dot.

    Returns:
        The files by number, lowest first.
    """
    if not folder.is_dir():
        return {}
    stem_pattern = "[^.].*" if stem is None else re.escape(stem)
    pattern = re.compile(f"{stem_pattern}-([0-9]+){re.escape(SUFFIX)}")

    numbered = []
    for path in folder.iterdir():
        if match := pattern.fullmatch(path.name):
            numbered.append((int(match[1]), path))
    return dict(sorted(numbered))


def state_files(run: Path) -> dict[int, Path]:
    """A run's state files by serial, oldest first."""
    return numbered_files(run / STATE_FOLDER, "state")


def autosave_files(run: Path) -> dict[int, Path]:
    """A run's autosaves by the serial of the save that each follows, oldest first."""
    return numbered_files(run / STATE_FOLDER, "autosave")


def run_of(source: str | Path) -> Path | None:
    """The run folder that is or holds `source`, or None if there is none."""
    source = Path(source).absolute()
    folder = source.parent if source.is_file() else source
    folder = folder.resolve()
    if not folder.is_dir():
        return None
    for candidate in (folder, folder.parent):
        if is_run(candidate):
            return candidate
    return None


def trainer_names(run: str | Path) -> list[str]:
    """The trainers of a run that have a checkpoint, in alphabetical order."""
    run = Path(run)
    if not run.is_dir():
        return []
    return sorted(folder.name for folder in run.iterdir() if numbered_files(folder, folder.name))


def checkpoint_files(folder: Path, name: str | None = None) -> list[Path]:
    """Find one trainer's periodic checkpoints.

    Args:
        folder: The trainer's folder, or the run's.
        name: Which of a run's trainers. It may be left out if there is only one.

    Returns:
        The files, oldest first. The list is empty if there are none.

    Raises:
        CheckpointError: The run has no trainer of this name, or has several and none was named.
    """
    own_files = numbered_files(folder, folder.resolve().name)
    if own_files:
        return list(own_files.values())

    names = trainer_names(folder)
    if not names:
        return list(numbered_files(folder).values())  # A trainer's folder that was renamed.
    if name is None:
        if len(names) > 1:
            raise CheckpointError(
                f"{folder} holds several trainers: {', '.join(names)}. Name the one that you mean."
            )
        name = names[0]
    if name not in names:
        raise CheckpointError(f"{folder} has no trainer {name!r}. It holds: {', '.join(names)}.")
    return list(numbered_files(folder / name, name).values())


def find_checkpoint(source: str | Path, name: str | None = None) -> Checkpoint:
    """Read the checkpoint in a file, or the newest undamaged one in a folder.

    Args:
        source: A checkpoint file, a trainer's folder or a run's folder.
        name: Which of a run's trainers. It may be left out if there is only one.

    Raises:
        CheckpointError: No checkpoint can be read, or `name` does not pick one trainer.
    """
    checkpoint = _newest_checkpoint(Path(source), name)
    return checkpoint if run_of(source) is None else TrustedCheckpoint.of(checkpoint)


def _newest_checkpoint(source: Path, name: str | None) -> Checkpoint:
    if not source.exists():
        raise CheckpointError(f"{source} does not exist. Give a run folder or a checkpoint file.")
    if not source.is_dir():
        return read_checkpoint(source)

    faults: list[str] = []
    for path in reversed(checkpoint_files(source, name)):
        try:
            checkpoint = read_checkpoint(path)
        except DamagedFileError as error:
            faults.append(str(error))
            continue
        if faults:
            logger.warning("%s Using %s instead.", " ".join(faults), path.name)
        return checkpoint

    if faults:
        raise CheckpointError(f"No checkpoint in {source} can be read. {faults[0]}")
    if autosave_files(source):
        raise CheckpointError(
            f"{source} holds no checkpoint yet, only an autosave. A run writes one when it stops, "
            "so stop it with Ctrl-C. If it was killed, go on with --resume first."
        )
    raise CheckpointError(f"{source} holds no checkpoint. Give a run folder or a checkpoint file.")


def read_run_state(run: str | Path) -> State | None:
    """Read what a run's trainers shared at its newest undamaged save, or None if there is none.

    This is safe while the run is going on.
    """
    for path in reversed(state_files(Path(run)).values()):
        try:
            return read_state(path, STATE_KIND)["shared"]
        except DamagedFileError as error:
            logger.warning("%s It is passed over.", error)
    return None


def _trainer_folder(run: Path, name: str) -> Path:
    if name in ("", ".", "..") or Path(name).name != name:
        raise CheckpointError(
            f"{name!r} cannot be a trainer's name, since it would leave the run folder."
        )
    return run / name
