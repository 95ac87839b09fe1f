"""Tiny Gymnasium envs with known answers. Each needs one ability of a network or a trainer."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from sparring.testing.cues import ActionType, Cue

_Question = tuple[Any, dict[str, Any]]  # An observation and its info.


class _Quiz(gymnasium.Env):
    """An episode is `length` questions, which share the reward `prize`.

    Both numbers can be set as environment parameters.
    """

    best: ClassVar[float] = 1.0
    chance: ClassVar[float]

    def __init__(self, length: int = 4, prize: float = 1.0) -> None:
        self.length = length
        self.prize = prize
        self._step = 0
        self._answer = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> _Question:
        """Start an episode.

        Args:
            seed: Seeds the questions, if given.
            options: Not used.

        Returns:
            The first observation and its info.
        """
        super().reset(seed=seed)
        self._step = 0
        return self._ask()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Score an answer, and ask the next question.

        Args:
            action: The answer to the last observation.

        Returns:
            The observation, the reward, whether the episode is over, False for truncation, and
                the info.
        """
        reward = self.prize * self._score(action) / self.length
        self._step += 1
        observation, info = self._ask()
        terminated = self._step >= self.length
        return observation, reward, terminated, False, info

    def _ask(self) -> _Question:
        """Draw a question, and remember its answer."""
        raise NotImplementedError

    def _score(self, action: Any) -> float:
        return float(action == self._answer)


class _CueQuiz(_Quiz):
    """A quiz in which each observation shows the right action."""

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


class Discrete(_CueQuiz):
    """Pick the one of four choices that is shown. A mask in `info` forbids one of the others.

    Args:
        length: The steps in an episode.
        prize: The return of a perfect episode.

    Attributes:
        best: The mean return of perfect play, at the default prize.
        chance: The mean return of uniformly random play, at the default prize.
    """

    actions = "discrete"
    chance = 1 / 3


class Branches(_CueQuiz):
    """Pick the choice that is shown in each of two branches, which have two and three choices.

    Args:
        length: The steps in an episode.
        prize: The return of a perfect episode.

    Attributes:
        best: The mean return of perfect play, at the default prize.
        chance: The mean return of uniformly random play, at the default prize.
    """

    actions = "branches"
    chance = (1 / 2 + 1 / 3) / 2


class Continuous(_CueQuiz):
    """Repeat the two numbers that are shown, each of which is -0.5 or 0.5.

    A policy that ignores the observation can reach a mean return of 0.5 at most.

    Args:
        length: The steps in an episode.
        prize: The return of a perfect episode.

    Attributes:
        best: The mean return of perfect play, at the default prize.
        chance: The mean return of uniformly random play, at the default prize.
    """

    actions = "continuous"
    chance = 3 / 8


class Hybrid(_CueQuiz):
    """Repeat the number and the one of three choices that are shown.

    Args:
        length: The steps in an episode.
        prize: The return of a perfect episode.

    Attributes:
        best: The mean return of perfect play, at the default prize.
        chance: The mean return of uniformly random play, at the default prize.
    """

    actions = "hybrid"
    chance = (3 / 8 + 1 / 3) / 2


class Memory(_Quiz):
    """The first step shows one of two choices, and the last step asks for it and pays.

    A policy without memory can do no better than `chance`.

    Args:
        length: The steps in an episode.
        prize: The return of a perfect episode.

    Attributes:
        best: The mean return of perfect play, at the default prize.
        chance: The mean return of uniformly random play, at the default prize.
    """

    chance = 1 / 2

    def __init__(self, length: int = 4, prize: float = 1.0) -> None:
        super().__init__(length, prize)
        self.observation_space = spaces.Box(0, 1, (3,))
        self.action_space = spaces.Discrete(2)

    def _ask(self) -> _Question:
        is_last = self._step == self.length - 1
        observation = np.array([0, 0, is_last], np.float32)
        if self._step == 0:
            self._answer = int(self.np_random.integers(2))
            observation[self._answer] = 1
        return observation, {}

    def _score(self, action: Any) -> float:
        if self._step != self.length - 1:
            return 0.0
        return self.length * super()._score(action)  # One answer earns the whole prize.


class Goals(_Quiz):
    """The right choice is `(observation + desired_goal) % 3`.

    A policy that ignores the goal can do no better than `chance`.

    Args:
        length: The steps in an episode.
        prize: The return of a perfect episode.

    Attributes:
        best: The mean return of perfect play, at the default prize.
        chance: The mean return of uniformly random play, at the default prize.
    """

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
    """Name the colour of the marked one among 2 to 6 entities.

    The observation has the shape `[entities, 2]`. Each row says whether the entity is marked, and
    gives its colour, 0 or 1. A row of zeros is therefore a real entity and not padding.

    Args:
        length: The steps in an episode.
        prize: The return of a perfect episode.

    Attributes:
        best: The mean return of perfect play, at the default prize.
        chance: The mean return of uniformly random play, at the default prize.
    """

    chance = 1 / 2

    def __init__(self, length: int = 4, prize: float = 1.0) -> None:
        super().__init__(length, prize)
        self.observation_space = spaces.Sequence(spaces.Box(0, 1, (2,)), stack=True)
        self.action_space = spaces.Discrete(2)

    def _ask(self) -> _Question:
        count = self.np_random.integers(2, 7)
        entities = np.zeros((count, 2), np.float32)
        entities[:, 1] = self.np_random.random(count) < 0.5

        marked = self.np_random.integers(count)
        entities[marked, 0] = 1
        self._answer = int(entities[marked, 1])
        return entities, {}


class Vision(_Quiz):
    """Name the bright quarter of an RGB image of the shape `[size, size, 3]`.

    Args:
        length: The steps in an episode.
        prize: The return of a perfect episode.
        size: The image's height and width in pixels. Every built-in encoder takes the default.

    Attributes:
        best: The mean return of perfect play, at the default prize.
        chance: The mean return of uniformly random play, at the default prize.
    """

    chance = 1 / 4

    def __init__(self, length: int = 4, prize: float = 1.0, size: int = 36) -> None:
        super().__init__(length, prize)
        self._size = size
        self.observation_space = spaces.Box(0, 255, (size, size, 3), np.uint8)
        self.action_space = spaces.Discrete(4)

    def _ask(self) -> _Question:
        self._answer = int(self.np_random.integers(4))
        row, column = divmod(self._answer, 2)
        half = self._size // 2
        top = row * half
        left = column * half

        image = np.zeros((self._size, self._size, 3), np.uint8)
        image[top : top + half, left : left + half] = 255
        return image, {}
