"""The spread of any number of values, in bounded memory."""

import math
from collections import Counter

import attrs
import numpy as np

_POSITIVE = 1.1 ** np.arange(
    -150, 300
)  # From 6e-7 to 2e12; each bucket is a tenth wider than the last.
_EDGES = np.concatenate([-_POSITIVE[::-1], [0], _POSITIVE, [np.finfo(float).max]])


@attrs.define
class Histogram:
    counts: Counter[int] = attrs.field(
        factory=dict, converter=Counter
    )  # By index of the bucket's upper edge.
    low: float = math.inf
    high: float = -math.inf
    total: float = 0.0
    squares: float = 0.0

    def add(self, values: np.ndarray) -> None:
        values = values[np.isfinite(values)]
        if len(values):
            self.counts.update(np.searchsorted(_EDGES, values).tolist())
            self.low = min(self.low, float(values.min()))
            self.high = max(self.high, float(values.max()))
            self.total += float(values.sum())
            self.squares += float(np.square(values).sum())

    def buckets(self) -> list[tuple[float, int]]:
        """Upper edges and counts, in rising order. Empty buckets that lie side by side are merged."""
        indices = sorted({*self.counts, *(index - 1 for index in sorted(self.counts)[1:])})
        return [(float(_EDGES[index]), self.counts[index]) for index in indices]
