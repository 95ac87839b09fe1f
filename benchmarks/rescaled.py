"""An env in other units, for suite.py."""

from typing import Any

import gymnasium
import numpy as np


class Rescaled(gymnasium.Wrapper):
    """Multiplies rewards by `reward`, and turns observations into `(x + shift) * observation`."""

    def __init__(self, env: gymnasium.Env, reward: float, observation: float, shift: float) -> None:
        super().__init__(env)
        self.reward_factor = reward
        self.observation_factor = observation
        self.shift = shift
        shape = env.observation_space.shape
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, shape, np.float32)

    def reset(self, **arguments: Any) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        return self._rescaled(observation), info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        paid = self.reward_factor * float(reward)
        return self._rescaled(observation), paid, terminated, truncated, info

    def _rescaled(self, observation: np.ndarray) -> np.ndarray:
        shifted = observation.astype(np.float64) + self.shift
        return (shifted * self.observation_factor).astype(np.float32)
