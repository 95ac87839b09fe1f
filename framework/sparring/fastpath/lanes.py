"""Running the two lanes of a schedule, one in this thread and one in a helper.

torch lets go of the interpreter's lock while a kernel runs, so the lanes do use two cores. A lane
that waits sleeps, and so takes nothing from other programs.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, wait
from queue import SimpleQueue
from typing import Any, NamedTuple

import torch


class BoundTurn(NamedTuple):
    call: Callable[[], Any]
    waits: bool
    signals: bool


def run_lanes(own: Sequence[BoundTurn], other: Sequence[BoundTurn], helper: Executor) -> None:
    """Return when both lanes have ended. If one fails, the other stops at its next wait."""
    to_own: SimpleQueue[bool] = SimpleQueue()
    to_other: SimpleQueue[bool] = SimpleQueue()
    helping = helper.submit(_run_lane, other, to_other, to_own)
    try:
        _run_lane(own, to_own, to_other)
    except BaseException:
        to_other.put(False)  # An interrupt may have come before the lane began.
        wait([helping])
        raise
    helping.result()


def _run_lane(
    turns: Sequence[BoundTurn], inbox: SimpleQueue[bool], outbox: SimpleQueue[bool]
) -> None:
    """A signal is True, and False says that the sender will send no more."""
    try:
        with torch.inference_mode():
            for call, waits, signals in turns:
                if waits and not inbox.get():
                    return
                call()
                if signals:
                    outbox.put(True)
    finally:
        outbox.put(False)
