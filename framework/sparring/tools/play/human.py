"""A person who plays at the terminal."""

import textwrap
from collections.abc import Mapping

import numpy as np

from sparring.envs import Agents
from sparring.specs import Actions
from sparring.tools.play.text_view import TextView


class HumanPlayer:
    """Shows a person what their seat sees, and reads their move by its name or its number."""

    def __init__(self, text_view: TextView, behavior: str) -> None:
        self.text_view = text_view
        self.behavior = behavior

    def decide(self, agent: Agents) -> Actions:
        """Ask until a legal move is typed.

        Raises:
            EOFError: The person wants to leave, or the input has ended.
        """
        labels, accepted = _menu(self.text_view.moves(self.behavior, agent))
        listing = textwrap.fill("  ".join(labels), 100, break_on_hyphens=False)
        print(f"\n{self.text_view.view(self.behavior, agent)}\n\nMoves: {listing}")

        while True:
            typed = _ask("Your move: ")
            if typed in accepted:
                no_continuous = np.zeros((1, 0), np.float32)
                return Actions(no_continuous, np.array([[accepted[typed]]]))
            if typed in ("q", "quit"):
                raise EOFError
            print(f"{typed!r} is not a legal move. Type one of those listed, or q to leave.")


def _menu(moves: Mapping[int, str]) -> tuple[list[str], dict[str, int]]:
    """The label of each move, and the choice that each acceptable answer stands for."""
    by_name = {name.strip().casefold(): choice for choice, name in moves.items()}
    by_number = {str(choice): choice for choice in moves}
    numbered_labels = [f"{choice}:{name}" for choice, name in moves.items()]

    names_repeat = len(by_name) < len(moves)
    if names_repeat:
        return numbered_labels, by_number
    # Where a name is itself a number, numbering the moves would give it two meanings.
    if any(name.lstrip("-").isdecimal() for name in by_name):
        return list(moves.values()), by_name
    return numbered_labels, by_name | by_number


def _ask(prompt: str) -> str:
    try:
        return input(prompt).strip().casefold()
    except UnicodeDecodeError:
        return "\N{REPLACEMENT CHARACTER}"
