"""From the records of self-play to figures, as plain data."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring.selfplay.measuring.table import Z95
from sparring.tools.balance.games import Record, SelfPlay

Teams = Mapping[int, Sequence[str]]  # The names of each team's members.

SHOWN_OPENINGS = 8
LEAST_OFFERS = 20  # A move that was legal less often may be unused by accident.
LEAST_GAMES = 20  # For an interval on a mean return.
# If one game makes up more than this share, its repeats count for nothing, whatever the cause.
ONE_GAME = 0.8


def results_of(played: SelfPlay, teams: Teams, mixes: bool) -> dict[str, Any]:
    """The counts of the games, each seat's results, and the draws."""
    records = played.records
    repeats = Counter(record.course for record in records).values()
    worth = independent_games(list(repeats), played.has_chance or mixes)
    returns = _returns(records, teams)
    points = points_of(returns)

    seats = []
    for seat, (team, names) in enumerate(teams.items()):
        score = _share("score", points[:, seat], worth)
        mean_return = _mean("mean_return", returns[:, seat], worth)
        seats.append({"team": team, "name": " + ".join(names), **score, **mean_return})
    are_draws = returns.min(1) == returns.max(1)
    return {
        "games": len(records),
        "distinct_games": len(repeats),
        "independent_games": round(worth, 1),
        "cut_games": sum(not record.scores for record in records),
        "seats": seats,
        "gap": float(np.ptp(points.mean(0))),
        **_share("draws", are_draws, worth),
    }


def details_of(played: SelfPlay, teams: Teams) -> dict[str, Any]:
    """The lengths of the games, their commonest openings, and the moves that were never made."""
    lengths = np.array([record.moves for record in played.records])
    by_opening = defaultdict(list)
    for record in played.records:
        by_opening[tuple(record.opening)].append(record)
    commonest = sorted(by_opening.items(), key=lambda entry: -len(entry[1]))[:SHOWN_OPENINGS]

    openings = []
    for moves, records in commonest:
        scores = points_of(_returns(records, teams)).mean(0).tolist()
        openings.append({"moves": list(moves), "games": len(records), "scores": scores})
    unused = [
        {"behavior": key[0], "action": key[1], "name": played.names[key], "times_legal": count}
        for key, count in played.offered.most_common()
        if count >= LEAST_OFFERS and not played.taken[key]
    ]
    return {
        "length": {
            "mean": float(lengths.mean()),
            "shortest": int(lengths.min()),
            "median": float(np.median(lengths)),
            "longest": int(lengths.max()),
            "counts": sorted(Counter(lengths.tolist()).items()),
        },
        "openings": openings,
        "unused_actions": unused,
    }


def points_of(returns: np.ndarray) -> np.ndarray:
    """`[games, seats]`. A win is 1, and those who tie for the first place share it."""
    is_first = returns == returns.max(1, keepdims=True)
    return is_first / is_first.sum(1, keepdims=True)


def independent_games(repeats: Sequence[int], varies_by_itself: bool) -> float:
    """How many games the intervals rest on, given how often each distinct game was played.

    With dice, cards or mixed play, each game is a new draw even if it equals an earlier one.
    Elsewhere a repeat says nothing new, and the count is Kish's effective size of the sample.
    """
    games = sum(repeats)
    if varies_by_itself and max(repeats) <= ONE_GAME * games:
        return games
    return games**2 / sum(count**2 for count in repeats)


def _returns(records: Sequence[Record], teams: Teams) -> np.ndarray:
    """`[games, seats]`. A game that was cut is a draw."""
    return np.array([[record.scores.get(team, 0.0) for team in teams] for record in records])


def _share(key: str, points: np.ndarray, games: float) -> dict[str, float]:
    """The mean of points from 0 to 1, with Agresti and Coull's interval.

    That adds about two wins and two losses, so games that all end alike still leave some doubt.
    The spread is that of the points, which is smaller where many games are drawn.
    """
    share = float(points.mean())
    added = Z95**2 / 2
    total = games + 2 * added
    centre = (games * share + added) / total
    mean_square = (games * float(np.mean(points**2)) + added) / total
    reach = Z95 * math.sqrt((mean_square - centre**2) / total)
    low, high = max(0.0, centre - reach), min(1.0, centre + reach)
    return {key: share, f"{key}_low": min(low, share), f"{key}_high": max(high, share)}


def _mean(key: str, values: np.ndarray, games: float) -> dict[str, float | None]:
    """A mean with its normal interval, which is None where the games show too little spread."""
    mean = float(values.mean())
    if games < LEAST_GAMES or not values.std():
        return {key: mean, f"{key}_low": None, f"{key}_high": None}
    reach = Z95 * float(values.std()) / math.sqrt(games - 1)
    return {key: mean, f"{key}_low": mean - reach, f"{key}_high": mean + reach}
