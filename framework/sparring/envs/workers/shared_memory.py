"""The arrays that the trainer and its workers share.

Every column has a row for each slot of the whole env. A worker writes its agents from the row of
its own first slot on, so workers never overlap. The trainer writes actions from row 0 on.
"""

import math
import mmap
import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sparring.envs.base.infos import join_infos
from sparring.envs.base.slots import SlotLayout
from sparring.envs.protocol import Agents
from sparring.envs.workers.messages import Span
from sparring.specs import Actions, ActionSpec, BehaviorSpec

# Each column begins at a multiple of this many bytes, the size of a cache line.
_ALIGNMENT = 64


def anonymous_file() -> IO[bytes]:
    """Open a file that ends with the last process that holds it, so no crash leaves it behind."""
    if hasattr(os, "memfd_create"):  # Unlike /dev/shm, this is not limited to 64 MB in a container.
        return os.fdopen(os.memfd_create("sparring"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


class SharedTable(NamedTuple):
    """The columns of one behavior's `Agents` that change from step to step."""

    slot: np.ndarray
    reward: np.ndarray
    own_reward: np.ndarray
    status: np.ndarray
    mask: np.ndarray
    obs: tuple[np.ndarray, ...]

    def write(self, first: int, agents: Agents) -> Span:
        """In a worker, copy the agents into the rows from `first` on."""
        count = len(agents.slot)
        rows = slice(first, first + count)
        self.slot[rows] = agents.slot
        self.reward[rows] = agents.reward
        self.own_reward[rows] = agents.reward if agents.own_reward is None else agents.own_reward
        self.status[rows] = agents.status
        self.mask[rows] = True if agents.mask is None else agents.mask
        for column, part in zip(self.obs, agents.obs, strict=True):
            column[rows] = part
        # A short list is pickled several times as fast as an array.
        info = {}
        for name, values in agents.info.items():
            info[name] = values.tolist() if values.ndim == 1 else values
        return first, count, agents.mask is not None, agents.own_reward is not None, info

    def read(self, spans: Sequence[Span], slots: SlotLayout) -> Agents:
        """In the trainer, copy the spans out, one after the other."""
        firsts, counts, have_masks, have_own_rewards, infos = zip(*spans, strict=True)
        slices = [slice(first, first + count) for first, count in zip(firsts, counts, strict=True)]

        def join(column: np.ndarray) -> np.ndarray:
            return np.concatenate([column[rows] for rows in slices])

        slot = join(self.slot)
        obs = tuple(map(join, self.obs))
        mask = join(self.mask) if any(have_masks) else None
        reward = join(self.reward)
        group_reward = np.zeros(len(slot), np.float32)
        status = join(self.status)
        own_reward = join(self.own_reward) if any(have_own_rewards) else None
        info = join_infos(infos, counts) if any(infos) else {}
        columns = slots.columns(slot)
        return Agents(*columns, obs, mask, reward, group_reward, status, own_reward, info)


class SharedTables:
    """All shared arrays. Every process lays them out alike in one file.

    Args:
        memory_fd: The file, which is made large enough if it is not.
        specs: The spec of each behavior.
        slot_count: How many slots the whole env has.

    Attributes:
        actions: By behavior, the actions of the deciding agents.
        ended: By behavior, the agents whose episodes have ended.
        deciding: By behavior, the agents that need an action.
    """

    def __init__(self, memory_fd: int, specs: Mapping[str, BehaviorSpec], slot_count: int) -> None:
        dry_run = _ColumnAllocator(None, slot_count)
        self._lay_out(dry_run, specs)
        if os.fstat(memory_fd).st_size < dry_run.size:
            os.ftruncate(memory_fd, dry_run.size)

        memory = mmap.mmap(memory_fd, dry_run.size)
        self._lay_out(_ColumnAllocator(memory, slot_count), specs)

    def _lay_out(self, allocator: "_ColumnAllocator", specs: Mapping[str, BehaviorSpec]) -> None:
        self.actions = {name: allocator.actions(spec.actions) for name, spec in specs.items()}
        self.ended = {name: allocator.table(spec) for name, spec in specs.items()}
        self.deciding = {name: allocator.table(spec) for name, spec in specs.items()}


class _ColumnAllocator:
    """Places columns one after the other. Without memory, it only adds up their size in bytes."""

    def __init__(self, memory: mmap.mmap | None, rows: int) -> None:
        self._memory = memory
        self._rows = rows
        self.size = 0

    def actions(self, spec: ActionSpec) -> Actions:
        continuous = self._column(np.float32, spec.continuous)
        discrete = self._column(np.int64, len(spec.branches))
        return Actions(continuous, discrete)

    def table(self, spec: BehaviorSpec) -> SharedTable:
        return SharedTable(
            obs=tuple(self._column(part.dtype, *part.shape) for part in spec.observations),
            slot=self._column(np.int64),
            reward=self._column(np.float32),
            own_reward=self._column(np.float32),
            status=self._column(np.int8),
            mask=self._column(bool, spec.actions.choices),
        )

    def _column(self, dtype: DTypeLike, *row_shape: int) -> np.ndarray:
        shape = (self._rows, *row_shape)
        byte_count = math.prod(shape) * np.dtype(dtype).itemsize
        offset = self.size
        self.size += math.ceil(byte_count / _ALIGNMENT) * _ALIGNMENT
        if self._memory is None:
            return np.empty(0)
        return np.ndarray(shape, dtype, self._memory, offset)
