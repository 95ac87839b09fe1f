"""What trainers that learn from a fixed set of examples have in common."""

import math
from typing import Literal

import numpy as np

from sparring.specs import State


class ShuffledRows:
    """Gives indices into a data set, each once in every epoch, in an order that can be resumed.

    The order depends only on the seed and the epoch, so the saved state is a single number. Name
    the attribute that holds this object in your trainer's `checkpointed`.

    Args:
        size: How many examples there are.
        seed: The seed of the order.

    Attributes:
        size: How many examples there are.
        seed: The seed of the order.
        taken: How many indices have been given out, over all epochs.

    Raises:
        ValueError: There are no examples.
    """

    def __init__(self, size: int, seed: int) -> None:
        if size < 1:
            raise ValueError("There are no examples to draw from.")
        self.size = size
        self.seed = seed
        self.taken = 0
        self._epoch = -1  # The epoch that `_order` belongs to.
        self._order = np.zeros(0, np.int64)

    @property
    def epochs(self) -> float:
        """How many passes over the examples have been made, with the present one as a fraction."""
        return self.taken / self.size

    def take(self, count: int) -> np.ndarray:
        """Give the next indices. A batch may span the end of an epoch, so none is short.

        Args:
            count: How many to give.

        Returns:
            The indices, as `[count]`.
        """
        parts = [np.zeros(0, np.int64)]
        while count:
            epoch, start = divmod(self.taken, self.size)
            if epoch != self._epoch:
                self._epoch = epoch
                self._order = np.random.default_rng([self.seed, epoch]).permutation(self.size)
            part = self._order[start : start + count]
            parts.append(part)
            self.taken += len(part)
            count -= len(part)
        return np.concatenate(parts)

    def state_dict(self) -> State:
        """How far the order has been followed, for a checkpoint."""
        return {"taken": self.taken}

    def load_state_dict(self, state: State) -> None:
        """Go on from a saved state.

        Args:
            state: What `state_dict` returned, for the same size and seed.
        """
        self.taken = state["taken"]


def warm_up_then_decay(
    schedule: Literal["linear", "constant", "inverse_sqrt"],
    peak: float,
    steps: int,
    warmup_steps: int,
    max_steps: int,
) -> float:
    """Give a learning rate that rises linearly to a peak, and then follows a schedule.

    Args:
        schedule: What follows the peak. `constant` stays there, `linear` falls to 0 at `max_steps`,
            and `inverse_sqrt` falls as one over the square root of `steps`.
        peak: The rate at the end of the warm-up.
        steps: How many steps are done.
        warmup_steps: How many steps the warm-up takes. 0 starts at the peak.
        max_steps: How many steps the run takes.

    Returns:
        The rate for the next step.
    """
    if steps < warmup_steps:
        return peak * (steps + 1) / warmup_steps
    if schedule == "inverse_sqrt":
        return peak * math.sqrt(max(warmup_steps, 1) / max(steps, 1))
    if schedule == "linear":
        steps_left = max(max_steps - steps, 0)
        decay_steps = max(max_steps - warmup_steps, 1)
        return peak * steps_left / decay_steps
    return peak
