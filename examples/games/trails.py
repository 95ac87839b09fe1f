"""Trails, for three: each square that you step on is gone, and the last who can move wins.

A token steps to any of the eight squares around it. Whoever cannot move at their turn is out.
"""

import numpy as np

STEPS = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column]
NAMES = ["nw", "n", "ne", "w", "e", "sw", "s", "se"]


class Trails:
    num_players = 3
    num_actions = len(STEPS)
    perfect_information = True

    def __init__(self, rng, size=6):
        # A rim of used squares saves checking for the edge.
        self.width = size + 2
        inside = range(1, size + 1)
        self.free = [
            row in inside and column in inside
            for row in range(self.width)
            for column in range(self.width)
        ]
        self.offsets = tuple(row * self.width + column for row, column in STEPS)
        squares = [square for square, is_free in enumerate(self.free) if is_free]
        self.tokens = rng.choice(squares, 3, replace=False).tolist()  # None for one who is out.
        for square in self.tokens:
            self.free[square] = False
        self.player = 0

    def legal_actions(self):
        token = self.tokens[self.player]
        return [step for step, offset in enumerate(self.offsets) if self.free[token + offset]]

    def play(self, action, rng):
        self.tokens[self.player] += self.offsets[action]
        self.free[self.tokens[self.player]] = False
        while self.tokens.count(None) < 2:
            self.player = (self.player + 1) % 3
            if self.tokens[self.player] is None:
                continue
            if self.legal_actions():
                break
            self.tokens[self.player] = None

    def returns(self):
        if self.tokens.count(None) < 2:
            return None
        return [0 if token is None else 1 for token in self.tokens]

    def observe(self, player):
        """Four planes: the free squares, my token, and the others' in the order of their turns."""
        planes = np.zeros((4, len(self.free)), np.float32)
        planes[0] = self.free
        for plane in range(3):
            token = self.tokens[(player + plane) % 3]
            if token is not None:
                planes[1 + plane, token] = 1
        return planes.reshape(4, self.width, self.width)[:, 1:-1, 1:-1]

    def symmetries(self, observation, actions):
        """The board may be turned and mirrored, if the compass of steps is too."""
        compass = np.insert(actions, 4, -1).reshape(3, 3)
        for turns in range(4):
            planes = np.rot90(observation, turns, axes=(1, 2))
            steps = np.rot90(compass, turns)
            yield planes, np.delete(steps, 4)
            yield planes[:, :, ::-1], np.delete(steps[:, ::-1], 4)

    def action_name(self, action):
        return NAMES[action]

    def __str__(self):
        marks = ["." if is_free else "#" for is_free in self.free]
        for seat, token in enumerate(self.tokens):
            if token is not None:
                marks[token] = str(seat)
        rows = np.array(marks).reshape(self.width, self.width)[1:-1, 1:-1]
        return "\n".join(" ".join(row) for row in rows)
