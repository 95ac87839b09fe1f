"""Decoding the observations of a sensor that compresses its images.

One observation is a row of PNG files, each with three channels, which are called planes here. A
channel of the image is one of these planes, or the mean of several.
"""

import io
import re
from collections.abc import Sequence

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from sparring_unity.messages import MalformedError, Message

DROPPED = -1  # In `Observation.channel_mapping`, a plane that is not used.
MAX_CHANNELS = 4096
MAX_PIXELS = 4096 * 4096
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_CHUNK_OVERHEAD = 12  # A chunk's length, kind and checksum have four bytes each.

# Only its name tells what kind of sensor has sent an observation. Unity's grid sensor component
# adds `-OneHot` to whatever name it is given.
GRID_NAME = re.compile(r"-OneHot$|grid[ _]?sensor", re.IGNORECASE)
STACK_NAME = re.compile(r"StackingSensor_size([1-9][0-9]{0,3})_")


class PngDecoder:
    """Turns the PNG files of one sensor into arrays.

    The constructor and `decode` raise MalformedError for data that breaks the protocol.

    Args:
        first: Any observation of this sensor.
        shape: The image's channels, height and width.
        label: What messages call the observation.
        grids_in_red: Whether to read only red from a grid sensor with one channel.

    Attributes:
        gives_bytes: Whether `decode` gives uint8. If not, it gives float32 from 0 to 1.
    """

    def __init__(
        self, first: Message, shape: tuple[int, int, int], label: str, grids_in_red: bool
    ) -> None:
        self._label = label
        self._is_grid = GRID_NAME.search(first.name) is not None
        stack = STACK_NAME.match(first.name)
        self._frame_count = int(stack[1]) if stack else 1
        channels, self._height, self._width = shape
        if self._height * self._width > MAX_PIXELS:
            raise MalformedError(
                f"{label} is {self._width} x {self._height} pixels, and the most is {MAX_PIXELS:,}"
            )

        # For each channel: the planes that it averages.
        self._sources = self._invert_mapping(list(first.channel_mapping), channels)
        # Where nothing is averaged, the pixels stay bytes, which take less room in buffers.
        self.gives_bytes = all(len(sources) == 1 for sources in self._sources)
        self._plane_count = max(map(max, self._sources)) + 1

        # A grid with one tag declares itself as a grey image does, but leaves green and blue empty.
        # It still gives floats, since that is the spec in the checkpoints of its runs.
        if self._is_grid and grids_in_red:
            self._sources = [sources[:1] for sources in self._sources]

    def decode(self, observations: Sequence[bytes]) -> np.ndarray:
        """Decode one observation of each agent, as `[agents, channels, height, width]`."""
        # The files are read first, so that no memory is taken for a shape that they belie.
        planes_by_agent = [self._read_planes(data) for data in observations]
        shape = (len(observations), len(self._sources), self._height, self._width)
        images = np.empty(shape, np.uint8 if self.gives_bytes else np.float32)
        for image, planes in zip(images, planes_by_agent, strict=True):
            self._sum_planes(planes, image)
        if self.gives_bytes:
            return images

        counts = np.array([len(sources) for sources in self._sources], np.float32)
        images /= counts[:, None, None]
        images /= 255
        return images

    def _sum_planes(self, planes: list[np.ndarray], image: np.ndarray) -> None:
        """Fill each channel of `image` with the sum of its planes."""
        for channel, (first, *others) in enumerate(self._sources):
            image[channel] = planes[first]
            for source in others:
                image[channel] += planes[source]

    def _invert_mapping(self, mapping: list[int], channels: int) -> list[list[int]]:
        """List each channel's planes. `mapping` says the reverse: where each plane goes."""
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

    def _read_planes(self, data: bytes) -> list[np.ndarray]:
        files = _split_pngs(data)[: self._plane_count]  # No further one can be needed.
        # Alpha is a channel only where the colours are too few, as for an image with depth.
        wants_alpha = 3 * len(files) < self._plane_count <= 4 * len(files)
        planes: list[np.ndarray] = []
        for file in files:
            planes.extend(self._decode_file(file, wants_alpha))

        if len(planes) < self._plane_count:
            planes = self._with_whole_blank_frames(planes)
        if len(planes) < self._plane_count:
            raise MalformedError(
                f"{self._label} has PNG data for {len(planes)} channels, "
                f"and needs {self._plane_count}"
            )
        return planes

    def _with_whole_blank_frames(self, planes: list[np.ndarray]) -> list[np.ndarray]:
        """Fill in a stack's frames from before the episode, if these are what is too short.

        They come first. Before version 4.1, Unity's package sends a single black PNG for each of
        them, however many a frame needs.
        """
        frame_size = 3 * -(-self._plane_count // (3 * self._frame_count))  # Whole PNGs, in planes.
        if frame_size == 3:
            return planes
        missing = frame_size * self._frame_count - len(planes)
        blank_frames, remainder = divmod(missing, frame_size - 3)
        if remainder or blank_frames >= self._frame_count or np.any(planes[: 3 * blank_frames]):
            return planes
        return [planes[0]] * missing + planes

    def _decode_file(self, file: bytes, wants_alpha: bool) -> np.ndarray:
        """Decode one PNG file to `[3 or 4, height, width]`, with values from 0 to 255."""
        try:
            image = PngImageFile(io.BytesIO(file))
            self._check_size(image)  # The size is known before any pixel is unpacked.
            if image.mode.startswith("I"):
                return self._decode_deep_grey(image)
            plane_count = 4 if wants_alpha and image.mode == "RGBA" else 3
            pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGBA"))
            return pixels.transpose(2, 0, 1)[:plane_count]
        except (OSError, SyntaxError, ValueError) as error:
            raise MalformedError(f"{self._label} is not a whole PNG") from error

    def _decode_deep_grey(self, image: Image.Image) -> np.ndarray:
        """Scale a grey image of 16 bits, such as one of depth. Converting it would clip it."""
        if self.gives_bytes:
            raise MalformedError(
                f"{self._label} is a grey PNG of 16 bits, and its shape calls for colours of 8"
            )
        grey = np.asarray(image, np.float32) / 257  # 65,535 becomes 255.
        return np.stack([grey] * 3)

    def _check_size(self, image: Image.Image) -> None:
        if image.size == (self._width, self._height):
            return
        cause = (
            f"{self._label} is {image.width} x {image.height} pixels, "
            f"not {self._width} x {self._height}"
        )
        if self._is_grid and image.size == (self._height, self._width):
            cause += ". Unity swaps the sides of a grid, so give its Grid Size the same x and z"
        raise MalformedError(cause)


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
