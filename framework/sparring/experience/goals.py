"""What a goal-conditioned env would have said, had its goal been another."""

import weakref
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from sparring.envs import Env
from sparring.envs.spaces.native import native_of
from sparring.envs.spaces.observations import restore_leaf
from sparring.errors import EnvError, TrainerConfigError
from sparring.specs import BehaviorSpec

ACHIEVED = "achieved_goal"
DESIRED = "desired_goal"


class GoalRules:
    """Calls the env's `compute_reward` and `compute_terminated` on stored goals.

    Args:
        spec: What the env's agent sees.
        make_env: Builds the env. It is called at the first question, so that a stored trainer loads
            without its env.

    Attributes:
        achieved: The place of `achieved_goal` among the observations.
        desired: The place of `desired_goal`.

    Raises:
        TrainerConfigError: The observations lack one of the two, or the two differ in shape.
    """

    def __init__(self, spec: BehaviorSpec, make_env: Callable[[int], Env]) -> None:
        names = [part.name for part in spec.observations]
        if ACHIEVED not in names or DESIRED not in names:
            raise TrainerConfigError(
                f"hindsight needs a Dict observation with the arrays {ACHIEVED} and {DESIRED}, and "
                f"this environment's has: {', '.join(names)}."
            )
        self.achieved = names.index(ACHIEVED)
        self.desired = names.index(DESIRED)

        shapes = [list(spec.observations[index].shape) for index in (self.achieved, self.desired)]
        if shapes[0] != shapes[1]:
            raise TrainerConfigError(
                f"hindsight puts an {ACHIEVED} in the place of a {DESIRED}, so they need one "
                f"shape, and they have {shapes[0]} and {shapes[1]}."
            )
        self._leaf = native_of(spec)["observations"][self.achieved]
        self._make_env = make_env

    def judge(
        self, achieved: np.ndarray, desired: np.ndarray, info: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the rewards `[rows]`, and whether each row ends its episode if the env can say.

        The goals are `[rows, ...]`, as a rollout holds them. `info` has a column for each field.
        """
        infos = np.empty(len(achieved), object)
        infos[:] = [{name: info[name][row] for name in info} for row in range(len(achieved))]
        arguments = (restore_leaf(self._leaf, achieved), restore_leaf(self._leaf, desired), infos)

        reward, terminated = self._methods
        ends = None if terminated is None else terminated(*arguments).astype(bool)
        return reward(*arguments).astype(np.float32), ends

    @cached_property
    def _methods(self) -> tuple["_GoalMethod", "_GoalMethod | None"]:
        env = self._make_env(1)
        weakref.finalize(self, env.close)
        find = getattr(env, "own_method", lambda name: None)
        reward = find("compute_reward")
        if reward is None:
            raise TrainerConfigError(
                "The replay type hindsight needs the environment's method "
                f"compute_reward({ACHIEVED}, {DESIRED}, info), and this one has none."
            )
        terminated = find("compute_terminated")
        ends = None if terminated is None else _GoalMethod("compute_terminated", terminated)
        return _GoalMethod("compute_reward", reward), ends


class _GoalMethod:
    """Calls one of the env's methods on a whole batch if it can take one, and else row by row."""

    def __init__(self, name: str, method: Callable[..., Any]) -> None:
        self._name = name
        self._method = method
        self._takes_batches: bool | None = None

    def __call__(self, *columns: np.ndarray) -> np.ndarray:
        if self._takes_batches:
            return self._whole_batch(*columns)
        answers = self._row_by_row(*columns)
        if self._takes_batches is None and len(answers) > 1:
            self._takes_batches = self._gives_as_batch(answers, *columns)
        # One way is kept to, since the two may round differently.
        return self._whole_batch(*columns) if self._takes_batches else answers

    def _whole_batch(self, *columns: np.ndarray) -> np.ndarray:
        return np.asarray(self._method(*columns), np.float64).reshape(len(columns[0]))

    def _row_by_row(self, *columns: np.ndarray) -> np.ndarray:
        try:
            answers = [self._method(*row) for row in zip(*columns, strict=True)]
            return np.array(answers, np.float64).reshape(len(answers))
        except Exception as error:
            advice = ""
            if isinstance(error, KeyError):
                advice = " If that is a field of its info, list it under the replay's info_fields."
            raise EnvError(
                f"The environment's {self._name} must take one {ACHIEVED}, one {DESIRED} and an "
                f"info, and give one number. It raised {type(error).__name__}: {error}.{advice}"
            ) from error

    def _gives_as_batch(self, answers: np.ndarray, *columns: np.ndarray) -> bool:
        """A method that is written for one row may fail on a batch, or give one number for all."""
        try:
            return np.allclose(self._whole_batch(*columns), answers, rtol=1e-4, atol=1e-6)
        except Exception:
            return False
