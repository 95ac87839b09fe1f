"""The replay buffer: the newest rows of many rollouts, in a ring."""

import math
from typing import Any

import attrs
import numpy as np

from sparring.envs import DECIDING
from sparring.errors import TrainerConfigError
from sparring.experience.rollout import Rollout
from sparring.specs import State

_Columns = dict[str, np.ndarray]

# The fields of a Rollout that are always one array.
_ARRAY_FIELDS = tuple(name for name in attrs.fields_dict(Rollout) if name not in ("obs", "mask"))


class Replay:
    """A replay buffer that stores each observation once, in the dtype in which it came.

    When it is full, new rows overwrite the oldest. That breaks no transition, because a row's
    successor is always newer than the row.

    Args:
        capacity: The most rows to hold, including those that are not transitions.
        sequence_length: How many steps `sample` draws in a row, for a network with memory. Each
            episode is cut into sequences of this length from its first step on.

    Attributes:
        rollout: The whole ring, as columns of `capacity + 1` rows. It exists from the first `add`
            on. A row's successor need not be its neighbour here, so follow `next` to reach it.
            The row at -1, which padding reads, stays blank.
        capacity: The most rows that are held.
        sequence_length: The most steps in a sampled sequence.
        transitions: How many transitions are held.
        sequences: How many sequences are held.
        seen: How many transitions were ever added.
    """

    rollout: Rollout

    def __init__(self, capacity: int, sequence_length: int = 1) -> None:
        self.capacity = capacity
        self.sequence_length = sequence_length
        self.transitions = 0
        self.sequences = 0
        self.seen = 0
        self._columns: _Columns = {}
        # Rows get serial numbers as they come, and the row with serial n lies at n % capacity.
        self._written = 0
        # The serials of the decisions that wait for an outcome, which the next rollout may repeat.
        self._waiting = np.empty(0, np.int64)

    def __len__(self) -> int:
        """The number of rows held, including those that are not transitions."""
        return min(self._written, self.capacity)

    def add(self, rollout: Rollout) -> None:
        """Store a rollout, and join its segments to those that they continue.

        Args:
            rollout: The rollout that follows the one added last, from the same learner.

        Raises:
            TrainerConfigError: The machine has too little memory for `capacity` such rows.
        """
        serials, earlier_steps = self._find_repeated_rows(rollout)
        new = np.flatnonzero(serials < 0)
        serials[new] = self._written + np.arange(len(new))
        self._written += len(new)
        self._waiting = serials[(rollout.next < 0) & (rollout.status == DECIDING)]
        self.seen += len(rollout.transitions)

        columns = {name: getattr(rollout, name) for name in _ARRAY_FIELDS}
        # Here a position counts from the start of the episode, not of the segment.
        segment_start = np.arange(len(rollout)) - rollout.position
        columns["position"] = rollout.position + earlier_steps[segment_start]
        for index, part in enumerate(rollout.obs):
            columns[f"obs_{index}"] = part
        if rollout.mask is not None:
            columns["mask"] = rollout.mask
        self._write(columns, serials)

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Draw transitions, or sequences of them, uniformly and with replacement.

        Args:
            size: How many transitions to draw.
            rng: The source of the draws.

        Returns:
            Indices into `rollout`, as `[size]`. With a `sequence_length` above 1 they are
                `[sequences, at most sequence_length]` and hold about `size` transitions. A short
                sequence is padded at its end with -1.

        Raises:
            ValueError: The replay holds nothing to draw yet.
        """
        if not self.sequences:
            raise ValueError("The replay holds nothing to sample yet.")
        count = max(1, size * self.sequences // self.transitions)

        # Drawing from all rows and rejecting some takes the same time at any capacity. A fifth
        # more are drawn than should be needed, so that one pass is usually enough.
        draws = math.ceil(1.2 * count * len(self) / self.sequences)
        rows = np.empty(0, np.int64)
        while len(rows) < count:
            ages = rng.integers(len(self), size=draws)
            drawn = (self._written - 1 - ages) % self.capacity
            accepted = drawn[self._starts_sequence(drawn)]
            rows = np.concatenate([rows, accepted])[:count]

        if self.sequence_length == 1:
            return rows
        return self._sequences_from(rows)

    def state_dict(self) -> State:
        """Copy the contents for a checkpoint.

        Returns:
            The rows from oldest to newest, so that a replay of any capacity can load them, and what
                it takes to go on adding to them.
        """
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
        """Replace the contents. If the saved rows exceed the capacity, the newest are kept.

        Args:
            state: What `state_dict` returned.

        Raises:
            TrainerConfigError: The machine has too little memory for `capacity` such rows.
        """
        self._columns = {}
        self._written = 0
        self._waiting = state["waiting"]
        self.transitions = 0
        self.sequences = 0
        self.seen = state["seen"]

        rows = state["rows"]
        if rows:
            self._written = len(rows["next"])
            self._write(rows, np.arange(self._written))

    def _find_repeated_rows(self, rollout: Rollout) -> tuple[np.ndarray, np.ndarray]:
        """Find the rows of `rollout` that are stored already, as decisions that were waiting.

        Both results are `[rows]`: the stored row's serial, or -1 for a new row; and how many steps
        of its episode came before it, or 0 for a new row.
        """
        serials = np.full(len(rollout), -1)
        earlier_steps = np.zeros(len(rollout), np.int64)

        # A waiting row that this rollout might overwrite is stored anew.
        oldest_to_survive = self._written + len(rollout) - self.capacity
        waiting = self._waiting[self._waiting >= oldest_to_survive]
        if not len(waiting):
            return serials, earlier_steps

        places = waiting % self.capacity
        slot = self._columns["slot"][places]
        tick = self._columns["tick"][places]
        position = self._columns["position"][places]
        first_of_slot = np.searchsorted(rollout.slot, slot).clip(max=len(rollout) - 1)
        repeated = (rollout.slot[first_of_slot] == slot) & (rollout.tick[first_of_slot] == tick)

        rows = first_of_slot[repeated]
        serials[rows] = waiting[repeated]
        earlier_steps[rows] = position[repeated]
        return serials, earlier_steps

    def _starts_sequence(self, rows: np.ndarray) -> np.ndarray:
        is_transition = self._columns["next"][rows] >= 0
        if self.sequence_length == 1:
            return is_transition
        return is_transition & (self._columns["position"][rows] % self.sequence_length == 0)

    def _sequences_from(self, rows: np.ndarray) -> np.ndarray:
        """Follow each of `rows` for as long as there are transitions, up to the sequence length."""
        successor = self.rollout.next
        steps: list[np.ndarray] = []
        while len(steps) < self.sequence_length and (rows >= 0).any():
            steps.append(rows)
            next_rows = successor[rows]
            is_transition = successor[next_rows] >= 0
            rows = np.where(is_transition, next_rows, -1)
        return np.stack(steps, axis=1)

    def _write(self, columns: _Columns, serials: np.ndarray) -> None:
        """Store rows under these serials. Their `next` column holds indices into `columns`."""
        self._allocate(columns)
        places = serials % self.capacity
        next_places = np.where(columns["next"] >= 0, places[columns["next"]], -1)
        columns = {**columns, "next": next_places}
        if len(serials) > self.capacity:
            places = places[-self.capacity :]
            columns = {name: column[-self.capacity :] for name, column in columns.items()}

        self._update_counts(places, sign=-1)
        for name, ring in self._columns.items():
            ring[places] = columns.get(name, True)  # Only a mask can be absent.
        self._update_counts(places, sign=+1)

        fields: dict[str, Any] = {name: self._columns[name] for name in _ARRAY_FIELDS}
        obs = tuple(ring for name, ring in self._columns.items() if name.startswith("obs_"))
        self.rollout = Rollout(obs=obs, mask=self._columns.get("mask"), **fields)

    def _update_counts(self, rows: np.ndarray, sign: int) -> None:
        """Add the transitions and sequences in these rows to the counts, or take them off."""
        self.transitions += sign * int(np.count_nonzero(self._columns["next"][rows] >= 0))
        self.sequences += sign * int(np.count_nonzero(self._starts_sequence(rows)))

    def _allocate(self, columns: _Columns) -> None:
        """Make a ring for each of `columns` that has none yet."""
        for name, column in columns.items():
            if name in self._columns:
                continue
            try:
                # The system lends zeroed pages as they are written, so memory grows with the data.
                ring = np.zeros((self.capacity + 1, *column.shape[1:]), column.dtype)
            except (MemoryError, ValueError):
                row_bytes = sum(each[:1].nbytes for each in columns.values())
                gibibytes = self.capacity * row_bytes / 2**30
                raise TrainerConfigError(
                    f"A replay of {self.capacity:,} rows takes {gibibytes:,.0f} GiB, which this "
                    "machine does not have. Lower hyperparameters.buffer_size."
                ) from None
            if name == "next":
                ring.fill(-1)
            elif name == "mask":
                ring.fill(True)
            self._columns[name] = ring
