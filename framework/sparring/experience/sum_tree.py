"""Drawing indices in proportion to their weights, in a time that hardly grows with their number."""

import numpy as np

BRANCHES = 32  # Of each node. A wide tree is shallow, and each level costs a few NumPy calls.


class SumTree:
    """A tree whose leaves are weights, and each of whose nodes is the sum of its children.

    Sums are always computed afresh and never adjusted, so they depend on the leaves alone. That
    keeps rounding from piling up, and lets a resumed run draw as an unbroken one does.

    Args:
        size: How many leaves there are. Each starts at 0.
    """

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # From the leaves up, each `[parents, BRANCHES]`.
        while size > 1 or not self._levels:
            size = -(-size // BRANCHES)
            self._levels.append(np.zeros((size, BRANCHES)))

    @property
    def total(self) -> float:
        """The sum of all weights."""
        return float(self._levels[-1].sum())

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return self._levels[0].reshape(-1)[indices]

    def __setitem__(self, indices: np.ndarray, weights: np.ndarray) -> None:
        for level in self._levels:
            level.reshape(-1)[indices] = weights
            indices = np.unique(indices // BRANCHES)
            weights = level[indices].sum(1)

    def find(self, shares: np.ndarray) -> np.ndarray:
        """Lay all weights end to end, and return the leaf at each share of their whole length."""
        nodes = np.zeros(len(shares), np.int64)
        remaining = shares * self.total
        draws = np.arange(len(shares))
        for level in reversed(self._levels):
            children = level[nodes]
            ends = children.cumsum(1)
            # Rounding must not lead past the last child that has any weight.
            remaining = remaining.clip(0, np.nextafter(ends[:, -1], 0))
            child = (ends > remaining[:, None]).argmax(1)
            remaining = remaining - (ends[draws, child] - children[draws, child])
            nodes = nodes * BRANCHES + child
        return nodes
