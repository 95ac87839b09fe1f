"""Ever stronger tree searches, which become anchors as the agent beats them.

Their games cost far more than training games do, so each must be paid for by training. Costs are
counted and never timed, so that a resumed run measures as an unbroken one does.
"""

import attrs

from sparring.selfplay.measuring.table import Tally

RUNGS = (10, 100, 1000, 10_000)  # The simulations of each `mcts:N`.
BEATEN_SCORE = 0.6
LEAST_GAMES = 16
MOST_GAMES = 48

# The ladder may cost this share of the training, and as much again for the last measurement.
SHARE = 0.04
# Costs, in moves of a random rollout in Python.
DECISION_COST = 10
SIMULATION_COST = 5
COMPILED_MOVE_COST = 0.3


def is_beaten(tally: Tally) -> bool:
    """Whether the player is well ahead of an anchor, and surely so."""
    low, _ = tally.interval()
    return tally.games > 0 and tally.score >= BEATEN_SCORE and low > 0.5


@attrs.define
class Ladder:
    """How far a run has climbed, and what it has saved up.

    Attributes:
        is_used: False in a run that began before there was a ladder.
        rung: The index of the weakest of `RUNGS` that has not been beaten, or of the last.
        credit: What may be spent on games.
        earned: The sum of all credit so far.
        moves: The moves of all training games.
        games: How many of those have ended.
    """

    is_used: bool = True
    rung: int = 0
    credit: float = 0.0
    earned: float = 0.0
    moves: int = 0
    games: int = 0

    @property
    def anchor(self) -> str:
        """The opponent that is to be played next."""
        return f"mcts:{RUNGS[self.rung]}"

    def earn(self, moves: int, games: int, simulations: int) -> None:
        """Count a round of training, in which each move had this many simulations."""
        income = SHARE * moves * (DECISION_COST + SIMULATION_COST * simulations)
        self.credit += income
        self.earned += income
        self.moves += moves
        self.games += games

    def prepare_last_climb(self, is_compiled: bool) -> None:
        """Grant the last measurement its share. If that is not enough, step down a rung."""
        self.credit += self.earned
        self.earned = 0.0
        if self.rung and self.credit < LEAST_GAMES * self._game_cost(is_compiled):
            self.rung -= 1

    def buy_games(self, is_compiled: bool) -> int:
        """Pay for a match against `anchor`, and return its games. They are 0 if it must wait."""
        cost = self._game_cost(is_compiled)
        games = min(int(self.credit / cost), MOST_GAMES)
        if games < LEAST_GAMES or not self.games:
            return 0
        self.credit -= games * cost
        return games

    def climb(self) -> bool:
        """Go up a rung, if there is one."""
        if self.rung + 1 == len(RUNGS):
            return False
        self.rung += 1
        return True

    def _game_cost(self, is_compiled: bool) -> float:
        """The anchor makes half the moves, and each of its simulations plays the rest of a game."""
        length = max(2.0, self.moves / max(1, self.games))
        move_cost = COMPILED_MOVE_COST if is_compiled else 1
        return (length / 2) * RUNGS[self.rung] * (SIMULATION_COST + length / 2) * move_cost
