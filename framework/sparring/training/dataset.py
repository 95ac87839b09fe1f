"""What trainers that learn from a fixed set of examples have in common."""

import math
from typing import Literal

import numpy as np

from sparring.specs import State


class ShuffledRows:
    """Indices into `size` examples, each once per epoch, in an order that depends only on the seed."""

    def __init__(self, size: int, seed: int) -> None:
        if size < 1:
            raise ValueError("There are no examples to draw from.")
        self.size = size
        self.seed = seed
        self.taken = 0
        self._epoch = -1
        self._order = np.zeros(0, np.int64)

    @property
    def epochs(self) -> float:
        return self.taken / self.size

    def take(self, count: int) -> np.ndarray:
        """The next `count` indices. A batch may span the end of an epoch, so none is short."""
        parts = [self._order[:0]]
        while count:
            epoch, place = divmod(self.taken, self.size)
            if epoch != self._epoch:
                self._epoch, self._order = (
                    epoch,
                    np.random.default_rng([self.seed, epoch]).permutation(self.size),
                )
            parts.append(self._order[place : place + count])
            self.taken = self.taken + len(parts[-1])
            count = count - len(parts[-1])
        return np.concatenate(parts)

    def state_dict(self) -> State:
        return {"taken": self.taken}

    def load_state_dict(self, state: State) -> None:
        self.taken = state["taken"]


def warm_up_then_decay(
    schedule: Literal["linear", "constant", "inverse_sqrt"],
    peak: float,
    steps: int,
    warmup_steps: int,
    max_steps: int,
) -> float:
    """The learning rate after `steps`: it rises linearly to `peak` at `warmup_steps`, then follows `schedule`."""
    if steps < warmup_steps:
        return peak * (steps + 1) / warmup_steps
    if schedule == "inverse_sqrt":
        return peak * math.sqrt(max(warmup_steps, 1) / max(steps, 1))
    if schedule == "linear":
        return peak * max(max_steps - steps, 0) / max(max_steps - warmup_steps, 1)
    return peak
