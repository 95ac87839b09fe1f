"""Fuzzing the readers of Sparring's own files: checkpoints and demonstrations."""

import hashlib
import json
import random
from collections.abc import Iterator
from pathlib import Path

import atheris
import numpy as np
import torch

from fuzzing.reader import Reader
from fuzzing.trees import change_tree
from sparring.discovery import discover
from sparring.storage import (
    Checkpoint,
    DemoEpisode,
    read_checkpoint,
    save_demonstration,
    write_checkpoint,
)
from sparring.storage.demonstrations import describe, read_files


class ContainerReader(Reader):
    """A checkpoint file.

    Any change would fail the checksum, and test nothing beyond it. An input that starts with `{`
    is therefore a header as JSON, a zero byte and the tensors' bytes, which `as_file` seals with
    the right length and checksum. Any other input is the file itself.
    """

    file_name = "file.safetensors"
    BLANK_CHECKSUM = "0" * 64
    WORDS = (
        *("dict", "tuple", "float", "tensor", "array", "scalar", "nan", "BOOL", "U8", "F16"),
        *("BF16", "F64", "I64", "U64", "C64", "F8_E4M3", "F4", "bool", "float64", "complex64"),
        *("qint8", "bits8", "int4", "nn", "classes", "O", "T", "S", "U", "V", "V0", "a1", "<U1"),
        *("<f2", "<f8", ">f4", "<u8", "<c8", "<M8[s]", "f4,f4", "(2,)f4", "(9999999999,)f4", "(,"),
    )

    def read(self, path: Path) -> None:
        read_checkpoint(path)

    def seeds(self, scratch: Path) -> Iterator[bytes]:
        path = scratch / "seed"
        for _ in self.write_seeds(path):
            data = path.read_bytes()
            yield data
            yield self._unsealed(data)

    def write_seeds(self, path: Path) -> Iterator[None]:
        """Write one sound file after another to `path`, and pause after each."""
        values = [
            torch.ones(2, 2),
            torch.zeros(0, 3, dtype=torch.complex64),
            [np.arange(3), np.array(["ab"]), np.float32(1), np.zeros((2, 0))],
            {1: (None, True, float("inf"))},
        ]
        for value in values:
            state = {"network": {"w": torch.ones(2)}, "other": value}
            checkpoint = Checkpoint(name="a", behavior="a", steps=1, settings={}, state=state)
            write_checkpoint(path, checkpoint)
            yield

    def _unsealed(self, data: bytes) -> bytes:
        header_end = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(data[8:header_end])
        entry = json.loads(header.pop("__metadata__")["sparring"])
        entry["sha256"] = self.BLANK_CHECKSUM
        return json.dumps({"entry": entry, "tensors": header}).encode() + b"\0" + data[header_end:]

    def as_file(self, data: bytes) -> bytes:
        text, _, tensors = data.partition(b"\0")
        try:
            parts = json.loads(text)
            header = {"__metadata__": {"sparring": json.dumps(parts["entry"])}, **parts["tensors"]}
        except (ValueError, LookupError, TypeError, RecursionError):
            return data

        text = json.dumps(header, separators=(",", ":")).encode()
        blank = len(text).to_bytes(8, "little") + text + tensors
        checksum = hashlib.sha256(blank).hexdigest()
        return blank.replace(self.BLANK_CHECKSUM.encode(), checksum.encode(), 1)

    def change_structure(self, data: bytes, rng: random.Random) -> bytes | None:
        text, _, tensors = data.partition(b"\0")
        try:
            tree = json.loads(text)
            change_tree(tree, self.WORDS, rng)
        except (ValueError, RecursionError):
            return None
        if rng.random() < 0.2:
            tensors = atheris.Mutate(tensors, len(tensors) or 1).ljust(len(tensors), b"\xff")
        return json.dumps(tree).encode() + b"\0" + tensors


class DemonstrationReader(ContainerReader):
    """A demonstration in Sparring's own format, sealed as a checkpoint is."""

    def __init__(self) -> None:
        self.registry = discover()

    def read(self, path: Path) -> None:
        describe(read_files(path, self.registry)[path])

    def write_seeds(self, path: Path) -> Iterator[None]:
        pixels = np.zeros((3, 1, 2, 2), np.uint8)
        episodes = [
            DemoEpisode([[0, 1], [2, 3]], continuous=[0.5, -1], rewards=[1, 2]),
            DemoEpisode((pixels, [1, 2]), discrete=[0, 1], masks=np.ones((2, 2)), branches=[2]),
        ]
        for episode in episodes:
            save_demonstration(path, [episode], force=True)
            yield
