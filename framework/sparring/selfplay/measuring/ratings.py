"""Bradley-Terry ratings, fitted to a whole table at once."""

import math

import attrs
import numpy as np

from sparring.selfplay.measuring.table import Z95, Table

ELO_PER_LOGIT = 400 / math.log(10)


@attrs.frozen
class Rating:
    """Elo points above the anchor, with a 95% interval."""

    elo: float
    low: float
    high: float


def fit_ratings(table: Table, anchor: str) -> dict[str, Rating]:
    """Rate `anchor` at 0, and every player that a chain of games links to it.

    The model is: expected score of a against b = sigmoid(strength[a] - strength[b]). Firth's penalty keeps the
    rating of a player without a loss finite. The intervals use the spread of the results themselves (a sandwich
    estimate), so they stay right where many games are drawn.
    """
    names = _linked(table, anchor)
    if len(names) == 1:
        return {anchor: Rating(0.0, 0.0, 0.0)}
    tallies = [[table[a, b] for b in names] for a in names]
    wins = np.array([[tally.wins for tally in row] for row in tallies])  # [player, opponent]
    draws = np.array([[tally.draws for tally in row] for row in tallies])
    games = wins + draws + wins.T

    strength = np.zeros(len(names))
    for _ in range(500):
        expected = 1 / (1 + np.exp(strength - strength[:, None]))
        variance = expected * expected.T
        covariance = _pinned_inverse(games * variance)
        own = np.diag(covariance)
        # Firth's penalty adds games, half won and half lost, as many as each pair's leverage.
        added = games * variance * (own + own[:, None] - 2 * covariance)
        surplus = wins + (draws + added) / 2 - (games + added) * expected
        step = _pinned_inverse((games + added) * variance) @ surplus.sum(axis=1)
        strength += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break

    won = wins + added / 2
    squared_errors = won * expected.T**2 + draws * (0.5 - expected) ** 2 + won.T * expected**2
    spread = np.sqrt(np.diag(covariance @ _laplacian(squared_errors) @ covariance))
    points = ELO_PER_LOGIT * np.stack(
        [strength, strength - Z95 * spread, strength + Z95 * spread], axis=1
    )
    return {name: Rating(*row) for name, row in zip(names, points.tolist(), strict=True)}


def _linked(table: Table, anchor: str) -> list[str]:
    names = [anchor]
    players = table.players
    for name in names:  # The list grows as it is walked.
        names += [other for other in players if other not in names and table[name, other].games]
    return names


def _laplacian(weights: np.ndarray) -> np.ndarray:
    return np.diag(weights.sum(axis=1)) - weights


def _pinned_inverse(weights: np.ndarray) -> np.ndarray:
    """The inverse of the information matrix, with player 0 held still."""
    inverse = np.zeros_like(weights)
    inverse[1:, 1:] = np.linalg.inv(_laplacian(weights)[1:, 1:])
    return inverse
