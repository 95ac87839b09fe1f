"""A sample of all that a run has played, of a fixed size."""

import numpy as np

from sparring.specs import State


class Reservoir:
    """Keeps a random sample of a stream, in which later entries are likelier to be found.

    The chance that the entry number `t` is in the sample grows as `t ** power`.

    Args:
        capacity: The most entries that it holds.
        power: 0 gives all entries the same chance.

    Attributes:
        seen: How many entries have been offered.
    """

    def __init__(self, capacity: int, power: float) -> None:
        self.seen = 0
        self._capacity = capacity
        self._power = power
        self._columns: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    def admitted(self, offered: int, rng: np.random.Generator) -> np.ndarray:
        """Choose which of the next `offered` entries to `add`, and return their indices."""
        numbers = self.seen + 1 + np.arange(offered)
        self.seen += offered
        # Entry t has about (power + 1) / t of the weight of all entries so far.
        chances = self._capacity * (self._power + 1) / numbers
        return np.flatnonzero(rng.random(offered) < chances)

    def add(self, entries: dict[str, np.ndarray], rng: np.random.Generator) -> None:
        """Store columns `[entries, ...]`. Once it is full, each entry replaces a random one."""
        count = len(next(iter(entries.values())))
        fitting = min(count, self._capacity - len(self))
        places = rng.integers(self._capacity, size=count - fitting)
        for name, column in entries.items():
            if fitting:
                earlier = self._columns.get(name, column[:0])
                self._columns[name] = np.concatenate([earlier, column[:fitting]])
            if len(places):
                self._columns[name][places] = column[fitting:]

    def sample(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draw `count` entries with replacement."""
        places = rng.integers(len(self), size=count)
        return {name: column.take(places, axis=0) for name, column in self._columns.items()}

    def state_dict(self) -> State:
        """The entries, and how many were offered."""
        return {"seen": self.seen, "columns": dict(self._columns)}

    def load_state_dict(self, state: State) -> None:
        """Go on from what `state_dict` gave."""
        self.seen = state["seen"]
        self._columns = {name: np.array(column) for name, column in state["columns"].items()}
