"""Tiny games with PettingZoo's Parallel API, which need no PettingZoo. `best` and `chance` are mean team scores."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from sparring.testing.cues import ActionType, Cue

_ByAgent = dict[str, Any]


class _Game:
    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}
    render_mode = None
    possible_agents: list[str]
    _spaces: tuple[spaces.Space, spaces.Space]

    def __init__(self) -> None:
        self.agents: list[str] = []
        self._rng = np.random.default_rng()
        self._step = 0

    @property
    def unwrapped(self) -> "_Game":
        return self

    def observation_space(self, agent: str) -> spaces.Space:
        return self._spaces[0]

    def action_space(self, agent: str) -> spaces.Space:
        return self._spaces[1]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[_ByAgent, _ByAgent]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self._step = 0
        self._start()
        return self._show()

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[_ByAgent, _ByAgent, _ByAgent, _ByAgent, _ByAgent]:
        self._step += 1
        rewards, terminated = self._judge(actions)
        observations, infos = self._show()
        self.agents = [agent for agent in self.agents if not terminated[agent]]
        return observations, rewards, terminated, dict.fromkeys(terminated, False), infos

    def close(self) -> None:
        self.agents = []

    def _start(self) -> None:
        raise NotImplementedError

    def _show(self) -> tuple[_ByAgent, _ByAgent]:
        raise NotImplementedError

    def _judge(self, actions: Mapping[str, Any]) -> tuple[_ByAgent, _ByAgent]:
        """The rewards, and who leaves."""
        raise NotImplementedError


class Teams(_Game):
    """One of two teammates must give itself up, and is gone before the other is paid.

    Each sees whether it holds the key. In the first of three steps, action 1 leaves the game for no reward. If the
    holder left, whoever is there at the end gets 2, and otherwise 0.2. Agents that learn from their own rewards
    all stay, and score `selfish`.
    """

    best = 1.0
    chance = (1 + 0.2 + 0.1 + 0) / 4
    selfish = 0.2

    def __init__(self) -> None:
        super().__init__()
        self.possible_agents = ["agent_0", "agent_1"]
        self._spaces = spaces.Box(0, 1, (5,)), spaces.Discrete(2)

    def _start(self) -> None:
        self._holder = self.agents[self._rng.integers(2)]
        self._open = False

    def _show(self) -> tuple[_ByAgent, _ByAgent]:
        shared = [self._open, *(self._step == step for step in range(3))]
        observations = {
            agent: np.array([agent == self._holder, *shared], np.float32) for agent in self.agents
        }
        return observations, {agent: {} for agent in self.agents}

    def _judge(self, actions: Mapping[str, Any]) -> tuple[_ByAgent, _ByAgent]:
        if self._step == 1:
            self._open = actions[self._holder] == 1
            return dict.fromkeys(self.agents, 0.0), {
                agent: bool(actions[agent] == 1) for agent in self.agents
            }
        over = self._step == 3
        return dict.fromkeys(self.agents, over * (2.0 if self._open else 0.2)), dict.fromkeys(
            self.agents, over
        )


class Duel(_Game):
    """Two players each follow their own cues for `length` steps. The more accurate gets 1 and the other -1.

    `actions` is discrete (with masks), branches, continuous or hybrid. Against a random player, perfect play scores
    `best`, less the chance that the other is perfect too: at most 1 in 81 at the default length.
    """

    best = 1.0
    chance = 0.0

    def __init__(self, actions: ActionType = "discrete", length: int = 4) -> None:
        super().__init__()
        self.possible_agents = ["player_0", "player_1"]
        self.length = length
        self._cues = {agent: Cue(actions) for agent in self.possible_agents}
        self._spaces = self._cues["player_0"].observation_space, self._cues["player_0"].action_space

    def _start(self) -> None:
        self._totals = dict.fromkeys(self.agents, 0.0)

    def _show(self) -> tuple[_ByAgent, _ByAgent]:
        shown = {agent: cue.draw(self._rng) for agent, cue in self._cues.items()}
        return {agent: pair[0] for agent, pair in shown.items()}, {
            agent: pair[1] for agent, pair in shown.items()
        }

    def _judge(self, actions: Mapping[str, Any]) -> tuple[_ByAgent, _ByAgent]:
        for agent, cue in self._cues.items():
            self._totals[agent] += cue.score(actions[agent])
        over = self._step >= self.length
        outcome = (
            float(np.sign(self._totals["player_0"] - self._totals["player_1"])) if over else 0.0
        )
        return {"player_0": outcome, "player_1": 0.0 - outcome}, dict.fromkeys(self.agents, over)
