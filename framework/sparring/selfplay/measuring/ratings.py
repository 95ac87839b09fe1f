"""Bradley-Terry ratings, fitted to a whole table at once."""

import math

import attrs
import numpy as np

from sparring.selfplay.measuring.table import Z95, Table

ELO_PER_LOGIT = 400 / math.log(10)
MAX_ITERATIONS = 500
TOLERANCE = 1e-6  # In logits.


@attrs.frozen
class Rating:
    """A player's strength, in Elo points above the anchor.

    Attributes:
        elo: The estimate. A lead of 400 points means an expected score of 10 in 11.
        low: The lower end of its 95% interval.
        high: The upper end of its 95% interval.
    """

    elo: float
    low: float
    high: float


def fit_ratings(table: Table, anchor: str) -> dict[str, Rating]:
    """Fit a Bradley-Terry model to all the games of a table.

    In this model, the expected score of `a` against `b` is `sigmoid(strength[a] - strength[b])`.
    Firth's penalty keeps the rating of a player without a loss finite. The intervals use the spread
    of the results themselves (a sandwich estimate), so they stay right where many games are drawn.

    Args:
        table: The results. The order in which the games were played does not matter.
        anchor: The player that is rated 0.

    Returns:
        The rating of the anchor and of every player that a chain of games links to it, by name.
    """
    names = _linked_players(table, anchor)
    if len(names) == 1:
        return {anchor: Rating(0.0, 0.0, 0.0)}

    tallies = [[table[player, opponent] for opponent in names] for player in names]
    wins = np.array([[tally.wins for tally in row] for row in tallies])
    draws = np.array([[tally.draws for tally in row] for row in tallies])
    strength, standard_error = _fit_strengths(wins, draws)

    low = strength - Z95 * standard_error
    high = strength + Z95 * standard_error
    points = ELO_PER_LOGIT * np.stack([strength, low, high], axis=1)
    return {name: Rating(*row) for name, row in zip(names, points.tolist(), strict=True)}


def _linked_players(table: Table, anchor: str) -> list[str]:
    """The anchor, and then all players that a chain of games links to it."""
    names = [anchor]
    players = table.players
    for name in names:  # The list grows as it is walked.
        names += [other for other in players if other not in names and table[name, other].games]
    return names


def _fit_strengths(wins: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Maximise the penalised likelihood by Newton's method, with player 0 held at 0.

    Args:
        wins: How often each player beat each opponent, `[players, players]`.
        draws: How often they drew, `[players, players]`.

    Returns:
        The strengths and their standard errors, in logits, each `[players]`.
    """
    games = wins + draws + wins.T
    strength = np.zeros(len(wins))
    for _ in range(MAX_ITERATIONS):
        expected = 1 / (1 + np.exp(strength - strength[:, None]))
        variance = expected * expected.T
        covariance = _pinned_inverse(games * variance)

        # Firth's penalty adds games, half won and half lost, as many as each pair's leverage.
        own_variance = np.diag(covariance)
        gap_variance = own_variance + own_variance[:, None] - 2 * covariance
        added_games = games * variance * gap_variance
        all_games = games + added_games

        points = wins + (draws + added_games) / 2
        gradient = (points - all_games * expected).sum(axis=1)
        step = _pinned_inverse(all_games * variance) @ gradient
        largest_change = np.abs(step).max()
        strength += step / max(1.0, largest_change)  # Nobody moves by more than one logit.
        if largest_change < TOLERANCE:
            break

    # The sandwich estimate has one term each for the games won, drawn and lost.
    won = wins + added_games / 2
    squared_errors = won * expected.T**2 + draws * (0.5 - expected) ** 2 + won.T * expected**2
    sandwich = covariance @ _laplacian(squared_errors) @ covariance
    return strength, np.sqrt(np.diag(sandwich))


def _laplacian(weights: np.ndarray) -> np.ndarray:
    return np.diag(weights.sum(axis=1)) - weights


def _pinned_inverse(weights: np.ndarray) -> np.ndarray:
    """The inverse of the information matrix, with player 0 held still."""
    inverse = np.zeros_like(weights)
    inverse[1:, 1:] = np.linalg.inv(_laplacian(weights)[1:, 1:])
    return inverse
