"""The actions of the running episodes, kept so that a resumed run can play them again.

Time is counted in steps of the env. Every arena moves in every step.

The saved form has four columns for each behavior, with a row for each action, oldest first: the
`slot` that acted, the `step` of its episode, and the `continuous` and `discrete` action.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from sparring.specs import Actions, State

# One step, by behavior: the slots that acted, and what they did.
Moves: TypeAlias = Mapping[str, tuple[np.ndarray, Actions]]

# A longer episode is restarted on resume, so that an endless one cannot fill the memory.
MAX_STEPS = 30_000
# Moves that no running episode needs are dropped once in this many steps.
_TRIM_INTERVAL = 64


class Journal:
    """The moves since the oldest running episode began.

    It holds whole batches, so writing costs nothing for each agent.

    Attributes:
        now: The time of the next step.
        starts: By arena, the time at which its episode began. The env sets it at each restart.
    """

    def __init__(self, copies: int, agents_per_arena: int) -> None:
        self._agents_per_arena = agents_per_arena
        self.now = 0
        self.starts = [0] * copies
        self._steps: deque[Moves] = deque()  # The last of them was played at `now - 1`.

    def write(self, moves: Moves) -> None:
        """Add one step."""
        self._steps.append(moves)
        self.now += 1
        if self.now % _TRIM_INTERVAL == 0:
            self._trim()

    def state_dict(self) -> State | None:
        """Return the running episodes in the saved form, or None if one of them is too long."""
        longest = self.now - min(self.starts)
        if longest > min(MAX_STEPS, len(self._steps)):
            return None

        behaviors: dict[str, None] = {}  # An ordered set.
        for moves in self._steps:
            behaviors |= dict.fromkeys(moves)
        return {behavior: self._columns(behavior) for behavior in behaviors}

    def load_state_dict(self, state: State) -> None:
        """Take the saved episodes as the running ones, lined up so that all reach the present."""
        arenas = {name: state[name]["slot"] // self._agents_per_arena for name in state}
        lengths = episode_lengths(state, len(self.starts), self._agents_per_arena)
        self.now = int(lengths.max())
        starts = self.now - lengths
        self.starts = starts.tolist()
        times = {name: state[name]["step"] + starts[arenas[name]] for name in state}
        self._steps = deque(_split_by_time(state, times, self.now))

    def _trim(self) -> None:
        lengths = [self.now - start for start in self.starts]
        needed = max((length for length in lengths if length <= MAX_STEPS), default=0)
        while len(self._steps) > needed:
            self._steps.popleft()

    def _columns(self, behavior: str) -> State:
        oldest_time = self.now - len(self._steps)
        times = []
        slots = []
        actions = []
        for time, moves in enumerate(self._steps, oldest_time):
            if behavior in moves:
                slot, action = moves[behavior]
                times.append(time)
                slots.append(slot)
                actions.append(action)

        row_slots = np.concatenate(slots)
        row_times = np.repeat(times, list(map(len, slots)))
        row_starts = np.array(self.starts)[row_slots // self._agents_per_arena]
        columns = {
            "slot": row_slots,
            "step": row_times - row_starts,
            "continuous": np.concatenate([action.continuous for action in actions]),
            "discrete": np.concatenate([action.discrete for action in actions]),
        }
        # A row from before the start of its arena's episode belongs to a finished one.
        return _select_rows(columns, columns["step"] >= 0)


def episode_lengths(state: State, copies: int, agents_per_arena: int) -> np.ndarray:
    """Return the steps of each arena's episode, as `[copies]`, from the saved form."""
    lengths = np.zeros(copies, np.int64)
    for columns in state.values():
        np.maximum.at(lengths, columns["slot"] // agents_per_arena, columns["step"] + 1)
    return lengths


def episode_moves(state: State, arena: int, agents_per_arena: int) -> Iterator[Moves]:
    """Yield one arena's moves, step by step, from the saved form."""
    episode = {}
    length = 0
    for name, columns in state.items():
        in_arena = columns["slot"] // agents_per_arena == arena
        episode[name] = _select_rows(columns, in_arena)
        last_step = int(episode[name]["step"].max(initial=-1))
        length = max(length, last_step + 1)

    times = {name: columns["step"] for name, columns in episode.items()}
    return _split_by_time(episode, times, length)


def _select_rows(columns: State, rows: np.ndarray) -> State:
    return {key: column[rows] for key, column in columns.items()}


def _split_by_time(state: State, times: Mapping[str, np.ndarray], count: int) -> Iterator[Moves]:
    """Yield the moves of each time from 0 to `count - 1`. `times` has each row's, ascending."""
    edges = {name: np.searchsorted(time, np.arange(count + 1)) for name, time in times.items()}
    for time in range(count):
        moves = {}
        for name, columns in state.items():
            first, end = edges[name][time : time + 2]
            if first < end:
                actions = Actions(columns["continuous"][first:end], columns["discrete"][first:end])
                moves[name] = (columns["slot"][first:end], actions)
        yield moves
