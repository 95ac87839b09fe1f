"""Prioritised experience replay, in its proportional form (Schaul et al., 2016)."""

import attrs
import numpy as np

from sparring.builtin.replays import PrioritizedSettings
from sparring.experience.replay import Replay, ReplayContext, Sample
from sparring.experience.rollout import Rollout
from sparring.experience.sum_tree import SumTree
from sparring.specs import State

PRIORITY = "priority"  # The name of the column.
# A sequence's priority is this mix of its largest error and its mean (Kapturowski et al., 2019).
SHARE_OF_LARGEST = 0.9


class PrioritizedReplay(Replay):
    """Draws each transition in proportion to a power of the critic's last error on it."""

    wants_errors = True

    def __init__(self, settings: PrioritizedSettings, context: ReplayContext) -> None:
        super().__init__(context.capacity, context.sequence_length)
        self._settings = settings
        self._tree = SumTree(context.capacity)
        self._largest = 1.0  # Of all priorities so far.

    def add(self, rollout: Rollout) -> np.ndarray:
        """New rows get the largest priority, so that each is likely to be drawn once."""
        columns = {**rollout.columns, PRIORITY: np.full(len(rollout), self._largest)}
        rows = super().add(attrs.evolve(rollout, columns=columns))
        self._refresh(rows)
        return rows

    def draw(self, size: int, rng: np.random.Generator, progress: float) -> Sample:
        # One draw from each of `count` equal parts of the total priority.
        count = self.sequence_count(size)
        starts = self._tree.find((np.arange(count) + rng.random(count)) / count)

        # The weights undo the bias of those draws. The paper scales their largest to 1. Here it is
        # their mean, so that the losses and values that are logged keep their size.
        beta = self._settings.beta + (1 - self._settings.beta) * progress
        weights = self._tree[starts] ** -beta
        weights /= weights.mean()

        rows = self.sequences_from(starts)
        if rows.ndim == 2:
            weights = weights[:, None].repeat(rows.shape[1], axis=1)
        return Sample(self.rollout, rows, weights)

    def take_errors(self, sample: Sample, errors: np.ndarray) -> None:
        starts = sample.rows
        if starts.ndim == 2:
            is_real = starts >= 0
            largest = errors.max(1, where=is_real, initial=0)
            mean = errors.mean(1, where=is_real)
            errors = SHARE_OF_LARGEST * largest + (1 - SHARE_OF_LARGEST) * mean
            starts = starts[:, 0]
        if not np.isfinite(errors).all():
            return  # The run reports the loss that is not finite, at the end of this update.

        priorities = errors.astype(np.float64) + self._settings.epsilon
        self.rollout.columns[PRIORITY][starts] = priorities
        self._largest = max(self._largest, float(priorities.max()))
        self._refresh(starts)

    def state_dict(self) -> State:
        return {**super().state_dict(), "largest": self._largest}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._largest = state["largest"]
        self._tree = SumTree(self.capacity)
        if len(self):
            self._refresh(np.arange(len(self)))

    def _refresh(self, rows: np.ndarray) -> None:
        """Give the tree the priorities of these rows, and 0 for those that cannot be drawn."""
        priorities = self.rollout.columns[PRIORITY][rows]
        self._tree[rows] = priorities**self._settings.alpha * self.starts_sequence(rows)
