"""Small games whose results can be derived."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

MARKUP = "<img src=x onerror=\"document.title='run'\">"


class Pile:
    """Take one or two, and the last wins. The first player loses a multiple of three."""

    num_players = 2
    num_actions = 3
    perfect_information = True

    def __init__(self, rng, size=7):
        self.left = size
        self.player = 0
        self.winner = None

    def legal_actions(self):
        return [0, 1, 2] if self.left > 1 else [0, 2]

    def play(self, action, rng):
        self.left -= action + 1
        if action == 2:
            self.winner = 1 - self.player
        elif self.left == 0:
            self.winner = self.player
        self.player = 1 - self.player

    def returns(self):
        return None if self.winner is None else [[1, -1], [-1, 1]][self.winner]

    def observe(self, player):
        return np.arange(10) == self.left

    def action_name(self, action):
        return ["one", "two", "resign"][action]


class Gamble:
    """The first player wins 3 times in 4 with the good coin, and once with the bad one."""

    num_players = 2
    num_actions = 2
    perfect_information = True

    def __init__(self, rng):
        self.player = 0
        self.has_won = None

    def legal_actions(self):
        return [0, 1]

    def play(self, action, rng):
        self.has_won = rng.random() < [0.25, 0.75][action]

    def returns(self):
        return None if self.has_won is None else [1, -1] if self.has_won else [-1, 1]

    def observe(self, player):
        return [player]


class Sowing:
    """Move one of your three heaps to the other's row. The game is a draw after six moves."""

    num_players = 2
    num_actions = 3
    perfect_information = True

    def __init__(self, rng):
        self.heaps = np.array([[1, 2, 3], [4, 5, 6]])
        self.moves = 0
        self.player = 0

    def legal_actions(self):
        return np.flatnonzero(self.heaps[self.player])

    def play(self, action, rng):
        self.heaps[1 - self.player, 0] += self.heaps[self.player, action]
        self.heaps[self.player, action] = 0
        self.moves += 1
        self.player = 1 - self.player

    def returns(self):
        return [0, 0] if self.moves == 6 else None

    def observe(self, player):
        return self.heaps[[1 - player, player]]


class Marked(Pile):
    def action_name(self, action):
        return f"{MARKUP}{action}"

    def __str__(self):
        return MARKUP


class Secret:
    """Each player hides a number in turn. Its whole picture and its text give them away."""

    num_players = 2
    num_actions = 3
    perfect_information = False

    def __init__(self, rng):
        self.hidden = []
        self.player = 0

    def legal_actions(self):
        return [0, 1, 2]

    def play(self, action, rng):
        self.hidden.append(action)
        self.player = 1 - self.player

    def returns(self):
        if len(self.hidden) < 4:
            return None
        return [1, -1] if sum(self.hidden) % 2 else [-1, 1]

    def observe(self, player):
        return [len(self.hidden), sum(self.hidden[player::2])]

    def picture(self, scale=1):
        return np.full((scale, scale, 3), sum(self.hidden), np.uint8)

    def __str__(self):
        return f"All numbers: {self.hidden}"


class SecretWithViews(Secret):
    def picture(self, player):
        return np.full((2, 2, 3), 100 + player, np.uint8)

    def text(self, player):
        return f"Yours: {self.hidden[player::2]}"


class Brittle(Secret):
    breaks = False

    def play(self, action, rng):
        if self.breaks:
            raise ValueError(f"All numbers: {self.hidden}")
        super().play(action, rng)


class Count(AECEnv):
    """Add one or two, and whoever passes 5 wins. With `blind`, the sum is not seen."""

    metadata = {"render_modes": ["ansi"]}  # noqa: RUF012
    possible_agents = ("ann", "bob")

    def __init__(self, render_mode=None, blind=False, dice=False, declares=None):
        self.render_mode = render_mode
        self.blind = blind
        self.dice = dice
        self.metadata = {**self.metadata, "perfect_information": declares}

    def observation_space(self, agent):
        return spaces.Discrete(12)

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.total = int(np.random.default_rng(seed).integers(3)) if self.dice else 0
        self.agents = list(self.possible_agents)
        self.agent_selection = "ann"
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        return 0 if self.blind else self.total

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            self._was_dead_step(action)
            return
        self.total += action + 1
        if self.total > 5:
            self.rewards = {agent: 1 if agent == mover else -1 for agent in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        self.agent_selection = "bob" if mover == "ann" else "ann"

    def action_name(self, action):
        return f"add{action + 1}"

    def render(self):
        return f"The sum is {self.total}."
