"""Keeps an Atari game's true score, whatever `reward_clip` and `episodic_life` do for learning."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.builtin.environments import EnvPoolSettings
from sparring.envs.base.own_rewards import own_rewards_for
from sparring.envs.envpool.pool import Pool, PoolEnv
from sparring.envs.protocol import Result


class AtariEnv(PoolEnv):
    """Reads the unclipped reward and the end of the whole game from the info.

    Attributes:
        has_lives: Whether an agent's episode ends with each life.
    """

    # `_step_env` sets these, as `[copies]`.
    _true_rewards: np.ndarray
    _is_game_over: np.ndarray

    def __init__(self, pool: Pool, settings: EnvPoolSettings) -> None:
        super().__init__(pool, settings)
        self.has_lives = bool(settings.args.get("episodic_life"))
        if settings.args.get("reward_clip"):
            self._own_rewards = own_rewards_for(["reward_clip"], self.copies, "own")

    def _step_env(self) -> tuple[Any, Any, Any, Any, Any]:
        observations, reward, terminated, truncated, info = super()._step_env()
        has_lost = info["terminated"] != 0
        self._true_rewards = info["reward"]
        self._is_game_over = has_lost | truncated
        # On the last step before the time limit, EnvPool calls even a lost game truncated.
        return observations, reward, terminated | has_lost, truncated, info

    def _unchanged_rewards(self, paid: np.ndarray) -> np.ndarray:
        return self._true_rewards

    def _end_games(self, arenas: np.ndarray) -> Sequence[Result]:
        if self.has_lives:
            arenas = arenas[self._is_game_over[arenas]]
        return super()._end_games(arenas) if len(arenas) else ()
