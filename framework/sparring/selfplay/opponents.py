"""Players that do not learn, each from one short text."""

import inspect
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sparring.envs.base.construction import import_callable
from sparring.envs.spaces.codec import native_of
from sparring.errors import CheckpointError, InputError, SparringError
from sparring.registry import Registry
from sparring.specs import Actions, Actor, BehaviorSpec, NativeActor, Observations
from sparring.storage import find_checkpoint, trainer_names
from sparring.training import RandomActor, restore_policy

EXPLOITER = re.compile(r".+-exploiter-[0-9]+")  # The names of exploiters' trainers.


def build_opponent(
    text: str,
    behavior: str,
    spec: BehaviorSpec,
    registry: Registry,
    device: torch.device | str = "cpu",
) -> Actor | NativeActor:
    """`text` is `random`, `mcts:SIMULATIONS`, the path of a run or a checkpoint, or `module:function`."""
    if text == "random":
        return RandomActor(spec)
    if text.partition(":")[0] == "mcts":
        return TreeSearch(text, spec)
    path = Path(os.path.expanduser(text))  # noqa: PTH111  Path.expanduser raises on an unknown user.
    if text and os.path.exists(path):  # noqa: PTH110  Path.exists raises on a name that is too long.
        return _saved_policy(path, behavior, spec, registry, device)
    if re.fullmatch(r"[\w.]+:[\w.]+", text):
        function = NativeFunction(text, spec)
        return function if spec.native else ArrayFunction(function)
    raise InputError(
        f"there is no opponent {text!r}. Write random, mcts:SIMULATIONS, module:function, "
        "or the path of an existing run or checkpoint."
    )


def _saved_policy(
    path: Path, behavior: str, spec: BehaviorSpec, registry: Registry, device: torch.device | str
) -> Actor:
    names = [name for name in trainer_names(path) if not EXPLOITER.fullmatch(name)]
    checkpoint = find_checkpoint(path, names[0] if len(names) == 1 else behavior)
    policy = restore_policy(checkpoint, registry, device)
    check_fit(str(path), policy.spec, behavior, spec)
    return policy


def check_fit(source: str, trained: BehaviorSpec, behavior: str, spec: BehaviorSpec) -> None:
    saved, wanted = (
        ([list(part.shape) for part in each.observations], each.actions) for each in (trained, spec)
    )
    if saved != wanted:
        raise CheckpointError(
            f"{source} cannot play {behavior!r}. It takes observations {saved[0]} and has {saved[1]}; "
            f"this game has {wanted[0]} and {wanted[1]}."
        )


class TreeSearch:
    """OpenSpiel's Monte Carlo tree search: one random rollout a leaf, c = 2, and the solver on."""

    def __init__(self, text: str, spec: BehaviorSpec) -> None:
        match = re.fullmatch(r"mcts:([0-9]{1,9})", text)
        self.simulations = int(match[1]) if match else 0
        if self.simulations < 2:  # The first simulation only visits the root.
            raise InputError(f"{text!r} needs a number of simulations, at least 2, as in mcts:100.")
        if "openspiel" not in (spec.native or {}):
            raise InputError(f"{text} plays only in an environment of the type openspiel.")

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        import pyspiel

        game = (views[0][0] if isinstance(views[0], tuple) else views[0]).get_game()
        kind = game.get_type()
        traits = (kind.dynamics.name, kind.information.name, kind.reward_model.name)
        if traits != ("SEQUENTIAL", "PERFECT_INFORMATION", "TERMINAL"):
            raise InputError(
                f"mcts:{self.simulations} cannot play {kind.short_name}. It needs a game in which players take turns, "
                "nothing is hidden, and rewards come at the end."
            )
        # A new bot for each call, so that `rng` is the only state and a resumed run repeats its moves.
        rollout_seed, search_seed = rng.integers(2**31, size=2).tolist()
        evaluator = pyspiel.RandomRolloutEvaluator(1, rollout_seed)
        bot = pyspiel.MCTSBot(
            game, evaluator, 2.0, self.simulations, 1000, True, search_seed, False
        )
        return Actions(
            np.empty((len(views), 0), np.float32), np.array([[bot.step(state)] for state in views])
        )


class NativeFunction:
    """A user's `function(observation)`, which also gets `mask` and `rng` if it has parameters of these names."""

    def __init__(self, text: str, spec: BehaviorSpec) -> None:
        self.text = text
        self._spec = spec
        self.actions = spec.actions
        self._node = native_of(spec)["action"]
        self._function = import_callable(text, f"the opponent {text}")
        self._wants = {"mask", "rng"} & set(inspect.signature(self._function).parameters)

    def __reduce__(self) -> tuple[type, tuple[str, BehaviorSpec]]:
        """Another process looks the function up as this one did, which includes the working directory."""
        return NativeFunction, (self.text, self._spec)

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        branches = np.array(self.actions.branches, np.int64)
        starts = np.cumsum(branches) - branches
        continuous = np.zeros((len(views), self.actions.continuous), np.float32)
        discrete = np.zeros((len(views), len(branches)), np.int64)
        for row, view in enumerate(views):
            allowed = np.ones(self.actions.choices, bool) if mask is None else mask[row]
            extras = {"mask": allowed.copy(), "rng": rng}
            try:
                action = self._function(view, **{name: extras[name] for name in self._wants})
            except Exception as error:
                raise SparringError(
                    f"The opponent {self.text} raised {type(error).__name__}: {error}"
                ) from error
            try:
                _write_action(self._node, action, continuous[row], discrete[row])
                in_range = ((discrete[row] >= 0) & (discrete[row] < branches)).all()
                legal = (
                    in_range
                    and allowed[starts + discrete[row]].all()
                    and np.isfinite(continuous[row]).all()
                )
            except (TypeError, ValueError, LookupError, OverflowError):
                legal = False
            if not legal:
                raise SparringError(
                    f"The opponent {self.text} returned {action!r}, which is not a legal action."
                )
        return Actions(continuous, discrete)


class ArrayFunction:
    """The same for an env without objects of its own. The function sees an array, or a list of several."""

    memory_size = 0

    def __init__(self, function: NativeFunction) -> None:
        self.function = function

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        views = [list(parts) if len(parts) > 1 else parts[0] for parts in zip(*obs, strict=True)]
        return self.function.choose(views, mask, rng), np.zeros(len(views), np.float32), memory


def _write_action(
    node: Mapping[str, Any], action: Any, continuous: np.ndarray, discrete: np.ndarray
) -> None:
    """Undo the decoding that `node` describes, into one row of Actions."""
    if "parts" in node:
        for key, part in zip(
            node.get("keys", range(len(node["parts"]))), node["parts"], strict=True
        ):
            _write_action(part, action[key], continuous, discrete)
        return
    values = np.asarray(action).reshape(int(np.prod(node.get("shape", ()))))
    columns = slice(node["column"], node["column"] + len(values))
    if node["type"] == "box":
        low = np.array(node["low"])
        high = np.array(node["high"])
        continuous[columns] = (2 * values - low - high) / np.where(high > low, high - low, 1)
    else:
        discrete[columns] = values.astype(np.int64, casting="same_kind") - node.get(
            "starts", node.get("start")
        )
