"""What AlphaZero's network is fitted to, for some rows of its replay."""

from collections.abc import Sequence

import numpy as np

from sparring.envs import DECIDING, TERMINATED
from sparring.experience import Rollout
from sparring.games import Symmetry

NEGLIGIBLE = 0.02  # Later searches that would count less than this together are left out.


def lambda_returns(rollout: Rollout, rows: np.ndarray, lambd: float) -> np.ndarray:
    """Each row's value target `[rows, players]`, ordered from its mover.

    With v the search's value at a player's turn, the target is G = (1 - λ) v + λ G', where G' is
    that of the same player's next turn. After the last turn, G' is the game's result. In a game
    that is still running, or was cut short, the newest search stands for all that follows it.
    """
    search_value = rollout.columns["search_value"]
    results = rollout.columns["info/returns"].reshape(len(search_value), -1)
    target = search_value[rows]
    weight = 1.0

    # In differences, G = v + λ (v' - v) + λ² (v'' - v') + ...
    batch = np.arange(len(rows))
    turn = rows
    while len(batch) and weight * lambd > NEGLIGIBLE:
        weight *= lambd
        following = rollout.next[turn]
        has_ended = rollout.status[following] == TERMINATED
        plays_on = rollout.status[following] == DECIDING
        later = np.where(has_ended[:, None], results[following], search_value[following])
        is_known = has_ended | plays_on
        target[batch] += weight * is_known[:, None] * (later - search_value[turn])

        has_next = plays_on & (rollout.next[following] >= 0)
        batch = batch[has_next]
        turn = following[has_next]

    players = target.shape[1]
    seats = (rollout.columns["player"][rows, None] + np.arange(players)) % players
    return np.take_along_axis(target, seats, axis=1)


def turned_at_random(
    rollout: Rollout, rows: np.ndarray, symmetries: Sequence[Symmetry], rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """The rows' observations, masks and search policies, each row under a symmetry or none."""
    assert rollout.mask is not None
    obs = [part[rows] for part in rollout.obs]
    mask = rollout.mask[rows]
    policy = rollout.columns["search_policy"][rows]

    cells = obs[0].reshape(len(rows), -1)
    drawn = rng.integers(len(symmetries) + 1, size=len(rows))
    for number, symmetry in enumerate(symmetries):
        turned = np.flatnonzero(drawn == number)
        cells[turned] = cells[turned].take(symmetry.observation, axis=1)
        mask[turned] = mask[turned].take(symmetry.actions, axis=1)
        policy[turned] = policy[turned].take(symmetry.actions, axis=1)
    obs[0] = cells.reshape(obs[0].shape)
    return obs, mask, policy
