"""From the text that names a fixed opponent to its actor."""

import os
import re
from pathlib import Path

import torch

from sparring.errors import CheckpointError, InputError
from sparring.registry import Registry
from sparring.selfplay.exploiters import main_trainer_names
from sparring.selfplay.opponents.mcts import MctsActor
from sparring.selfplay.opponents.scripted import ScriptedActor, ScriptedArrayActor
from sparring.specs import Actor, BehaviorSpec, NativeActor
from sparring.storage import find_checkpoint
from sparring.training import RandomActor, restore_policy


def build_opponent(
    text: str,
    behavior: str,
    spec: BehaviorSpec,
    registry: Registry,
    device: torch.device | str = "cpu",
) -> Actor | NativeActor:
    """Build a fixed opponent.

    Args:
        text: `random`, `mcts:SIMULATIONS`, the path of a run or a checkpoint, or `module:function`.
        behavior: The behavior that it is to play. It picks among a run's main trainers.
        spec: That behavior's observations and actions.
        registry: Where the components of a saved policy are looked up.
        device: Where a saved policy runs.

    Raises:
        InputError: `text` names no opponent, or one that cannot play this behavior.
    """
    if text == "random":
        return RandomActor(spec)
    if text.partition(":")[0] == "mcts":
        return MctsActor(text, spec)
    if names_function(text):
        scripted = ScriptedActor(text, spec)
        return scripted if spec.native else ScriptedArrayActor(scripted)
    if path := _existing_path(text):
        return _saved_policy(path, behavior, spec, registry, device)
    raise InputError(
        f"there is no opponent {text!r}. Write random, mcts:SIMULATIONS, module:function, "
        "or the path of an existing run or checkpoint."
    )


def names_function(text: str) -> bool:
    """Whether `build_opponent` takes `text` as `module:function`, and so imports that module."""
    has_form = re.fullmatch(r"[\w.]+:[\w.]+", text) is not None
    return has_form and not text.startswith("mcts:") and _existing_path(text) is None


def check_fit(source: str, trained: BehaviorSpec, behavior: str, spec: BehaviorSpec) -> None:
    """Raise CheckpointError unless a policy that was trained on `trained` can play `spec`."""
    trained_shapes = [list(part.shape) for part in trained.observations]
    game_shapes = [list(part.shape) for part in spec.observations]
    if trained_shapes != game_shapes or trained.actions != spec.actions:
        raise CheckpointError(
            f"{source} cannot play {behavior!r}. It takes observations {trained_shapes} and has "
            f"{trained.actions}; this game has {game_shapes} and {spec.actions}."
        )


def _existing_path(text: str) -> Path | None:
    # Path's own methods raise on an unknown user, and on a name that is too long.
    path = Path(os.path.expanduser(text))  # noqa: PTH111
    return path if text and os.path.exists(path) else None  # noqa: PTH110


def _saved_policy(
    path: Path, behavior: str, spec: BehaviorSpec, registry: Registry, device: torch.device | str
) -> Actor:
    # A run's only main trainer may have any name.
    names = main_trainer_names(path)
    name = names[0] if len(names) == 1 else behavior
    policy = restore_policy(find_checkpoint(path, name), registry, device)
    check_fit(str(path), policy.spec, behavior, spec)
    return policy
