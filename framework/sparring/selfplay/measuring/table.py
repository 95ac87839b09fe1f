"""Wins, draws and losses between named players."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

Z95 = 1.959964  # Half the width of a 95% interval, in standard errors.


@attrs.frozen
class Tally:
    """The results of some games, as one player saw them. Tallies can be added with `+`.

    Among more than two teams, a game is shared out over the other teams: to finish ahead of one and
    behind the other is half a win and half a loss.

    Attributes:
        wins: The games in which the player's score was the higher one.
        draws: The games in which the scores were equal.
        losses: The games in which the player's score was the lower one.
        margins: The sum of the games' margins. A margin is the player's score in a game, less the
            mean score of the other teams.
        squared_margins: The sum of the squares of the games' margins.
    """

    wins: float = 0.0
    draws: float = 0.0
    losses: float = 0.0
    margins: float = 0.0
    squared_margins: float = 0.0

    @classmethod
    def of(cls, games: Iterable[Mapping[int, float]], team: int) -> "Tally":
        """Count finished games.

        Args:
            games: The scores of each game, by team. Each game has at least two teams.
            team: The team that the player played for.

        Returns:
            The results as that team saw them.
        """
        wins = draws = losses = margins = squared_margins = 0.0
        for scores in games:
            own = scores[team]
            leads = [float(own - score) for other, score in scores.items() if other != team]
            wins += sum(lead > 0 for lead in leads) / len(leads)
            draws += sum(lead == 0 for lead in leads) / len(leads)
            losses += sum(lead < 0 for lead in leads) / len(leads)
            margin = sum(leads) / len(leads)
            margins += margin
            squared_margins += margin**2
        return cls(wins, draws, losses, margins, squared_margins)

    def __add__(self, other: "Tally") -> "Tally":
        """The games of both tallies together."""
        return Tally(
            wins=self.wins + other.wins,
            draws=self.draws + other.draws,
            losses=self.losses + other.losses,
            margins=self.margins + other.margins,
            squared_margins=self.squared_margins + other.squared_margins,
        )

    def flipped(self) -> "Tally":
        """Change sides.

        Returns:
            The same games as the opponent saw them.
        """
        return Tally(
            wins=self.losses,
            draws=self.draws,
            losses=self.wins,
            margins=-self.margins,
            squared_margins=self.squared_margins,
        )

    @property
    def games(self) -> int:
        """The number of games."""
        return round(self.wins + self.draws + self.losses)

    @property
    def score(self) -> float:
        """The share of the points, from 0 to 1, with a draw as half a win. NaN without games."""
        if not self.games:
            return math.nan
        return (self.wins + self.draws / 2) / self.games

    @property
    def margin(self) -> float:
        """The mean lead in the game's own score. NaN without games.

        Where the stakes vary, as in poker, this says more than `score` does.
        """
        if not self.games:
            return math.nan
        return self.margins / self.games

    def interval(self) -> tuple[float, float]:
        """Compute Wilson's 95% interval for `score`. With draws, it is wider than it need be.

        Returns:
            The lower and the upper end. Without games, they are 0 and 1.
        """
        if not self.games:
            return 0.0, 1.0
        score = self.score
        correction = Z95**2 / self.games
        centre = score + correction / 2
        spread = math.sqrt(max(0.0, correction * score * (1 - score)) + correction**2 / 4)
        low = (centre - spread) / (1 + correction)
        high = (centre + spread) / (1 + correction)
        return max(0.0, low), min(1.0, high)


class Table:
    """The results between named players, which can be read from either side.

    ```python
    table = Table()
    table.add("new", "old", Tally(wins=7, losses=3))
    assert table["old", "new"].score == 0.3
    ```

    Args:
        rows: The results to start with, as `rows` returns them.
    """

    def __init__(self, rows: Iterable[Any] = ()) -> None:
        # Each pair is stored once, in the order in which it was first added.
        self._tallies: dict[tuple[str, str], Tally] = {}
        for player, opponent, *counts in rows:
            self.add(player, opponent, Tally(*counts))

    def rows(self) -> list[list[Any]]:
        """Turn the table into plain data, which the constructor takes.

        Returns:
            For each pair that has met, the two names and then the fields of the first's `Tally`.
        """
        return [[*pair, *attrs.astuple(tally)] for pair, tally in self._tallies.items()]

    def add(self, player: str, opponent: str, tally: Tally) -> None:
        """Add games to those that a pair has played. A player's games against itself are ignored.

        Args:
            player: The name of one player.
            opponent: The name of the other.
            tally: The results, as `player` saw them.
        """
        if (opponent, player) in self._tallies:
            player, opponent = opponent, player
            tally = tally.flipped()
        if tally.games and player != opponent:
            self._tallies[player, opponent] = self[player, opponent] + tally

    def remove(self, player: str) -> None:
        """Drop a player, with all its games.

        Args:
            player: The player's name. It need not be in the table.
        """
        self._tallies = {pair: tally for pair, tally in self._tallies.items() if player not in pair}

    def __getitem__(self, pair: tuple[str, str]) -> Tally:
        """Look up `table[player, opponent]`.

        Args:
            pair: The names of the player and of the opponent.

        Returns:
            Their games as the player saw them. The tally is empty if they have not met.
        """
        if pair in self._tallies:
            return self._tallies[pair]
        player, opponent = pair
        return self._tallies.get((opponent, player), Tally()).flipped()

    def __iter__(self) -> Iterator[tuple[str, str, Tally]]:
        """Go through the pairs that have met.

        Returns:
            Each pair once, as the player's name, the opponent's name and the player's `Tally`.
        """
        return ((player, opponent, tally) for (player, opponent), tally in self._tallies.items())

    @property
    def players(self) -> list[str]:
        """The names of all who have played, in the order in which they first appear in `rows`."""
        names = itertools.chain.from_iterable(self._tallies)
        return list(dict.fromkeys(names))


def count_text(games: float) -> str:
    """A count of wins, draws or losses. Among more than two teams it may be a fraction."""
    return f"{games:,.2f}".rstrip("0").rstrip(".")
