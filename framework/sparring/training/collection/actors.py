"""Actors that need no training."""

import numpy as np

from sparring.specs import Actions, BehaviorSpec, Observations


class RandomActor:
    """Plays uniformly among the allowed actions."""

    memory_size = 0

    def __init__(self, spec: BehaviorSpec) -> None:
        self.actions = spec.actions

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        count = len(memory)
        branches = self.actions.branches
        allowed = np.ones((count, self.actions.choices), bool) if mask is None else mask
        scores = rng.random(allowed.shape) + allowed
        discrete = np.empty((count, len(branches)), np.int64)
        log_prob = np.full(count, -self.actions.continuous * np.log(2), np.float32)
        start = 0
        for branch, size in enumerate(branches):
            discrete[:, branch] = scores[:, start : start + size].argmax(1)
            log_prob -= np.log(allowed[:, start : start + size].sum(1))
            start += size
        continuous = rng.uniform(-1, 1, (count, self.actions.continuous)).astype(np.float32)
        return Actions(continuous, discrete), log_prob, memory
