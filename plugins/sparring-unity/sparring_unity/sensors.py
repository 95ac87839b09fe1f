"""Reading the observations of one sensor.

They come as floats or as PNG files, and an image may have its channels first or last. Sparring's
images always have their channels first.
"""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from sparring.envs import ObservationSpec
from sparring_unity.messages import MalformedError, Message

# The values of `Observation.compression`.
UNCOMPRESSED = 0
PNG = 1

GOAL = 1  # A value of `Observation.type`.

# The values of `Observation.dimension_properties`, which has one for each axis.
PLAIN = 1
SPATIAL = 2
VARIABLE_LENGTH = 4

DROPPED = -1  # In `Observation.channel_mapping`, a channel of the PNGs that is not used.
MAX_CHANNELS = 4096
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_CHUNK_OVERHEAD = 12  # A chunk's length, kind and checksum have four bytes each.


class Sensor:
    """Turns the observations of one sensor into arrays.

    The constructor and `read` raise MalformedError for data that breaks the protocol.

    Args:
        first: Any observation of this sensor, which gives its shape and its form.
        channels_last: The layout to assume for an image that does not tell its own.

    Attributes:
        spec: The observation as Sparring sees it.
    """

    def __init__(self, first: Message, channels_last: bool) -> None:
        self._label = f"the observation {first.name!r}" if first.name else "an observation"
        self._sent_shape = tuple(first.shape)
        self._is_png = first.compression == PNG
        self._check_form(first.compression)

        self._channels_last = False
        # For each channel of an image that comes as PNGs: which of their channels it averages.
        self._sources: list[list[int]] = []
        if len(self._sent_shape) == 3:
            self._channels_last = _has_channels_last(first, default=channels_last)
            self.spec = self._set_up_image(first)
        else:
            self.spec = _flat_spec(first)

    def read(self, observations: Sequence[Message]) -> np.ndarray:
        """Read one observation of each agent, as `[agents, *spec.shape]`."""
        if self._is_png:
            return np.stack([self._decode_image(observation.png) for observation in observations])

        values = self._read_floats(observations)
        if self._channels_last:
            return np.ascontiguousarray(values.transpose(0, 3, 1, 2))
        return values

    def _check_form(self, compression: int) -> None:
        shape = self._sent_shape
        has_values = len(shape) > 0 and min(shape) >= 1
        is_readable = compression == UNCOMPRESSED or (compression == PNG and len(shape) == 3)
        if not (has_values and is_readable):
            raise MalformedError(
                f"{self._label} has the shape {list(shape)} and compression {compression}"
            )

    def _set_up_image(self, first: Message) -> ObservationSpec:
        if self._channels_last:
            height, width, channels = self._sent_shape
        else:
            channels, height, width = self._sent_shape
        shape = (channels, height, width)
        is_goal = first.type == GOAL

        if self._is_png:
            self._sources = self._channel_sources(list(first.channel_mapping), channels)
            # Where nothing is averaged, the pixels stay bytes, which take less room in buffers.
            if all(len(sources) == 1 for sources in self._sources):
                return ObservationSpec(first.name, shape, "image", "uint8", 1 / 255, is_goal)
        return ObservationSpec(first.name, shape, "image", goal=is_goal)

    def _channel_sources(self, mapping: list[int], channels: int) -> list[list[int]]:
        """Invert `mapping`, which says where each channel of the PNGs goes."""
        if not mapping:
            if channels > MAX_CHANNELS:
                raise MalformedError(f"{self._label} has {channels} channels")
            if channels == 1:
                return [[0, 1, 2]]  # A grey image is the mean of red, green and blue.
            return [[channel] for channel in range(channels)]

        # The lengths are compared first, since a damaged `channels` may be huge.
        targets = sorted(set(mapping) - {DROPPED})
        if len(targets) != channels or targets != list(range(channels)):
            raise MalformedError(
                f"{self._label} has {channels} channels, and the channel mapping {mapping}"
            )
        sources: list[list[int]] = [[] for _ in range(channels)]
        for source, target in enumerate(mapping):
            if target != DROPPED:
                sources[target].append(source)
        return sources

    def _read_floats(self, observations: Sequence[Message]) -> np.ndarray:
        parts = [observation.floats.data for observation in observations]
        count = math.prod(self._sent_shape)
        wrong_sizes = set(map(len, parts)) - {4 * count}
        if wrong_sizes:
            raise MalformedError(
                f"{self._label} has {min(wrong_sizes) // 4} values, and its shape calls for {count}"
            )

        data = bytearray().join(parts)  # Unlike bytes, this gives an array that may be written to.
        values = np.frombuffer(data, "<f4").reshape(-1, *self._sent_shape)
        if not np.isfinite(values).all():
            _agent, *place = np.argwhere(~np.isfinite(values))[0].tolist()
            raise MalformedError(f"{self._label} holds NaN or infinity at {place}")
        return values

    def _decode_image(self, data: bytes) -> np.ndarray:
        """Decode one observation, which has a PNG file for every three channels."""
        planes: list[np.ndarray] = []
        for file in _split_pngs(data):
            planes.extend(self._decode_png(file))
        needed = max(map(max, self._sources)) + 1
        if len(planes) < needed:
            raise MalformedError(
                f"{self._label} has PNG data for {len(planes)} channels, and needs {needed}"
            )

        if self.spec.dtype == "uint8":
            return np.stack([planes[source] for (source,) in self._sources])
        means = []
        for sources in self._sources:
            means.append(np.mean([planes[source] for source in sources], axis=0, dtype=np.float32))
        return np.stack(means) / 255

    def _decode_png(self, file: bytes) -> np.ndarray:
        """Decode one PNG file to uint8 `[3, height, width]`."""
        _, height, width = self.spec.shape
        try:
            image = Image.open(io.BytesIO(file), formats=["PNG"])
            # The size is known before any pixel is unpacked.
            if image.size != (width, height):
                raise MalformedError(
                    f"{self._label} is {image.width} x {image.height} pixels, "
                    f"not {width} x {height}"
                )
            rgb = image if image.mode == "RGB" else image.convert("RGB")
            return np.asarray(rgb).transpose(2, 0, 1)
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise MalformedError(f"{self._label} is not a whole PNG") from error


def _flat_spec(first: Message) -> ObservationSpec:
    """The spec of an observation that is no image: a list of entities, or else a vector."""
    shape = tuple(first.shape)
    properties = tuple(first.dimension_properties)
    is_list = len(shape) == 2 and properties[:1] == (VARIABLE_LENGTH,)
    is_goal = first.type == GOAL
    return ObservationSpec(first.name, shape, "entities" if is_list else "vector", goal=is_goal)


def _has_channels_last(image: Message, default: bool) -> bool:
    properties = tuple(image.dimension_properties)
    if properties == (SPATIAL, SPATIAL, PLAIN):
        return True
    if properties == (PLAIN, SPATIAL, SPATIAL):
        return False
    return default


def _split_pngs(data: bytes) -> list[bytes]:
    """Cut apart PNG files that stand back to back.

    This walks from chunk to chunk. Searching for the signature would not do, since pixel data may
    spell it by chance.
    """
    files = []
    file_start = 0
    position = len(PNG_SIGNATURE)
    while position < len(data):
        content_length = int.from_bytes(data[position : position + 4], "big")
        kind = data[position + 4 : position + 8]
        position += PNG_CHUNK_OVERHEAD + content_length
        if kind == b"IEND" or position >= len(data):
            files.append(data[file_start:position])
            file_start = position
            position += len(PNG_SIGNATURE)
    return files
