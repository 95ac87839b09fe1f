"""A cue that shows the right action, for each type of action."""

from typing import Any, Literal

import numpy as np
from gymnasium import spaces

ActionType = Literal["discrete", "branches", "continuous", "hybrid"]
# The number of continuous actions, and the discrete branches.
_SIZES = {
    "discrete": (0, (4,)),
    "branches": (0, (2, 3)),
    "continuous": (2, ()),
    "hybrid": (1, (3,)),
}


class Cue:
    """Each part of an action scores 1 if it is right. A wrong choice scores 0, a number 1 minus its error."""

    def __init__(self, actions: ActionType) -> None:
        if actions not in _SIZES:
            raise ValueError(f"actions must be one of {', '.join(_SIZES)}, not {actions!r}")
        self.type = actions
        self.size, self.branches = _SIZES[actions]
        self.observation_space = spaces.Box(-1, 1, (self.size + sum(self.branches),))
        self.action_space: spaces.Space = {
            "discrete": spaces.Discrete(4),
            "branches": spaces.MultiDiscrete([2, 3]),
            "continuous": spaces.Box(-1, 1, (2,)),
            "hybrid": spaces.Tuple([spaces.Box(-1, 1, (1,)), spaces.Discrete(3)]),
        }[actions]

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, dict[str, Any]]:
        """A new cue, as an observation and an info: the right numbers, then each right choice one-hot."""
        *draws, spare = rng.random(self.size + len(self.branches) + 1).tolist()
        self.numbers = [0.5 if draw < 0.5 else -0.5 for draw in draws[: self.size]]
        self.choices = [
            int(draw * size) for draw, size in zip(draws[self.size :], self.branches, strict=True)
        ]
        hot = [
            i == choice
            for choice, size in zip(self.choices, self.branches, strict=True)
            for i in range(size)
        ]
        observation = np.array(self.numbers + hot, np.float32)
        if self.type != "discrete":
            return observation, {}
        mask = np.ones(4, np.int8)
        mask[(self.choices[0] + 1 + int(spare * 3)) % 4] = 0  # One of the wrong choices.
        return observation, {"action_mask": mask}

    def score(self, action: Any) -> float:
        """The mean over the action's parts."""
        values = [*action[0], action[1]] if self.type == "hybrid" else np.ravel(action).tolist()
        aimed = sum(
            1 - abs(value - right) for value, right in zip(values, self.numbers, strict=False)
        )
        chosen = sum(
            value == right for value, right in zip(values[self.size :], self.choices, strict=True)
        )
        return float(aimed + chosen) / len(values)
