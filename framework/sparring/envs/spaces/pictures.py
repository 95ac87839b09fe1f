"""Tells pictures from boards of small codes, and chooses the scale that brings them down to 1."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from sparring.envs.spaces.numbers import real_array
from sparring.envs.spaces.observations import follow_path

# An array whose values all lie below this holds codes, or needs no scale.
CODE_LIMIT = 32
# An array with two sides this long is no board.
PICTURE_SIDE = 20
# An array of bytes with a side this long is taken for pixels without a look at its values.
_SURE_SIDE = 64
# A bound that is this many times the values is only the limit of their dtype.
_LOOSE_BOUND = 64

# Gives the size of the largest value in a real observation, or None. It may cost a reset.
Peak: TypeAlias = Callable[[], float | None]


def largest_value(observation: Any, path: Sequence[Any]) -> float | None:
    """Return the size of a part's largest value, or None if the part is faulty.

    The first step of training then says what is wrong with it.
    """
    try:
        values = real_array(follow_path(observation, path), "it")
    except ValueError:
        return None
    peak = float(np.abs(values.astype(np.float64)).max(initial=0))
    return peak if math.isfinite(peak) else None


def has_picture_size(shape: Sequence[int]) -> bool:
    """Say whether an array has two sides that are too long for a board."""
    return sum(side >= PICTURE_SIDE for side in shape) >= 2


def holds_pixels(space: spaces.Space, peak: Peak) -> bool:
    """Say whether the space holds bytes that go up to 255."""
    if not _declares_pixels(space):
        return False
    if max(space.shape or (), default=1) >= _SURE_SIDE:
        return True
    # MiniGrid declares 0 to 255 for a board of small codes, so the values must decide.
    return not 0 < (peak() or 0) < CODE_LIMIT


def picture_scale(space: spaces.Space, kind: str, peak: Peak) -> float:
    """Return the scale of a space that `holds_pixels` has not taken, such as a depth image."""
    if not isinstance(space, spaces.Box) or _declares_pixels(space) or kind == "entities":
        return 1.0
    is_large = has_picture_size(space.shape)
    bound = max(float(space.high.max()), -float(space.low.min()))
    is_picture = is_large or (kind == "image" and math.isfinite(bound))
    if not is_picture or bound < CODE_LIMIT:
        return 1.0

    largest = peak()
    if not largest:  # A blank observation leaves only the space to go by.
        return 1 / bound if is_large and bound <= np.iinfo(np.uint16).max else 1.0
    if largest < CODE_LIMIT:
        return 1.0
    if largest <= bound <= _LOOSE_BOUND * largest:
        return 1 / bound
    return 2.0 ** -math.ceil(math.log2(largest))


def _declares_pixels(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255
