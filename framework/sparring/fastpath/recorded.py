"""What comes of a recording. Nothing here is private to torch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor


class Recorded(NamedTuple):
    """Some code that has run once. A replay stands in for it if it is due and unchanged.

    Attributes:
        results: What the code returned.
        replay: Computes the results anew, into the same tensors. None if there is an obstacle.
        is_due: Whether the counters that the code went by have the same remainders.
        is_unchanged: Whether all else that it read is as it was.
        outlives_its_data: The same, where more experience may have come since.
        obstacle: Why the code cannot be replayed.
    """

    results: Sequence[Tensor]
    replay: Callable[[], None] | None = None
    is_due: Callable[[], bool] = lambda: False
    is_unchanged: Callable[[], bool] = lambda: False
    outlives_its_data: Callable[[], bool] = lambda: False
    obstacle: str | None = None
