"""Where things lie in a run folder, and finding them without writing anything."""

import logging
import re
from pathlib import Path

from sparring.errors import CheckpointError
from sparring.specs import State
from sparring.storage.checkpoint import Checkpoint, read_checkpoint
from sparring.storage.container import DamagedFileError, read_state

logger = logging.getLogger("sparring")

CONFIGURATION = "configuration.yaml"
STATE_FOLDER = "run_state"
STATE_KIND = "run state"
SUFFIX = ".safetensors"


def trainer_folder(run: Path, name: str) -> Path:
    if name in ("", ".", "..") or Path(name).name != name:
        raise CheckpointError(
            f"{name!r} cannot be a trainer's name, since it would leave the run folder."
        )
    return run / name


def checkpoint_path(run: Path, name: str, steps: int) -> Path:
    return trainer_folder(run, name) / f"{name}-{steps}{SUFFIX}"


def numbered_files(folder: Path, stem: str | None = None) -> dict[int, Path]:
    """The files `<stem>-<number>.safetensors` by number, oldest first. Without `stem`, any stem counts."""
    pattern = re.compile(
        f"{'[^.].*' if stem is None else re.escape(stem)}-([0-9]+){re.escape(SUFFIX)}"
    )
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return dict(
        sorted((int(match[1]), path) for path in paths if (match := pattern.fullmatch(path.name)))
    )


def state_files(run: Path) -> dict[int, Path]:
    return numbered_files(run / STATE_FOLDER, "state")


def is_run(folder: Path) -> bool:
    """A file called configuration.yaml is not proof enough: --force deletes what passes this test."""
    logged = (folder / CONFIGURATION).is_file() and (folder / "metrics.jsonl").is_file()
    return logged or (folder / STATE_FOLDER).is_dir()


def run_of(source: str | Path) -> Path | None:
    """The run folder that is or holds `source`."""
    source = Path(source).absolute()
    folder = (source.parent if source.is_file() else source).resolve()
    return next((run for run in (folder, folder.parent) if folder.is_dir() and is_run(run)), None)


def trainer_names(run: str | Path) -> list[str]:
    """The trainers of a run that have a checkpoint."""
    folders = Path(run).iterdir() if Path(run).is_dir() else ()
    return sorted(folder.name for folder in folders if numbered_files(folder, folder.name))


def checkpoint_files(folder: Path, name: str | None = None) -> list[Path]:
    """One trainer's periodic checkpoints, oldest first, given its folder or the run's. Empty if there are none."""
    if own := numbered_files(folder, folder.resolve().name):
        return list(own.values())
    names = trainer_names(folder)
    if not names:
        return list(numbered_files(folder).values())  # A trainer's folder that was renamed.
    if name is None and len(names) > 1:
        raise CheckpointError(
            f"{folder} holds several trainers: {', '.join(names)}. Name the one that you mean."
        )
    if name is not None and name not in names:
        raise CheckpointError(f"{folder} has no trainer {name!r}. It holds: {', '.join(names)}.")
    name = name or names[0]
    return list(numbered_files(folder / name, name).values())


def find_checkpoint(source: str | Path, name: str | None = None) -> Checkpoint:
    """The checkpoint in a file, or the newest sound one in a trainer's or a run's folder."""
    source = Path(source)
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
    raise CheckpointError(f"{source} holds no checkpoint. Give a run folder or a checkpoint file.")


def read_run_state(run: str | Path) -> State | None:
    """What the trainers of a run shared at its newest sound save. Safe while the run is going on."""
    for path in reversed(state_files(Path(run)).values()):
        try:
            return read_state(path, STATE_KIND)["shared"]
        except DamagedFileError as error:
            logger.warning("%s It is passed over.", error)
    return None
