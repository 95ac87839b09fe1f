"""Tiny Gymnasium envs. `best` and `chance` are the mean returns of perfect and of uniformly random play."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from sparring.testing.cues import ActionType, Cue

_Question = tuple[Any, dict[str, Any]]  # An observation and its info.


class _Quiz(gymnasium.Env):
    """An episode is `length` questions, which share `prize`. Both numbers can be environment parameters."""

    best: ClassVar[float] = 1.0
    chance: ClassVar[float]

    def __init__(self, length: int = 4, prize: float = 1.0) -> None:
        self.length = length
        self.prize = prize
        self._step = self._answer = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> _Question:
        super().reset(seed=seed)
        self._step = 0
        return self._ask()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward = self.prize * self._score(action) / self.length
        self._step += 1
        observation, info = self._ask()
        return observation, reward, self._step >= self.length, False, info

    def _ask(self) -> _Question:
        raise NotImplementedError

    def _score(self, action: Any) -> float:
        return float(action == self._answer)


class _Plain(_Quiz):
    actions: ClassVar[ActionType]

    def __init__(self, length: int = 4, prize: float = 1.0) -> None:
        super().__init__(length, prize)
        self._cue = Cue(self.actions)
        self.observation_space = self._cue.observation_space
        self.action_space = self._cue.action_space

    def _ask(self) -> _Question:
        return self._cue.draw(self.np_random)

    def _score(self, action: Any) -> float:
        return self._cue.score(action)


class Discrete(_Plain):
    """Pick the one of four choices that is shown. A mask in `info` forbids one of the others."""

    actions = "discrete"
    chance = 1 / 3


class Branches(_Plain):
    """Pick the choice that is shown in each of two branches, of two and of three."""

    actions = "branches"
    chance = (1 / 2 + 1 / 3) / 2


class Continuous(_Plain):
    """Repeat two numbers, each -0.5 or 0.5. Without looking, 0.5 is the most to be had."""

    actions = "continuous"
    chance = 3 / 8


class Hybrid(_Plain):
    """Repeat one number and one of three choices."""

    actions = "hybrid"
    chance = (3 / 8 + 1 / 3) / 2


class Memory(_Quiz):
    """The first step shows one of two choices, and the last asks for it. Without memory, `chance` is the best."""

    chance = 1 / 2

    def __init__(self, length: int = 4, prize: float = 1.0) -> None:
        super().__init__(length, prize)
        self.observation_space = spaces.Box(0, 1, (3,))
        self.action_space = spaces.Discrete(2)

    def _ask(self) -> _Question:
        observation = np.array([0, 0, self._step == self.length - 1], np.float32)
        if self._step == 0:
            self._answer = int(self.np_random.integers(2))
            observation[self._answer] = 1
        return observation, {}

    def _score(self, action: Any) -> float:
        return self.length * super()._score(action) if self._step == self.length - 1 else 0.0


class Goals(_Quiz):
    """The right choice is (observation + desired_goal) % 3. Without the goal, `chance` is the best."""

    chance = 1 / 3

    def __init__(self, length: int = 4, prize: float = 1.0) -> None:
        super().__init__(length, prize)
        self.observation_space = spaces.Dict(
            observation=spaces.Discrete(3), desired_goal=spaces.Discrete(3)
        )
        self.action_space = spaces.Discrete(3)

    def _ask(self) -> _Question:
        cue, goal = divmod(int(self.np_random.integers(9)), 3)
        self._answer = (cue + goal) % 3
        return {"observation": cue, "desired_goal": goal}, {}


class Entities(_Quiz):
    """Of 2 to 6 entities (marked, colour), name the colour of the marked one. (0, 0) is a real entity."""

    chance = 1 / 2

    def __init__(self, length: int = 4, prize: float = 1.0) -> None:
        super().__init__(length, prize)
        self.observation_space = spaces.Sequence(spaces.Box(0, 1, (2,)), stack=True)
        self.action_space = spaces.Discrete(2)

    def _ask(self) -> _Question:
        entities = np.zeros((self.np_random.integers(2, 7), 2), np.float32)
        entities[:, 1] = self.np_random.random(len(entities)) < 0.5
        marked = entities[self.np_random.integers(len(entities))]
        marked[0], self._answer = 1, int(marked[1])
        return entities, {}


class Vision(_Quiz):
    """Name the bright quarter of an RGB image of `size` by `size` pixels. Every encoder takes the default size."""

    chance = 1 / 4

    def __init__(self, length: int = 4, prize: float = 1.0, size: int = 36) -> None:
        super().__init__(length, prize)
        self._size = size
        self.observation_space = spaces.Box(0, 255, (size, size, 3), np.uint8)
        self.action_space = spaces.Discrete(4)

    def _ask(self) -> _Question:
        self._answer = int(self.np_random.integers(4))
        half = self._size // 2
        top, left = (half * index for index in divmod(self._answer, 2))
        image = np.zeros((self._size, self._size, 3), np.uint8)
        image[top : top + half, left : left + half] = 255
        return image, {}
