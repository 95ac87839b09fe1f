"""Who plays in which arena, from the draw to the result."""

import bisect
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sparring.specs import Side, State
from sparring.training.collection.plan import Game, Matchup, Plan


class Lineup(NamedTuple):
    seats: Mapping[Side, str]
    rated: bool  # Drawn from the plan's matchups, so that its game is reported.
    drawn_at: int  # The env's tick.


class Seating:
    """Draws a matchup for each arena and keeps it until that game ends.

    An env that reports no results cannot say when that is. There, every arena draws again when the matchups change.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.lineups: dict[int, Lineup] = {}
        self.openings: dict[int, int] = {}  # The random moves that each arena still has to make.
        self._offers: list[dict[Side, str]] = []

    def follow(self, plan: Plan, sides: Sequence[Side], reports_results: bool, tick: int) -> None:
        self._plan = plan
        self._matchups = plan.matchups or [Matchup({})]
        self._weights = list(accumulate(matchup.weight for matchup in self._matchups))
        defaults = {side: plan.seats[side[0]] for side in sides if side[0] in plan.seats}
        offers = [{**defaults, **matchup.seats} for matchup in self._matchups]
        changed = offers != self._offers
        self._offers = offers
        if changed and not reports_results:
            for arena, old in list(self.lineups.items()):
                if self._draw(arena, tick).seats == old.seats:
                    self.lineups[arena] = self.lineups[arena]._replace(drawn_at=old.drawn_at)

    def actor_for(self, arena: int, side: Side, tick: int) -> str:
        lineup = self.lineups.get(arena) or self._draw(arena, tick)
        return lineup.seats.get(side) or self._plan.seats[side[0]]

    def _draw(self, arena: int, tick: int) -> Lineup:
        pick = (
            bisect.bisect(self._weights, self.rng.random() * self._weights[-1])
            if len(self._weights) > 1
            else 0
        )
        if (most := self._matchups[pick].opening_moves) and (
            moves := int(self.rng.integers(most + 1))
        ):
            self.openings[arena] = moves
        self.lineups[arena] = Lineup(self._offers[pick], bool(self._plan.matchups), tick)
        return self.lineups[arena]

    def count_opening_move(self, arenas: set[int]) -> None:
        self.openings = {
            arena: left
            for arena, moves in self.openings.items()
            if (left := moves - (arena in arenas))
        }

    def finish(self, arena: int, scores: Mapping[int, float]) -> Game | None:
        """Free the arena for a new draw."""
        self.openings.pop(arena, None)
        lineup = self.lineups.pop(arena, None)
        return Game(arena, lineup.seats, scores) if lineup and lineup.rated else None

    def judge(self, arena: int, team: int, final_reward: float, began_at: int) -> Game | None:
        """A result from one team's last reward, unless the arena drew again during that game."""
        lineup = self.lineups[arena]
        if not lineup.rated or began_at < lineup.drawn_at:
            return None
        scores = {other: 0.0 for _, other in lineup.seats} | {team: float(np.sign(final_reward))}
        return Game(arena, lineup.seats, scores)

    def clear(self) -> None:
        self.lineups = {}
        self.openings = {}

    def state_dict(self) -> State:
        lineups = {
            arena: (list(seats.items()), *rest) for arena, (seats, *rest) in self.lineups.items()
        }
        return {
            "lineups": lineups,
            "openings": self.openings,
            "offers": [list(seats.items()) for seats in self._offers],
        }

    def load_state_dict(self, state: State) -> None:
        self.lineups = {
            arena: Lineup(dict(seats), *rest) for arena, (seats, *rest) in state["lineups"].items()
        }
        self.openings = dict(state["openings"])
        self._offers = [dict(seats) for seats in state["offers"]]
