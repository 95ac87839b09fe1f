"""What comes of a recording. Nothing here is private to torch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor


class Recorded(NamedTuple):
    """Some code that has run once."""

    results: Sequence[Tensor]
    replay: Callable[[], None] | None = None  # Computes the results anew, into the same tensors.
    applies: Callable[[], bool] = lambda: False  # Whether a replay would now do what the code does.
    lasts: Callable[[], bool] = lambda: False  # Whether it may be kept for a later round.
    obstacle: str | None = None  # Why there is no replay.
