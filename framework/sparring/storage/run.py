"""The folder that a run writes to: its lock, its saves and their pruning."""

import contextlib
import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self, TypeAlias

from sparring.errors import CheckpointError, InputError
from sparring.specs import State
from sparring.storage import layout
from sparring.storage.atomic import PARTIAL, atomic_file
from sparring.storage.checkpoint import KIND, Checkpoint, check_finite, write_checkpoint
from sparring.storage.container import DamagedFileError, read_state, read_with_digest, write_state
from sparring.storage.lock import LOCK, FolderLock

logger = logging.getLogger("sparring")

KEPT_STATES = 5
SET_ASIDE = "set_aside"
ENV_LOGS = "run_logs"  # An env writes here from its start, before the folder is cleared and even if the start fails.

# The trainer files of one save: by trainer, its steps and its file's checksum.
Members: TypeAlias = dict[str, tuple[int, str]]


class RunFolder:
    """A locked run folder. A save counts once its state file, which is written last, exists."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._may_clear = False
        self._serial = 0  # Of the save that this run last made or loaded.
        self._members: dict[int, Members] = {0: {}}  # By serial.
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
        """Lock `path`, if the flags allow a run there. Nothing in it is changed."""
        path = Path(path)
        if resume and not path.is_dir():
            raise CheckpointError(
                f"There is no run to resume at {path}. Check --run-id, or leave out --resume."
            )
        folder = cls(path)
        if any(entry.name not in (LOCK, ENV_LOGS) for entry in path.iterdir()):
            if not layout.is_run(path):
                folder.close()
                raise InputError(
                    f"{path} holds files that are not a Sparring run. Choose another --run-id."
                )
            if not (resume or force):
                folder.close()
                raise InputError(
                    f"{path} already holds a run. Go on with it with --resume, overwrite it with --force, "
                    "or choose another --run-id."
                )
            folder._may_clear = not resume
        return folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._lock is not None:
            self._lock.release()
            self._lock = None
            if self._created:
                with contextlib.suppress(OSError):
                    self.path.rmdir()  # Succeeds only if nothing was written.

    def clear(self) -> None:
        """Delete the run that was here, if the folder was opened with `force` and without `resume`."""
        if not self._may_clear:
            return
        self._may_clear = False
        states = self.path / layout.STATE_FOLDER
        states.mkdir(
            exist_ok=True
        )  # It stays, so that the folder is still known as a run if this is cut short.
        for entry in [*states.iterdir(), *self.path.iterdir()]:
            if entry in (states, self.path / LOCK, self.path / ENV_LOGS):
                continue
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()

    def write_configuration(self, text: str) -> None:
        self._mark_as_run()
        with atomic_file(self.path / layout.CONFIGURATION) as file:
            file.write(text.encode())

    def save(
        self, checkpoints: Sequence[Checkpoint], shared: State, keep: Mapping[str, int]
    ) -> None:
        """Store a set that can be resumed from. A trainer that is left out, or has not stepped, keeps its file."""
        members = dict(self._members[self._serial])
        changed = [
            new
            for new in checkpoints
            if new.name not in members or members[new.name][0] != new.steps
        ]
        for checkpoint in changed:
            check_finite(checkpoint)
        self._mark_as_run()
        for checkpoint in changed:
            path = layout.checkpoint_path(self.path, checkpoint.name, checkpoint.steps)
            members[checkpoint.name] = (checkpoint.steps, write_checkpoint(path, checkpoint))
        serial = max(layout.state_files(self.path), default=0) + 1
        path = self.path / layout.STATE_FOLDER / f"state-{serial}{layout.SUFFIX}"
        write_state(path, {"trainers": members, "shared": shared}, layout.STATE_KIND)
        self._serial = serial
        self._members[serial] = members
        self._prune(keep)

    def save_best(self, checkpoint: Checkpoint) -> None:
        write_checkpoint(
            layout.trainer_folder(self.path, checkpoint.name) / f"best{layout.SUFFIX}", checkpoint
        )

    def load_latest(self) -> tuple[dict[str, Checkpoint], State] | None:
        """The newest save whose files are all sound, or None if the run never completed a save."""
        faults: dict[str, None] = {}  # In order, and once each: saves may share a damaged file.
        for serial, path in reversed(layout.state_files(self.path).items()):
            try:
                state = read_state(path, layout.STATE_KIND)
                checkpoints = {
                    name: self._read_member(name, *member)
                    for name, member in state["trainers"].items()
                }
            except DamagedFileError as error:
                faults[str(error)] = None
                continue
            if faults:
                steps = ", ".join(
                    f"{name} at step {saved.steps:,}" for name, saved in checkpoints.items()
                )
                logger.warning("%s Falling back to the save before: %s.", " ".join(faults), steps)
            self._serial = serial
            self._members[serial] = state["trainers"]
            return checkpoints, state["shared"]
        # A first save that was cut short leaves at most one file for each trainer.
        if not faults and any(
            len(self._files_of(name)) > 1 for name in layout.trainer_names(self.path)
        ):
            faults[f"The files in {layout.STATE_FOLDER}/ are missing."] = None
        if faults:
            raise CheckpointError(
                f"{self.path} cannot be resumed, since none of its saves is whole. {next(iter(faults))} Restore it "
                "from a backup, start from a sound checkpoint with --initialize-from, or start over with --force."
            )
        return None

    def discard_later(self) -> None:
        """Clear away what is newer than the save that `load_latest` gave."""
        members = self._members[self._serial]
        states = [
            path for serial, path in layout.state_files(self.path).items() if serial > self._serial
        ]
        files = [
            path
            for name in layout.trainer_names(self.path)
            for steps, path in self._files_of(name).items()
            if name not in members or steps > members[name][0]
        ]
        # After a fall back, or with no save at all, these files may be the best weights that the user has.
        worth_keeping = bool(states) or not members
        for path in files + states:
            if worth_keeping:
                self._set_aside(path)
            else:
                path.unlink()
        for path in [*self.path.glob(f".*{PARTIAL}"), *self.path.glob(f"*/.*{PARTIAL}")]:
            path.unlink()

    def _mark_as_run(self) -> None:
        with contextlib.suppress(OSError):  # The write that follows reports the cause.
            (self.path / layout.STATE_FOLDER).mkdir(exist_ok=True)

    def _files_of(self, name: str) -> dict[int, Path]:
        return layout.numbered_files(self.path / name, name)

    def _read_member(self, name: str, steps: int, digest: str) -> Checkpoint:
        path = layout.checkpoint_path(self.path, name, steps)
        fields, found = read_with_digest(path, KIND)
        if found != digest:
            raise DamagedFileError(f"{path} is not the file that this run saved.")
        return Checkpoint(**fields)

    def _set_aside(self, path: Path) -> None:
        target = self.path / SET_ASIDE / path.name
        while target.exists():
            target = target.with_stem(f"{target.stem}_")
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
        logger.info("Moved %s to %s.", path.name, target.parent)

    def _prune(self, keep: Mapping[str, int]) -> None:
        stale = {
            (name, steps): path
            for name, (newest, _) in self._members[self._serial].items()
            if keep.get(name, 0) > 0
            for steps, path in list(self._files_of(name).items())[: -keep[name]]
            if steps != newest
        }
        # States go first, so that a kill in between leaves none that lacks its files.
        for age, (serial, path) in enumerate(reversed(layout.state_files(self.path).items())):
            if serial not in self._members:
                self._members[serial] = {}
                with contextlib.suppress(CheckpointError):
                    self._members[serial] = read_state(path, layout.STATE_KIND)["trainers"]
            if age >= KEPT_STATES or any(
                (name, steps) in stale for name, (steps, _) in self._members[serial].items()
            ):
                path.unlink()
                del self._members[serial]
        for path in stale.values():
            path.unlink()
