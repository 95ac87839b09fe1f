"""Reads what an env's `reset` and `step` return, apart from the observations and masks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.envs.base.slots import SlotLayout
from sparring.envs.protocol import DECIDING, TERMINATED, TRUNCATED
from sparring.envs.spaces.numbers import real_array, shown
from sparring.errors import EnvError

_STEP_FORM = "(observation, reward, terminated, truncated, info)"
OLD_STEP_ADVICE = (
    "In the older API, step returned 4 values. Return `terminated` and `truncated` in place of "
    "`done`, or convert an env of the package gym with Shimmy."
)
OLD_RESET_ADVICE = (
    "Define it as `reset(self, seed=None, options=None)`, "
    "or convert an env of the package gym with Shimmy."
)


def reset_answer(answer: Any) -> tuple[Any, Any]:
    """Return the observation and the info, or raise EnvError."""
    # The info is looked at because an observation alone may have two parts as well.
    if isinstance(answer, tuple | list) and len(answer) == 2 and is_info(answer[1]):
        return answer[0], answer[1]
    raise EnvError(
        "The environment's reset must return (observation, info), where info is a dict, "
        f"and it returned {shown(answer)}."
    )


def step_answer(answer: Any) -> tuple[Any, Any, Any, Any, Any]:
    """Return the five values of a step, or raise EnvError."""
    if not isinstance(answer, tuple | list):
        raise EnvError(f"The environment's step must return {_STEP_FORM}, not {shown(answer)}.")
    if len(answer) != 5:
        advice = f" {OLD_STEP_ADVICE}" if len(answer) == 4 else ""
        raise EnvError(
            f"The environment's step must return the 5 values {_STEP_FORM}, "
            f"and it returned {len(answer)}.{advice}"
        )
    return tuple(answer)


def is_info(value: Any) -> bool:
    """Say whether the value can stand for an info: a dict, None or an empty list."""
    if value is None or isinstance(value, dict | Mapping):
        return True
    return isinstance(value, list | tuple) and not value


def one_number(value: Any) -> float | None:
    """Return the real number that a value holds, in any nesting, or None if it is not just one."""
    if isinstance(value, float | int | np.floating | np.integer):
        return float(value)
    if value is None:
        return None
    if hasattr(value, "detach"):  # NumPy cannot read a tensor that has a gradient or is on a GPU.
        value = value.detach().tolist()
    try:
        array = real_array(value, "it")
    except ValueError:
        return None
    return float(array.item()) if array.size == 1 else None


class AnswerReader:
    """Reads one agent's values. Each method raises an EnvError that names the agent in `slot`."""

    def __init__(self, slots: SlotLayout) -> None:
        self._slots = slots

    def reward(self, slot: int, value: Any) -> float:
        """Return the reward. Whether it is finite is checked later, for a whole batch."""
        reward = one_number(value)
        if reward is None:
            has_several = isinstance(value, list | tuple | dict | np.ndarray)
            advice = " Add a wrapper that combines its parts." if has_several else ""
            raise EnvError(
                f"The reward of {self._slots.name(slot)} must be one real number, "
                f"and is {shown(value)}.{advice}"
            )
        return reward

    def status(self, slot: int, terminated: Any, truncated: Any) -> int:
        """Return the agent's status. If both flags are set, termination wins."""
        is_terminated = self._flag(slot, "terminated", terminated)
        is_truncated = self._flag(slot, "truncated", truncated)
        if is_terminated:
            return TERMINATED
        return TRUNCATED if is_truncated else DECIDING

    def info(self, slot: int, value: Any) -> Any:
        """Return the info, which is a mapping or empty."""
        if not is_info(value):
            raise EnvError(
                f"The info of {self._slots.name(slot)} must be a dict, and is {shown(value)}."
            )
        return value

    def _flag(self, slot: int, field: str, value: Any) -> bool:
        if value is None or isinstance(value, bool | np.bool_):
            return bool(value)
        number = one_number(value)
        if number is None or not number.is_integer():
            raise EnvError(
                f"The flag `{field}` of {self._slots.name(slot)} must be True or False, "
                f"and is {shown(value)}."
            )
        return number != 0
