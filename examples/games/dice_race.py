"""A race with a die: bring your three runners home, and knock the other's back to the start.

The die is rolled before you choose which runner it moves. A runner that lands on a lone rival sends
it back to the start, and two rivals block their square. A one gives you another turn.
"""

import numpy as np

RUNNERS = 3
PASS = RUNNERS


class DiceRace:
    num_players = 2
    num_actions = RUNNERS + 1  # The runners, from the last to the first, and passing.
    perfect_information = True  # Nobody knows the next roll, but nobody knows more than another.

    def __init__(self, rng, length=14):
        self.home = length
        self.runners = [[0] * RUNNERS, [0] * RUNNERS]  # Each player's squares, in rising order.
        self.player = 0
        self.die = int(rng.integers(1, 5))

    def legal_actions(self):
        own = self.runners[self.player]
        rivals = self.runners[1 - self.player]
        actions = []
        for runner, square in enumerate(own):
            target = square + self.die
            is_blocked = target < self.home and rivals.count(target) > 1
            repeats_a_move = runner > 0 and own[runner - 1] == square
            if square < self.home and not is_blocked and not repeats_a_move:
                actions.append(runner)
        return actions or [PASS]

    def play(self, action, rng):
        own = self.runners[self.player]
        rivals = self.runners[1 - self.player]
        if action != PASS:
            target = min(own[action] + self.die, self.home)
            own[action] = target
            own.sort()
            if target < self.home and target in rivals:
                rivals.remove(target)
                rivals.insert(0, 0)
        if self.die != 1:
            self.player = 1 - self.player
        self.die = int(rng.integers(1, 5))

    def returns(self):
        if self.runners[0][0] == self.home:
            return [1, -1]
        if self.runners[1][0] == self.home:
            return [-1, 1]
        return None

    def observe(self, player):
        """A flag for the square of each of my runners and of theirs, and one for the roll."""
        squares = self.runners[player] + self.runners[1 - player]
        flags = np.zeros(len(squares) * (self.home + 1) + 4, np.float32)
        for runner, square in enumerate(squares):
            flags[runner * (self.home + 1) + square] = 1
        flags[-self.die] = 1
        return flags

    def action_name(self, action):
        return "pass" if action == PASS else f"from {self.runners[self.player][action]}"

    def __str__(self):
        lines = [f"player_{seat}: {squares}" for seat, squares in enumerate(self.runners)]
        return "\n".join([*lines, f"Home is {self.home}. The die shows {self.die}."])
