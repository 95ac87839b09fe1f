"""Breakthrough: race a pawn to the far side of the board.

A pawn steps forward, straight or diagonally, and captures only diagonally.
"""

import numpy as np

EMPTY = -1
SIDEWAYS = (-1, 0, 1)


class Breakthrough:
    num_players = 2
    perfect_information = True

    def __init__(self, rng, size=6):
        self.size = size
        self.num_actions = size * size * 3  # A square as the mover sees it, and a direction.
        self.board = [0] * (2 * size) + [EMPTY] * (size * (size - 4)) + [1] * (2 * size)
        self.player = 0
        self.winner = None

    def legal_actions(self):
        size = self.size
        board = self.view(self.player)
        actions = []
        for square, owner in enumerate(board):
            if owner != self.player:
                continue
            ahead = square + size
            if square % size > 0 and board[ahead - 1] != owner:
                actions.append(3 * square)
            if board[ahead] == EMPTY:
                actions.append(3 * square + 1)
            if square % size < size - 1 and board[ahead + 1] != owner:
                actions.append(3 * square + 2)
        return actions

    def play(self, action, rng):
        start, end = self.squares(action)
        self.board[start] = EMPTY
        self.board[end] = self.player
        has_arrived = end // self.size in (0, self.size - 1)
        if has_arrived or 1 - self.player not in self.board:
            self.winner = self.player
        self.player = 1 - self.player

    def returns(self):
        if self.winner is None:
            return None
        return [1, -1] if self.winner == 0 else [-1, 1]

    def observe(self, player):
        """Two planes, my pawns and theirs, with my home in the first rows."""
        board = np.array(self.view(player)).reshape(self.size, self.size)
        return np.array([board == player, board == 1 - player])

    # The rest is optional.

    def symmetries(self, observation, actions):
        """Left and right may change places, if the directions do too."""
        by_square = actions.reshape(self.size, self.size, 3)
        yield observation[:, :, ::-1], by_square[:, ::-1, ::-1].ravel()

    def action_name(self, action):
        places = [divmod(square, self.size) for square in self.squares(action)]
        return "".join(f"{chr(ord('a') + column)}{row + 1}" for row, column in places)

    def picture(self):
        colours = np.array([[250, 250, 245], [40, 40, 50], [190, 150, 100]], np.uint8)
        owners = np.array(self.board).reshape(self.size, self.size)[::-1]
        y, x = np.mgrid[: 48 * self.size, : 48 * self.size]
        is_in_disc = (x % 48 - 23.5) ** 2 + (y % 48 - 23.5) ** 2 < 18**2
        return colours[np.where(is_in_disc, owners[y // 48, x // 48], EMPTY)]

    def __str__(self):
        lines = []
        for row in reversed(range(self.size)):
            owners = self.board[row * self.size : (row + 1) * self.size]
            lines.append(f"{row + 1} " + " ".join("ox."[owner] for owner in owners))
        letters = " ".join(chr(ord("a") + column) for column in range(self.size))
        return "\n".join([*lines, f"  {letters}"])

    def view(self, player):
        """The board from a player's side of the table."""
        return self.board if player == 0 else self.board[::-1]

    def squares(self, action):
        """Where on `board` one of the mover's actions starts and ends."""
        start, direction = divmod(action, 3)
        end = start + self.size + SIDEWAYS[direction]
        last = len(self.board) - 1
        return (start, end) if self.player == 0 else (last - start, last - end)
