"""Hex with a die: join your two sides of the board, while the die closes one row to you.

The die is rolled before each move. Its row is closed for that move, unless no other has room.
Player 0 joins the top and the bottom, and player 1 the left and the right. Each counts rows from
its own sides, so to player 1 they are the board's columns.
"""

import numpy as np

SIZE = 6
EMPTY = -1
STEPS = [(-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0)]
CELLS = [(row, column) for row in range(SIZE) for column in range(SIZE)]
NEIGHBOURS = [
    [index for index, (y, x) in enumerate(CELLS) if (y - row, x - column) in STEPS]
    for row, column in CELLS
]


class DiceHex:
    num_players = 2
    num_actions = SIZE * SIZE  # A cell, as the mover sees the board.
    perfect_information = True  # Nobody knows the next roll, but nobody knows more than another.

    def __init__(self, rng):
        # The board from each side, so that both join their first row to their last.
        self.views = [[EMPTY] * len(CELLS), [EMPTY] * len(CELLS)]
        self.player = 0
        self.winner = None
        self.closed_row = int(rng.integers(SIZE))

    def legal_actions(self):
        free = [cell for cell, owner in enumerate(self.views[self.player]) if owner == EMPTY]
        return [cell for cell in free if cell // SIZE != self.closed_row] or free

    def play(self, action, rng):
        row, column = CELLS[action]
        self.views[self.player][action] = self.player
        self.views[1 - self.player][column * SIZE + row] = self.player
        if self.joins_both_sides(action):
            self.winner = self.player
        self.player = 1 - self.player
        self.closed_row = int(rng.integers(SIZE))

    def joins_both_sides(self, start):
        board = self.views[self.player]
        group = [start]
        for cell in group:
            for other in NEIGHBOURS[cell]:
                if board[other] == self.player and other not in group:
                    group.append(other)
        return min(group) < SIZE and max(group) >= len(CELLS) - SIZE

    def returns(self):
        if self.winner is None:
            return None
        return [1, -1] if self.winner == 0 else [-1, 1]

    def observe(self, player):
        """Three planes: my stones, theirs, and the row that the die shows."""
        board = np.array(self.views[player]).reshape(SIZE, SIZE)
        planes = np.zeros((3, SIZE, SIZE), np.float32)
        planes[0] = board == player
        planes[1] = board == 1 - player
        planes[2, self.closed_row] = 1
        return planes

    # The rest is optional.

    def symmetries(self, observation, actions):
        """Half a turn leaves each player its sides."""
        yield observation[:, ::-1, ::-1], actions[::-1]

    def action_name(self, action):
        row, column = CELLS[action] if self.player == 0 else CELLS[action][::-1]
        return f"{'abcdef'[column]}{row + 1}"

    def __str__(self):
        lines = ["  a b c d e f"]
        for row, owners in enumerate(np.reshape(self.views[0], (SIZE, SIZE))):
            lines.append(" " * row + f"{row + 1} " + " ".join("xo."[owner] for owner in owners))
        closed = (
            f"column {'abcdef'[self.closed_row]}" if self.player else f"row {self.closed_row + 1}"
        )
        return "\n".join([*lines, f"The die closes {closed}."])
