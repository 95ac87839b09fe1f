"""The one file format: a State in a versioned, checksummed safetensors file. docs/runs.md describes it."""

import hashlib
import json
from pathlib import Path

import safetensors.torch

from sparring.errors import CheckpointError
from sparring.specs import State
from sparring.storage.atomic import atomic_file
from sparring.storage.encoding import Encoder, decode

VERSION = 1
_BLANK = "0" * 64  # Stands in for the checksum while that is computed.


class DamagedFileError(CheckpointError):
    """A file is gone or is not what was written, so that an earlier one may be tried."""


def write_state(path: str | Path, state: State, kind: str) -> str:
    """Store `state` atomically and return the file's checksum. Equal states give equal files."""
    encoder = Encoder()
    entry = {
        "sha256": _BLANK,
        "version": VERSION,
        "kind": kind,
        "state": encoder.encode(state, kind),
    }
    # One metadata entry, because safetensors writes several in a random order.
    data = safetensors.torch.save(
        encoder.tensors, {"sparring": json.dumps(entry, separators=(",", ":"))}
    )
    digest = hashlib.sha256(data).hexdigest()
    with atomic_file(Path(path)) as file:
        file.writelines(_replaced(data, _BLANK, digest))
    return digest


def read_state(path: str | Path, kind: str) -> State:
    """Load a file that `write_state` wrote with this `kind`. Tensors are on the CPU."""
    return read_with_digest(Path(path), kind)[0]


def read_with_digest(path: Path, kind: str) -> tuple[State, str]:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise DamagedFileError(f"{path} is missing.") from None
    except OSError as error:
        raise CheckpointError(f"Cannot read {path}: {error.strerror}.") from error
    if not data:
        raise DamagedFileError(f"{path} is damaged: it is empty.")
    try:
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        entry = json.loads(header["__metadata__"]["sparring"])
        if (
            entry["version"] > VERSION
        ):  # Before the checksum, which a later version may compute in another way.
            raise CheckpointError(
                f"{path} has format version {entry['version']}, and this Sparring reads up to version {VERSION}. "
                "Upgrade Sparring to open it."
            )
        digest = hashlib.sha256()
        for piece in _replaced(data, entry["sha256"], _BLANK):
            digest.update(piece)
        if digest.hexdigest() != entry["sha256"]:
            raise DamagedFileError(
                f"{path} is damaged: it was cut short or changed, and fails its checksum."
            )
        if entry["kind"] != kind:
            raise CheckpointError(f"{path} is a {entry['kind']} file, not a {kind} file.")
        return decode(entry["state"], safetensors.torch.load(data)), entry["sha256"]
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        safetensors.SafetensorError,
    ) as error:
        raise DamagedFileError(
            f"{path} is damaged, or is not a {kind} file that Sparring wrote."
        ) from error


def _replaced(data: bytes, old: str, new: str) -> tuple[memoryview, ...]:
    """The pieces of `data` with the first `old` replaced, without copying what may be gigabytes."""
    start = data.index(old.encode())
    view = memoryview(data)
    return view[:start], memoryview(new.encode()), view[start + len(old) :]
