"""Finds two positions that look the same to the mover, and differ in their legal moves."""

from collections.abc import Sequence
from typing import NamedTuple

from sparring.games.faults import brief, describe_moves
from sparring.games.rules import Playthrough, Rules
from sparring.games.sight import Sight


class _Occurrence(NamedTuple):
    legal_actions: list[int]
    game: Playthrough
    moves: int  # How many had been made.

    def __str__(self) -> str:
        way_there = describe_moves(self.game.moves[: self.moves], self.game.seed)
        return f"  The legal actions were {brief(self.legal_actions)}. {way_there}"


class Lookalikes:
    """Compares the positions of some games.

    Attributes:
        warning: What to say of the first such pair, in a game that claims to hide nothing.
    """

    def __init__(self, rules: Rules) -> None:
        self.warning: str | None = None
        self._rules = rules
        self._seen: dict[tuple[int, bytes], _Occurrence] = {}  # By the mover and its view.

    def add(self, game: Playthrough, history: Sequence[Sight]) -> None:
        """Take a finished game, and what it showed before each move."""
        for moves, sight in enumerate(history):
            if sight.player is None or self.warning:
                return
            size = len(sight.views) // self._rules.players
            view = sight.views[sight.player * size : (sight.player + 1) * size]
            this = _Occurrence(sight.legal_actions, game, moves)
            first = self._seen.setdefault((sight.player, view), this)
            if first.legal_actions != this.legal_actions:
                self.warning = (
                    f"{self._rules.name} has perfect_information = True, but two positions look "
                    f"the same to player {sight.player} and differ in their legal moves.\n"
                    f"{first}\n{this}\n"
                    "If something is hidden from the mover, set perfect_information = False, or a "
                    "search will see it. If not, let observe show all that the rules depend on."
                )
