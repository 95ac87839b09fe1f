"""Discounted sums and advantages, as pure functions."""

import numpy as np

from sparring.experience.rollout import Rollout


def discounted_sums(
    term: np.ndarray, decay: np.ndarray, successor: np.ndarray | None = None
) -> np.ndarray:
    """Solve `total[i] = term[i] + decay[i] * total[successor[i]]`.

    Args:
        term: `[rows]`. What each row adds.
        decay: `[rows]`. Every chain of successors must reach a row whose decay is 0.
        successor: `[rows]`. The row that follows each row. By default it is `i + 1`.

    Returns:
        The totals, as `[rows]`.
    """
    total = term.copy()
    ahead = np.arange(1, len(term) + 1) % len(term) if successor is None else successor
    # Each pass doubles how far ahead a row has summed, so 1,000 steps take 10 passes.
    for _ in range(len(term).bit_length()):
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
    """Compute generalised advantage estimates (Schulman et al., 2016).

    An episode that a time limit cut short is bootstrapped from the value of its last observation.

    Args:
        rollout: The rows, which say what follows what and where episodes end.
        reward: `[rows]`. The reward for each row's action, from the env or from a reward signal.
        value: `[rows]`. The critic's value of every row, including those that are not transitions.
        gamma: The discount for one step.
        lambd: From 0, for one-step TD errors, to 1, for the sum of all rewards that follow.
        horizon: If given, the sum stops after every `horizon` steps of a segment, and is
            bootstrapped from the value there.
        episodic: If False, a termination is bootstrapped too, as a time limit is.

    Returns:
        The advantages, as `[rows]`, with 0 for rows that are not transitions. Adding `value` gives
            the lambda returns.
    """
    is_transition = rollout.next >= 0
    is_terminal = rollout.terminated & episodic
    discount = np.float32(gamma) * (is_transition & ~is_terminal)
    td_error = (reward + discount * value[rollout.next] - value) * is_transition

    decay = np.float32(lambd) * discount
    if horizon is not None:
        decay[(rollout.position + 1) % horizon == 0] = 0
    return discounted_sums(td_error, decay)
