"""The actions of the running episodes, kept so that a resumed run can play them again."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from sparring.specs import Actions, State

# By behavior: the slots that acted, and what they did.
Moves: TypeAlias = Mapping[str, tuple[np.ndarray, Actions]]

MAX_STEPS = 30_000  # A longer episode is restarted on resume, so that an endless one cannot fill the memory.


class Journal:
    """Holds whole batches, which costs the step nothing for each agent. Every arena moves in every step."""

    def __init__(self, copies: int) -> None:
        self.now = 0
        self.starts = [0] * copies  # When each arena's episode began.
        self._steps: deque[Moves] = deque()

    def write(self, moves: Moves) -> None:
        self._steps.append(moves)
        self.now += 1
        if self.now % 64 == 0:
            needed = max(
                (self.now - start for start in self.starts if self.now - start <= MAX_STEPS),
                default=0,
            )
            for _ in range(len(self._steps) - needed):
                self._steps.popleft()

    def state_dict(self, agents: int) -> State | None:
        """For games of that many agents, the moves by behavior, as columns. None if an episode is too long."""
        if self.now - min(self.starts) > min(MAX_STEPS, len(self._steps)):
            return None
        state = {}
        for behavior in dict.fromkeys(name for moves in self._steps for name in moves):
            timed = enumerate(self._steps, self.now - len(self._steps))
            entries = [(time, *moves[behavior]) for time, moves in timed if behavior in moves]
            times, slots, actions = zip(*entries, strict=True)
            slot = np.concatenate(slots)
            columns = {
                "slot": slot,
                "step": np.repeat(times, list(map(len, slots)))
                - np.array(self.starts)[slot // agents],
                "continuous": np.concatenate([part.continuous for part in actions]),
                "discrete": np.concatenate([part.discrete for part in actions]),
            }
            state[behavior] = {key: column[columns["step"] >= 0] for key, column in columns.items()}
        return state

    def load_state_dict(self, state: State, agents: int) -> None:
        """Take the saved episodes as the running ones, lined up so that they all reach the present."""
        lengths = np.zeros(len(self.starts), np.int64)
        for columns in state.values():
            np.maximum.at(lengths, columns["slot"] // agents, columns["step"] + 1)
        self.now = int(lengths.max())
        starts = self.now - lengths
        self.starts = starts.tolist()
        times = {
            name: columns["step"] + starts[columns["slot"] // agents]
            for name, columns in state.items()
        }
        self._steps = deque(_split(state, times, self.now))


def episode(state: State, arena: int, agents: int) -> Iterator[Moves]:
    """One arena's moves, step by step, from `Journal.state_dict`."""
    own = {
        name: {key: column[columns["slot"] // agents == arena] for key, column in columns.items()}
        for name, columns in state.items()
    }
    times = {name: columns["step"] for name, columns in own.items()}
    return _split(
        own, times, max((int(time.max(initial=-1)) + 1 for time in times.values()), default=0)
    )


def _split(state: State, times: Mapping[str, np.ndarray], count: int) -> Iterator[Moves]:
    """Cut columns at each change of time. The rows are in order of time."""
    edges = {name: np.searchsorted(time, np.arange(count + 1)) for name, time in times.items()}
    for time in range(count):
        spans = {
            name: slice(*edge[time : time + 2])
            for name, edge in edges.items()
            if edge[time] < edge[time + 1]
        }
        yield {
            name: (
                state[name]["slot"][rows],
                Actions(state[name]["continuous"][rows], state[name]["discrete"][rows]),
            )
            for name, rows in spans.items()
        }
