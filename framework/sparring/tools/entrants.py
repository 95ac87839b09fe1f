"""Whole players, with an actor for each behavior, from the texts that a command line names them by."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sparring.envs import Env, codec_for
from sparring.errors import InputError
from sparring.nn import Policy
from sparring.registry import Registry
from sparring.selfplay import Player, build_opponent
from sparring.selfplay.exploiters import main_trainer_names
from sparring.selfplay.opponents import check_fit
from sparring.specs import Actions, Actor, BehaviorSpec, NativeActor
from sparring.storage import Checkpoint, find_checkpoint
from sparring.training import restore_policy


def saved_parts(text: str) -> list[Path]:
    """The runs and checkpoints that `text` names: one, several joined by +, or none for a fixed opponent."""
    if text == "random" or text.partition(":")[0] == "mcts":
        return []
    for parts in ([text], text.split("+")):
        paths = [os.path.expanduser(part) for part in parts]  # noqa: PTH111  Path's methods raise on odd names.
        if all(map(os.path.exists, paths)):
            return list(map(Path, paths))
    return []


def checkpoints_of(parts: Sequence[Path]) -> dict[str, Checkpoint]:
    """By behavior. A run gives its main trainers' newest, and a later part replaces an earlier one."""
    found: dict[str, Checkpoint] = {}
    for path in parts:
        names = main_trainer_names(path)
        checkpoints = [find_checkpoint(path, name) for name in names] or [find_checkpoint(path)]
        if not any(saved.spec for saved in checkpoints):
            raise InputError(
                f"{path} learned without an environment, and has no policy to play with."
            )
        found |= {saved.behavior: saved for saved in checkpoints if saved.spec}
    return found


def build_player(
    text: str, env: Env, registry: Registry, *, deterministic: bool, parts: Sequence[Path] = ()
) -> Player:
    """`text` is a fixed opponent, or what `saved_parts` takes; `parts` may stand in for those."""
    if not (parts := parts or saved_parts(text)):
        return {
            behavior: build_opponent(text, behavior, spec, registry)
            for behavior, spec in env.specs.items()
        }
    checkpoints = checkpoints_of(parts)
    if len(checkpoints) == 1 and checkpoints.keys().isdisjoint(
        env.specs
    ):  # An only behavior may have any name.
        checkpoints = dict.fromkeys(env.specs, *checkpoints.values())
    if missing := [behavior for behavior in env.specs if behavior not in checkpoints]:
        raise InputError(
            f"{text} cannot play {missing[0]!r}: it has a policy only for {', '.join(checkpoints)}. "
            "Give a run with the game's behaviors, or a checkpoint for each, joined by +."
        )
    player: dict[str, Actor | NativeActor] = {}
    for behavior, spec in env.specs.items():
        policy = restore_policy(checkpoints[behavior], registry)
        policy.deterministic = deterministic
        player[behavior] = _fitted(text, policy, behavior, spec)
    return player


def _fitted(text: str, policy: Policy, behavior: str, spec: BehaviorSpec) -> Actor | NativeActor:
    trained, played = ((each.native or {}).get("openspiel") for each in (policy.spec, spec))
    if trained and played and _rules(trained) == _rules(played):
        if (trained, policy.spec.observations) == (played, spec.observations):
            return policy
        if policy.memory_size:
            raise InputError(
                f"{text} has memory, so it plays only where the game is shown as in its training."
            )
        return _OwnView(policy)
    check_fit(text, policy.spec, behavior, spec)
    return policy


def _rules(about: Mapping[str, Any]) -> tuple[str, set[str]]:
    """A game's name, and its parameters other than those that only change the view."""
    parameters = about["game"].partition("(")[2].removesuffix(")").split(",")
    return about["name"], {
        part for part in parameters if part and part.partition("=")[0] not in about["view"]
    }


class _OwnView:
    """A policy that learned an OpenSpiel game from another tensor than the env shows, so it reads the states."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._codec = codec_for(policy.spec)

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        rows = [self._codec.encode(view)[0] for view in views]
        obs = tuple(np.concatenate(parts) for parts in zip(*rows, strict=True))
        return self.policy.act(obs, mask, np.zeros((len(views), 0), np.float32), rng)[0]
