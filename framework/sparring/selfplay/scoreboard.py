"""What the training games say: a running Elo rating for each actor, and who has been beating whom."""

import itertools
from collections.abc import Collection, Iterable, Mapping

import attrs

from sparring.specs import Side, State
from sparring.training.collection.plan import Game

K = 16.0
REMEMBERED_GAMES = (
    10.0  # What a learner's record against one opponent weighs once it has saved a new snapshot.
)


@attrs.frozen
class _Bout:
    """Two different line-ups in one game. Each may sit on several teams."""

    ours: list[str]
    theirs: list[str]
    teams: list[tuple[int, int]]  # Each of our teams with each of theirs.
    k: float
    records: list[tuple[list[float], list[float]]]  # For each pair of actors, ours and theirs.


class Scoreboard:
    def __init__(self) -> None:
        self.initial_elo = 1200.0  # For an actor that enters without a rating.
        self.elo: dict[str, float] = {}
        self._records: dict[str, dict[str, list[float]]] = {}  # [actor][opponent] = [points, games]

    def record(self, games: Iterable[Game]) -> None:
        """Move the ratings once for each game. A line-up is rated as the mean of its actors."""
        elo = self.elo
        known: dict[
            tuple, list[_Bout]
        ] = {}  # A round has thousands of games, but only a few seatings.
        for game in games:
            seating = tuple(game.seats.items())
            bouts = known.get(seating)
            if bouts is None:
                bouts = known[seating] = self._bouts(game.seats)
            scores = game.scores
            for bout in bouts:
                points = gap = 0.0
                for us, them in bout.teams:
                    points += (
                        1.0
                        if scores[us] > scores[them]
                        else 0.5
                        if scores[us] == scores[them]
                        else 0.0
                    )
                points /= len(bout.teams)
                for name in bout.theirs:
                    gap += elo[name] / len(bout.theirs)
                for name in bout.ours:
                    gap -= elo[name] / len(bout.ours)
                change = bout.k * (points - 1 / (1 + 10 ** (gap / 400)))
                for name in bout.ours:
                    elo[name] += change
                for name in bout.theirs:
                    elo[name] -= change
                for ours, theirs in bout.records:
                    ours[0] += points
                    ours[1] += 1
                    theirs[0] += 1 - points
                    theirs[1] += 1

    def score(self, learners: Iterable[str], opponent: str) -> float:
        """The learners' share of the points, with one win and one loss added so that no opponent is written off."""
        records = [self._records.get(name, {}).get(opponent, (0, 0)) for name in learners]
        return (1 + sum(points for points, _ in records)) / (2 + sum(games for _, games in records))

    def fade(self, learner: str) -> None:
        """Let new games outweigh those that an older version of the learner played."""
        for record in self._records.get(learner, {}).values():
            if record[1] > REMEMBERED_GAMES:
                record[:] = record[0] / record[1] * REMEMBERED_GAMES, REMEMBERED_GAMES

    def forget_snapshots(self, trainer: str, kept: Collection[str]) -> None:
        for name in [
            name for name in self.elo if name.rpartition("@")[0] == trainer and name not in kept
        ]:
            del self.elo[name]
            for opponent in self._records.pop(name, {}):
                del self._records[opponent][name]

    def state_dict(self) -> State:
        records = [[a, b, *record] for a, row in self._records.items() for b, record in row.items()]
        return {"elo": dict(self.elo), "records": sorted(records)}

    def load_state_dict(self, state: State) -> None:
        self.elo.update(state["elo"])
        self._records = {}
        for actor, opponent, points, games in state["records"]:
            self._record(actor, opponent)[:] = points, games

    def _record(self, actor: str, opponent: str) -> list[float]:
        self.elo.setdefault(actor, self.initial_elo)
        return self._records.setdefault(actor, {}).setdefault(opponent, [0.0, 0.0])

    def _bouts(self, seats: Mapping[Side, str]) -> list[_Bout]:
        lineups: dict[tuple[str, ...], list[int]] = {}
        for team in sorted({team for _, team in seats}):
            actors = {actor for (_, plays_for), actor in seats.items() if plays_for == team}
            lineups.setdefault(tuple(sorted(actors)), []).append(team)
        bouts = []
        for first, second in itertools.combinations(lineups, 2):
            # An actor on both sides can neither gain nor lose.
            ours = [a for a in first if a not in second]
            theirs = [b for b in second if b not in first]
            if ours and theirs:
                teams = list(itertools.product(lineups[first], lineups[second]))
                records = [(self._record(a, b), self._record(b, a)) for a in ours for b in theirs]
                bouts.append(_Bout(ours, theirs, teams, K / (len(lineups) - 1), records))
        return bouts
