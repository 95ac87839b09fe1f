"""A Gymnasium env whose reward is so rare that only hindsight finds it."""

from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces

STRIDE = 0.2  # The longest move along an axis. The cube is 2 wide.
TOLERANCE = 0.11  # Along each axis. It is over half a stride, so whole strides reach every goal.

_Observation = dict[str, np.ndarray]


class Target(gymnasium.Env):
    """Steer a point to a goal in a cube. Each step costs 1 unless it ends at the goal.

    Nothing says how near the goal is, and in six dimensions a random walk meets it about once in
    40,000 episodes. The observation is a Dict in the layout of Gymnasium-Robotics, and the info
    has `is_success`.

    Args:
        dimensions: How many axes the cube has.
        actions: With `continuous`, an action is a move along every axis. With `discrete`, it is a
            whole stride along one axis, or none.
        length: The steps after which an episode is truncated. By default, enough for any goal.
    """

    def __init__(
        self,
        dimensions: int = 6,
        actions: Literal["continuous", "discrete"] = "continuous",
        length: int | None = None,
    ) -> None:
        if actions not in ("continuous", "discrete"):
            raise ValueError(f"actions must be continuous or discrete, not {actions!r}")
        cube = spaces.Box(-1, 1, (dimensions,), np.float32)
        names = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict(dict.fromkeys(names, cube))

        axes = np.eye(dimensions)
        self._moves = np.vstack([axes, -axes, np.zeros(dimensions)])  # By discrete action.
        self._is_discrete = actions == "discrete"
        self.action_space = spaces.Discrete(len(self._moves)) if self._is_discrete else cube
        self._length = length or (10 * dimensions if self._is_discrete else 20)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_Observation, dict[str, Any]]:
        """Put the point and the goal at random places.

        Args:
            seed: Seeds the places, if given.
            options: Not used.

        Returns:
            The first observation, and an empty info.
        """
        super().reset(seed=seed)
        shape = (2, self._moves.shape[1])
        self._place, self._goal = self.np_random.uniform(-0.9, 0.9, shape).astype(np.float32)
        self._step = 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[_Observation, float, bool, bool, dict[str, Any]]:
        """Move the point.

        Args:
            action: The move.

        Returns:
            The observation, the reward, False for termination, whether time is up, and the info.
        """
        move = self._moves[action] if self._is_discrete else np.asarray(action)
        self._place = (self._place + STRIDE * move).clip(-1, 1).astype(np.float32)
        self._step += 1
        reward = float(self.compute_reward(self._place, self._goal, {}))
        info = {"is_success": reward == 0}
        return self._observe(), reward, False, self._step >= self._length, info

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> Any:
        """Say what a step pays.

        Args:
            achieved_goal: Where the step ended, as `[dimensions]` or `[rows, dimensions]`.
            desired_goal: The goal, in the same shape.
            info: Not used.

        Returns:
            0 at the goal and -1 anywhere else, for each row.
        """
        is_there = (np.abs(achieved_goal - desired_goal) <= TOLERANCE).all(-1)
        return is_there - 1.0

    def _observe(self) -> _Observation:
        place = self._place
        return {"observation": place, "achieved_goal": place, "desired_goal": self._goal}
