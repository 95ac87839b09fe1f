"""What stands between a policy and an env's own code: illegal actions stay out, and crashes come back as EnvError."""

import traceback
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from sparring.envs.base.rows import SlotLayout, finite
from sparring.envs.protocol import Agents
from sparring.errors import EnvError, SparringError
from sparring.specs import Actions, BehaviorSpec

T = TypeVar("T")


class ActionCheck:
    def __init__(self, specs: Mapping[str, BehaviorSpec], slots: SlotLayout) -> None:
        self._specs = specs
        self._slots = slots
        self._branches = {
            name: np.array(spec.actions.branches, np.uint64) for name, spec in specs.items()
        }
        self._offsets = {
            name: (sizes.cumsum() - sizes).astype(np.int64)
            for name, sizes in self._branches.items()
        }

    def __call__(self, behavior: str, agents: Agents, actions: Mapping[str, Actions]) -> Actions:
        """A copy of the behavior's actions, once they are known to be legal."""
        if behavior not in actions:
            raise EnvError(
                f"No actions came for the behavior {behavior!r}, whose agents have to decide."
            )
        continuous = np.array(actions[behavior].continuous, np.float32)
        discrete = np.array(actions[behavior].discrete, np.int64)
        branches = self._branches[behavior]
        count = len(agents.slot)
        wanted = (count, self._specs[behavior].actions.continuous), (count, len(branches))
        if (continuous.shape, discrete.shape) != wanted:
            raise EnvError(
                f"The actions of {behavior!r} have shapes {continuous.shape, discrete.shape}, not {wanted}."
            )
        if continuous.size and not finite(continuous):
            row = np.isfinite(continuous).all(axis=1).argmin()
            raise EnvError(
                f"The action of {self._slots.name(agents.slot[row])} is NaN or infinite."
            )
        if discrete.size:
            legal = (
                discrete.view(np.uint64) < branches
            )  # As unsigned, a negative number is too large.
            if agents.mask is not None and np.count_nonzero(legal) == legal.size:
                legal = agents.mask[np.arange(count)[:, None], discrete + self._offsets[behavior]]
            if np.count_nonzero(legal) < legal.size:
                row = legal.all(axis=1).argmin()
                raise EnvError(
                    f"The action {discrete[row].tolist()} of {self._slots.name(agents.slot[row])} is illegal."
                )
        return Actions(continuous, discrete)


def guarded(call: Callable[..., T], *arguments: Any) -> T:
    try:
        return call(*arguments)
    except SparringError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise EnvError(
            f"The environment crashed with {type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})."
        ) from error
