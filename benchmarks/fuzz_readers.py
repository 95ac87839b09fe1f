"""The readers that `fuzz.py` tries: how each is called, what it starts from, and how that changes.

Every seed is made here or comes from `examples/`.
"""

import abc
import hashlib
import io
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import atheris
import numpy as np
import torch
import yaml
from fuzz_trees import change_tree, words_in
from PIL import Image

from sparring.config import load_config, missing_files, to_plain
from sparring.config.parsing import overrides, sections  # noqa: F401  Now, to be instrumented.
from sparring.discovery import discover
from sparring.storage import (
    Checkpoint,
    DemoEpisode,
    read_checkpoint,
    save_demonstration,
    write_checkpoint,
)
from sparring.storage.demonstrations import describe, read_files
from sparring_unity import demo, messages

EXAMPLES = Path(__file__).parents[1] / "examples"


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

    def change_structure(self, data: bytes, rng: random.Random) -> bytes | None:
        """Change the input and keep its syntax, or return None if that cannot be done."""
        return None

    def mutate(self, data: bytes, most_bytes: int, seed: int) -> bytes:
        """Half of the changes are to the structure, and the others are libFuzzer's own."""
        rng = random.Random(seed)
        changed = self.change_structure(data, rng) if rng.random() < 0.5 else None
        return (changed or atheris.Mutate(data, most_bytes))[:most_bytes]


class YamlReader(Reader):
    """From a config's bytes to nodes, to settings, and back to the plain data that a run stores."""

    file_name = "config.yaml"
    SYNTAX = """\
%YAML 1.1
---
environment: {type: gymnasium, id: "A\\x42\\u0043\\U00000044", args: {a: [no, 0x1f, .inf, ~]}}
behaviors:
  A: &a {max_steps: !!int 5e5, init_path: ~/a, behavioral_cloning: {demo_path: 'b/'}}
  ? B
  : <<: [*a]
    trainer_type: >-
      sac
...
"""

    def __init__(self) -> None:
        self.registry = discover()
        self.words: list[str] = []

    def read(self, path: Path) -> None:
        config = load_config(path, self.registry)
        list(missing_files(config))
        json.dumps(to_plain(config))

    def seeds(self, scratch: Path) -> Iterator[bytes]:
        for encoding in ("utf-8", "utf-16", "utf-32-be"):
            yield self.SYNTAX.encode(encoding)

        words = set()
        for path in sorted(EXAMPLES.rglob("*.yaml")):
            # With its defaults filled in, a config names the keys that the example leaves out.
            words.update(words_in(to_plain(load_config(path, self.registry))))
            yield yaml.dump(yaml.safe_load(path.read_bytes()), Dumper=yaml.CSafeDumper).encode()
        self.words = sorted(words)

    def change_structure(self, data: bytes, rng: random.Random) -> bytes | None:
        try:
            tree = yaml.load(data, yaml.CBaseLoader)
            change_tree(tree, self.words, rng)
            return yaml.dump(tree, Dumper=yaml.CSafeDumper).replace("'", "").encode()
        except (yaml.YAMLError, ValueError, RecursionError):
            return None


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


class UnityDemoReader(Reader):
    """A `.demo` file of Unity's recorder."""

    file_name = "play.demo"

    def read(self, path: Path) -> None:
        describe(demo.read_demo(None, path))

    def seeds(self, scratch: Path) -> Iterator[bytes]:
        png = io.BytesIO()
        Image.new("RGB", (2, 2), (9, 0, 0)).save(png, "PNG")
        floats = {"data": np.arange(4, dtype="<f4").tobytes()}
        image = {"compression": 1, "png": png.getvalue()}
        sensors = [
            {"shape": [4], "floats": floats},
            {"shape": [2, 2], "floats": floats, "dimension_properties": [4, 1]},
            {"shape": [1, 2, 2], "floats": floats, "dimension_properties": [1, 2, 2], "type": 1},
            {"shape": [2, 2, 3], **image},
            {"shape": [2, 2, 1], "channel_mapping": [0, 0, -1], **image},
        ]
        number = np.array([1], "<f4").tobytes()
        hybrid = {"actions": {"continuous": 1, "branch_count": 1, "branches": [2]}}
        brains_and_actions = [
            (hybrid, {"continuous": number, "discrete": [1]}),
            ({"old_sizes": [2]}, {"old_values": number}),
            ({"old_sizes": [1], "old_space": 1}, {"old_values": number}),
        ]
        for sensor in sensors:
            for brain, action in brains_and_actions:
                for last_action in (action, None):
                    info = {"observations": [sensor], "reward": 1, "forbidden": b"\1\0"}
                    step = {"info": info, "action": action}
                    end = {"info": info | {"done": True}, "action": last_action}
                    yield self._recording(brain, [step, step, end])

    def _recording(self, brain: dict[str, Any], records: list[dict[str, Any]]) -> bytes:
        header = self._framed(messages.DemoHeader(version=1, steps=len(records)))
        data = header.ljust(demo.HEADER_SPACE, b"\0") + self._framed(messages.Brain(**brain))
        return data + b"".join(self._framed(messages.DemoRecord(**record)) for record in records)

    def _framed(self, message: Any) -> bytes:
        """A message after its length, as a varint of two bytes."""
        data = message.SerializeToString()
        high, low = divmod(len(data), 128)
        return bytes([low | 128, high]) + data


READERS: dict[str, type[Reader]] = {
    "yaml": YamlReader,
    "container": ContainerReader,
    "demonstration": DemonstrationReader,
    "unity": UnityDemoReader,
}
