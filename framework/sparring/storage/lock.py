"""Keeping two runs out of one folder."""

import contextlib
from pathlib import Path

import filelock

from sparring.errors import InputError

LOCK = ".lock"


class FolderLock:
    """Held from construction until `release`, or until the process dies.

    The operating system holds the lock, so a file that a killed run left behind means nothing.

    Raises:
        InputError: Another run holds the folder.
        OSError: The folder cannot be written to.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / LOCK
        self._created = not self._path.exists()
        # Without the soft fallback, whose lock is the file's presence and would outlive a kill.
        self._lock = filelock.FileLock(
            self._path, blocking=False, thread_local=False, fallback_to_soft=False
        )
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"{folder} is in use by another run. Stop that one, or choose another --run-id."
            ) from None

    def release(self) -> None:
        """Unlock the folder, and leave it with the files that it had."""
        if self._created:
            with contextlib.suppress(OSError):
                self._path.unlink()
        self._lock.release()
