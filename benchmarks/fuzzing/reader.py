"""What `fuzz.py` needs of a reader: how it is called, what it starts from, and how that changes."""

import abc
import random
from collections.abc import Iterator
from pathlib import Path

import atheris


class Reader(abc.ABC):
    """One reader under test. An input is bytes, of which `as_file` makes the file to read."""

    file_name: str

    @abc.abstractmethod
    def read(self, path: Path) -> None:
        """Read a file, as the product does."""

    @abc.abstractmethod
    def seeds(self, scratch: Path) -> Iterator[bytes]:
        """Sound inputs to start from."""

    def as_file(self, data: bytes) -> bytes:
        return data

    @abc.abstractmethod
    def change_structure(self, data: bytes, rng: random.Random) -> bytes | None:
        """Change the input and keep its syntax, or return None if that cannot be done."""

    def mutate(self, data: bytes, most_bytes: int, seed: int) -> bytes:
        """Half of the changes are to the structure, and the others are libFuzzer's own."""
        rng = random.Random(seed)
        changed = self.change_structure(data, rng) if rng.random() < 0.5 else None
        return (changed or atheris.Mutate(data, most_bytes))[:most_bytes]
