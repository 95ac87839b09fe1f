"""The folder that a run writes to: its lock, its saves and their pruning.

A *save* is a set of files that a run can resume from: a checkpoint for each trainer, and a state
file. The state file holds what the trainers share and a *manifest*, which names their checkpoints.
It is written last, so a save that was cut short does not count. Saves have serial numbers from 1.
"""

import contextlib
import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self, TypeAlias

from sparring.errors import CheckpointError, InputError
from sparring.specs import State
from sparring.storage.atomic import PARTIAL, atomic_file
from sparring.storage.checkpoint import KIND, Checkpoint, check_finite, write_checkpoint
from sparring.storage.container import DamagedFileError, read_state, read_with_checksum, write_state
from sparring.storage.layout import (
    CONFIGURATION,
    STATE_FOLDER,
    STATE_KIND,
    best_checkpoint_path,
    checkpoint_path,
    is_run,
    numbered_files,
    state_files,
    state_path,
    trainer_names,
)
from sparring.storage.lock import LOCK, FolderLock

logger = logging.getLogger("sparring")

KEPT_STATES = 5
SET_ASIDE = "set_aside"
# An env writes here from its start: before the folder is cleared, and even if the start fails.
ENV_LOGS = "run_logs"

# For each trainer in a save, its steps and the checksum of its checkpoint.
Manifest: TypeAlias = dict[str, tuple[int, str]]


class RunFolder:
    """A run folder, which is locked until it is closed. Get one from `RunFolder.open`.

    Attributes:
        path: The folder.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._may_clear = False
        self._serial = 0  # The save that this run last made or loaded, or 0 for none.
        self._manifests: dict[int, Manifest] = {0: {}}  # By serial.
        try:
            self._created = not self.path.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock: FolderLock | None = FolderLock(self.path)
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another --results-dir."
            ) from error

    @classmethod
    def open(cls, path: str | Path, resume: bool = False, force: bool = False) -> Self:
        """Lock a folder, if the flags allow a run there. Nothing in it is changed.

        Args:
            path: The folder. Unless the run resumes, it is made if it is missing.
            resume: Whether to go on with the run that is there. This wins over `force`.
            force: Whether `clear` may delete the run that is there.

        Raises:
            CheckpointError: There is no folder to resume.
            InputError: The folder cannot be written, is in use, holds something other than a run,
                or holds a run and neither flag is set.
        """
        path = Path(path)
        if resume and not path.is_dir():
            raise CheckpointError(
                f"There is no run to resume at {path}. Check --run-id, or leave out --resume."
            )
        folder = cls(path)
        is_unused = all(entry.name in (LOCK, ENV_LOGS) for entry in path.iterdir())
        if is_unused:
            return folder

        if not is_run(path):
            folder.close()
            raise InputError(
                f"{path} holds files that are not a Sparring run. Choose another --run-id."
            )
        if not (resume or force):
            folder.close()
            raise InputError(
                f"{path} already holds a run. Go on with it with --resume, overwrite it with "
                "--force, or choose another --run-id."
            )
        folder._may_clear = not resume
        return folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the lock, and remove the folder if it was made for a run that wrote nothing."""
        if self._lock is None:
            return
        self._lock.release()
        self._lock = None
        if self._created:
            with contextlib.suppress(OSError):
                self.path.rmdir()  # This succeeds only if it is empty.

    def clear(self) -> None:
        """Delete the run that was here, if the folder was opened with `force` and not `resume`."""
        if not self._may_clear:
            return
        self._may_clear = False

        # The state folder stays, so that the folder is still known as a run if this is cut short.
        state_folder = self.path / STATE_FOLDER
        state_folder.mkdir(exist_ok=True)
        spared = (state_folder, self.path / LOCK, self.path / ENV_LOGS)
        for entry in [*state_folder.iterdir(), *self.path.iterdir()]:
            if entry in spared:
                continue
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()

    def write_configuration(self, text: str) -> None:
        """Store the YAML that the run is trained with."""
        self._mark_as_run()
        with atomic_file(self.path / CONFIGURATION) as file:
            file.write(text.encode())

    def save(
        self, checkpoints: Sequence[Checkpoint], shared: State, keep: Mapping[str, int]
    ) -> None:
        """Make a save, and then delete old ones.

        Args:
            checkpoints: The trainers' checkpoints. A trainer that is left out, or has not stepped
                since the last save, keeps the file that it has.
            shared: The state that belongs to no single trainer.
            keep: How many checkpoints each trainer keeps. With 0, or no entry, it keeps all.

        Raises:
            SparringError: A weight is not finite, or a file cannot be written. Earlier saves stay.
        """
        manifest = dict(self._manifests[self._serial])
        saved_steps = {name: steps for name, (steps, _) in manifest.items()}
        changed = [each for each in checkpoints if each.steps != saved_steps.get(each.name)]
        for checkpoint in changed:
            check_finite(checkpoint)

        self._mark_as_run()
        for checkpoint in changed:
            path = checkpoint_path(self.path, checkpoint.name, checkpoint.steps)
            checksum = write_checkpoint(path, checkpoint)
            manifest[checkpoint.name] = (checkpoint.steps, checksum)

        serial = max(state_files(self.path), default=0) + 1
        state = {"trainers": manifest, "shared": shared}
        write_state(state_path(self.path, serial), state, STATE_KIND)
        self._serial = serial
        self._manifests[serial] = manifest
        self._prune(keep)

    def save_best(self, checkpoint: Checkpoint) -> None:
        """Replace the trainer's best checkpoint, which is part of no save and is never pruned."""
        write_checkpoint(best_checkpoint_path(self.path, checkpoint.name), checkpoint)

    def load_latest(self) -> tuple[dict[str, Checkpoint], State] | None:
        """Load the newest save whose files are all undamaged.

        Returns:
            The checkpoints by trainer and the shared state, or None if the run never completed a
                save.

        Raises:
            CheckpointError: The run did complete a save, but none can be loaded.
        """
        faults: list[str] = []
        for serial, path in reversed(state_files(self.path).items()):
            try:
                state = read_state(path, STATE_KIND)
                checkpoints = self._read_checkpoints(state["trainers"])
            except DamagedFileError as error:
                if str(error) not in faults:  # Several saves may share one damaged file.
                    faults.append(str(error))
                continue
            if faults:
                _warn_of_fallback(faults, checkpoints)
            self._serial = serial
            self._manifests[serial] = state["trainers"]
            return checkpoints, state["shared"]

        if faults:
            fault = faults[0]
        elif self._got_past_first_save():
            fault = f"The files in {STATE_FOLDER}/ are missing."
        else:
            return None
        raise CheckpointError(
            f"{self.path} cannot be resumed, since none of its saves is whole. {fault} Restore it "
            "from a backup, start from a sound checkpoint with --initialize-from, or start over "
            "with --force."
        )

    def discard_later(self) -> None:
        """Clear away what is newer than the save that `load_latest` gave."""
        manifest = self._manifests[self._serial]
        states = [path for serial, path in state_files(self.path).items() if serial > self._serial]
        checkpoints = self._checkpoints_newer_than(manifest)

        # After a fallback, or with no save at all, these may be the best weights that the user has.
        worth_keeping = bool(states) or not manifest
        for path in checkpoints + states:
            if worth_keeping:
                self._set_aside(path)
            else:
                path.unlink()

        half_written = [*self.path.glob(f".*{PARTIAL}"), *self.path.glob(f"*/.*{PARTIAL}")]
        for path in half_written:
            path.unlink()

    def _mark_as_run(self) -> None:
        with contextlib.suppress(OSError):  # The write that follows reports the cause.
            (self.path / STATE_FOLDER).mkdir(exist_ok=True)

    def _checkpoints_of(self, name: str) -> dict[int, Path]:
        """A trainer's periodic checkpoints by their steps, oldest first."""
        return numbered_files(self.path / name, name)

    def _got_past_first_save(self) -> bool:
        """A first save that was cut short leaves at most one checkpoint for each trainer."""
        return any(len(self._checkpoints_of(name)) > 1 for name in trainer_names(self.path))

    def _read_checkpoints(self, manifest: Manifest) -> dict[str, Checkpoint]:
        checkpoints = {}
        for name, (steps, saved_checksum) in manifest.items():
            path = checkpoint_path(self.path, name, steps)
            fields, checksum = read_with_checksum(path, KIND)
            if checksum != saved_checksum:
                raise DamagedFileError(f"{path} is not the file that this run saved.")
            checkpoints[name] = Checkpoint(**fields)
        return checkpoints

    def _checkpoints_newer_than(self, manifest: Manifest) -> list[Path]:
        saved_steps = {name: steps for name, (steps, _) in manifest.items()}
        newer = []
        for name in trainer_names(self.path):
            for steps, path in self._checkpoints_of(name).items():
                if name not in saved_steps or steps > saved_steps[name]:
                    newer.append(path)
        return newer

    def _set_aside(self, path: Path) -> None:
        target = self.path / SET_ASIDE / path.name
        while target.exists():
            target = target.with_stem(f"{target.stem}_")
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
        logger.info("Moved %s to %s.", path.name, target.parent)

    def _prune(self, keep: Mapping[str, int]) -> None:
        """Delete the checkpoints beyond `keep`, and the state files that are old or need those."""
        stale = self._stale_checkpoints(keep)

        # State files go first, so that a kill in between leaves none that lacks its checkpoints.
        newest_first = reversed(state_files(self.path).items())
        for age, (serial, path) in enumerate(newest_first):
            if serial not in self._manifests:
                self._manifests[serial] = _read_manifest(path)
            manifest = self._manifests[serial]
            needs_stale = any((name, steps) in stale for name, (steps, _) in manifest.items())
            if age >= KEPT_STATES or needs_stale:
                path.unlink()
                del self._manifests[serial]

        for path in stale.values():
            path.unlink()

    def _stale_checkpoints(self, keep: Mapping[str, int]) -> dict[tuple[str, int], Path]:
        """The checkpoints to delete, by trainer and steps. Those of the current save stay."""
        stale = {}
        for name, (current_steps, _) in self._manifests[self._serial].items():
            kept = keep.get(name, 0)
            if kept <= 0:
                continue
            oldest_first = list(self._checkpoints_of(name).items())
            for steps, path in oldest_first[:-kept]:
                if steps != current_steps:
                    stale[name, steps] = path
        return stale


def _read_manifest(state_file: Path) -> Manifest:
    """A state file that cannot be read is taken to name no checkpoints."""
    try:
        return read_state(state_file, STATE_KIND)["trainers"]
    except CheckpointError:
        return {}


def _warn_of_fallback(faults: list[str], checkpoints: Mapping[str, Checkpoint]) -> None:
    steps = ", ".join(f"{name} at step {saved.steps:,}" for name, saved in checkpoints.items())
    logger.warning("%s Falling back to the save before: %s.", " ".join(faults), steps)
