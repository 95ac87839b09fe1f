"""Discounted sums and advantages, as pure functions."""

import numpy as np

from sparring.experience.rollout import Rollout


def discounted_sums(
    term: np.ndarray, decay: np.ndarray, successor: np.ndarray | None = None
) -> np.ndarray:
    """Solve total[i] = term[i] + decay[i] * total[successor[i]], where the successor is i + 1 unless it is given.

    All are [rows]. Every chain of successors must reach a row whose decay is 0.
    """
    total = term.copy()
    ahead = np.arange(1, len(term) + 1) % len(term) if successor is None else successor
    for _ in range(len(term).bit_length()):  # Each pass doubles how far ahead a row has summed.
        if not decay.any():
            break
        total += decay * total[ahead]
        decay = decay * decay[ahead]
        ahead = ahead[ahead]
    return total


def advantages(
    rollout: Rollout,
    reward: np.ndarray,
    value: np.ndarray,
    gamma: float,
    lambd: float,
    horizon: int | None = None,
    episodic: bool = True,
) -> np.ndarray:
    """Generalised advantage estimates (Schulman et al., 2016). All are [rows]; rows that are no transition get 0.

    Adding `value` gives the lambda return. The sum stops every `horizon` steps and trusts the value there. A stream
    that is not `episodic` is bootstrapped past an episode's end, as it is past a time limit.
    """
    is_transition = rollout.next >= 0
    discount = np.float32(gamma) * (is_transition & ~(rollout.terminated & episodic))
    error = (reward + discount * value[rollout.next] - value) * is_transition
    decay = np.float32(lambd) * discount
    if horizon is not None:
        decay[(rollout.position + 1) % horizon == 0] = 0
    return discounted_sums(error, decay)
