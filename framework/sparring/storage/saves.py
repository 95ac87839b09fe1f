"""The saves of a run folder: what one consists of, and reading it.

A *save* is what a run can resume from: a checkpoint for each trainer, and a state file. The state
file holds what the trainers share and a *manifest*, which names their checkpoints. A save counts
once its state file exists. Saves have serial numbers from 1.

An *autosave* is one file, which holds the checkpoints themselves, so that nothing but a resume ever
finds them. It has the serial and the manifest of the save that it follows, or 0 and none.
"""

import contextlib
from pathlib import Path
from typing import NamedTuple, TypeAlias

import attrs

from sparring.errors import CheckpointError
from sparring.specs import State
from sparring.storage.checkpoint import KIND, Checkpoint
from sparring.storage.container import DamagedFileError, read_state, read_with_checksum
from sparring.storage.layout import STATE_KIND, autosave_files, checkpoint_path, state_files

STAGED = ".staged"

# For each trainer in a save, its steps and the checksum of its checkpoint.
Manifest: TypeAlias = dict[str, tuple[int, str]]


@attrs.frozen
class Save:
    """What a state file says of its save.

    Attributes:
        manifest: Its checkpoints.
        mid_round: Whether a fault cut its round short. Any other save is called whole.
    """

    manifest: Manifest = attrs.Factory(dict)
    mid_round: bool = False

    @classmethod
    def from_state(cls, state: State) -> "Save":
        return cls(state["trainers"], state.get("mid_round", False))

    def files(self) -> set[tuple[str, int]]:
        """The trainer and the steps of each checkpoint."""
        return {(name, steps) for name, (steps, _) in self.manifest.items()}


class SaveFile(NamedTuple):
    """A state file or an autosave. Of two, the newer is the greater."""

    serial: int
    is_autosave: bool
    path: Path


def save_files(run: Path) -> list[SaveFile]:
    """A run's state files and autosaves, oldest first."""
    states = [SaveFile(serial, False, path) for serial, path in state_files(run).items()]
    autosaves = [SaveFile(serial, True, path) for serial, path in autosave_files(run).items()]
    return sorted(states + autosaves)


def staged_path(checkpoint: Path) -> Path:
    """Where a checkpoint waits for its state file.

    So a save that is cut short shows no weights, and weights without a state file are a sure sign
    that the state file was lost.
    """
    return checkpoint.with_name(f".{checkpoint.name}{STAGED}")


def read_save(run: Path, file: SaveFile) -> tuple[Save, dict[str, Checkpoint], State]:
    """Read a save, with its checkpoints by trainer and its shared state.

    Raises:
        DamagedFileError: One of its files is missing or damaged.
    """
    state = read_state(file.path, STATE_KIND)
    save = Save.from_state(state)
    if not file.is_autosave:
        checkpoints = {name: _read_listed(run, name, save.manifest) for name in save.manifest}
        return save, checkpoints, state["shared"]

    checkpoints = {name: Checkpoint(**fields) for name, fields in state["checkpoints"].items()}
    manifest = dict(save.manifest)
    for name, checkpoint in checkpoints.items():
        if (name, checkpoint.steps) not in save.files():
            continue
        # The next save may reuse this file, so it must be written again if it is damaged.
        try:
            _read_listed(run, name, manifest)
        except DamagedFileError:
            del manifest[name]
    return Save(manifest), checkpoints, state["shared"]


def describe_save(state_file: Path) -> Save:
    """A state file that cannot be read is taken to name no checkpoints, and not to be whole."""
    with contextlib.suppress(CheckpointError):
        return Save.from_state(read_state(state_file, STATE_KIND))
    return Save(mid_round=True)


def _read_listed(run: Path, name: str, manifest: Manifest) -> Checkpoint:
    steps, saved_checksum = manifest[name]
    path = checkpoint_path(run, name, steps)
    if not path.exists() and staged_path(path).exists():
        path = staged_path(path)
    fields, checksum = read_with_checksum(path, KIND)
    if checksum != saved_checksum:
        raise DamagedFileError(f"{path} is not the file that this run saved.")
    return Checkpoint(**fields)
