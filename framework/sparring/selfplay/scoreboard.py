"""The results of the training games: a running Elo rating for each actor, and who beats whom."""

import itertools
from collections.abc import Collection, Iterable, Mapping
from typing import TypeAlias

import attrs

from sparring.specs import Side, State
from sparring.training.collection.plan import Game

ELO_K = 16.0  # The most that one game can move a rating.
# A learner's record against one opponent is scaled down to this many games at each new snapshot.
REMEMBERED_GAMES = 10.0

# One actor's `[points, games]` against another. It is a list, so that it can be updated in place.
_Record: TypeAlias = list[float]


@attrs.frozen
class _Pairing:
    """Two different line-ups that meet in one game. Each may sit on several teams.

    Attributes:
        ours: The actors that are only in the first line-up.
        theirs: The actors that are only in the second.
        team_pairs: Each of our teams with each of theirs.
        k: The most that this pairing can move a rating.
        records: For each of our actors with each of theirs, our record and their record.
    """

    ours: list[str]
    theirs: list[str]
    team_pairs: list[tuple[int, int]]
    k: float
    records: list[tuple[_Record, _Record]]


class Scoreboard:
    """Keeps the Elo ratings, and the head-to-head records that the matchmakers go by.

    Attributes:
        initial_elo: The rating of an actor that enters a game without one.
        elo: Each actor's rating, by name.
    """

    def __init__(self) -> None:
        self.initial_elo = 1200.0
        self.elo: dict[str, float] = {}
        self._records: dict[str, dict[str, _Record]] = {}  # By actor, then by opponent.

    def record(self, games: Iterable[Game]) -> None:
        """Move the ratings once for each game. A line-up is rated as the mean of its actors."""
        # A round has thousands of games but only a few seatings, so each is worked out once, and
        # the loop over the games calls no function of ours.
        pairings_by_seating: dict[tuple, list[_Pairing]] = {}
        elo = self.elo
        for game in games:
            seating = tuple(game.seats.items())
            pairings = pairings_by_seating.get(seating)
            if pairings is None:
                pairings = self._pairings(game.seats)
                pairings_by_seating[seating] = pairings

            scores = game.scores
            for pairing in pairings:
                points = 0.0
                for us, them in pairing.team_pairs:
                    if scores[us] > scores[them]:
                        points += 1.0
                    elif scores[us] == scores[them]:
                        points += 0.5
                points /= len(pairing.team_pairs)

                their_lead = 0.0
                for name in pairing.theirs:
                    their_lead += elo[name] / len(pairing.theirs)
                for name in pairing.ours:
                    their_lead -= elo[name] / len(pairing.ours)
                expected_points = 1 / (1 + 10 ** (their_lead / 400))

                change = pairing.k * (points - expected_points)
                for name in pairing.ours:
                    elo[name] += change
                for name in pairing.theirs:
                    elo[name] -= change

                for our_record, their_record in pairing.records:
                    our_record[0] += points
                    our_record[1] += 1
                    their_record[0] += 1 - points
                    their_record[1] += 1

    def score(self, learners: Iterable[str], opponent: str) -> float:
        """The learners' share of the points against `opponent`.

        One win and one loss are added, so that no opponent is written off.
        """
        records = [self._records.get(name, {}).get(opponent, (0, 0)) for name in learners]
        total_points = sum(points for points, _ in records)
        total_games = sum(games for _, games in records)
        return (1 + total_points) / (2 + total_games)

    def fade(self, learner: str) -> None:
        """Let new games outweigh those that an older version of the learner played."""
        for record in self._records.get(learner, {}).values():
            points, games = record
            if games > REMEMBERED_GAMES:
                record[:] = [points / games * REMEMBERED_GAMES, REMEMBERED_GAMES]

    def forget_snapshots(self, trainer: str, kept: Collection[str]) -> None:
        """Drop the ratings and records of the snapshots of `trainer` that are not in `kept`."""
        snapshots = [name for name in self.elo if name.rpartition("@")[0] == trainer]
        for name in snapshots:
            if name in kept:
                continue
            del self.elo[name]
            for opponent in self._records.pop(name, {}):
                del self._records[opponent][name]

    def state_dict(self) -> State:
        """The ratings, and each record as a row `[actor, opponent, points, games]`."""
        rows = []
        for actor, by_opponent in self._records.items():
            for opponent, record in by_opponent.items():
                rows.append([actor, opponent, *record])
        return {"elo": dict(self.elo), "records": sorted(rows)}

    def load_state_dict(self, state: State) -> None:
        """Restore what `state_dict` returned. An actor that it lacks keeps its rating."""
        self.elo.update(state["elo"])
        self._records = {}
        for actor, opponent, points, games in state["records"]:
            self._record_of(actor, opponent)[:] = [points, games]

    def _record_of(self, actor: str, opponent: str) -> _Record:
        """The actor's record against the opponent. A new actor also gets its first rating here."""
        self.elo.setdefault(actor, self.initial_elo)
        by_opponent = self._records.setdefault(actor, {})
        return by_opponent.setdefault(opponent, [0.0, 0.0])

    def _pairings(self, seats: Mapping[Side, str]) -> list[_Pairing]:
        teams_by_lineup: dict[tuple[str, ...], list[int]] = {}
        for team in sorted({team for _, team in seats}):
            actors = {actor for (_, plays_for), actor in seats.items() if plays_for == team}
            teams_by_lineup.setdefault(tuple(sorted(actors)), []).append(team)

        pairings = []
        for first, second in itertools.combinations(teams_by_lineup, 2):
            # An actor on both sides can neither gain nor lose.
            ours = [actor for actor in first if actor not in second]
            theirs = [actor for actor in second if actor not in first]
            if not ours or not theirs:
                continue
            team_pairs = list(itertools.product(teams_by_lineup[first], teams_by_lineup[second]))
            records = [
                (self._record_of(actor, opponent), self._record_of(opponent, actor))
                for actor, opponent in itertools.product(ours, theirs)
            ]
            k = ELO_K / (len(teams_by_lineup) - 1)
            pairings.append(_Pairing(ours, theirs, team_pairs, k, records))
        return pairings
