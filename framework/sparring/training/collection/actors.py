"""Actors that need no training."""

import numpy as np

from sparring.specs import Actions, BehaviorSpec, Observations


class RandomActor:
    """An actor that chooses uniformly among the allowed actions.

    Args:
        spec: The behavior that it plays.

    Attributes:
        actions: The behavior's action spec.
        memory_size: 0, since it remembers nothing.
    """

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
        """Draw an allowed choice from each branch, and each continuous action from -1 to 1.

        Args:
            obs: The observations, which are ignored.
            mask: `[agents, choices]`, True where a choice is allowed. None allows all.
            memory: `[agents, 0]`. It tells how many agents there are.
            rng: The source of the draws.

        Returns:
            The actions, their log-probabilities `[agents]`, and `memory` as it came.
        """
        count = len(memory)
        spec = self.actions
        allowed = np.ones((count, spec.choices), bool) if mask is None else mask
        # Allowed choices score from 1 to 2 and the others under 1, so an allowed one always wins.
        scores = rng.random(allowed.shape) + allowed
        # Each continuous action has a density of 1/2.
        log_prob = np.full(count, -spec.continuous * np.log(2), np.float32)

        discrete = np.empty((count, len(spec.branches)), np.int64)
        start = 0
        for branch, size in enumerate(spec.branches):
            stop = start + size
            discrete[:, branch] = scores[:, start:stop].argmax(1)
            log_prob -= np.log(allowed[:, start:stop].sum(1))
            start = stop

        continuous = rng.uniform(-1, 1, (count, spec.continuous)).astype(np.float32)
        return Actions(continuous, discrete), log_prob, memory
