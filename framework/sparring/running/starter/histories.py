"""What random play shows of a game's stakes, its size, and what its players are reminded of."""

import attrs
import numpy as np

from sparring.experience import Rollout, discounted_sums

MANY_VALUES = 50  # A feature with more different values is a measurement.


@attrs.frozen(kw_only=True)
class Histories:
    """The episodes of one behavior.

    Attributes:
        payoff_deviation: The standard deviation of all that is still to be paid at a decision.
        longest: The most decisions that an agent made in one episode.
        different_views: How many different observations its decisions had.
        novel_share: Those as a share of its decisions. It is near 1 in a large game.
        has_partners: Whether its agents play in groups.
        forgetful_share: The share of the decisions whose observation also came up after another
            one. There, the agent could tell more by what it saw before.
        measured_share: The share of the observation's features that are measurements.
    """

    payoff_deviation: float
    longest: int
    different_views: int
    novel_share: float
    has_partners: bool
    forgetful_share: float
    measured_share: float


def study_histories(rollout: Rollout) -> Histories:
    """Summarise a rollout in which every segment starts an episode."""
    rows = rollout.transitions
    is_transition = rollout.next >= 0
    rewards = (rollout.reward + rollout.group_reward).astype(np.float64) * is_transition
    to_come = discounted_sums(rewards, is_transition.astype(np.float64))[rows]

    features = np.hstack([part[rows].reshape(len(rows), -1) for part in rollout.obs])
    numbers: dict[bytes, int] = {}
    views = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in features])
    earlier_views = np.where(rollout.position[rows] > 0, np.roll(views, 1), -1)
    different_pairs = np.unique(np.column_stack([views, earlier_views]), axis=0)
    pasts_by_view = np.bincount(different_pairs[:, 0])

    value_counts = np.count_nonzero(np.diff(np.sort(features, axis=0), axis=0), axis=0) + 1
    return Histories(
        payoff_deviation=float(to_come.std()),
        longest=int(rollout.position[rows].max()) + 1,
        different_views=len(numbers),
        novel_share=len(numbers) / len(rows),
        has_partners=bool(rollout.group.any()),
        forgetful_share=float(np.mean(pasts_by_view[views] > 1)),
        measured_share=float(np.mean(value_counts > MANY_VALUES)),
    )
