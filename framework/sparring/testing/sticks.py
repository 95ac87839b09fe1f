"""A game in the form of a plain class, small enough to be solved by hand."""

import numpy as np


class Sticks:
    """Players take one or two sticks in turn, and whoever takes the last one wins.

    With two players, the mover wins exactly if the number of sticks is no multiple of three.

    Args:
        rng: Draws how many sticks there are at the start.
        most: The most that there can be. There are at least half as many.
        players: How many play.
    """

    num_actions = 2
    perfect_information = True

    def __init__(self, rng: np.random.Generator, most: int = 10, players: int = 2) -> None:
        self.num_players = players
        self.most = most
        self.sticks = int(rng.integers((most + 1) // 2, most + 1))
        self.player = 0

    def legal_actions(self) -> list[int]:
        """List the moves.

        Returns:
            0 for taking one stick, and 1 for taking two if there are two.
        """
        return [0, 1][: self.sticks]

    def play(self, action: int, rng: np.random.Generator) -> None:
        """Take sticks.

        Args:
            action: One less than their number.
            rng: Not used.
        """
        self.sticks -= action + 1
        if self.sticks:
            self.player = (self.player + 1) % self.num_players

    def returns(self) -> list[int] | None:
        """Say who has won.

        Returns:
            1 for the winner and -1 for the others, or None while there are sticks.
        """
        if self.sticks:
            return None
        return [1 if seat == self.player else -1 for seat in range(self.num_players)]

    def observe(self, player: int) -> np.ndarray:
        """Show the sticks.

        Args:
            player: Not used, since all see the same.

        Returns:
            Their number, one-hot.
        """
        return np.arange(self.most + 1) == self.sticks
