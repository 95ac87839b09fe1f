"""The newest rows of many rollouts, in a ring."""

import math
from typing import Any

import attrs
import numpy as np

from sparring.envs import DECIDING
from sparring.errors import TrainerConfigError
from sparring.experience.rollout import Rollout
from sparring.specs import State

_Columns = dict[str, np.ndarray]
_PLAIN = tuple(field.name for field in attrs.fields(Rollout) if field.name not in ("obs", "mask"))


class Replay:
    """Holds up to `capacity` rows in `rollout`, each observation once and in the type in which it came.

    There a row's successor is not its neighbour: only `next` leads to it. It is always the newer of the two, so
    overwriting the oldest rows breaks no link. The row at -1, which padding reads, stays blank.
    """

    rollout: Rollout  # From the first `add` on.

    def __init__(self, capacity: int, sequence_length: int = 1) -> None:
        self.capacity = capacity
        self.sequence_length = sequence_length
        self.transitions = 0  # Held now.
        self.sequences = 0  # Held now. An episode is cut into sequences from its first step on.
        self.seen = 0  # Transitions ever added.
        self._columns: _Columns = {}
        self._written = 0  # Rows are numbered as they come, and row n lies at n % capacity.
        self._waiting = np.empty(
            0, np.int64
        )  # The numbers of the rows that the next rollout may repeat.

    def __len__(self) -> int:
        return min(self._written, self.capacity)

    def add(self, rollout: Rollout) -> None:
        """Add one learner's next rollout. Its segments are joined to those that they continue."""
        numbers = np.full(len(rollout), -1)
        begins_at = np.zeros(len(rollout), np.int64)
        waiting = self._waiting[
            self._waiting >= self._written + len(rollout) - self.capacity
        ]  # These will last.
        if len(waiting):
            slot, tick, position = (
                self._columns[name][waiting % self.capacity]
                for name in ("slot", "tick", "position")
            )
            first = np.searchsorted(rollout.slot, slot).clip(max=len(rollout) - 1)
            repeated = (rollout.slot[first] == slot) & (rollout.tick[first] == tick)
            numbers[first[repeated]] = waiting[repeated]
            begins_at[first[repeated]] = position[repeated]
        new = np.flatnonzero(numbers < 0)
        numbers[new] = self._written + np.arange(len(new))
        self._written += len(new)
        self._waiting = numbers[(rollout.next < 0) & (rollout.status == DECIDING)]
        self.seen += len(rollout.transitions)

        columns = {name: getattr(rollout, name) for name in _PLAIN}
        columns["position"] = (
            rollout.position + begins_at[np.arange(len(rollout)) - rollout.position]
        )
        columns |= {f"obs_{index}": part for index, part in enumerate(rollout.obs)}
        self._write(columns if rollout.mask is None else {**columns, "mask": rollout.mask}, numbers)

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """The rows of `size` transitions, drawn uniformly and with replacement.

        With a `sequence_length` above 1: [sequences, length] with about that many, padded at the end with -1.
        """
        if not self.sequences:
            raise ValueError("The replay holds nothing to sample yet.")
        count = max(1, size * self.sequences // self.transitions)
        rows = np.empty(0, np.int64)
        while (
            len(rows) < count
        ):  # Drawing blindly and rejecting takes the same time at any capacity.
            ages = rng.integers(len(self), size=math.ceil(1.2 * count * len(self) / self.sequences))
            drawn = (self._written - 1 - ages) % self.capacity
            rows = np.concatenate([rows, drawn[self._opens_sequence(drawn)]])[:count]
        if self.sequence_length == 1:
            return rows
        table: list[np.ndarray] = []
        successor = self.rollout.next
        while len(table) < self.sequence_length and (rows >= 0).any():
            table.append(rows)
            rows = np.where(successor[successor[rows]] >= 0, successor[rows], -1)
        return np.stack(table, axis=1)

    def _opens_sequence(self, rows: np.ndarray) -> np.ndarray:
        is_transition = self._columns["next"][rows] >= 0
        if self.sequence_length == 1:
            return is_transition
        return is_transition & (self._columns["position"][rows] % self.sequence_length == 0)

    def _write(self, columns: _Columns, numbers: np.ndarray) -> None:
        """Store rows under these numbers. Their `next` points among themselves."""
        self._allocate(columns)
        places = numbers % self.capacity
        columns = {**columns, "next": np.where(columns["next"] >= 0, places[columns["next"]], -1)}
        if len(numbers) > self.capacity:
            places = places[-self.capacity :]
            columns = {name: part[-self.capacity :] for name, part in columns.items()}
        self._count(places, -1)
        for name, ring in self._columns.items():
            ring[places] = columns.get(name, True)  # Only a mask can be absent.
        self._count(places, +1)

        stored: dict[str, Any] = {name: self._columns[name] for name in _PLAIN}
        obs = tuple(ring for name, ring in self._columns.items() if name.startswith("obs_"))
        self.rollout = Rollout(obs=obs, mask=self._columns.get("mask"), **stored)

    def _count(self, rows: np.ndarray, sign: int) -> None:
        self.transitions += sign * int(np.count_nonzero(self._columns["next"][rows] >= 0))
        self.sequences += sign * int(np.count_nonzero(self._opens_sequence(rows)))

    def _allocate(self, columns: _Columns) -> None:
        for name, column in columns.items():
            if name not in self._columns:
                try:  # The system lends zeroed pages only as they are written, so memory grows with the data.
                    ring = self._columns[name] = np.zeros(
                        (self.capacity + 1, *column.shape[1:]), column.dtype
                    )
                except (MemoryError, ValueError):
                    size = self.capacity * sum(part[:1].nbytes for part in columns.values()) / 2**30
                    raise TrainerConfigError(
                        f"A replay of {self.capacity:,} rows takes {size:,.0f} GiB, which this machine does not have. "
                        "Lower hyperparameters.buffer_size."
                    ) from None
                if name in ("next", "mask"):
                    ring.fill(-1 if name == "next" else True)

    def state_dict(self) -> State:
        """The rows from oldest to newest, so that a replay of any capacity can load them."""
        oldest = self._written - len(self)
        places = np.arange(oldest, self._written) % self.capacity
        rows = {name: ring[places] for name, ring in self._columns.items()}
        if rows:
            rows["next"] = np.where(rows["next"] >= 0, (rows["next"] - oldest) % self.capacity, -1)
        return {
            "rows": rows,
            "waiting": self._waiting[self._waiting >= oldest] - oldest,
            "seen": self.seen,
        }

    def load_state_dict(self, state: State) -> None:
        self._columns = {}
        self._waiting = state["waiting"]
        self.seen = state["seen"]
        self._written = self.transitions = self.sequences = 0
        if rows := state["rows"]:
            self._written = len(rows["next"])
            self._write(rows, np.arange(self._written))
