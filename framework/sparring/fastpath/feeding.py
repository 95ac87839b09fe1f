"""How NumPy data enters code that may be recorded. Nothing here is private to torch."""

from collections.abc import Callable
from contextvars import ContextVar

import numpy as np

MakeArray = Callable[[], np.ndarray]

# While a recording is made, it is told of each array that is fed, and of how to make it again.
listener: ContextVar[Callable[[np.ndarray, MakeArray], None] | None] = ContextVar(
    "listener", default=None
)


def fed(make: MakeArray) -> np.ndarray:
    """Return `make()`. If a recording is being made, each replay will fill the array anew."""
    array = make()
    notify = listener.get()
    if notify is not None:
        notify(array, make)
    return array
