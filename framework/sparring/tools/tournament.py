"""A round robin among saved and fixed players."""

import contextlib
import itertools
import logging
import math
import os
from collections.abc import Mapping, Sequence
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
from sparring.running.trained.loading import stored_config, stored_parameters
from sparring.seeds import derive_seed
from sparring.selfplay import Player, Rating, Table, Tally, fit_ratings, play_match
from sparring.selfplay.measuring.match import copies_for
from sparring.specs import NativeActor
from sparring.tools.entrants import build_player, checkpoints_of, saved_paths

logger = logging.getLogger("sparring")

RESULTS_VERSION = 1
UNITY = {"type": "unity"}  # What a config without an `environment` section plays.


def run_tournament(
    entrants: Sequence[str],
    registry: Registry,
    *,
    environment: str | None,
    games: int,
    seed: int,
    opening_moves: int,
    deterministic: bool,
) -> dict[str, Any]:
    """Let every pair of entrants play a match, and rate them all.

    Args:
        entrants: Runs, checkpoints and fixed opponents. The first is rated 0.
        registry: Where the components of the env and the policies are looked up.
        environment: The game, as `TYPE:ID`, a config or a run. By default it is the game of the
            first entrant that is a run or a checkpoint.
        games: How many each pair plays. It is rounded up, so that every seat gets as many.
        seed: Picks the games.
        opening_moves: Up to this many random moves open each game.
        deterministic: Whether saved policies take their likeliest actions, instead of drawing.

    Returns:
        What `sparring tournament --json` prints.

    Raises:
        InputError: The game is unknown or has no winners, or an entrant cannot play it.
    """
    config, parameters = _load_game(environment or _first_saved_path(entrants), registry)
    game = to_plain(config.environment) or UNITY
    # This is known without the env, so no Unity player is launched and waited for.
    if game["type"] == "unity" and config.needs_environment:
        raise InputError("A tournament needs a winner for each game, which Unity does not report.")
    title = _title(game)

    context = EnvContext(config=config, copies=copies_for(math.ceil(games / 2)))
    with (
        borrowed_torch(seed),
        fastpath.switched(config.torch_settings.fast_path),
        contextlib.closing(open_env(context, registry, parameters)) as env,
    ):
        torch.set_num_threads(1)
        first_step = env.reset(seed)
        _refuse_game_without_winners(env, title)
        if environment is None:
            _refuse_entrants_of_other_games(entrants, title)

        players = {
            text: build_player(text, env, registry, deterministic=deterministic)
            for text in entrants
        }
        for player in players.values():
            _try_a_move(env, first_step, player)
        table, matches = _play_round_robin(env, players, games, seed, opening_moves)

    return {
        "version": RESULTS_VERSION,
        "environment": title,
        "anchor": entrants[0],
        "players": _ranking(table, entrants),
        "matches": matches,
    }


# Finding the game.


def _first_saved_path(entrants: Sequence[str]) -> str:
    for text in entrants:
        if paths := saved_paths(text):
            return str(paths[0])
    raise InputError(
        f"None of {', '.join(entrants)} is an existing run or checkpoint, so the game is unknown. "
        "Name it, as in --environment openspiel:tic_tac_toe."
    )


def _load_game(source: str, registry: Registry) -> tuple[RunConfig, EnvironmentParameterManager]:
    """The config and the env's parameters, from a run, a checkpoint, a config file or `TYPE:ID`."""
    # Path.exists raises on a name that is too long.
    exists = os.path.exists(source)  # noqa: PTH110
    if exists and not source.lower().endswith((".yaml", ".yml")):
        config = stored_config(source, registry)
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


def _try_a_move(env: Any, step: Step, player: Player) -> None:
    """Let a bot move once, since only then does it find out that it cannot play this game."""
    for behavior, agents in step.deciding.items():
        actor = player[behavior]
        if isinstance(actor, NativeActor):
            first_agent = agents[np.arange(1)]
            view = env.native_view(first_agent.slot[0])
            actor.choose([view], first_agent.mask, np.random.default_rng(0))


# Playing, and the results as plain data.


def _play_round_robin(
    env: Env, players: Mapping[str, Player], games: int, seed: int, opening_moves: int
) -> tuple[Table, list[dict[str, Any]]]:
    """The table of all games, and an account of each match."""
    table = Table()
    matches = []
    pairs = list(itertools.combinations(players, 2))
    for number, (first, second) in enumerate(pairs, 1):
        logger.info("Match %d of %d: %s against %s", number, len(pairs), first, second)
        by_team = play_match(
            env,
            players[first],
            players[second],
            games=games,
            seed=derive_seed(seed, "match", number),
            opening_moves=opening_moves,
        )
        table.add(first, second, sum(by_team.values(), Tally()))
        total = _tally_fields(table[first, second])
        seats = [{"team": team, **_tally_fields(tally)} for team, tally in by_team.items()]
        matches.append({"player": first, "opponent": second, **total, "seats": seats})
    return table, matches


def _ranking(table: Table, entrants: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each entrant, the strongest first. Those without a rating come last."""
    ratings = fit_ratings(table, entrants[0])

    def elo_of(name: str) -> float:
        return ratings[name].elo if name in ratings else -math.inf

    rows = []
    for name in sorted(entrants, key=elo_of, reverse=True):
        total = sum((table[name, other] for other in entrants), Tally())
        rows.append({"name": name, **_rating_fields(ratings.get(name)), **_tally_fields(total)})
    return rows


def _rating_fields(rating: Rating | None) -> dict[str, float | None]:
    if rating is None:
        return {"rating": None, "rating_low": None, "rating_high": None}
    return {"rating": rating.elo, "rating_low": rating.low, "rating_high": rating.high}


def _tally_fields(tally: Tally) -> dict[str, Any]:
    counts = {
        "games": tally.games,
        "wins": tally.wins,
        "draws": tally.draws,
        "losses": tally.losses,
    }
    low, high = tally.interval()
    means = {"score": tally.score, "score_low": low, "score_high": high, "margin": tally.margin}
    if not tally.games:
        return counts | dict.fromkeys(means, None)
    return counts | means
