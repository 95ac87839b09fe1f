"""A lock that the operating system drops when its process dies."""

import contextlib
import os
import sys
from pathlib import Path

from sparring.errors import InputError

LOCK = ".lock"


class FolderLock:
    """Held from construction until `release`. The lock is on the file; the file's presence means nothing."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / LOCK
        self._created = not self._path.exists()
        self._file = self._path.open("ab", buffering=0)
        try:
            self._acquire()
        except (BlockingIOError, PermissionError, FileNotFoundError):
            self._file.close()
            raise InputError(
                f"{folder} is in use by another run. Stop that one, or choose another --run-id."
            ) from None
        except OSError:
            self.release()
            raise

    def _acquire(self) -> None:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(self._file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.path.samestat(os.fstat(self._file.fileno()), self._path.stat()):
                raise BlockingIOError  # Its last holder removed the file between our opening and locking it.
            os.register_at_fork(
                after_in_child=self._file.close
            )  # Or a forked worker would keep a dead run locked.

    def release(self) -> None:
        if sys.platform == "win32":
            self._file.close()  # An open file cannot be removed there.
        if self._created:
            with contextlib.suppress(OSError):
                self._path.unlink()
        self._file.close()
