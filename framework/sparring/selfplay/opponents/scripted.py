"""The opponent `module:function`: a user's function that returns one action for one observation."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring.envs.spaces.native import native_of
from sparring.errors import SparringError
from sparring.importing import import_callable
from sparring.specs import Actions, BehaviorSpec, Observations
from sparring.training.global_generators import seeded_globals


class ScriptedActor:
    """Calls `function(observation)` with the env's own objects, and checks what it returns.

    The function also gets `mask` and `rng`, if it has parameters of these names.
    """

    def __init__(self, text: str, spec: BehaviorSpec) -> None:
        self.text = text
        self._spec = spec
        self._action_space = native_of(spec)["action"]
        self._function = import_callable(text, f"the opponent {text}")
        parameters = inspect.signature(self._function).parameters
        self._wanted_extras = {"mask", "rng"} & set(parameters)

    def __reduce__(self) -> tuple[type, tuple[str, BehaviorSpec]]:
        # Another process then looks the function up as this one did, which includes looking in
        # the working directory.
        return ScriptedActor, (self.text, self._spec)

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        """Call the function once for each view. `mask` is `[views, choices]`."""
        # The function may call `random.choice`. Seeded from `rng`, that repeats after a resume too.
        seed = np.random.default_rng(rng).integers(2**32)  # This also takes None for `rng`.
        with seeded_globals(int(seed)):
            return self._choose(views, mask, rng)

    def _choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        actions = self._spec.actions
        branch_sizes = np.array(actions.branches, np.int64)
        branch_starts = np.cumsum(branch_sizes) - branch_sizes  # As columns of the mask.
        continuous = np.zeros((len(views), actions.continuous), np.float32)
        discrete = np.zeros((len(views), len(branch_sizes)), np.int64)

        for row, view in enumerate(views):
            allowed = np.ones(actions.choices, bool) if mask is None else mask[row]
            extras = {"mask": allowed.copy(), "rng": rng}
            wanted = {name: extras[name] for name in self._wanted_extras}
            try:
                action = self._function(view, **wanted)
            except (Exception, SystemExit) as error:
                raise SparringError(
                    f"The opponent {self.text} raised {type(error).__name__}: {error}"
                ) from error

            try:
                choices = discrete[row]
                _encode_action(self._action_space, action, continuous[row], choices)
                in_range = ((choices >= 0) & (choices < branch_sizes)).all()
                unmasked = in_range and allowed[branch_starts + choices].all()
                legal = unmasked and np.isfinite(continuous[row]).all()
            except (TypeError, ValueError, LookupError, OverflowError):
                legal = False
            if not legal:
                raise SparringError(
                    f"The opponent {self.text} returned {action!r}, which is not a legal action."
                )
        return Actions(continuous, discrete)


class ScriptedArrayActor:
    """A `ScriptedActor` for an env that has no objects of its own.

    The function sees its observation as an array, or as a list of arrays if it has several parts.
    """

    memory_size = 0

    def __init__(self, scripted: ScriptedActor) -> None:
        self.scripted = scripted

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        """Return the function's actions, log-probabilities of 0, and `memory` as it came."""
        views = [list(parts) if len(parts) > 1 else parts[0] for parts in zip(*obs, strict=True)]
        actions = self.scripted.choose(views, mask, rng)
        log_probs = np.zeros(len(views), np.float32)
        return actions, log_probs, memory


def _encode_action(
    space: Mapping[str, Any], action: Any, continuous: np.ndarray, discrete: np.ndarray
) -> None:
    """Write an action, as the env takes it, into one row of `continuous` and of `discrete`.

    `space` is the plain description of the env's action space, or of a part of it.
    """
    if "parts" in space:
        keys = space.get("keys", range(len(space["parts"])))
        for key, part in zip(keys, space["parts"], strict=True):
            _encode_action(part, action[key], continuous, discrete)
        return

    size = int(np.prod(space.get("shape", ())))
    values = np.asarray(action).reshape(size)
    columns = slice(space["column"], space["column"] + size)
    if space["type"] == "box":
        # The box's bounds become -1 and 1.
        low = np.array(space["low"])
        high = np.array(space["high"])
        width = np.where(high > low, high - low, 1)
        continuous[columns] = (2 * values - low - high) / width
    else:
        first_choice = space.get("starts", space.get("start"))
        discrete[columns] = values.astype(np.int64, casting="same_kind") - first_choice
