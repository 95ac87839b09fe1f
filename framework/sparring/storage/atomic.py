"""Writing a file so that it is either whole or as it was."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from sparring.errors import SparringError

PARTIAL = ".partial"  # Ends the name of a file that is being written, or whose writer was killed.


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file beside `path` that takes its place once the block has ended and the bytes are on disk."""
    aside = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with aside.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        aside.replace(path)
    except OSError as error:
        raise SparringError(
            f"Cannot write {path}: {error.strerror or error}. Earlier files are intact."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            aside.unlink()
    with contextlib.suppress(
        OSError
    ):  # Makes the rename last. Windows and some network disks cannot sync a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
