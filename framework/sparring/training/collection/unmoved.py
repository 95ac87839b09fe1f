"""The episodes of agents whose game ended before they had to decide."""

from collections.abc import Iterator

import numpy as np

from sparring.envs import Result
from sparring.training.collection.plan import Episodes
from sparring.training.collection.seating import Seating


def unmoved_episodes(result: Result, seating: Seating, tick: int) -> Iterator[tuple[str, Episodes]]:
    """An episode of length 0 for each such agent, with the name of the actor that had its seat.

    Call it before the seating lets go of the game.
    """
    for slot, (side, reward) in result.unmoved.items():
        if not seating.has_seat_for(side):
            continue
        episode = Episodes(
            slot=np.array([slot]),
            arena=np.array([result.arena]),
            grouped=np.array([False]),
            reward=np.array([reward], np.float64),
            group_reward=np.zeros(1),
            length=np.array([0]),
        )
        yield seating.actor_for(result.arena, side, tick), episode
