"""The shared memory: columns with a row for each slot. A worker fills the rows from its first slot on."""

import math
import mmap
import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from sparring.envs.base.rows import SlotLayout
from sparring.envs.protocol import Agents
from sparring.specs import Actions, BehaviorSpec

# The rows that one worker has filled: the first, how many, and whether they have masks.
Span = tuple[int, int, bool]


def nameless_file() -> IO[bytes]:
    """A file that ends with the last process that holds it, so that no crash can leave it behind."""
    if hasattr(os, "memfd_create"):  # Unlike /dev/shm, this is not limited to 64 MB in a container.
        return os.fdopen(os.memfd_create("sparring"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


class SharedTable(NamedTuple):
    """What changes from step to step in the Agents of one behavior."""

    slot: np.ndarray
    reward: np.ndarray
    status: np.ndarray
    mask: np.ndarray
    obs: tuple[np.ndarray, ...]

    def write(self, first: int, agents: Agents) -> Span:
        rows = slice(first, first + len(agents.slot))
        self.slot[rows] = agents.slot
        self.reward[rows] = agents.reward
        self.status[rows] = agents.status
        self.mask[rows] = True if agents.mask is None else agents.mask
        for column, part in zip(self.obs, agents.obs, strict=True):
            column[rows] = part
        return first, len(agents.slot), agents.mask is not None

    def read(self, spans: Sequence[Span], slots: SlotLayout) -> Agents:
        """A copy of the spans, one after the other."""
        parts = [slice(first, first + count) for first, count, _ in spans]

        def joined(column: np.ndarray) -> np.ndarray:
            return np.concatenate([column[part] for part in parts])

        mask = joined(self.mask) if any(masked for _, _, masked in spans) else None
        slot = joined(self.slot)
        obs = tuple(map(joined, self.obs))
        unpaid = np.zeros(len(slot), np.float32)
        return Agents(
            *slots.columns(slot), obs, mask, joined(self.reward), unpaid, joined(self.status)
        )


class SharedTables:
    """By behavior: who ended, who decides, and their actions. Every process lays them out alike in one file."""

    def __init__(self, descriptor: int, specs: Mapping[str, BehaviorSpec], slots: int) -> None:
        self._slots = slots
        self._lay_out(None, specs)  # Only to learn the size.
        if os.fstat(descriptor).st_size < self._size:
            os.ftruncate(descriptor, self._size)
        self._lay_out(mmap.mmap(descriptor, self._size), specs)

    def _lay_out(self, memory: mmap.mmap | None, specs: Mapping[str, BehaviorSpec]) -> None:
        self._size = 0

        def column(dtype: Any, *shape: int) -> np.ndarray:
            offset = self._size
            self._size += (
                math.ceil(self._slots * math.prod(shape) * np.dtype(dtype).itemsize / 64) * 64
            )
            return (
                np.empty(0)
                if memory is None
                else np.ndarray((self._slots, *shape), dtype, memory, offset)
            )

        def table(spec: BehaviorSpec) -> SharedTable:
            obs = tuple(column(part.dtype, *part.shape) for part in spec.observations)
            return SharedTable(
                column(np.int64),
                column(np.float32),
                column(np.int8),
                column(bool, spec.actions.choices),
                obs,
            )

        self.actions = {
            name: Actions(
                column(np.float32, spec.actions.continuous),
                column(np.int64, len(spec.actions.branches)),
            )
            for name, spec in specs.items()
        }
        self.ended = {name: table(spec) for name, spec in specs.items()}
        self.deciding = {name: table(spec) for name, spec in specs.items()}
