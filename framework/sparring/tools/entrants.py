"""Whole players, with an actor for each behavior, from their names on a command line."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sparring.envs import Env, codec_for
from sparring.errors import InputError
from sparring.nn import Policy
from sparring.registry import Registry
from sparring.running.trained.loading import checkpoints_of
from sparring.running.trained.searching import Origin, search_player
from sparring.search.player import NO_SEARCH, Budget
from sparring.selfplay import Player, build_opponent
from sparring.selfplay.opponents import check_fit
from sparring.specs import Actions, Actor, BehaviorSpec, NativeActor
from sparring.storage import Checkpoint
from sparring.training import restore_policy
from sparring.training.restore import plays_greedily


def saved_paths(text: str) -> list[Path]:
    """The runs and checkpoints that `text` names: one, or several joined by `+`.

    There are none if it names another kind of player, such as `random`.
    """
    if text == "random" or text.partition(":")[0] == "mcts":
        return []
    # The whole text is tried first, since a path may itself contain a plus.
    for names in ([text], text.split("+")):
        # Path's own methods raise on an unknown user, and on a name that is too long.
        paths = [os.path.expanduser(name) for name in names]  # noqa: PTH111
        if all(map(os.path.exists, paths)):
            return [Path(path) for path in paths]
    return []


def build_player(
    text: str,
    env: Env,
    registry: Registry,
    *,
    deterministic: bool | None,
    paths: Sequence[Path] = (),
    budget: Budget = NO_SEARCH,
    trust_checkpoint: bool = False,
) -> Player:
    """Build an actor for each behavior of `env`.

    Args:
        text: A fixed opponent such as `mcts:100`, or runs and checkpoints joined by `+`.
        env: The game that is to be played.
        registry: Where the components of a saved policy are looked up.
        deterministic: Whether a saved policy takes its likeliest action, instead of drawing one.
            None leaves that to its `stochastic` key.
        paths: The runs and checkpoints to use in place of those that `text` names.
        budget: How long a saved policy searches before each move.
        trust_checkpoint: Whether a checkpoint outside its run folder may name modules to import.

    Raises:
        InputError: `text` names no player, or one that cannot play every behavior of this game.
    """
    paths = paths or saved_paths(text)
    if not paths:
        return {
            behavior: build_opponent(text, behavior, spec, registry)
            for behavior, spec in env.specs.items()
        }

    checkpoints = _assign_behaviors(text, checkpoints_of(paths), list(env.specs))
    player: dict[str, Actor | NativeActor] = {}
    for behavior, spec in env.specs.items():
        policy = restore_policy(checkpoints[behavior], registry)
        policy.deterministic = plays_greedily(checkpoints[behavior], deterministic)
        player[behavior] = _adapt_to_game(text, policy, behavior, spec)
        if budget.searches:
            saved = checkpoints[behavior]
            holders = [path for path in paths if saved.behavior in checkpoints_of([path])]
            origin = Origin(holders[-1], saved, registry, trust_checkpoint)
            player[behavior] = search_player(policy, origin, budget)
    return player


def _assign_behaviors(
    text: str, checkpoints: dict[str, Checkpoint], behaviors: Sequence[str]
) -> dict[str, Checkpoint]:
    """A checkpoint for each of the game's behaviors. An only checkpoint may have any name."""
    if len(checkpoints) == 1 and checkpoints.keys().isdisjoint(behaviors):
        (only,) = checkpoints.values()
        return dict.fromkeys(behaviors, only)

    for behavior in behaviors:
        if behavior not in checkpoints:
            raise InputError(
                f"{text} cannot play {behavior!r}: it has a policy only for "
                f"{', '.join(checkpoints)}. Give a run with the game's behaviors, or a checkpoint "
                "for each, joined by +."
            )
    return checkpoints


def _adapt_to_game(
    text: str, policy: Policy, behavior: str, spec: BehaviorSpec
) -> Actor | NativeActor:
    """The policy, wrapped if it learned this OpenSpiel game from other observations."""
    trained_game = (policy.spec.native or {}).get("openspiel")
    played_game = (spec.native or {}).get("openspiel")
    same_rules = trained_game and played_game and _rules(trained_game) == _rules(played_game)
    if not same_rules:
        check_fit(text, policy.spec, behavior, spec)
        return policy

    if trained_game == played_game and policy.spec.observations == spec.observations:
        return policy
    if policy.memory_size:
        raise InputError(
            f"{text} has memory, so it plays only where the game is shown as in its training."
        )
    return _StateEncodingActor(policy)


def _rules(game: Mapping[str, Any]) -> tuple[str, set[str]]:
    """An OpenSpiel game's name, and its parameters other than those that only change the view."""
    # A game string looks like `connect_four(columns=7,rows=6)`.
    listed = game["game"].partition("(")[2].removesuffix(")")
    parameters = [parameter for parameter in listed.split(",") if parameter]
    rules = {
        parameter for parameter in parameters if parameter.partition("=")[0] not in game["view"]
    }
    return game["name"], rules


class _StateEncodingActor:
    """Gives a policy the observations of its training, by encoding OpenSpiel's states itself."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._codec = codec_for(policy.spec)

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        rows = [self._codec.encode(view)[0] for view in views]
        obs = tuple(np.concatenate(parts) for parts in zip(*rows, strict=True))
        no_memory = np.zeros((len(views), 0), np.float32)
        actions, _, _ = self.policy.act(obs, mask, no_memory, rng)
        return actions
