"""Finding out how the images of a `.demo` file are written.

A player says which version of Unity's package it has, but a file does not.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sparring_unity.behaviors import BehaviorDecoder
from sparring_unity.habits import ImageHabits
from sparring_unity.messages import Message

logger = logging.getLogger("sparring")

SAMPLE_SIZE = 64  # In records.
CLEARLY_SMOOTHER = 0.9  # A ratio of roughnesses.


def habits_of_file(path: Path, brain: Message, infos: Sequence[Message]) -> ImageHabits:
    """Choose how to read the images of these records, and warn if that takes a guess.

    Raises:
        MalformedError: The behavior or an observation breaks the protocol.
    """
    # A file that is too old to have dimension properties has its channels last.
    if not any(observation.dimension_properties for observation in infos[0].observations):
        return ImageHabits(channels_last=True)

    as_declared = ImageHabits()
    by_pixel = ImageHabits(floats_by_pixel=True)
    sample = infos[:: 1 + len(infos) // SAMPLE_SIZE]
    declared_parts = BehaviorDecoder(brain, infos[0], as_declared).observations(sample)
    pixel_parts = BehaviorDecoder(brain, infos[0], by_pixel).observations(sample)
    doubtful = [
        index
        for index, part in enumerate(declared_parts)
        if not np.array_equal(part, pixel_parts[index])
    ]
    if not doubtful:
        return as_declared

    # Read in the wrong order, an image has its channels woven into its rows, which makes it rough.
    declared_roughness = sum(_roughness(declared_parts[index]) for index in doubtful)
    pixel_roughness = sum(_roughness(pixel_parts[index]) for index in doubtful)
    is_by_pixel = pixel_roughness < CLEARLY_SMOOTHER * declared_roughness
    logger.warning(
        "%s holds uncompressed images, whose order depends on the version of Unity's package, "
        "which the file does not name. Judging by the pictures, they are read as %s write them. "
        "To leave no doubt, record with the sensor's compression set to PNG.",
        path,
        "3.0.0-exp.1 to 4.0.0" if is_by_pixel else "4.0.1 and later",
    )
    return by_pixel if is_by_pixel else as_declared


def _roughness(images: np.ndarray) -> float:
    """Sum the differences between neighbouring pixels of `[records, channels, height, width]`."""
    precise = images.astype(np.float64)  # Differences of float32 values may overflow.
    return sum(np.abs(np.diff(precise, axis=axis)).sum() for axis in (2, 3))
