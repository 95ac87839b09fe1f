"""The one file format: a State in a versioned, checksummed safetensors file.

A safetensors file starts with the length of its JSON header, then has the header, then the tensors.
Everything but the tensors lies in one entry of the header's metadata, itself written as JSON.
docs/reference/run-folder.md describes the format in full.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch

from sparring.errors import CheckpointError
from sparring.specs import State
from sparring.storage.atomic import atomic_file
from sparring.storage.encoding import Encoder, decode

VERSION = 1
HEADER_START = 8  # The bytes before this hold the header's length.
_BLANK_CHECKSUM = "0" * 64  # Stands in for the checksum while that is computed.

# What parsing may raise on bytes that Sparring did not write.
_PARSE_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RuntimeError,  # From torch, and from a tree that is nested too deep.
    safetensors.SafetensorError,
)


class DamagedFileError(CheckpointError):
    """A file is gone or is not what was written, so that an earlier one may be tried."""


def write_state(path: str | Path, state: State, kind: str) -> str:
    """Store nested data in one safetensors file, atomically and without pickle.

    Equal states give equal files.

    Args:
        path: The file to write or replace. Missing folders are made.
        state: Nested dicts, lists and tuples of dense tensors, arrays, numbers, strings and None.
            The dicts' keys are strings or integers.
        kind: A word for what the file holds, such as `"checkpoint"`. `read_state` checks it.

    Returns:
        The SHA-256 checksum that is stored in the file, in hexadecimal.

    Raises:
        SparringError: `state` holds something else, or the file cannot be written. An earlier file
            at `path` stays as it was.
    """
    encoder = Encoder()
    entry = {
        "sha256": _BLANK_CHECKSUM,
        "version": VERSION,
        "kind": kind,
        "state": encoder.encode(state, kind),
    }
    # There is only one entry, because safetensors writes several in a random order.
    metadata = {"sparring": json.dumps(entry, separators=(",", ":"))}
    data = safetensors.torch.save(encoder.tensors, metadata)

    checksum = hashlib.sha256(data).hexdigest()
    with atomic_file(Path(path)) as file:
        file.writelines(_replace_first(data, _BLANK_CHECKSUM, checksum))
    return checksum


def read_state(path: str | Path, kind: str) -> State:
    """Load a file that `write_state` wrote. No code in the file is run.

    Args:
        path: The file to read.
        kind: The `kind` that it was written with.

    Returns:
        The state, with its tensors on the CPU.

    Raises:
        CheckpointError: The file is missing, unreadable, damaged, of another kind, or in a newer
            format than this Sparring reads.
    """
    state, _ = read_with_checksum(Path(path), kind)
    return state


def read_with_checksum(path: Path, kind: str) -> tuple[State, str]:
    """Do as `read_state` does, and return the file's checksum too."""
    data = _read_bytes(path)
    try:
        entry = _parse_entry(data)
        _check_entry(path, data, entry, kind)
        return decode(entry["state"], safetensors.torch.load(data)), entry["sha256"]
    except _PARSE_ERRORS as error:
        raise DamagedFileError(
            f"{path} is damaged, or is not a {kind} file that Sparring wrote."
        ) from error


def _read_bytes(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise DamagedFileError(f"{path} is missing.") from None
    except OSError as error:
        raise CheckpointError(f"Cannot read {path}: {error.strerror}.") from error
    if not data:
        raise DamagedFileError(f"{path} is damaged: it is empty.")
    return data


def _parse_entry(data: bytes) -> dict[str, Any]:
    header_size = int.from_bytes(data[:HEADER_START], "little")
    header = json.loads(data[HEADER_START : HEADER_START + header_size])
    return json.loads(header["__metadata__"]["sparring"])


def _check_entry(path: Path, data: bytes, entry: dict[str, Any], kind: str) -> None:
    # The version comes first, because a later one may compute its checksum in another way.
    if entry["version"] > VERSION:
        raise CheckpointError(
            f"{path} has format version {entry['version']}, and this Sparring reads up to "
            f"version {VERSION}. Upgrade Sparring to open it."
        )

    checksum = hashlib.sha256()
    for piece in _replace_first(data, entry["sha256"], _BLANK_CHECKSUM):
        checksum.update(piece)
    if checksum.hexdigest() != entry["sha256"]:
        raise DamagedFileError(
            f"{path} is damaged: it was cut short or changed, and fails its checksum."
        )

    if entry["kind"] != kind:
        raise CheckpointError(f"{path} is a {entry['kind']} file, not a {kind} file.")


def _replace_first(data: bytes, old: str, new: str) -> tuple[memoryview, ...]:
    """The pieces of `data` with the first `old` replaced, without copying what may be gigabytes."""
    start = data.index(old.encode())
    view = memoryview(data)
    return view[:start], memoryview(new.encode()), view[start + len(old) :]
