"""Wins, draws and losses between named players."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

Z95 = 1.959964


@attrs.frozen
class Tally:
    """Games as one player saw them. Among more than two teams, a game is shared out over the other teams."""

    wins: float = 0.0
    draws: float = 0.0
    losses: float = 0.0
    margins: float = 0.0  # The sum over games of the player's own score less the others' mean.
    squared_margins: float = 0.0

    @classmethod
    def of(cls, games: Iterable[Mapping[int, float]], team: int) -> "Tally":
        """From each game's scores by team."""
        wins = draws = losses = margins = squared = 0.0
        for scores in games:
            leads = [
                float(scores[team] - score) for other, score in scores.items() if other != team
            ]
            wins += sum(lead > 0 for lead in leads) / len(leads)
            draws += sum(lead == 0 for lead in leads) / len(leads)
            losses += sum(lead < 0 for lead in leads) / len(leads)
            margins += sum(leads) / len(leads)
            squared += (sum(leads) / len(leads)) ** 2
        return cls(wins, draws, losses, margins, squared)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            *(a + b for a, b in zip(attrs.astuple(self), attrs.astuple(other), strict=True))
        )

    def flipped(self) -> "Tally":
        """As the opponent saw them."""
        return Tally(self.losses, self.draws, self.wins, -self.margins, self.squared_margins)

    @property
    def games(self) -> int:
        return round(self.wins + self.draws + self.losses)

    @property
    def score(self) -> float:
        """The share of the points, a draw being half a win. NaN without games."""
        return (self.wins + self.draws / 2) / self.games if self.games else math.nan

    @property
    def margin(self) -> float:
        """The mean lead in the game's own score. Where stakes vary, as in poker, this is what counts."""
        return self.margins / self.games if self.games else math.nan

    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for `score`. Draws make it cautious."""
        if not self.games:
            return 0.0, 1.0
        extra = Z95**2 / self.games
        spread = math.sqrt(max(0.0, extra * self.score * (1 - self.score)) + extra**2 / 4)
        low, high = ((self.score + extra / 2 + sign * spread) / (1 + extra) for sign in (-1, 1))
        return max(0.0, low), min(1.0, high)


class Table:
    """`table[a, b]` is a's Tally against b, and empty if they have not met."""

    def __init__(self, rows: Iterable[Any] = ()) -> None:
        self._tallies: dict[tuple[str, str], Tally] = {}  # Each pair once.
        for player, opponent, *counts in rows:
            self.add(player, opponent, Tally(*counts))

    def rows(self) -> list[list[Any]]:
        """Plain data, as the constructor takes it."""
        return [[*pair, *attrs.astuple(tally)] for pair, tally in self._tallies.items()]

    def add(self, player: str, opponent: str, tally: Tally) -> None:
        if (opponent, player) in self._tallies:
            player, opponent, tally = opponent, player, tally.flipped()
        if tally.games and player != opponent:
            self._tallies[player, opponent] = self[player, opponent] + tally

    def remove(self, player: str) -> None:
        self._tallies = {pair: tally for pair, tally in self._tallies.items() if player not in pair}

    def __getitem__(self, pair: tuple[str, str]) -> Tally:
        return self._tallies.get(pair) or self._tallies.get((pair[1], pair[0]), Tally()).flipped()

    def __iter__(self) -> Iterator[tuple[str, str, Tally]]:
        """Each pair that has met, once."""
        return ((player, opponent, tally) for (player, opponent), tally in self._tallies.items())

    @property
    def players(self) -> list[str]:
        return list(dict.fromkeys(name for pair in self._tallies for name in pair))
