"""How often each opponent is played.

A matchmaker is a function of its own settings, the candidates and `play_against_latest_model_ratio`.
It returns one weight for each candidate.
"""

from collections.abc import Sequence
from typing import Any, Literal

import attrs

Kind = Literal["latest", "snapshot", "exploiter", "fixed"]


@attrs.frozen
class Candidate:
    """A possible opponent. The latest policy comes first; each trainer's snapshots come oldest first."""

    name: str
    kind: Kind
    score: float  # The learner's recent share of the points against it, above 0 and below 1. Unplayed is 0.5.


def latest(settings: Any, candidates: Sequence[Candidate], ratio: float) -> list[float]:
    return [float(candidate.kind == "latest") for candidate in candidates]


def window(settings: Any, candidates: Sequence[Candidate], ratio: float) -> list[float]:
    return _beside_latest([1.0 for _ in candidates[1:]], ratio)


def prioritized(settings: Any, candidates: Sequence[Candidate], ratio: float) -> list[float]:
    """Prioritised fictitious self-play: opponents that the learner still loses to come up most."""
    return _beside_latest(
        [(1 - candidate.score) ** settings.exponent for candidate in candidates[1:]], ratio
    )


def _beside_latest(weights: list[float], ratio: float) -> list[float]:
    total = sum(weights)
    return [ratio, *((1 - ratio) * weight / total for weight in weights)]
