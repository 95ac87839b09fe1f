"""Pig: roll a die as often as you dare, and be the first to reach the goal.

Each roll adds to the turn's points, but a 1 loses them and ends the turn. Holding banks them.
The second player may be given a head start.
"""

import numpy as np

ROLL, HOLD = 0, 1


class Pig:
    num_players = 2
    num_actions = 2
    perfect_information = True

    def __init__(self, rng, goal=30, head_start=0):
        self.goal = goal
        self.banked = [0, head_start]
        self.at_stake = 0
        self.last_roll = None
        self.player = 0

    def legal_actions(self):
        return [ROLL, HOLD] if self.at_stake else [ROLL]

    def play(self, action, rng):
        if action == HOLD:
            self.banked[self.player] += self.at_stake
            self.end_turn()
            return
        self.last_roll = int(rng.integers(1, 7))
        self.at_stake += self.last_roll
        if self.last_roll == 1:
            self.end_turn()

    def end_turn(self):
        self.at_stake = 0
        self.player = 1 - self.player

    def returns(self):
        if self.banked[self.player] + self.at_stake < self.goal:
            return None
        return [1, -1] if self.player == 0 else [-1, 1]

    def observe(self, player):
        """My points, theirs, and those at stake, each as a row of flags that is filled so far."""
        points = [self.banked[player], self.banked[1 - player], self.at_stake]
        return (np.arange(self.goal) < np.array(points)[:, None]).ravel()

    def action_name(self, action):
        return ["roll", "hold"][action]

    def __str__(self):
        lines = []
        for seat, points in enumerate(self.banked):
            at_stake = f" + {self.at_stake} at stake" if seat == self.player else ""
            lines.append(f"player_{seat}: {points} of {self.goal}{at_stake}")
        return "\n".join([*lines, f"Last roll: {self.last_roll or '-'}"])
