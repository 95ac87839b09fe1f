"""Where a player finishes at a table of several teams."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from sparring.selfplay.measuring.table import Tally


@attrs.frozen
class Placings:
    """How some games ended for one player. Placings can be added with `+`.

    Attributes:
        games: How many there were.
        firsts: How many it won. Those who tie for the first place share that win.
        places: The sum of its places, from 1 for the best. Those who tie share their places.
    """

    games: int = 0
    firsts: float = 0.0
    places: float = 0.0

    @classmethod
    def of(cls, games: Iterable[Mapping[int, float]], team: int) -> "Placings":
        """Count the games, each of which is the scores by team, as `team` saw them."""
        total = cls()
        for scores in games:
            ahead = sum(bool(score > scores[team]) for score in scores.values())
            level = sum(bool(score == scores[team]) for score in scores.values())
            total += cls(1, firsts=0.0 if ahead else 1 / level, places=ahead + (1 + level) / 2)
        return total

    def __add__(self, other: "Placings") -> "Placings":
        return Placings(
            self.games + other.games, self.firsts + other.firsts, self.places + other.places
        )

    @property
    def win_share(self) -> float:
        """Among N equal players it is 1 / N, which is called par. NaN without games."""
        return self.firsts / self.games if self.games else math.nan

    @property
    def mean_place(self) -> float:
        """NaN without games."""
        return self.places / self.games if self.games else math.nan

    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for `win_share`."""
        return Tally(wins=self.firsts, losses=self.games - self.firsts).interval()


def against_par(by_team: Mapping[int, Placings], teams: int) -> dict[str, Any]:
    """A player's placings at tables of `teams` teams as plain data, in all and by seat."""
    seats = [{"team": team, **_fields(each)} for team, each in sorted(by_team.items())]
    return {"par": 1 / teams, **_fields(sum(by_team.values(), Placings())), "seats": seats}


def _fields(placings: Placings) -> dict[str, Any]:
    low, high = placings.interval()
    means = {
        "win_share": placings.win_share,
        "win_share_low": low,
        "win_share_high": high,
        "mean_place": placings.mean_place,
    }
    return {"games": placings.games, **(means if placings.games else dict.fromkeys(means))}
