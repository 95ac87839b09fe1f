"""A tournament among saved and fixed players: finding its game, and checking its entrants."""

import contextlib
import itertools
import logging
import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from sparring import fastpath
from sparring.config import RunConfig, load_config, to_plain
from sparring.envs import Env, EnvContext, EnvironmentParameterManager, Step
from sparring.errors import InputError
from sparring.registry import Registry
from sparring.running.environment import open_env
from sparring.running.hardware import borrowed_torch
from sparring.running.trained.loading import checkpoints_of, stored_config, stored_parameters
from sparring.search.player import NO_SEARCH, Budget
from sparring.selfplay import Player
from sparring.selfplay.measuring.match import copies_for
from sparring.specs import NativeActor
from sparring.tools.entrants import build_player, saved_paths
from sparring.tools.round_robin import RoundRobin

logger = logging.getLogger("sparring")

RESULTS_VERSION = 1
UNITY = {"type": "unity"}  # What a config without an `environment` section plays.
RULE_KEYS = ("id", "args", "wrappers")  # The keys of `environment` that can change a game.


def run_tournament(
    entrants: Sequence[str],
    registry: Registry,
    *,
    environment: str | None,
    games: int,
    seed: int,
    opening_moves: int,
    deterministic: bool,
    trust_checkpoint: bool = False,
    budget: Budget = NO_SEARCH,
    on_stop: Callable[[dict[str, Any]], None] | None = None,
) -> dict[str, Any]:
    """Let every pair of entrants play a match, and rate them all.

    Args:
        entrants: Runs, checkpoints and fixed opponents. The first is rated 0. One that is
            named again plays as a further entrant, such as `random (2)`.
        registry: Where the components of the env and the policies are looked up.
        environment: The game, as `TYPE:ID`, a config or a run. By default it is the game of the
            first entrant that is a run or a checkpoint.
        games: How many each pair plays. It is rounded up, so that every seat gets as many.
        seed: Picks the games.
        opening_moves: Up to this many random moves open each game.
        deterministic: Whether saved policies take their likeliest actions, instead of drawing.
        trust_checkpoint: Whether a checkpoint outside its run folder may name modules to import.
        budget: How long saved policies search before each move.
        on_stop: If an error or an interrupt ends the matches early, this gets the results of the
            games that had ended, if any had. The exception then goes on.

    Returns:
        What `sparring tournament --json` prints.

    Raises:
        InputError: The game is unknown or has no winners, or an entrant cannot play it.
    """
    if budget.searches and not any(map(saved_paths, entrants)):
        raise InputError("--simulations and --seconds are for runs and checkpoints. Enter one.")
    source = environment or _first_saved_path(entrants)
    config, parameters = _load_game(source, registry, trust_checkpoint)
    game = to_plain(config.environment) or UNITY
    # This is known without the env, so no Unity player is launched and waited for.
    if game["type"] == "unity" and config.needs_environment:
        raise InputError("A tournament needs a winner for each game, which Unity does not report.")
    title = _title(game)

    def make_env(copies: int) -> Env:
        return open_env(EnvContext(config=config, copies=copies), registry, parameters)

    with (
        borrowed_torch(seed),
        fastpath.switched(config.torch_settings.fast_path),
        contextlib.closing(make_env(copies_for(math.ceil(games / 2)))) as env,
    ):
        torch.set_num_threads(1)
        first_step = env.reset(seed)
        _refuse_game_without_winners(env, title)
        if environment is None:
            _refuse_entrants_of_other_games(entrants, title)
            _warn_of_other_rules(entrants, game)

        players: dict[str, Player] = {}
        for text in entrants:
            players[_free_name(text, players, entrants)] = build_player(
                text,
                env,
                registry,
                deterministic=deterministic,
                budget=budget,
                trust_checkpoint=trust_checkpoint,
            )
        for player in players.values():
            _try_a_move(env, first_step, player)

        heading = {"version": RESULTS_VERSION, "environment": title, "anchor": entrants[0]}
        round_robin = RoundRobin(env, players, make_env)
        try:
            round_robin.play(games, seed, opening_moves)
        except BaseException:
            results = round_robin.results()
            if on_stop and results["matches"]:
                on_stop(heading | results)
            raise
    return heading | round_robin.results()


def _free_name(text: str, taken: Collection[str], entrants: Sequence[str]) -> str:
    """What an entrant is called. In a mirror match its text is taken, and it gets a number."""
    if text not in taken:
        return text
    numbered = (f"{text} ({number})" for number in itertools.count(2))
    return next(name for name in numbered if name not in taken and name not in entrants)


# Finding the game.


def _first_saved_path(entrants: Sequence[str]) -> str:
    for text in entrants:
        if paths := saved_paths(text):
            return str(paths[0])
    raise InputError(
        f"None of {', '.join(entrants)} is an existing run or checkpoint, so the game is unknown. "
        "Name it, as in --environment openspiel:tic_tac_toe."
    )


def _load_game(
    source: str, registry: Registry, trust_checkpoint: bool
) -> tuple[RunConfig, EnvironmentParameterManager]:
    """The config and the env's parameters, from a run, a checkpoint, a config file or `TYPE:ID`."""
    # Path.exists raises on a name that is too long.
    exists = os.path.exists(source)  # noqa: PTH110
    if exists and not source.lower().endswith((".yaml", ".yml")):
        config = stored_config(source, registry, trust_checkpoint)
        return config, stored_parameters(source, config)

    if exists:
        config = load_config(source, registry)
    elif ":" in source:
        env_type, _, env_id = source.partition(":")
        override = {"environment": {"type": env_type, "id": env_id}}
        config = load_config(None, registry, [("--environment", override)])
    else:
        raise InputError(
            f"--environment {source}: expected TYPE:ID, as in openspiel:tic_tac_toe, "
            "a config or a run."
        )
    seed = config.env_settings.seed
    return config, EnvironmentParameterManager(config.environment_parameters, seed)


def _title(environment: Mapping[str, Any]) -> str:
    """The `environment` section as `TYPE:ID`."""
    return ":".join(str(environment[key]) for key in ("type", "id") if key in environment)


# Checking the game and the entrants, before any match.


def _refuse_game_without_winners(env: Env, title: str) -> None:
    teams = {team for _, team in env.sides}
    if not env.reports_results or len(teams) < 2:
        raise InputError(
            f"A tournament needs two or more teams and a winner for each game, which {title} "
            "does not have. `sparring evaluate` scores an agent alone."
        )


def _refuse_entrants_of_other_games(entrants: Sequence[str], title: str) -> None:
    """Compare the games by name, since two of them may have equal shapes by chance."""
    for text in entrants:
        for checkpoint in checkpoints_of(saved_paths(text)).values():
            trained_on = _title(checkpoint.environment or UNITY)
            # The parameters in an OpenSpiel game string do not make another game.
            if trained_on.partition("(")[0] != title.partition("(")[0]:
                raise InputError(
                    f"{text} was trained on {trained_on}, and this tournament plays {title}. "
                    "Leave it out, or, if it should play anyway, name the game with --environment."
                )


def _warn_of_other_rules(entrants: Sequence[str], game: Mapping[str, Any]) -> None:
    """The first saved entrant picks the game, so where they differ, their order would matter."""
    for text in entrants:
        for checkpoint in checkpoints_of(saved_paths(text)).values():
            trained_on = checkpoint.environment or UNITY
            keys = [key for key in RULE_KEYS if trained_on.get(key) != game.get(key)]
            if keys:
                logger.warning(
                    "%s was trained with another environment.%s than %s, whose game is played "
                    "since it comes first. To choose the game, name it with --environment.",
                    text,
                    keys[0],
                    _first_saved_path(entrants),
                )
                break


def _try_a_move(env: Any, step: Step, player: Player) -> None:
    """Let a bot move once, since only then does it find out that it cannot play this game."""
    for behavior, agents in step.deciding.items():
        actor = player[behavior]
        if isinstance(actor, NativeActor):
            first_agent = agents[np.arange(1)]
            view = env.native_view(first_agent.slot[0])
            actor.choose([view], first_agent.mask, np.random.default_rng(0))
