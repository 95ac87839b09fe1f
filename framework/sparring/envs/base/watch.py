"""Warns of values that keep the env's contract, but that a network cannot use as they are."""

import math
from collections.abc import Sequence

import numpy as np

from sparring.envs.notices import logger
from sparring.envs.spaces.observations import RawPart
from sparring.envs.spaces.pictures import CODE_LIMIT, has_picture_size

# Of every `_PERIOD` batches, the first `_WINDOW` are looked at. So looking costs next to nothing.
_WINDOW = 16
_PERIOD = 1024
# Near a value of at least `_LARGE`, changes of fewer than `_FEW_STEPS` float32 steps are lost.
# Smaller values are left alone, since a simulator's constants often tremble in their last digits.
_LARGE = 1024
_FEW_STEPS = 4
# A scale that was chosen by a first, darker picture leaves later ones this large.
_SCALED_LIMIT = 8

_REWARD = "The reward"


class ValueWatch:
    """Looks at some of one behavior's batches, and gives each warning once."""

    def __init__(self) -> None:
        self._batches = 0
        self._warned: set[str] = set()
        # By what a message calls them: the least and the greatest values in this window.
        self._ranges: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def warn(self, subject: str, details: str) -> None:
        """Give a warning, unless one with this first sentence was given."""
        if subject not in self._warned:
            self._warned.add(subject)
            logger.warning("%s %s", subject, details)

    def see(self, parts: Sequence[RawPart], reward: np.ndarray) -> None:
        """Count a batch that is free of faults. `reward` is `[agents]` float64."""
        place = self._batches % _PERIOD
        self._batches += 1
        if place >= _WINDOW:
            return

        for part in parts:
            self._see_observation(part, part.raw[: len(reward)])
        paid = reward[reward != 0]  # A first decision has a reward of 0, whatever the env pays.
        if len(paid):
            self._widen_range(_REWARD, paid)
        if place == _WINDOW - 1:
            for name, (low, high) in self._ranges.items():
                self._check_range(name, low, high)
            self._ranges = {}

    def _see_observation(self, part: RawPart, values: np.ndarray) -> None:
        spec = part.spec
        name = f"The observation {spec.name!r}"
        if spec.kind == "image" and has_picture_size(spec.shape[1:]):
            self._check_scale(spec.name, spec.scale, values)
        if not part.is_widened:
            return

        stored = values.astype(spec.dtype)
        keeps_whole_numbers = spec.dtype == "uint8" or part.given_dtype.kind in "iu"
        changed = stored != values
        if keeps_whole_numbers and changed.any():
            self.warn(
                f"{name} loses precision as {spec.dtype}.",
                f"{values[changed][0]:.17g} becomes {stored[changed][0]:.17g}. "
                "If the difference matters, change its units or its space in the environment.",
            )
        elif spec.dtype == "float32":
            self._widen_range(name, values)

    def _check_scale(self, name: str, present: float, values: np.ndarray) -> None:
        peak = max(float(values.max()), -float(values.min()))
        limit = CODE_LIMIT if present == 1 else _SCALED_LIMIT
        if peak * present >= limit:
            scale = 2.0 ** -math.ceil(math.log2(peak))
            self.warn(
                f"The image {name!r} reaches the network with large values.",
                f"It holds values up to {peak:g} and has a scale of {present:.2g}, "
                "but a network learns from values up to about 1. "
                f"In a new run, set environment.observations.{name}.scale to {scale:.2g}.",
            )

    def _widen_range(self, name: str, values: np.ndarray) -> None:
        """Take in `values` `[rows, ...]`, keeping a range for each element of a row."""
        low = np.ravel(values.min(axis=0))
        high = np.ravel(values.max(axis=0))
        old_low, old_high = self._ranges.get(name, (low, high))
        self._ranges[name] = (np.minimum(low, old_low), np.maximum(high, old_high))

    def _check_range(self, name: str, low: np.ndarray, high: np.ndarray) -> None:
        if name == _REWARD and not np.array([low, high], np.float32).any():
            self.warn(
                f"{name} loses precision as float32.",
                f"{high[0]:g} becomes 0. Multiply it by a constant in the environment.",
            )

        size = np.abs(high)
        spread = high - low
        varies = spread > _FEW_STEPS * np.spacing(size)
        is_lost = spread < _FEW_STEPS * np.spacing(size.astype(np.float32))
        (lost,) = np.nonzero(varies & is_lost & (size >= _LARGE))
        if len(lost):
            self.warn(
                f"{name} loses precision as float32.",
                f"Its values from {low[lost[0]]:.15g} to {high[lost[0]]:.15g} can hardly be told "
                "apart. Subtract the large offset in the environment.",
            )
