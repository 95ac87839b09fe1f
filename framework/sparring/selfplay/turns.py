"""Who learns together, and where they sit."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from sparring.specs import Side
from sparring.training.collection.plan import Matchup


@attrs.frozen
class Turn:
    """A stretch of training in which some trainers learn and the others only play.

    Attributes:
        lineup: For each self-playing behavior of the learning team, the trainer that plays it.
        learners: The trainers of the line-up that learn.
        home_teams: The teams that the line-up may play for. One is drawn for each game.
        exploiting: Whether the learner is an exploiter.
    """

    lineup: Mapping[str, str]
    learners: tuple[str, ...]
    home_teams: tuple[int, ...]
    exploiting: bool = False

    def opposing(self, sides: Sequence[Side]) -> list[str]:
        """The behaviors that the line-up may meet on another team."""
        behaviors: set[str] = set()
        for home in self.home_teams:
            behaviors.update(behavior for behavior, team in sides if team != home)
        return sorted(behaviors)

    def matchups(
        self,
        sides: Sequence[Side],
        opponents: Mapping[str, Mapping[str, float]],
        opening_moves: int,
    ) -> list[Matchup]:
        """List the ways to seat a game, each with its chance.

        Args:
            sides: The sides to fill.
            opponents: For each opposing behavior, the chance of each of its actors.
            opening_moves: Up to this many random moves open each game.
        """
        # The chances are summed by seating, since a mirror match is the same from every home team.
        weights: dict[tuple[str, ...], float] = {}
        for home in self.home_teams:
            away_seats = Counter(behavior for behavior, team in sides if team != home)
            rows = {
                behavior: _mixed_rows(chances, away_seats[behavior])
                for behavior, chances in opponents.items()
            }
            for chosen in itertools.product(*rows.values()):
                away = dict(zip(rows, chosen, strict=True))
                chance = math.prod(rows[behavior][row] for behavior, row in away.items())
                seating = self._seating(sides, home, away)
                weights[seating] = weights.get(seating, 0.0) + chance / len(self.home_teams)

        matchups = []
        for seating, weight in weights.items():
            seats = dict(zip(sides, seating, strict=True))
            matchups.append(Matchup(seats, weight, opening_moves))
        return matchups

    def _seating(
        self, sides: Sequence[Side], home: int, away: Mapping[str, Sequence[str]]
    ) -> tuple[str, ...]:
        """The actor of each side: the line-up on the team `home`, and `away` on all others."""
        waiting = {behavior: iter(row) for behavior, row in away.items()}
        return tuple(
            self.lineup[behavior] if team == home else next(waiting[behavior])
            for behavior, team in sides
        )


def _mixed_rows(chances: Mapping[str, float], seats: int) -> dict[tuple[str, ...], float]:
    """Ways to fill several seats with different opponents, each way with its chance.

    The opponents share a wheel by their chances, and the seats are evenly spaced pointers at it. So
    in every seat each opponent has just its chance, and the ways do not grow exponentially in
    number, as they would if each seat drew by itself.
    """
    if seats <= 1:
        return {(name,): chance for name, chance in chances.items()}
    names = list(chances)
    borders = np.cumsum([0.0, *chances.values()])[:-1]
    pointers = np.arange(seats) / seats
    # Between two of these turns of the wheel, no pointer crosses a border.
    crossings = (borders[:, None] - pointers) % 1
    turns = np.unique(np.append(crossings, 1.0).round(12))

    rows: dict[tuple[str, ...], float] = {}
    for start, end in itertools.pairwise(turns.tolist()):
        places = ((start + end) / 2 + pointers) % 1
        row = tuple(names[index - 1] for index in np.searchsorted(borders, places))
        rows[row] = rows.get(row, 0.0) + end - start
    return rows


def list_turns(
    sides: Sequence[Side], trainers: Mapping[str, Sequence[str]], change_seats: bool
) -> list[Turn]:
    """List the turns in their order: those of the main trainers, then those of the exploiters.

    Args:
        sides: The sides whose behavior has self-play.
        trainers: For each behavior, the name of its main trainer and then those of its exploiters.
        change_seats: Whether teams of the same behaviors share one turn.
    """
    main_turns = []
    exploiter_turns = []
    for behaviors, teams in _group_teams(sides, change_seats):
        lineup = {behavior: trainers[behavior][0] for behavior in behaviors}
        main_turns.append(Turn(lineup, learners=tuple(lineup.values()), home_teams=teams))
        for behavior in behaviors:
            for exploiter in trainers[behavior][1:]:
                with_exploiter = {**lineup, behavior: exploiter}
                exploiter_turns.append(
                    Turn(with_exploiter, learners=(exploiter,), home_teams=teams, exploiting=True)
                )
    return main_turns + exploiter_turns


def _group_teams(
    sides: Sequence[Side], change_seats: bool
) -> list[tuple[tuple[str, ...], tuple[int, ...]]]:
    """The behaviors and the teams of each group that shares a turn."""
    groups: dict[tuple[tuple[str, ...], int | None], list[int]] = {}
    for team in sorted({team for _, team in sides}):
        behaviors = tuple(sorted(behavior for behavior, plays_for in sides if plays_for == team))
        key = (behaviors, None if change_seats else team)
        groups.setdefault(key, []).append(team)
    return [(behaviors, tuple(teams)) for (behaviors, _), teams in groups.items()]
