"""The distribution of any number of values, in bounded memory."""

import math
from collections import Counter

import attrs
import numpy as np

# From 6e-7 to 2e12. Each bucket is a tenth wider than the one before it.
_POSITIVE_EDGES = 1.1 ** np.arange(-150, 300)
_EDGES = np.concatenate([-_POSITIVE_EDGES[::-1], [0], _POSITIVE_EDGES, [np.finfo(float).max]])


@attrs.define
class Histogram:
    """Counts values in fixed buckets, whose width grows with their distance from zero.

    Attributes:
        counts: How many values each bucket holds, by the bucket's index. `buckets` gives the edges.
        low: The smallest value, or infinity while there is none.
        high: The largest value, or minus infinity while there is none.
        total: The sum of the values.
        squares: The sum of their squares.
    """

    counts: Counter[int] = attrs.field(factory=dict, converter=Counter)
    low: float = math.inf
    high: float = -math.inf
    total: float = 0.0
    squares: float = 0.0

    def add(self, values: np.ndarray) -> None:
        """Count more values.

        Args:
            values: An array of any shape. Values that are not finite are left out.
        """
        values = values[np.isfinite(values)]
        if not len(values):
            return
        self.counts.update(np.searchsorted(_EDGES, values).tolist())
        self.low = min(self.low, float(values.min()))
        self.high = max(self.high, float(values.max()))
        self.total += float(values.sum())
        self.squares += float(np.square(values).sum())

    def buckets(self) -> list[tuple[float, int]]:
        """List the buckets, from the lowest that holds a value to the highest.

        Returns:
            Each bucket's upper edge and count. Empty buckets that lie side by side are merged.
        """
        filled = sorted(self.counts)
        # A bucket's lower edge is the upper edge of the one before it, so that one is listed too.
        preceding = [index - 1 for index in filled[1:]]
        indices = sorted({*filled, *preceding})
        return [(float(_EDGES[index]), self.counts[index]) for index in indices]
