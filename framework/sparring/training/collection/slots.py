"""What the Collector knows of each agent during its episode."""

from collections.abc import Sequence

import numpy as np

from sparring.specs import State
from sparring.training.collection.plan import Episodes

VACANT = -1


class Slots:
    """Columns by slot, which grow as agents appear."""

    _COLUMNS = (
        "actor",
        "arena",
        "group",
        "began_at",
        "recorded",
        "length",
        "reward",
        "group_reward",
        "memory",
    )

    def __init__(self) -> None:
        self.names: list[str] = []
        self.actor = np.zeros(0, np.int64)  # An index into `names`, or VACANT between episodes.
        self.arena = np.zeros(0, np.int64)
        self.group = np.zeros(0, np.int64)
        self.began_at = np.zeros(0, np.int64)
        self.recorded = np.zeros(0, bool)  # Whether the agent's latest decision went to a learner.
        self.length = np.zeros(0, np.int64)
        self.reward = np.zeros(0)
        self.group_reward = np.zeros(0)
        self.memory = np.zeros((0, 0), np.float32)  # As wide as the widest actor's.

    def rename(self, names: Sequence[str], memory_size: int) -> None:
        """Index by a new list of actors, which includes all that are seated."""
        if names != self.names:
            if missing := self.seated() - set(names):
                raise ValueError(
                    f"The plan drops {', '.join(sorted(missing))} in the middle of a game."
                )
            moved = [names.index(name) if name in names else VACANT for name in self.names]
            self.actor = np.array([*moved, VACANT])[self.actor]
            self.names = list(names)
        if memory_size > self.memory.shape[1]:
            self.memory = np.pad(self.memory, [(0, 0), (0, memory_size - self.memory.shape[1])])

    def actors_of(self, slots: np.ndarray) -> np.ndarray:
        try:
            return self.actor[slots]
        except IndexError:
            known = len(self.actor)
            for name in self._COLUMNS:
                column = getattr(self, name)
                extra = np.zeros((slots.max() + 1, *column.shape[1:]), column.dtype)
                setattr(self, name, np.concatenate([column, extra]))
            self.actor[known:] = VACANT
            return self.actor[slots]

    def seated(self) -> set[str]:
        return {self.names[index] for index in set(self.actor.tolist()) - {VACANT}}

    def vacate(self, slots: np.ndarray) -> Episodes:
        """End these agents' episodes."""
        returns = self.reward[slots], self.group_reward[slots]
        episodes = Episodes(
            slots, self.arena[slots], self.group[slots] != 0, *returns, self.length[slots]
        )
        self.actor[slots] = VACANT
        self.recorded[slots] = self.length[slots] = self.memory[slots] = 0
        return episodes

    def state_dict(self) -> State:
        return {name: getattr(self, name) for name in ("names", *self._COLUMNS)}

    def load_state_dict(self, state: State) -> None:
        for name, value in state.items():
            setattr(self, name, value.copy())
