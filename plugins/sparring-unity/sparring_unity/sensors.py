"""Reading one sensor's observations: floats or PNGs, with channels first or last."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from sparring.envs import ObservationSpec
from sparring_unity.messages import MalformedError, Message

PNG = 1
GOAL = 1
PLAIN, SPATIAL, VARIABLE = 1, 2, 4  # Dimension properties.
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


class Sensor:
    """Set up from its first observation. `channels_last` is the layout of an image that does not tell its own."""

    def __init__(self, first: Message, channels_last: bool) -> None:
        self._sent_shape = shape = tuple(first.shape)
        self._png = first.compression == PNG
        self._label = f"the observation {first.name!r}" if first.name else "an observation"
        if (
            not shape
            or min(shape) < 1
            or first.compression not in (0, PNG)
            or (self._png and len(shape) != 3)
        ):
            raise MalformedError(
                f"{self._label} has the shape {list(shape)} and compression {first.compression}"
            )
        properties = tuple(first.dimension_properties)
        goal = first.type == GOAL
        self._channels_last = False
        if len(shape) != 3:
            listed = len(shape) == 2 and properties[:1] == (VARIABLE,)
            self.spec = ObservationSpec(
                first.name, shape, "entities" if listed else "vector", goal=goal
            )
            return
        known = {(SPATIAL, SPATIAL, PLAIN): True, (PLAIN, SPATIAL, SPATIAL): False}
        self._channels_last = known.get(properties, channels_last)
        shape = (shape[2], *shape[:2]) if self._channels_last else shape
        self._sources = (
            self._channel_sources(list(first.channel_mapping), shape[0]) if self._png else []
        )
        if self._png and all(
            len(sources) == 1 for sources in self._sources
        ):  # Bytes stay bytes in buffers.
            self.spec = ObservationSpec(first.name, shape, "image", "uint8", 1 / 255, goal)
        else:
            self.spec = ObservationSpec(first.name, shape, "image", goal=goal)

    def read(self, observations: Sequence[Message]) -> np.ndarray:
        """[observations, *spec.shape]"""
        if self._png:
            return np.stack([self._decode(observation.png) for observation in observations])
        parts = [observation.floats.data for observation in observations]
        count = math.prod(self._sent_shape)
        if wrong := set(map(len, parts)) - {4 * count}:
            raise MalformedError(
                f"{self._label} has {min(wrong) // 4} values, and its shape calls for {count}"
            )
        values = np.frombuffer(bytearray().join(parts), "<f4").reshape(-1, *self._sent_shape)
        if not np.isfinite(values).all():
            place = np.argwhere(~np.isfinite(values))[0, 1:].tolist()
            raise MalformedError(f"{self._label} holds NaN or infinity at {place}")
        return np.ascontiguousarray(values.transpose(0, 3, 1, 2)) if self._channels_last else values

    def _channel_sources(self, mapping: list[int], channels: int) -> list[list[int]]:
        """For each channel, those of the PNGs that are averaged into it."""
        if not mapping:
            if channels > 4096:
                raise MalformedError(f"{self._label} has {channels} channels")
            return [[0, 1, 2]] if channels == 1 else [[channel] for channel in range(channels)]
        targets = sorted(set(mapping) - {-1})
        if len(targets) != channels or targets != list(range(channels)):
            raise MalformedError(
                f"{self._label} has {channels} channels, and the channel mapping {mapping}"
            )
        return [[k for k, target in enumerate(mapping) if target == channel] for channel in targets]

    def _decode(self, data: bytes) -> np.ndarray:
        planes = [plane for file in _split_pngs(data) for plane in self._planes(file)]
        if len(planes) < (needed := max(map(max, self._sources)) + 1):
            raise MalformedError(
                f"{self._label} has PNG data for {len(planes)} channels, and needs {needed}"
            )
        if self.spec.dtype == "uint8":
            return np.stack([planes[k] for (k,) in self._sources])
        return (
            np.stack(
                [np.mean([planes[k] for k in sources], 0, np.float32) for sources in self._sources]
            )
            / 255
        )

    def _planes(self, file: bytes) -> np.ndarray:
        """[3, height, width]"""
        _, height, width = self.spec.shape
        try:
            image = Image.open(io.BytesIO(file), formats=["PNG"])
            if image.size != (width, height):  # Known before any pixel is unpacked.
                raise MalformedError(
                    f"{self._label} is {image.width} x {image.height} pixels, not {width} x {height}"
                )
            return np.asarray(image if image.mode == "RGB" else image.convert("RGB")).transpose(
                2, 0, 1
            )
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise MalformedError(f"{self._label} is not a whole PNG") from error


def _split_pngs(data: bytes) -> list[bytes]:
    """Files that stand back to back. Chunks are walked, since pixel data may hold a signature by chance."""
    files = []
    start = 0
    end = len(PNG_SIGNATURE)
    while end < len(data):
        kind = data[end + 4 : end + 8]
        end += 12 + int.from_bytes(
            data[end : end + 4], "big"
        )  # Length, kind, content and checksum.
        if kind == b"IEND" or end >= len(data):
            files.append(data[start:end])
            start = end
            end = end + len(PNG_SIGNATURE)
    return files
