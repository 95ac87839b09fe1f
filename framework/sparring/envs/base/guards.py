"""What stands between a policy and an env's own code.

Illegal actions stay out of the env, and its crashes come back as EnvError.
"""

import traceback
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from sparring.envs.base.answers import OLD_RESET_ADVICE, OLD_STEP_ADVICE
from sparring.envs.base.slots import SlotLayout
from sparring.envs.protocol import Agents
from sparring.errors import EnvError, SparringError
from sparring.specs import Actions, BehaviorSpec

T = TypeVar("T")

# What Python says when an env of the older API is called, or is inside a wrapper, and the remedy.
_SIGNS_OF_OLD_API = {
    "(expected 5, got 4)": OLD_STEP_ADVICE,
    "reset() got an unexpected keyword argument": OLD_RESET_ADVICE,
}


def all_finite(values: np.ndarray) -> bool:
    """Say whether the array is free of NaN and infinity."""
    # On a small array, `all` takes three times as long as counting.
    return np.count_nonzero(np.isfinite(values)) == values.size


class ActionChecker:
    """Checks the shapes and the legality of each behavior's actions."""

    def __init__(self, specs: Mapping[str, BehaviorSpec], slots: SlotLayout) -> None:
        self._specs = specs
        self._slots = slots
        # By behavior: the size of each branch, and the column of a mask at which it begins.
        self._branch_sizes = {}
        self._branch_offsets = {}
        for behavior, spec in specs.items():
            sizes = np.array(spec.actions.branches, np.uint64)
            self._branch_sizes[behavior] = sizes
            self._branch_offsets[behavior] = (sizes.cumsum() - sizes).astype(np.int64)

    def check(self, behavior: str, agents: Agents, actions: Mapping[str, Actions]) -> Actions:
        """Return a copy of the actions of one behavior's deciding `agents`.

        Raises:
            EnvError: The actions are missing, have the wrong shape or are illegal.
        """
        if behavior not in actions:
            raise EnvError(
                f"No actions came for the behavior {behavior!r}, whose agents have to decide."
            )
        continuous = np.array(actions[behavior].continuous, np.float32)
        discrete = np.array(actions[behavior].discrete, np.int64)

        spec = self._specs[behavior].actions
        count = len(agents.slot)
        shapes = (continuous.shape, discrete.shape)
        wanted = ((count, spec.continuous), (count, len(spec.branches)))
        if shapes != wanted:
            raise EnvError(f"The actions of {behavior!r} have shapes {shapes}, not {wanted}.")

        if continuous.size and not all_finite(continuous):
            row = np.isfinite(continuous).all(axis=1).argmin()
            name = self._slots.name(agents.slot[row])
            raise EnvError(f"The action of {name} is NaN or infinite.")
        if discrete.size:
            self._check_choices(behavior, agents, discrete)
        return Actions(continuous, discrete)

    def _check_choices(self, behavior: str, agents: Agents, discrete: np.ndarray) -> None:
        # Read as unsigned, a negative number is too large, so one comparison checks both ends.
        legal = discrete.view(np.uint64) < self._branch_sizes[behavior]
        if agents.mask is not None and np.count_nonzero(legal) == legal.size:
            rows = np.arange(len(discrete))[:, None]
            legal = agents.mask[rows, discrete + self._branch_offsets[behavior]]

        if np.count_nonzero(legal) < legal.size:
            row = legal.all(axis=1).argmin()
            name = self._slots.name(agents.slot[row])
            raise EnvError(f"The action {discrete[row].tolist()} of {name} is illegal.")


def guarded(function: Callable[..., T], *arguments: Any) -> T:
    """Call code that runs the env, and turn a crash into an EnvError that says where it was."""
    try:
        return function(*arguments)
    except SparringError:
        raise
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        advice = [f" {text}" for sign, text in _SIGNS_OF_OLD_API.items() if sign in str(error)]
        raise EnvError(
            f"The environment crashed with {type(error).__name__}: {error} "
            f"({frame.filename}, line {frame.lineno}).{''.join(advice)}"
        ) from error
