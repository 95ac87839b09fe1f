"""How often each opponent is played.

A matchmaker is a function `(settings, candidates, ratio)`. It gets its own settings, the possible
opponents and `play_against_latest_model_ratio`, and returns one weight for each candidate.
"""

from collections.abc import Sequence
from typing import Any, Literal

import attrs
import numpy as np

from sparring.config import SelfPlaySettings
from sparring.errors import TrainerConfigError

CandidateKind = Literal["latest", "snapshot", "exploiter", "fixed"]


@attrs.frozen
class Candidate:
    """A possible opponent, as a matchmaker sees it.

    A matchmaker gets the latest policy first, then its snapshots, the exploiters' snapshots and
    the fixed opponents. Each trainer's snapshots come oldest first.

    Attributes:
        name: The actor's name, such as `player`, `player@20000` or `player/random`.
        kind: `latest` for the policy that is being trained, `snapshot` for a frozen copy of it,
            `exploiter` for a frozen copy of an exploiter, or `fixed` for a fixed opponent.
        score: The learner's recent share of the points against it, above 0 and below 1. It is 0.5
            if the two have not met.
    """

    name: str
    kind: CandidateKind
    score: float


def candidate_chances(self_play: SelfPlaySettings, candidates: Sequence[Candidate]) -> np.ndarray:
    """Ask the configured matchmaker, check its weights, and scale them to sum to 1."""
    matchmaker = self_play.matchmaker
    answer = matchmaker.build(candidates, self_play.play_against_latest_model_ratio)
    weights = np.array(answer, float)

    one_for_each = weights.shape == (len(candidates),)
    usable = one_for_each and weights.min() >= 0 and 0 < weights.sum() < np.inf
    if not usable:
        raise TrainerConfigError(
            f"The matchmaker {matchmaker.type!r} must return {len(candidates)} weights, one for "
            f"each candidate, none negative and not all zero. It returned {weights.tolist()}."
        )
    return weights / weights.sum()


def latest(settings: Any, candidates: Sequence[Candidate], ratio: float) -> list[float]:
    """Play every game against the latest policy, whatever the ratio says."""
    return [float(candidate.kind == "latest") for candidate in candidates]


def window(settings: Any, candidates: Sequence[Candidate], ratio: float) -> list[float]:
    """Play every member of the pool equally often."""
    pool_weights = [1.0 for _ in candidates[1:]]
    return _share_with_latest(pool_weights, ratio)


def prioritized(settings: Any, candidates: Sequence[Candidate], ratio: float) -> list[float]:
    """Prioritised fictitious self-play: opponents that the learner still loses to come up most."""
    pool_weights = [(1 - candidate.score) ** settings.exponent for candidate in candidates[1:]]
    return _share_with_latest(pool_weights, ratio)


def _share_with_latest(pool_weights: list[float], ratio: float) -> list[float]:
    """Give `ratio` to the latest policy, and divide the rest among the pool by weight."""
    total = sum(pool_weights)
    pool_shares = [(1 - ratio) * weight / total for weight in pool_weights]
    return [ratio, *pool_shares]
