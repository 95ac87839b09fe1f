"""Reading the observations of one sensor.

They come as floats or as PNG files, and an image may have its channels first or last. Sparring's
images always have their channels first.
"""

import math
from collections.abc import Sequence

import numpy as np

from sparring.envs import ObservationSpec
from sparring_unity.habits import ImageHabits
from sparring_unity.messages import MalformedError, Message
from sparring_unity.png import PngDecoder

# The values of `Observation.compression`.
UNCOMPRESSED = 0
PNG = 1
COMPRESSION_NAMES = {UNCOMPRESSED: "None", PNG: "PNG"}  # As Unity's inspector shows them.

GOAL = 1  # A value of `Observation.type`.

# The values of `Observation.dimension_properties`, which has one for each axis.
PLAIN = 1
SPATIAL = 2
VARIABLE_LENGTH = 4

EMPTY_SHAPE = (0,)  # That of a vector sensor whose size is 0.
MAX_AXES = 16


class Sensor:
    """Turns the observations of one sensor into arrays.

    The constructor and `read` raise MalformedError for data that breaks the protocol.

    Args:
        first: Any observation of this sensor, which gives its shape and its form.
        habits: What to assume of an image, beyond what it says of itself.

    Attributes:
        spec: The observation as Sparring sees it.
    """

    def __init__(self, first: Message, habits: ImageHabits) -> None:
        self._label = f"the observation {first.name!r}" if first.name else "an observation"
        self._sent_shape = tuple(first.shape)
        self._compression = first.compression
        self._check_form()

        self._png: PngDecoder | None = None
        self._is_by_pixel = False  # Whether its floats come as `[height, width, channels]`.
        if len(self._sent_shape) == 3:
            self.spec = self._set_up_image(first, habits)
        else:
            self.spec = _flat_spec(first)

    def read(self, observations: Sequence[Message]) -> np.ndarray:
        """Read one observation of each agent, as `[agents, *spec.shape]`."""
        # Counting its values is check enough for a vector, and takes less time.
        if len(self._sent_shape) > 1:
            for observation in observations:
                self._check_same_form(observation)
        if self._png is not None:
            return self._png.decode([observation.png for observation in observations])

        values = self._read_floats(observations)
        if not np.isfinite(values).all():
            _agent, *place = np.argwhere(~np.isfinite(values))[0].tolist()
            raise MalformedError(f"{self._label} holds NaN or infinity at {place}")
        return values

    def _check_form(self) -> None:
        shape = self._sent_shape
        is_sound = shape == EMPTY_SHAPE or (0 < len(shape) <= MAX_AXES and min(shape) >= 1)
        is_png_image = self._compression == PNG and len(shape) == 3
        if not (is_sound and (self._compression == UNCOMPRESSED or is_png_image)):
            raise MalformedError(f"{self._label} has {_describe(shape, self._compression)}")

    def _check_same_form(self, observation: Message) -> None:
        shape = tuple(observation.shape)
        if shape != self._sent_shape or observation.compression != self._compression:
            raise MalformedError(
                f"{self._label} has {_describe(shape, observation.compression)}, and at first it "
                f"had {_describe(self._sent_shape, self._compression)}. "
                "Set this sensor up alike on all agents of the behavior, and leave it so"
            )

    def _set_up_image(self, first: Message, habits: ImageHabits) -> ObservationSpec:
        channels_last = _has_channels_last(first, default=habits.channels_last)
        if channels_last:
            height, width, channels = self._sent_shape
        else:
            channels, height, width = self._sent_shape
        shape = (channels, height, width)
        is_goal = first.type == GOAL

        if self._compression == UNCOMPRESSED:
            self._is_by_pixel = channels_last or habits.floats_by_pixel
        else:
            self._png = PngDecoder(first, shape, self._label, habits.grids_in_red)
            if self._png.gives_bytes:
                return ObservationSpec(first.name, shape, "image", "uint8", 1 / 255, is_goal)
        return ObservationSpec(first.name, shape, "image", goal=is_goal)

    def _read_floats(self, observations: Sequence[Message]) -> np.ndarray:
        parts = [observation.floats.data for observation in observations]
        count = math.prod(self._sent_shape)
        wrong_sizes = set(map(len, parts)) - {4 * count}
        if wrong_sizes:
            raise MalformedError(
                f"{self._label} has {min(wrong_sizes) // 4} values, and its shape calls for {count}"
            )

        data = bytearray().join(parts)  # Unlike bytes, this gives an array that may be written to.
        values = np.frombuffer(data, "<f4")
        if not self._is_by_pixel:
            return values.reshape(len(parts), *self.spec.shape)
        channels, height, width = self.spec.shape
        by_pixel = values.reshape(len(parts), height, width, channels)
        return np.ascontiguousarray(by_pixel.transpose(0, 3, 1, 2))


def _describe(shape: tuple[int, ...], compression: int) -> str:
    name = COMPRESSION_NAMES.get(compression, compression)
    return f"the shape {list(shape)} and the compression {name}"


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
