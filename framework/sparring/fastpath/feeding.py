"""How what differs from run to run enters recorded code. Nothing here is private to torch."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Protocol

import numpy as np

MakeArray = Callable[[], np.ndarray]
ReadCount = Callable[[], int]


class Listener(Protocol):
    """A recording that is being made."""

    def feed(self, make: MakeArray) -> np.ndarray:
        """Return `make()`, and have each replay fill that array anew."""

    def note_remainder(self, count: ReadCount, divisor: int) -> None:
        """Apply only where `count() % divisor` is as it is now."""


listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def fed(make: MakeArray) -> np.ndarray:
    """Return `make()`. If a recording is being made, each replay will fill the array anew."""
    recording = listener.get()
    return make() if recording is None else recording.feed(make)


def counted(holder: object, name: str) -> int:
    """Return that attribute. A recording that takes its remainder serves only that remainder."""
    count = functools.partial(getattr, holder, name)
    return count() if listener.get() is None else _Count(count)


class _Count(int):
    _read: ReadCount

    def __new__(cls, read: ReadCount) -> "_Count":
        count = super().__new__(cls, read())
        count._read = read
        return count

    def __mod__(self, divisor: int) -> int:
        recording = listener.get()
        if recording is not None:
            recording.note_remainder(self._read, divisor)
        return int(self) % divisor
