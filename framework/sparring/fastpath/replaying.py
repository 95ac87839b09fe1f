"""Turning a recording into calls that run its kernels again, without modules or autograd.

A replay is to a CPU what a CUDA graph is to a GPU: the same kernels on the same buffers, and so
the same results to the bit.
"""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor

import torch
from torch import Tensor

from sparring.fastpath.binding import bind
from sparring.fastpath.buffers import share_buffers
from sparring.fastpath.kernel import Kernel, address
from sparring.fastpath.lanes import BoundTurn, run_lanes
from sparring.fastpath.pruning import without_constants, without_unused
from sparring.fastpath.purity import PurityWatch
from sparring.fastpath.recorded import Recorded
from sparring.fastpath.recording import Recording
from sparring.fastpath.scheduling import Lane, schedule


def record(
    compute: Callable[[], Sequence[Tensor]], root: object = None, helper: Executor | None = None
) -> Recorded:
    """Run `compute` once, as usual, and record it.

    Args:
        compute: Returns the tensors that are wanted of it.
        root: What it calls of the user's, such as a function whose closure is to be watched.
        helper: A thread that may run some of the kernels of each replay.
    """
    watch = PurityWatch(root or compute)
    with Recording(watch) as recording, watch:
        results = compute()
    if watch.obstacle:
        return Recorded(results, obstacle=watch.obstacle)

    wanted = set(map(address, results))
    kernels = without_unused(without_constants(recording.kernels), wanted)
    lanes = None if helper is None else schedule(kernels)
    if helper is None or lanes is None:
        run_kernels = _in_order(kernels, wanted)
    else:
        own = _bound_lane(kernels, lanes[0], lanes[1], wanted)
        other = _bound_lane(kernels, lanes[1], lanes[0], wanted)
        run_kernels = functools.partial(run_lanes, own, other, helper)
    feeds = recording.feeds

    def replay() -> None:
        for feed in feeds:
            feed()
        run_kernels()

    return Recorded(results, replay, watch.is_due, watch.is_unchanged, watch.outlives_its_data)


def _in_order(kernels: list[Kernel], wanted: set[int]) -> Callable[[], None]:
    homes = share_buffers(kernels, keep=wanted)
    calls = [bind(kernel, homes) for kernel in kernels]

    def run() -> None:
        with torch.inference_mode():
            for call in calls:
                call()

    return run


def _bound_lane(
    kernels: list[Kernel], lane: Lane, other_lane: Lane, wanted: set[int]
) -> list[BoundTurn]:
    """A lane reuses only those of its buffers that the other lane never touches."""
    shared = {place for turn in other_lane for place in kernels[turn.kernel].inputs}
    homes = share_buffers([kernels[turn.kernel] for turn in lane], keep=wanted | shared)
    return [
        BoundTurn(bind(kernels[index], homes), waits, signals) for index, waits, signals in lane
    ]
