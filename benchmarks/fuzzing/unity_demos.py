"""Fuzzing the reader of Unity's `.demo` files."""

import base64
import io
import itertools
import random
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import json_format
from PIL import Image

from fuzzing.reader import Reader
from fuzzing.trees import change_tree
from sparring.storage.demonstrations import describe
from sparring_unity import demo
from sparring_unity.messages import Brain, DemoHeader, DemoRecord, Message


def floats(*values: float) -> bytes:
    return np.array(values, "<f4").tobytes()


def png(mode: str, **options: Any) -> bytes:
    file = io.BytesIO()
    Image.new("RGB", (2, 2), (9, 0, 0)).convert(mode).save(file, "PNG", **options)
    return file.getvalue()


FOUR = {"data": floats(0, 1, 2, 3)}
IMAGE = {"compression": 1, "png": png("RGB")}
SENSORS = [
    [{"shape": [4], "floats": FOUR}, {"shape": [0]}],
    [{"shape": [2, 2], "floats": FOUR, "dimension_properties": [4, 1]}],
    [{"shape": [2, 1, 2], "floats": FOUR, "dimension_properties": [1, 2, 2], "type": 1}],
    [{"shape": [2, 2, 3], **IMAGE}],
    [{"shape": [1, 2, 2], "dimension_properties": [1, 2, 2], "name": "GridSensor", **IMAGE}],
    [{"shape": [2, 2, 1], "channel_mapping": [0, 0, -1], **IMAGE}],
]
BRAINS_AND_ACTIONS = [
    (
        {"actions": {"continuous": 1, "branch_count": 1, "branches": [2]}},
        {"continuous": floats(1), "discrete": [1]},
    ),
    ({"old_sizes": [2]}, {"old_values": floats(1)}),
    ({"old_sizes": [1], "old_space": 1}, {"old_values": floats(1)}),
]
ODD_BYTES = [
    *(floats(value) for value in (np.nan, np.inf, 3e38, -1, 0.5)),
    *(png(mode) for mode in ("1", "L", "LA", "P", "RGBA")),
    png("P", transparency=b"\x80"),
    png("RGB") * 2,
]
# In a message as JSON, bytes are written in Base64.
WORDS = [
    *("done", "id", "group_reward", "channel_mapping", 2**31 - 1, 4096, 3e38),
    *(base64.b64encode(data).decode() for data in ODD_BYTES),
]


class UnityDemoReader(Reader):
    """A `.demo` file of Unity's recorder."""

    file_name = "play.demo"

    def read(self, path: Path) -> None:
        describe(demo.read_demo(None, path))

    def seeds(self, scratch: Path) -> Iterator[bytes]:
        for sensors, (brain, action) in itertools.product(SENSORS, BRAINS_AND_ACTIONS):
            info = {"observations": sensors, "reward": 1, "forbidden": b"\1\0"}
            step = DemoRecord(info=info, action=action)
            for last_action in (action, None):
                end = DemoRecord(info=info | {"done": True}, action=last_action)
                yield _recording(Brain(**brain), [step, end])

    def as_file(self, data: bytes) -> bytes:
        """Put right the checksum of each PNG's header, so that a changed header is believed."""
        file = bytearray(data)
        for header in re.finditer(b"(IHDR.{13})(.{4})", data, re.DOTALL):
            file[header.start(2) : header.end(2)] = zlib.crc32(header[1]).to_bytes(4)
        return bytes(file)

    def change_structure(self, data: bytes, rng: random.Random) -> bytes | None:
        try:
            brain, records = demo._read_records(data)
            tree = [json_format.MessageToDict(message) for message in (brain, *records)]
            change_tree(tree, WORDS, rng)
            records = [json_format.ParseDict(fields, DemoRecord()) for fields in tree[1:]]
            return _recording(json_format.ParseDict(tree[0], Brain()), records)
        except Exception:  # protobuf refuses a tree that does not fit with almost any type.
            return None


def _recording(brain: Message, records: list[Message]) -> bytes:
    header = _framed(DemoHeader(version=1, steps=len(records)))
    return header.ljust(demo.HEADER_SPACE, b"\0") + b"".join(map(_framed, [brain, *records]))


def _framed(message: Message) -> bytes:
    """A message after its length, as a varint of two bytes."""
    data = message.SerializeToString()
    high, low = divmod(len(data), 128)
    return bytes([low | 128, high]) + data
