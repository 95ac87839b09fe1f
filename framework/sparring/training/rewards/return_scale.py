"""The running size of a behavior's returns, by which its rewards can be divided."""

import math

import numpy as np

from sparring.envs import DECIDING
from sparring.experience import Rollout
from sparring.experience.returns import discounted_sums
from sparring.training.checkpointed import Checkpointed

# Where rewards are rare, most returns are 0, and their mean square says little of a reward's size.
# So the scale never lets a single reward exceed this.
LARGEST_SCALED_REWARD = 5.0


class ReturnScale(Checkpointed):
    """The root mean square of the discounted sum of each episode's rewards so far.

    That sum looks back where a return looks ahead. It is about as large, and needs no critic, so
    the scale is known before anything is learned. No mean is taken off, since to shift rewards
    would change what ending an episode is worth. No reward is clipped either.
    """

    checkpointed = ("count", "mean_square", "largest_reward", "running")

    def __init__(self, gamma: float) -> None:
        self.gamma = gamma
        self.count = 0
        self.mean_square = 0.0
        self.largest_reward = 0.0
        # The sums of the running episodes, by the slot and the tick of the row where they go on.
        self.running: list[tuple[tuple[int, int], float]] = []

    @property
    def value(self) -> float:
        """What to divide rewards by. It is 1 for as long as all of them have been 0."""
        scale = max(math.sqrt(self.mean_square), self.largest_reward / LARGEST_SCALED_REWARD)
        return scale or 1.0

    def observe(self, rollout: Rollout, rewards: np.ndarray) -> None:
        """Take in the `rewards` `[rows]` of the rollout that follows the last one."""
        is_transition = rollout.next >= 0
        if not is_transition.any():
            return
        terms = np.where(is_transition, rewards, 0).astype(np.float64)
        self.largest_reward = max(self.largest_reward, float(np.abs(terms).max()))

        first_rows = np.flatnonzero(rollout.position == 0)
        carried = dict(self.running)
        terms[first_rows] += [carried.get(key, 0.0) for key in row_keys(rollout, first_rows)]
        decay = self.gamma * (rollout.position > 0)
        sums = discounted_sums(terms, decay, successor=np.arange(len(rollout)) - 1)

        waiting_rows = np.flatnonzero(~is_transition & (rollout.status == DECIDING))
        waiting_keys = row_keys(rollout, waiting_rows)
        self.running = list(zip(waiting_keys, sums[waiting_rows].tolist(), strict=True))

        squares = sums[is_transition] ** 2
        self.count += len(squares)
        self.mean_square += float(squares.mean() - self.mean_square) * len(squares) / self.count


def row_keys(rollout: Rollout, rows: np.ndarray) -> list[tuple[int, int]]:
    """The slot and the tick of each of `rows`, which identify it from one rollout to the next."""
    return list(zip(rollout.slot[rows].tolist(), rollout.tick[rows].tolist(), strict=True))
