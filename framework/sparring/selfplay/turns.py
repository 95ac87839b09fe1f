"""Who learns together, and where they sit."""

import itertools
import math
from collections.abc import Mapping, Sequence

import attrs

from sparring.specs import Side
from sparring.training.collection.plan import Matchup


@attrs.frozen
class Turn:
    """A stretch of training in which some trainers learn and the others only play."""

    lineup: Mapping[
        str, str
    ]  # For each self-playing behavior of the learning team, the trainer that plays it.
    learners: tuple[str, ...]
    homes: tuple[int, ...]  # The teams that the line-up may play for. One is drawn for each game.
    exploiting: bool = False

    def opposing(self, sides: Sequence[Side]) -> list[str]:
        """The behaviors that sit on the other teams."""
        return sorted(
            {behavior for behavior, team in sides if any(team != home for home in self.homes)}
        )

    def matchups(
        self,
        sides: Sequence[Side],
        opponents: Mapping[str, Mapping[str, float]],
        opening_moves: int,
    ) -> list[Matchup]:
        """Every seating. `opponents` gives, for each opposing behavior, the chance of each of its actors."""
        weights: dict[tuple[str, ...], float] = {}  # A mirror match is the same from every home.
        for home, chosen in itertools.product(self.homes, itertools.product(*opponents.values())):
            away = dict(zip(opponents, chosen, strict=True))
            actors = tuple(
                (self.lineup if team == home else away)[behavior] for behavior, team in sides
            )
            chance = math.prod(opponents[behavior][name] for behavior, name in away.items())
            weights[actors] = weights.get(actors, 0.0) + chance / len(self.homes)
        return [
            Matchup(dict(zip(sides, actors, strict=True)), w, opening_moves)
            for actors, w in weights.items()
        ]


def list_turns(
    sides: Sequence[Side], trainers: Mapping[str, Sequence[str]], change_seats: bool
) -> list[Turn]:
    """The round robin. `trainers` lists, for each behavior in `sides`, its main trainer and then its exploiters.

    With `change_seats`, teams of the same behaviors share one turn.
    """
    homes: dict[tuple, list[int]] = {}
    for team in sorted({team for _, team in sides}):
        behaviors = tuple(sorted(behavior for behavior, plays_for in sides if plays_for == team))
        homes.setdefault((behaviors, None if change_seats else team), []).append(team)
    main = []
    exploiting = []
    for (behaviors, _), teams in homes.items():
        lineup = {behavior: trainers[behavior][0] for behavior in behaviors}
        main.append(Turn(lineup, tuple(lineup.values()), tuple(teams)))
        for behavior in behaviors:
            for name in trainers[behavior][1:]:
                exploiting.append(
                    Turn({**lineup, behavior: name}, (name,), tuple(teams), exploiting=True)
                )
    return main + exploiting
