"""The replay buffer: the newest rows of many rollouts, in a ring."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from sparring.envs import DECIDING, Env
from sparring.errors import TrainerConfigError
from sparring.experience.columns import PREFIX, changed_shape_error, is_awaited, unprefixed
from sparring.experience.frames import FrameColumn
from sparring.experience.rollout import OUTCOME_COLUMNS, ROW_COLUMNS, Rollout
from sparring.specs import BehaviorSpec, State

_Columns = dict[str, Any]  # Arrays, and `FrameColumn`s that stand in for them.

# The fields of a Rollout that are always one array.
_ARRAY_FIELDS = (*ROW_COLUMNS, *OUTCOME_COLUMNS, "next")


@attrs.frozen(kw_only=True)
class ReplayContext:
    """What the target of a replay type gets after its own settings.

    Attributes:
        capacity: The most rows to hold, which is the trainer's `buffer_size`.
        sequence_length: How many steps are drawn in a row. It is 1 for a network without memory.
        n_step: How many steps ahead of a drawn row the trainer's targets look.
        spec: What the behavior's agents see and do.
        make_env: Takes a number of copies, and builds a further env like the run's.
    """

    capacity: int
    sequence_length: int
    n_step: int
    spec: BehaviorSpec
    make_env: Callable[[int], Env]


@attrs.frozen(eq=False)
class Sample:
    """The rows for one gradient step.

    Attributes:
        rollout: Where they are: the replay's own `rollout`, or a changed copy of a part of it.
        rows: Indices into `rollout`, shaped as `Replay.sample` gives them.
        weights: How much each row counts in `Batch.mean`, in the same shape. None is 1 for all.
    """

    rollout: Rollout
    rows: np.ndarray
    weights: np.ndarray | None = None


class Replay:
    """A replay buffer that stores each observation once, in the dtype in which it came.

    When it is full, new rows overwrite the oldest. That breaks no transition, because a row's
    successor is always newer than the row. Of images that are stacks of frames, each frame is
    stored once.

    It draws uniformly. To draw in another way, extend it, and register the class as a `replay`.

    Example:
        This replay favours recent experience.

        ```python
        import numpy as np

        from sparring.experience import Replay, Sample


        class Recent(Replay):
            def __init__(self, settings, context):
                super().__init__(context.capacity, context.sequence_length)

            def draw(self, size, rng, progress):
                first, second = self.sample(size, rng), self.sample(size, rng)
                tick = self.rollout.tick
                return Sample(self.rollout, np.where(tick[first] > tick[second], first, second))
        ```

    Args:
        capacity: The most rows to hold, including those that are not transitions.
        sequence_length: How many steps `sample` draws in a row, for a network with memory. Each
            episode is cut into sequences of this length from its first step on.

    Attributes:
        rollout: The whole ring, as columns of `capacity + 1` rows. It exists from the first `add`
            on. A row's successor need not be its neighbour here, so follow `next` to reach it.
            The row at -1, which padding reads, stays blank. A column of large images is not an
            array, but is indexed like one.
        capacity: The most rows that are held.
        sequence_length: The most steps in a sampled sequence.
        transitions: How many transitions are held.
        sequences: How many sequences are held.
        seen: How many transitions were ever added.
        wants_errors: Whether the trainer must report its errors, for `take_errors`.
        info_fields: The fields of the env's `info` that the rollouts must have.
    """

    rollout: Rollout
    wants_errors: ClassVar[bool] = False
    info_fields: Sequence[str] = ()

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

    def add(self, rollout: Rollout) -> np.ndarray:
        """Store a rollout, and join its segments to those that they continue.

        Args:
            rollout: The rollout that follows the one added last, from the same learner.

        Returns:
            Where its rows now lie in the ring, as `[rows]`. Its `columns` are stored and saved
                with them, so a subclass can add one of its own.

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
        for name, column in rollout.columns.items():
            if PREFIX + name not in self._columns or not is_awaited(name, column):
                columns[PREFIX + name] = column
        self._write(columns, serials)
        return serials % self.capacity

    def draw(self, size: int, rng: np.random.Generator, progress: float) -> Sample:
        """Choose the rows for one gradient step. By default they are those of `sample`.

        Args:
            size: About how many transitions to draw.
            rng: The source of the draws.
            progress: How much of the run is done, from 0 to 1.

        Returns:
            The rows, with their weights if they have any.
        """
        return Sample(self.rollout, self.sample(size, rng))

    def take_errors(self, sample: Sample, errors: np.ndarray) -> None:
        """Hear how wrong the trainer was about a sample. It is called only with `wants_errors`.

        Args:
            sample: What `draw` returned last.
            errors: The size of each row's temporal-difference error, shaped like `sample.rows`.
        """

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
        count = self.sequence_count(size)

        # Drawing from all rows and rejecting some takes the same time at any capacity. A fifth
        # more are drawn than should be needed, so that one pass is usually enough.
        draws = math.ceil(1.2 * count * len(self) / self.sequences)
        rows = np.empty(0, np.int64)
        while len(rows) < count:
            ages = rng.integers(len(self), size=draws)
            drawn = (self._written - 1 - ages) % self.capacity
            accepted = drawn[self.starts_sequence(drawn)]
            rows = np.concatenate([rows, accepted])[:count]
        return self.sequences_from(rows)

    def sequence_count(self, size: int) -> int:
        """Work out how many sequences to draw.

        Args:
            size: How many transitions are wanted.

        Returns:
            The number of sequences that hold about that many. Without memory it is `size`.

        Raises:
            ValueError: The replay holds nothing to draw yet.
        """
        if not self.sequences:
            raise ValueError("The replay holds nothing to sample yet.")
        return max(1, size * self.sequences // self.transitions)

    def starts_sequence(self, rows: np.ndarray) -> np.ndarray:
        """Say which rows may be drawn.

        Args:
            rows: Indices into `rollout`.

        Returns:
            True for each transition, or with memory for each one that begins a sequence.
        """
        is_transition = self._columns["next"][rows] >= 0
        if self.sequence_length == 1:
            return is_transition
        return is_transition & (self._columns["position"][rows] % self.sequence_length == 0)

    def sequences_from(self, rows: np.ndarray) -> np.ndarray:
        """Follow rows for as long as there are transitions, up to the sequence length.

        Args:
            rows: `[sequences]`. Rows that start a sequence.

        Returns:
            The indices, shaped as `sample` gives them. Without memory they are `rows` itself.
        """
        if self.sequence_length == 1:
            return rows
        successor = self.rollout.next
        steps: list[np.ndarray] = []
        while len(steps) < self.sequence_length and (rows >= 0).any():
            steps.append(rows)
            next_rows = successor[rows]
            is_transition = successor[next_rows] >= 0
            rows = np.where(is_transition, next_rows, -1)
        return np.stack(steps, axis=1)

    def state_dict(self) -> State:
        """Copy the contents for a checkpoint.

        Returns:
            The rows from oldest to newest, so that a replay of any capacity can load them, and what
                it takes to go on adding to them.
        """
        oldest = self._written - len(self)
        places = np.arange(oldest, self._written) % self.capacity
        rows: State = {}
        for name, ring in self._columns.items():
            is_frames = isinstance(ring, FrameColumn)
            rows[name] = ring.select(places).to_state() if is_frames else ring[places]
        if rows:
            rows["next"] = np.where(rows["next"] >= 0, (rows["next"] - oldest) % self.capacity, -1)
        return {
            "rows": rows,
            "waiting": self._waiting[self._waiting >= oldest] - oldest,
            "seen": self.seen,
            "oldest_place": oldest % self.capacity,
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
        self.transitions = 0
        self.sequences = 0
        self.seen = state["seen"]

        rows = {}
        for name, saved in state["rows"].items():
            rows[name] = FrameColumn.from_state(saved) if isinstance(saved, dict) else saved
        count = len(rows["next"]) if rows else 0
        # In a ring of the same size every row gets its old place, on which a draw may depend.
        oldest = state.get("oldest_place", 0) if count == self.capacity else 0
        self._waiting = state["waiting"] + oldest
        if rows:
            self._written = oldest + count
            self._write(rows, np.arange(oldest, self._written))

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

    def _write(self, columns: _Columns, serials: np.ndarray) -> None:
        """Store rows under these serials. Their `next` column holds indices into `columns`."""
        self._allocate(columns)
        places = serials % self.capacity
        next_places = np.where(columns["next"] >= 0, places[columns["next"]], -1)
        columns = {**columns, "next": next_places}
        if len(serials) > self.capacity:
            places = places[-self.capacity :]
            columns = {name: _last_rows(each, self.capacity) for name, each in columns.items()}

        self._update_counts(places, sign=-1)
        for name, ring in self._columns.items():
            ring[places] = columns.get(name, name == "mask")  # An absent mask allows all.
        self._update_counts(places, sign=+1)

        fields: dict[str, Any] = {name: self._columns[name] for name in _ARRAY_FIELDS}
        obs = tuple(ring for name, ring in self._columns.items() if name.startswith("obs_"))
        further = unprefixed(self._columns)
        self.rollout = Rollout(obs=obs, mask=self._columns.get("mask"), columns=further, **fields)

    def _update_counts(self, rows: np.ndarray, sign: int) -> None:
        """Add the transitions and sequences in these rows to the counts, or take them off."""
        self.transitions += sign * int(np.count_nonzero(self._columns["next"][rows] >= 0))
        self.sequences += sign * int(np.count_nonzero(self.starts_sequence(rows)))

    def _allocate(self, columns: _Columns) -> None:
        """Make a ring for each of `columns` that has none yet."""
        for name, column in columns.items():
            shape = (self.capacity + 1, *column.shape[1:])
            held = self._columns.get(name)
            if held is not None and held.shape == shape:
                continue
            if held is not None and not is_awaited(name, held):
                raise changed_shape_error(name, [held, column])
            holds_frames = name.startswith("obs_") and FrameColumn.suits(column)
            try:
                # The system lends zeroed pages as they are written, so memory grows with the data.
                ring: Any = (FrameColumn if holds_frames else np.zeros)(shape, column.dtype)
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


def uniform_replay(settings: object, context: ReplayContext) -> Replay:
    """Build the `uniform` replay."""
    return Replay(context.capacity, context.sequence_length)


def _last_rows(column: Any, count: int) -> Any:
    rows = slice(-count, None)
    return column.select(rows) if isinstance(column, FrameColumn) else column[rows]
