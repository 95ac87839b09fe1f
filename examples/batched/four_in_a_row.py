"""Connect Four in NumPy, as a batched game: one call moves in all copies."""

import numpy as np
from gymnasium import spaces

ROWS = 6
COLUMNS = 7
# A player's stones are the bits of one integer, column after column. Above each column is a bit
# that stays 0, so that no line runs on into the next.
STRIDE = ROWS + 1
CELLS = np.array([STRIDE * column + row for column in range(COLUMNS) for row in range(ROWS)])
DIRECTIONS = (1, STRIDE, STRIDE - 1, STRIDE + 1)  # Up, across, and the two diagonals.


class FourInARow:
    """Two players take turns to drop a stone. Four in a line pay 1, and cost the other 1."""

    possible_agents = ("player_0", "player_1")
    observation_space = spaces.MultiBinary(2 * ROWS * COLUMNS)  # Its own stones, and the other's.
    action_space = spaces.Discrete(COLUMNS)
    metadata = {"render_modes": ["ansi"], "perfect_information": True}  # noqa: RUF012

    def __init__(self, copies, render_mode=None):
        self.everyone = np.arange(copies)
        self.stones = np.zeros((copies, 2), np.int64)
        self.heights = np.zeros((copies, COLUMNS), np.int64)
        self.mover = np.zeros(copies, np.int64)

    def reset(self, mask, seed):
        self.stones[mask] = 0
        self.heights[mask] = 0
        self.mover[mask] = 0
        return self.observations(), self.infos()

    def step(self, actions):
        # Both players have an action in every copy, and only the mover's counts.
        column = np.where(self.mover == 0, actions["player_0"], actions["player_1"])
        row = self.heights[self.everyone, column]
        self.stones[self.everyone, self.mover] |= 1 << (STRIDE * column + row)
        self.heights[self.everyone, column] += 1

        has_won = has_four(self.stones[self.everyone, self.mover])
        is_full = self.heights.sum(axis=1) == ROWS * COLUMNS
        first_reward = has_won * np.where(self.mover == 0, 1.0, -1.0)
        rewards = {"player_0": first_reward, "player_1": -first_reward}
        self.mover = 1 - self.mover
        return self.observations(), rewards, has_won | is_full, False, self.infos()

    def observations(self):
        planes = (self.stones[:, :, None] >> CELLS & 1).astype(np.int8)  # [copies, 2, cells]
        copies = len(planes)
        return {
            "player_0": planes.reshape(copies, -1),
            "player_1": planes[:, ::-1].reshape(copies, -1),
        }

    def infos(self):
        has_room = self.heights < ROWS
        return {
            "player_0": {"active": self.mover == 0, "action_mask": has_room},
            "player_1": {"active": self.mover == 1, "action_mask": has_room},
        }

    def render(self, copy):
        first, second = self.stones[copy, :, None] >> CELLS & 1
        marks = np.array(list(".xo"))[first + 2 * second].reshape(COLUMNS, ROWS)
        lines = [*marks.T[::-1], map(str, range(COLUMNS))]
        return "\n".join(" ".join(line) for line in lines)

    # With these two, a run resumes exactly however long it is.

    def state_dict(self):
        return {"stones": self.stones, "heights": self.heights, "mover": self.mover}

    def load_state_dict(self, state):
        vars(self).update(state)


def has_four(stones):
    """For each of one player's boards `[copies]`, whether it has four in a line."""
    fours = np.zeros_like(stones)
    for step in DIRECTIONS:
        pairs = stones & stones >> step
        fours |= pairs & pairs >> 2 * step
    return fours != 0
