"""The folder that a run writes to: its lock, its saves and their pruning.

`saves.py` says what a save and an autosave are.
"""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import attrs

from sparring.errors import CheckpointError, InputError
from sparring.specs import State
from sparring.storage.atomic import PARTIAL, atomic_file
from sparring.storage.checkpoint import Checkpoint, check_finite, write_checkpoint
from sparring.storage.clearing import ENV_LOGS, clear_run, is_separate, would_clear
from sparring.storage.container import DamagedFileError, write_state
from sparring.storage.layout import (
    CONFIGURATION,
    STATE_FOLDER,
    STATE_KIND,
    SUFFIX,
    autosave_files,
    autosave_path,
    best_checkpoint_path,
    checkpoint_path,
    is_run,
    numbered_files,
    state_files,
    state_path,
    trainer_names,
)
from sparring.storage.lock import LOCK, FolderLock
from sparring.storage.saves import (
    STAGED,
    Save,
    SaveFile,
    describe_save,
    read_save,
    save_files,
    staged_path,
)

logger = logging.getLogger("sparring")

KEPT_STATES = 5
SET_ASIDE = "set_aside"


class RunFolder:
    """A run folder, which is locked until it is closed. Get one from `RunFolder.open`.

    Attributes:
        path: The folder.
        saved_steps: Each trainer's steps in the save or autosave that was last made or loaded.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._may_clear = False
        self.saved_steps: dict[str, int] = {}
        self._current: SaveFile | None = None  # The file that this run last wrote or loaded.
        self._save = Save()  # What that file says.
        self._known_saves: dict[int, Save] = {}  # By serial, so that pruning reads each file once.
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

    @property
    def has_save(self) -> bool:
        """Whether a save or an autosave was made or loaded."""
        return self._current is not None

    @property
    def is_mid_round(self) -> bool:
        """Whether that one was made in the middle of a round."""
        return self._save.mid_round

    def would_clear(self, path: Path) -> bool:
        """Whether `clear` would delete this file or folder, or empty it."""
        return self._may_clear and would_clear(self.path, path)

    def clear(self) -> None:
        """Delete the run that was here, if the folder was opened with `force` and not `resume`."""
        if self._may_clear:
            self._may_clear = False
            clear_run(self.path)

    def write_configuration(self, text: str) -> None:
        """Store the YAML that the run is trained with."""
        self._mark_as_run()
        with atomic_file(self.path / CONFIGURATION) as file:
            file.write(text.encode())

    def save(
        self,
        checkpoints: Sequence[Checkpoint],
        shared: State,
        keep: Mapping[str, int],
        mid_round: bool = False,
    ) -> None:
        """Make a save, and then delete old ones.

        Args:
            checkpoints: The trainers' checkpoints. A trainer that is left out, or has not stepped
                since the last save, keeps the file that it has.
            shared: The state that belongs to no single trainer.
            keep: How many checkpoints each trainer keeps. With 0, or no entry, it keeps all.
            mid_round: Whether a fault cut the round short. The last whole save then stays too.

        Raises:
            SparringError: A weight is not finite, or a file cannot be written. Earlier saves stay.
        """
        saved = self._save.files()
        changed = [each for each in checkpoints if (each.name, each.steps) not in saved]
        for checkpoint in changed:
            check_finite(checkpoint)
        paths = [checkpoint_path(self.path, each.name, each.steps) for each in changed]

        self._mark_as_run()
        manifest = dict(self._save.manifest)
        for checkpoint, path in zip(changed, paths, strict=True):
            checksum = write_checkpoint(staged_path(path), checkpoint)
            manifest[checkpoint.name] = (checkpoint.steps, checksum)

        serial = max((file.serial for file in save_files(self.path)), default=0) + 1
        file = SaveFile(serial, False, state_path(self.path, serial))
        state = {"trainers": manifest, "shared": shared, "mid_round": mid_round}
        write_state(file.path, state, STATE_KIND)
        self._current = file
        self._save = Save(manifest, mid_round)
        self._known_saves[serial] = self._save
        self.saved_steps = dict(self._save.files())

        self._settle_staged()
        self._prune(keep)
        if not mid_round:
            self._delete_older_autosaves()

    def autosave(self, checkpoints: Sequence[Checkpoint], shared: State) -> None:
        """Replace the autosave, which serves only a resume. It raises what `save` raises.

        Args:
            checkpoints: The checkpoints of all trainers.
            shared: The state that belongs to no single trainer.
        """
        for checkpoint in checkpoints:
            check_finite(checkpoint)
        fields = {each.name: attrs.asdict(each, recurse=False) for each in checkpoints}
        state = {"trainers": self._save.manifest, "shared": shared, "checkpoints": fields}

        serial = self._current.serial if self._current else 0
        file = SaveFile(serial, True, autosave_path(self.path, serial))
        write_state(file.path, state, STATE_KIND)
        self._current = file
        self._save = Save(self._save.manifest)
        self.saved_steps = {each.name: each.steps for each in checkpoints}
        self._delete_older_autosaves()

    def save_best(self, checkpoint: Checkpoint) -> None:
        """Replace the trainer's best checkpoint, which is part of no save and is never pruned."""
        write_checkpoint(best_checkpoint_path(self.path, checkpoint.name), checkpoint)

    def load_latest(self) -> tuple[dict[str, Checkpoint], State] | None:
        """Load the newest save or autosave whose files are all undamaged.

        Returns:
            The checkpoints by trainer and the shared state, or None if the run never completed a
                save.

        Raises:
            CheckpointError: The run has weights or saves, but no save can be loaded.
        """
        faults: list[str] = []
        for file in reversed(save_files(self.path)):
            try:
                self._save, checkpoints, shared = read_save(self.path, file)
            except DamagedFileError as error:
                if str(error) not in faults:  # Several saves may share one damaged file.
                    faults.append(str(error))
                continue
            self._current = file
            self.saved_steps = {name: each.steps for name, each in checkpoints.items()}
            if faults:
                _warn_of_fallback(faults, checkpoints)
            return checkpoints, shared

        if faults:
            fault = faults[0]
        elif weights := self._any_weights():
            fault = f"It holds {weights}, but the files in {STATE_FOLDER}/ are missing."
        else:
            return None
        raise CheckpointError(
            f"{self.path} cannot be resumed, since none of its saves is intact. {fault} Restore it "
            "from a backup, start another --run-id from a sound checkpoint with --initialize-from, "
            "or start over with --force."
        )

    def discard_later(self) -> None:
        """Set aside what is newer than the save that `load_latest` gave."""
        self._settle_staged()
        later = [file for file in save_files(self.path) if self._current and file > self._current]
        # These may be the best weights that the user has.
        for path in self._later_checkpoints() + [file.path for file in later]:
            self._set_aside(path)

        for folder in (self.path, *self._own_folders()):
            for path in list(folder.glob(f".*{PARTIAL}")):
                path.unlink()

    def _mark_as_run(self) -> None:
        with contextlib.suppress(OSError):  # The write that follows reports the cause.
            (self.path / STATE_FOLDER).mkdir(exist_ok=True)

    def _checkpoints_of(self, name: str) -> dict[int, Path]:
        """A trainer's periodic checkpoints by their steps, oldest first."""
        return numbered_files(self.path / name, name)

    def _own_folders(self) -> list[Path]:
        folders = [entry for entry in sorted(self.path.iterdir()) if entry.is_dir()]
        return [folder for folder in folders if not is_separate(folder)]

    def _any_weights(self) -> Path | None:
        """One of the run's checkpoints of any kind, relative to its folder."""
        for folder in self._own_folders():
            stored = sorted(folder.glob(f"*{SUFFIX}"))
            if stored and folder.name not in (SET_ASIDE, ENV_LOGS):
                return stored[-1].relative_to(self.path)
        return None

    def _settle_staged(self) -> None:
        """Give the current save's checkpoints their names, and delete those of unfinished saves."""
        for name, steps in self._save.files():
            path = checkpoint_path(self.path, name, steps)
            if staged_path(path).exists():
                staged_path(path).replace(path)
        for folder in self._own_folders():
            for path in list(folder.glob(f".*{STAGED}")):
                path.unlink()

    def _delete_older_autosaves(self) -> None:
        for path in autosave_files(self.path).values():
            if self._current and path != self._current.path:
                path.unlink()

    def _later_checkpoints(self) -> list[Path]:
        later = []
        for name in trainer_names(self.path):
            for steps, path in self._checkpoints_of(name).items():
                if steps > self.saved_steps.get(name, -1):
                    later.append(path)
        return later

    def _set_aside(self, path: Path) -> None:
        target = self.path / SET_ASIDE / path.name
        while target.exists():
            target = target.with_stem(f"{target.stem}_")
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
        logger.info("Moved %s to %s.", path.name, target.parent)

    def _prune(self, keep: Mapping[str, int]) -> None:
        """Delete the checkpoints beyond `keep`, and the state files that are old or need those."""
        files = state_files(self.path)
        for serial in files.keys() - self._known_saves.keys():
            self._known_saves[serial] = describe_save(files[serial])
        saves = {serial: self._known_saves[serial] for serial in reversed(files)}  # Newest first.

        # The last whole save stays, and so does the current one, if that is another.
        last_whole = next((serial for serial, save in saves.items() if not save.mid_round), None)
        needed = self._save.files()
        if last_whole is not None:
            needed |= saves[last_whole].files()
        stale = self._stale_checkpoints(keep, needed)

        # State files go first, so that a kill in between leaves none that lacks its checkpoints.
        for age, (serial, save) in enumerate(saves.items()):
            is_old = age >= KEPT_STATES and serial != last_whole
            if is_old or save.files() & stale.keys():
                files[serial].unlink()
                del self._known_saves[serial]

        for path in stale.values():
            path.unlink()

    def _stale_checkpoints(
        self, keep: Mapping[str, int], needed: set[tuple[str, int]]
    ) -> dict[tuple[str, int], Path]:
        """The checkpoints to delete, by trainer and steps."""
        stale = {}
        for name in self._save.manifest:
            kept = keep.get(name, 0)
            if kept <= 0:
                continue
            oldest_first = list(self._checkpoints_of(name).items())
            for steps, path in oldest_first[:-kept]:
                if (name, steps) not in needed:
                    stale[name, steps] = path
        return stale


def _warn_of_fallback(faults: list[str], checkpoints: Mapping[str, Checkpoint]) -> None:
    steps = ", ".join(f"{name} at step {saved.steps:,}" for name, saved in checkpoints.items())
    logger.warning("%s Falling back to the save before: %s.", " ".join(faults), steps)
