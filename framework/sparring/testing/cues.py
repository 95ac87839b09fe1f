"""A cue is an observation that shows the right action. Several toys are made of them."""

from typing import Any, Literal

import numpy as np
from gymnasium import spaces

ActionType = Literal["discrete", "branches", "continuous", "hybrid"]
# The number of continuous actions, and the sizes of the discrete branches.
_SIZES = {
    "discrete": (0, (4,)),
    "branches": (0, (2, 3)),
    "continuous": (2, ()),
    "hybrid": (1, (3,)),
}


class Cue:
    """Draws a right action, shows it, and scores the action that is then taken.

    Args:
        actions: The type of the action space.

    Raises:
        ValueError: There is no such type.
    """

    def __init__(self, actions: ActionType) -> None:
        if actions not in _SIZES:
            raise ValueError(f"actions must be one of {', '.join(_SIZES)}, not {actions!r}")
        self.type = actions
        self.continuous, self.branches = _SIZES[actions]
        self.observation_space = spaces.Box(-1, 1, (self.continuous + sum(self.branches),))
        self.action_space = _action_space(actions)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, dict[str, Any]]:
        """Draw a new right action.

        Returns:
            The observation, which holds the right numbers and then each right choice one-hot, and
            the info, which for the type `discrete` holds a mask that forbids one wrong choice.
        """
        *draws, mask_draw = rng.random(self.continuous + len(self.branches) + 1).tolist()
        self.numbers = [0.5 if draw < 0.5 else -0.5 for draw in draws[: self.continuous]]
        self.choices = []
        one_hot = []
        for draw, size in zip(draws[self.continuous :], self.branches, strict=True):
            choice = int(draw * size)
            self.choices.append(choice)
            one_hot += [index == choice for index in range(size)]

        observation = np.array(self.numbers + one_hot, np.float32)
        if self.type != "discrete":
            return observation, {}
        forbidden = (self.choices[0] + 1 + int(mask_draw * 3)) % 4
        mask = np.ones(4, np.int8)
        mask[forbidden] = 0
        return observation, {"action_mask": mask}

    def score(self, action: Any) -> float:
        """Score an action against the last draw, as the mean over its parts.

        A choice scores 1 if it is right and 0 if not. A number scores 1 minus its error.
        """
        parts = [*action[0], action[1]] if self.type == "hybrid" else np.ravel(action).tolist()
        numbers = zip(parts[: self.continuous], self.numbers, strict=False)
        choices = zip(parts[self.continuous :], self.choices, strict=True)
        number_score = sum(1 - abs(taken - right) for taken, right in numbers)
        choice_score = sum(taken == right for taken, right in choices)
        return float(number_score + choice_score) / len(parts)


def _action_space(actions: ActionType) -> spaces.Space:
    if actions == "discrete":
        return spaces.Discrete(4)
    if actions == "branches":
        return spaces.MultiDiscrete([2, 3])
    if actions == "continuous":
        return spaces.Box(-1, 1, (2,))
    return spaces.Tuple([spaces.Box(-1, 1, (1,)), spaces.Discrete(3)])
