"""Who plays in which arena, from the draw of a matchup to the game's result."""

import bisect
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sparring.specs import Side, State
from sparring.training.collection.plan import Game, Matchup, Plan


class Lineup(NamedTuple):
    """The matchup that an arena has drawn.

    Attributes:
        seats: The name of the actor that plays each side.
        rated: Whether it came from the plan's matchups, so that its game is reported.
        drawn_at: The collector's tick at the draw.
    """

    seats: Mapping[Side, str]
    rated: bool
    drawn_at: int


class Seating:
    """Draws a matchup for each arena, and keeps it until that arena's game ends.

    An env that reports no results cannot say when a game ends. There, every arena draws again
    whenever the matchups change.

    Attributes:
        rng: The source of the draws.
        lineups: What each arena with a running game has drawn.
        openings: How many random opening moves each arena still has to make, if any.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.lineups: dict[int, Lineup] = {}
        self.openings: dict[int, int] = {}
        # Each matchup's seats, with the plan's own filled in for the sides that it leaves out.
        self._offers: list[dict[Side, str]] = []
        self._may_be_rated = False  # Whether any lineup so far came from a plan's matchups.

    def set_plan(self, plan: Plan, sides: Sequence[Side], reports_results: bool, tick: int) -> None:
        """Draw from this plan's matchups from here on. `sides` are all that the env has."""
        self._plan = plan
        self._may_be_rated |= bool(plan.matchups)
        self._matchups = plan.matchups or [Matchup({})]
        self._cumulative_weights = list(accumulate(matchup.weight for matchup in self._matchups))

        default_seats = {}
        for side in sides:
            behavior, _ = side
            if behavior in plan.seats:
                default_seats[side] = plan.seats[behavior]
        offers = [{**default_seats, **matchup.seats} for matchup in self._matchups]
        changed = offers != self._offers
        self._offers = offers
        if changed and not reports_results:
            self._draw_all_again(tick)

    def actor_for(self, arena: int, side: Side, tick: int) -> str:
        """The name of the actor that plays this side. An arena without a lineup draws one."""
        lineup = self.lineups.get(arena) or self._draw(arena, tick)
        behavior, _ = side
        return lineup.seats.get(side) or self._plan.seats[behavior]

    def actors_for(
        self, arenas: list[int], behavior: str, teams: list[int], tick: int
    ) -> list[str]:
        """Do as `actor_for` does for many agents of one behavior, with the same draws."""
        lineups = self.lineups
        has_one_lineup = len(self._matchups) == 1 and not self._matchups[0].opening_moves
        if not has_one_lineup or not lineups.keys().isdisjoint(arenas):
            pairs = zip(arenas, teams, strict=True)
            return [self.actor_for(arena, (behavior, team), tick) for arena, team in pairs]

        # Nothing is left to chance, so all these games share the first one's lineup.
        lineups.update(dict.fromkeys(arenas, self._draw(arenas[0], tick)))
        by_team = {team: self.actor_for(arenas[0], (behavior, team), tick) for team in set(teams)}
        return list(map(by_team.__getitem__, teams))

    def has_seat_for(self, side: Side) -> bool:
        """Whether the plan names an actor for this side's behavior."""
        behavior, _ = side
        return behavior in self._plan.seats

    def seated(self) -> set[str]:
        """The names of the actors in all lineups, including those that have not moved yet."""
        # Most lineups share their seats with others.
        distinct = {id(lineup.seats): lineup.seats for lineup in self.lineups.values()}
        names: set[str] = set()
        for seats in distinct.values():
            names.update(seats.values())
        return names

    def count_opening_move(self, arenas: set[int]) -> None:
        """Note that each of these arenas has made a move."""
        openings = {}
        for arena, moves in self.openings.items():
            moves_left = moves - 1 if arena in arenas else moves
            if moves_left:
                openings[arena] = moves_left
        self.openings = openings

    def finish(self, arena: int, scores: Mapping[int, float]) -> Game | None:
        """Free an arena whose game has ended, and return that game if it is to be reported."""
        self.openings.pop(arena, None)
        lineup = self.lineups.pop(arena, None)
        if lineup is None or not lineup.rated:
            return None
        return Game(arena, lineup.seats, scores)

    def finish_unrated(self, arenas: list[int]) -> bool:
        """Free all these arenas if none has a game to report, and say whether that was so."""
        if self._may_be_rated:
            return False
        for arena in arenas:
            self.lineups.pop(arena, None)
        return True

    def infer_result(
        self, arena: int, team: int, final_reward: float, began_at: int
    ) -> Game | None:
        """Read a game's result from the sign of one team's last reward.

        It is None if the game is not to be reported, or if its lineup changed after `began_at`.
        """
        lineup = self.lineups[arena]
        if not lineup.rated or began_at < lineup.drawn_at:
            return None
        scores = {each_team: 0.0 for _, each_team in lineup.seats}
        scores[team] = float(np.sign(final_reward))
        return Game(arena, lineup.seats, scores)

    def clear(self) -> None:
        """Forget all running games."""
        self.lineups = {}
        self.openings = {}

    def state_dict(self) -> State:
        """The lineups, openings and offers. Seats are stored as lists of pairs."""
        lineups = {}
        for arena, lineup in self.lineups.items():
            lineups[arena] = (list(lineup.seats.items()), lineup.rated, lineup.drawn_at)
        return {
            "lineups": lineups,
            "openings": self.openings,
            "offers": [list(seats.items()) for seats in self._offers],
        }

    def load_state_dict(self, state: State) -> None:
        """Go on from what `state_dict` returned."""
        self.lineups = {}
        for arena, (seats, rated, drawn_at) in state["lineups"].items():
            self.lineups[arena] = Lineup(dict(seats), rated, drawn_at)
            self._may_be_rated |= rated
        self.openings = dict(state["openings"])
        self._offers = [dict(seats) for seats in state["offers"]]

    def _draw(self, arena: int, tick: int) -> Lineup:
        """Give the arena a new lineup, and the number of its opening moves."""
        index = 0
        if len(self._matchups) > 1:
            total_weight = self._cumulative_weights[-1]
            index = bisect.bisect(self._cumulative_weights, self.rng.random() * total_weight)

        most_moves = self._matchups[index].opening_moves
        if most_moves:
            moves = int(self.rng.integers(most_moves + 1))
            if moves:
                self.openings[arena] = moves

        rated = bool(self._plan.matchups)
        lineup = Lineup(self._offers[index], rated, tick)
        self.lineups[arena] = lineup
        return lineup

    def _draw_all_again(self, tick: int) -> None:
        for arena, old in list(self.lineups.items()):
            new = self._draw(arena, tick)
            # Where the same actors play on, the games that are running still count.
            if new.seats == old.seats:
                self.lineups[arena] = new._replace(drawn_at=old.drawn_at)
