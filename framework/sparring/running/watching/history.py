"""The scores of a whole run in bounded memory, and comparisons between its parts."""

import math
from collections.abc import Iterable

import attrs
import numpy as np

from sparring.specs import State

FEWEST_EPISODES = 10  # A standard error from fewer says little.
MOST_BINS = 128
STANDARD_ERRORS = 3.0
# Rewards are float32, so means that differ by a smaller share of their size are the same.
ROUNDING = 1e-6


@attrs.frozen
class Moments:
    """The count and mean of some numbers, and the sum of their squared distances from the mean."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    @classmethod
    def of(cls, values: np.ndarray) -> "Moments":
        if not len(values):
            return cls()
        mean = values.mean(dtype=np.float64)
        squares = np.square(values.astype(np.float64) - mean).sum()
        return cls(len(values), float(mean), float(squares))

    def __add__(self, other: "Moments") -> "Moments":
        if not other.count:
            return self
        count = self.count + other.count
        distance = other.mean - self.mean
        share = other.count / count
        between = distance * distance * self.count * share
        return Moments(count, self.mean + distance * share, self.squares + other.squares + between)

    @property
    def standard_error(self) -> float:
        """That of the mean. It needs two numbers."""
        return math.sqrt(self.squares / (self.count - 1) / self.count)


def clearly_above(high: Moments, low: Moments, standard_errors: float = STANDARD_ERRORS) -> bool:
    """Whether the mean of `high` is above that of `low` by more than chance would explain."""
    if min(high.count, low.count) < 2:
        return False
    separate_error = math.hypot(high.standard_error, low.standard_error)
    # Where rewards are rare, a few episodes that all scored 0 would otherwise pass for certainty.
    pooled_variance = (high.squares + low.squares) / (high.count + low.count - 2)
    pooled_error = math.sqrt(pooled_variance / high.count + pooled_variance / low.count)

    chance = standard_errors * max(separate_error, pooled_error)
    rounding = ROUNDING * max(abs(high.mean), abs(low.mean))
    return high.mean - low.mean > max(chance, rounding)


@attrs.define
class ScoreHistory:
    """Episodes' returns, in bins of equally many steps that double in width as the run goes on.

    Attributes:
        start: The trainer's steps when the history began.
        width: The steps in each bin.
        bins: The returns of the episodes that ended in each, up to the present.
        opening: The returns of the very first episodes. A quick learner is done within a bin.
    """

    start: int
    width: int = 1
    bins: list[Moments] = attrs.field(factory=list)
    opening: Moments = Moments()

    def add(self, steps: int, returns: np.ndarray) -> None:
        """Take the returns of a round that began at `steps`, even if there are none."""
        while (steps - self.start) // self.width >= MOST_BINS:
            self.bins = [_total(self.bins[i : i + 2]) for i in range(0, len(self.bins), 2)]
            self.width *= 2
        index = (steps - self.start) // self.width
        self.bins += [Moments()] * (index + 1 - len(self.bins))

        added = Moments.of(returns)
        self.bins[index] += added
        if self.opening.count < FEWEST_EPISODES:
            self.opening += added

    def parts(self, count: int) -> list[Moments]:
        """The returns in each of `count` equal shares of the steps, oldest first."""
        edges = [len(self.bins) * part // count for part in range(count + 1)]
        return [_total(self.bins[edges[part] : edges[part + 1]]) for part in range(count)]

    def ends(self) -> tuple[Moments, Moments] | None:
        """The first tenth and the last, or None if either half has too few episodes."""
        tenths = self.parts(10)
        first = _until_enough(tenths[:5])
        last = _until_enough(reversed(tenths[5:]))
        if min(first.count, last.count) < FEWEST_EPISODES:
            return None
        return first, last

    def state_dict(self) -> State:
        return {
            "start": self.start,
            "width": self.width,
            "bins": [attrs.astuple(each) for each in self.bins],
            "opening": attrs.astuple(self.opening),
        }

    @classmethod
    def from_state(cls, state: State) -> "ScoreHistory":
        bins = [Moments(*each) for each in state["bins"]]
        return cls(state["start"], state["width"], bins, Moments(*state["opening"]))


def _total(parts: Iterable[Moments]) -> Moments:
    return sum(parts, start=Moments())


def _until_enough(parts: Iterable[Moments]) -> Moments:
    total = Moments()
    for part in parts:
        total += part
        if total.count >= FEWEST_EPISODES:
            break
    return total
