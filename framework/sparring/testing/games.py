"""Tiny games with known answers. They follow PettingZoo's Parallel API without importing it."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from sparring.testing.cues import ActionType, Cue

_ByAgent = dict[str, Any]


class _ParallelGame:
    """The Parallel API, for a game in which all agents have the same spaces."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}
    render_mode = None
    possible_agents: list[str]
    _observation_space: spaces.Space
    _action_space: spaces.Space

    def __init__(self) -> None:
        self.agents: list[str] = []
        self._rng = np.random.default_rng()
        self._step = 0

    @property
    def unwrapped(self) -> "_ParallelGame":
        """The game itself, since it has no wrappers."""
        return self

    def observation_space(self, agent: str) -> spaces.Space:
        """Describe what an agent sees.

        Args:
            agent: The agent's name.

        Returns:
            The observation space, which is the same for all agents.
        """
        return self._observation_space

    def action_space(self, agent: str) -> spaces.Space:
        """Describe what an agent can do.

        Args:
            agent: The agent's name.

        Returns:
            The action space, which is the same for all agents.
        """
        return self._action_space

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[_ByAgent, _ByAgent]:
        """Start a game.

        Args:
            seed: Seeds the game's draws, if given.
            options: Not used.

        Returns:
            The observations and the infos, each by agent.
        """
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self._step = 0
        self._start()
        return self._observe()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[_ByAgent, _ByAgent, _ByAgent, _ByAgent, _ByAgent]:
        """Play one move of all agents at once.

        Args:
            actions: An action for each agent that is still in the game.

        Returns:
            The observations, rewards, terminations, truncations and infos, each by agent.
        """
        self._step += 1
        rewards, terminated = self._judge(actions)
        observations, infos = self._observe()
        self.agents = [agent for agent in self.agents if not terminated[agent]]
        truncated = dict.fromkeys(terminated, False)
        return observations, rewards, terminated, truncated, infos

    def close(self) -> None:
        """End the game."""
        self.agents = []

    def _start(self) -> None:
        """Set up a new game."""
        raise NotImplementedError

    def _observe(self) -> tuple[_ByAgent, _ByAgent]:
        """Return the observations and the infos."""
        raise NotImplementedError

    def _judge(self, actions: Mapping[str, Any]) -> tuple[_ByAgent, _ByAgent]:
        """Apply the actions. Return the rewards, and whether each agent leaves the game."""
        raise NotImplementedError


class Teams(_ParallelGame):
    """One of two teammates must give itself up, and is gone before the other is paid.

    Each agent sees whether it holds the key. In the first of three steps, action 1 leaves the game
    for no reward. If the holder left, whoever is there at the end gets 2, and otherwise 0.2.

    Attributes:
        best: The team's mean score with perfect play.
        chance: The team's mean score with uniformly random play.
        selfish: The team's score if both stay, as agents do that learn from their own rewards.
    """

    best = 1.0
    chance = (1 + 0.2 + 0.1 + 0) / 4
    selfish = 0.2

    def __init__(self) -> None:
        super().__init__()
        self.possible_agents = ["agent_0", "agent_1"]
        self._observation_space = spaces.Box(0, 1, (5,))
        self._action_space = spaces.Discrete(2)

    def _start(self) -> None:
        self._holder = self.agents[self._rng.integers(2)]
        self._holder_left = False

    def _observe(self) -> tuple[_ByAgent, _ByAgent]:
        step_one_hot = [self._step == step for step in range(3)]
        observations = {}
        for agent in self.agents:
            holds_key = agent == self._holder
            features = [holds_key, self._holder_left, *step_one_hot]
            observations[agent] = np.array(features, np.float32)
        infos: _ByAgent = {agent: {} for agent in self.agents}
        return observations, infos

    def _judge(self, actions: Mapping[str, Any]) -> tuple[_ByAgent, _ByAgent]:
        if self._step == 1:
            self._holder_left = actions[self._holder] == 1
            leaves = {agent: bool(actions[agent] == 1) for agent in self.agents}
            return dict.fromkeys(self.agents, 0.0), leaves

        over = self._step == 3
        prize = 2.0 if self._holder_left else 0.2
        reward = prize if over else 0.0
        return dict.fromkeys(self.agents, reward), dict.fromkeys(self.agents, over)


class Duel(_ParallelGame):
    """Each of two players is shown its right action. The more accurate gets 1, and the other -1.

    Args:
        actions: The type of action: `discrete` (with masks), `branches`, `continuous` or `hybrid`.
        length: The steps in a game.

    Attributes:
        best: The score of perfect play. Against a random player, subtract the chance that it is
            perfect too, which is at most 1 in 81 at the default length.
        chance: The mean score of one uniformly random player against another.

    Raises:
        ValueError: `actions` is none of those types.
    """

    best = 1.0
    chance = 0.0

    def __init__(self, actions: ActionType = "discrete", length: int = 4) -> None:
        super().__init__()
        self.possible_agents = ["player_0", "player_1"]
        self.length = length
        self._cues = {agent: Cue(actions) for agent in self.possible_agents}
        self._observation_space = self._cues["player_0"].observation_space
        self._action_space = self._cues["player_0"].action_space

    def _start(self) -> None:
        self._totals = dict.fromkeys(self.agents, 0.0)

    def _observe(self) -> tuple[_ByAgent, _ByAgent]:
        observations = {}
        infos = {}
        for agent, cue in self._cues.items():
            observations[agent], infos[agent] = cue.draw(self._rng)
        return observations, infos

    def _judge(self, actions: Mapping[str, Any]) -> tuple[_ByAgent, _ByAgent]:
        for agent, cue in self._cues.items():
            self._totals[agent] += cue.score(actions[agent])

        over = self._step >= self.length
        lead = self._totals["player_0"] - self._totals["player_1"]
        outcome = float(np.sign(lead)) if over else 0.0
        # Unlike -outcome, the subtraction never gives a negative zero.
        rewards = {"player_0": outcome, "player_1": 0.0 - outcome}
        return rewards, dict.fromkeys(self.agents, over)
