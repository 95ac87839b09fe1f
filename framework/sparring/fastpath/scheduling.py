"""Sharing a recording's kernels between two lanes, so that independent ones run side by side.

On a narrow network, splitting each product between two cores gains little, since the halves keep
crossing from one core's cache to the other's. A policy and its critic never meet until the loss.
"""

import functools
from collections import defaultdict
from typing import NamedTuple

import torch

from sparring.fastpath.kernel import Kernel, address, changes_inputs, draws_at_random

# A rough model of one core, in microseconds. It decides only how fast a replay is.
CALL_TIME = 5
BYTES_A_MICROSECOND = 25_000
FLOPS_A_MICROSECOND = 75_000
HANDOVER_TIME = 40  # For one lane to wake the other.
HANDOVER_BYTES_A_MICROSECOND = 8000
# How much a kernel's place on a long chain counts, against how soon it could start.
URGENCY = 0.3
LEAST_SAVING = 600  # With less, the lanes' contention for the interpreter takes it back.

aten = torch.ops.aten
PRODUCTS = {aten.mm, aten.bmm, aten.addmm, aten.baddbmm}


class Task(NamedTuple):
    """What the schedule needs to know of a kernel."""

    needs: frozenset[int]  # The earlier kernels that must be done first.
    time: int
    handover_time: int  # For the other core to fetch its outputs.


class Turn(NamedTuple):
    """One kernel in a lane."""

    kernel: int  # Its index.
    waits: bool  # Whether it starts only after the other lane's next signal.
    signals: bool  # Whether it sends one when it is done.


Lane = tuple[Turn, ...]


def schedule(kernels: list[Kernel]) -> tuple[Lane, Lane] | None:
    """Two lanes that give the results of running the kernels in order, if they save time."""
    needs = _dependencies(kernels)
    return _schedule(tuple(map(_task, kernels, needs)))


def _dependencies(kernels: list[Kernel]) -> list[frozenset[int]]:
    """A read comes after the last write, a write after all reads, and random draws in order."""
    last_writer: dict[int, int] = {}
    readers: dict[int, list[int]] = defaultdict(list)
    generator = -1  # It stands for the address of torch's generator.
    all_needs = []
    for index, kernel in enumerate(kernels):
        read = kernel.inputs.keys() - {0}  # Empty tensors all have the address 0.
        changed = set(read) if changes_inputs(kernel) else set()
        if draws_at_random(kernel):
            changed.add(generator)
        needs = {last_writer[place] for place in read | changed if place in last_writer}
        for place in changed:
            needs.update(readers.pop(place, ()))
        for place in read:
            readers[place].append(index)
        for place in changed.union(map(address, kernel.outputs)):
            last_writer[place] = index
        all_needs.append(frozenset(needs))
    return all_needs


def _task(kernel: Kernel, needs: frozenset[int]) -> Task:
    size = sum(output.nbytes for output in kernel.outputs)
    time = CALL_TIME + size / BYTES_A_MICROSECOND
    if kernel.op.overloadpacket in PRODUCTS:
        terms = kernel.args[-1].shape[-2]
        time += 2 * terms * kernel.outputs[0].numel() / FLOPS_A_MICROSECOND
    return Task(needs, _roughly(time), _roughly(size / HANDOVER_BYTES_A_MICROSECOND))


def _roughly(time: float) -> int:
    """Only three bits are kept, so that batches of nearly one size share a cached schedule."""
    dropped = max(0, int(time).bit_length() - 3)
    return int(time) >> dropped << dropped


@functools.lru_cache(maxsize=16)
def _schedule(tasks: tuple[Task, ...]) -> tuple[Lane, Lane] | None:
    """List scheduling: again and again, take the best pair of a ready kernel and a lane."""
    total_time = sum(task.time for task in tasks)
    if total_time < 2 * LEAST_SAVING:
        return None
    chain_times = _chain_times(tasks)
    free_at = [0, HANDOVER_TIME]
    done_at: dict[int, int] = {}
    lane_of: dict[int, int] = {}
    orders: tuple[list[int], list[int]] = ([], [])

    def start(index: int, lane: int) -> int:
        ready_at = [free_at[lane]]
        for need in tasks[index].needs:
            handover = 0 if lane_of[need] == lane else HANDOVER_TIME + tasks[need].handover_time
            ready_at.append(done_at[need] + handover)
        return max(ready_at)

    def badness(index: int, lane: int) -> float:
        fetched = [need for need in tasks[index].needs if lane_of[need] != lane]
        fetching = sum(HANDOVER_TIME + tasks[need].handover_time for need in fetched)
        return start(index, lane) + fetching / 2 - URGENCY * chain_times[index]

    waiting = list(range(len(tasks)))
    while waiting:
        ready = [index for index in waiting if tasks[index].needs <= done_at.keys()]
        _, index, lane = min((badness(each, lane), each, lane) for each in ready for lane in (0, 1))
        done_at[index] = free_at[lane] = start(index, lane) + tasks[index].time
        lane_of[index] = lane
        orders[lane].append(index)
        waiting.remove(index)
    return _with_signals(tasks, orders) if total_time - max(free_at) >= LEAST_SAVING else None


def _chain_times(tasks: tuple[Task, ...]) -> list[int]:
    """For each kernel, the time of the longest chain that begins with it."""
    times = [0] * len(tasks)
    for index in reversed(range(len(tasks))):
        times[index] += tasks[index].time
        for need in tasks[index].needs:
            times[need] = max(times[need], times[index])
    return times


def _with_signals(
    tasks: tuple[Task, ...], orders: tuple[list[int], list[int]]
) -> tuple[Lane, Lane]:
    """A kernel waits only if it needs more of the other lane than its own has waited for."""
    waiters = set()
    signallers = set()
    for own, other in (orders, orders[::-1]):
        place_of = {index: place for place, index in enumerate(other)}
        awaited = -1
        for index in own:
            latest = max((place_of.get(need, -1) for need in tasks[index].needs), default=-1)
            if latest > awaited:
                awaited = latest
                waiters.add(index)
                signallers.add(other[latest])
    first, second = (
        tuple(Turn(index, index in waiters, index in signallers) for index in order)
        for order in orders
    )
    return first, second
