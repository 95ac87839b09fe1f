"""A round robin among saved and fixed players."""

import contextlib
import itertools
import logging
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import torch

from sparring.config import RunConfig, load_config, to_plain
from sparring.envs import EnvContext, EnvironmentParameterManager, Step
from sparring.errors import InputError
from sparring.registry import Registry
from sparring.running.environment import open_env, stored_config, stored_parameters
from sparring.running.hardware import borrowed_torch
from sparring.seeds import derive_seed
from sparring.selfplay import Player, Table, Tally, fit_ratings, play_match
from sparring.specs import NativeActor
from sparring.tools.entrants import build_player, checkpoints_of, saved_parts

logger = logging.getLogger("sparring")

VERSION = 1
COPIES = 64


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
    """Every pair plays `games` games. Returns what `sparring tournament --json` prints."""
    config, parameters = _game(entrants, environment, registry)
    played = to_plain(config.environment) or {"type": "unity"}
    if (
        played["type"] == "unity" and config.needs_environment
    ):  # Known before a player is launched and waited for.
        raise InputError("A tournament needs a winner for each game, which Unity does not report.")
    share = math.ceil(games / 2)
    copies = math.ceil(share / math.ceil(share / COPIES))  # So that few copies stand idle.
    table = Table()
    matches = []
    with (
        borrowed_torch(seed),
        contextlib.closing(
            open_env(EnvContext(config=config, copies=copies), registry, parameters)
        ) as env,
    ):
        torch.set_num_threads(1)
        first_step = env.reset(seed)
        if not env.reports_results or len({team for _, team in env.sides}) < 2:
            raise InputError(
                f"A tournament needs two or more teams and a winner for each game, which {_title(played)} does not "
                "have. `sparring evaluate` scores an agent alone."
            )
        if environment is None:
            _refuse_other_games(entrants, played)
        players = {
            text: build_player(text, env, registry, deterministic=deterministic)
            for text in entrants
        }
        for player in players.values():
            _try_a_move(env, first_step, player)
        pairs = list(itertools.combinations(entrants, 2))
        for number, (first, second) in enumerate(pairs, 1):
            logger.info("Match %d of %d: %s against %s", number, len(pairs), first, second)
            own_seed = derive_seed(seed, "match", number)
            by_team = play_match(
                env,
                players[first],
                players[second],
                games=games,
                seed=own_seed,
                opening_moves=opening_moves,
            )
            table.add(first, second, sum(by_team.values(), Tally()))
            seats = [{"team": team, **_counts(tally)} for team, tally in by_team.items()]
            matches.append(
                {
                    "player": first,
                    "opponent": second,
                    **_counts(table[first, second]),
                    "seats": seats,
                }
            )
    return {
        "version": VERSION,
        "environment": _title(played),
        "anchor": entrants[0],
        "players": _ranking(table, entrants),
        "matches": matches,
    }


def _game(
    entrants: Sequence[str], environment: str | None, registry: Registry
) -> tuple[RunConfig, EnvironmentParameterManager]:
    source = environment or next(
        (str(parts[0]) for parts in map(saved_parts, entrants) if parts), None
    )
    if source is None:
        raise InputError(
            f"None of {', '.join(entrants)} is an existing run or checkpoint, so the game is unknown. "
            "Name it, as in --environment openspiel:tic_tac_toe."
        )
    if os.path.exists(source):  # noqa: PTH110  Path.exists raises on a name that is too long.
        if not source.lower().endswith((".yaml", ".yml")):
            config = stored_config(source, registry)
            return config, stored_parameters(source, config)
        config = load_config(source, registry)
    elif ":" in source:
        kind, _, name = source.partition(":")
        config = load_config(
            None, registry, [("--environment", {"environment": {"type": kind, "id": name}})]
        )
    else:
        raise InputError(
            f"--environment {source}: expected TYPE:ID, as in openspiel:tic_tac_toe, a config or a run."
        )
    return config, EnvironmentParameterManager(
        config.environment_parameters, config.env_settings.seed
    )


def _title(environment: Mapping[str, Any]) -> str:
    return ":".join(str(environment[key]) for key in ("type", "id") if key in environment)


def _refuse_other_games(entrants: Sequence[str], played: Mapping[str, Any]) -> None:
    """Two games may have equal shapes by chance. Parameters in an OpenSpiel game string do not make another game."""
    for text in entrants:
        for saved in checkpoints_of(saved_parts(text)).values():
            trained = _title(saved.environment or {"type": "unity"})
            if trained.partition("(")[0] != _title(played).partition("(")[0]:
                raise InputError(
                    f"{text} was trained on {trained}, and this tournament plays {_title(played)}. "
                    "Leave it out, or, if it should play anyway, name the game with --environment."
                )


def _try_a_move(env: Any, step: Step, player: Player) -> None:
    """A bot finds out only at its first move that it cannot play this game, and that should not take a few matches."""
    for behavior, agents in step.deciding.items():
        if isinstance(actor := player[behavior], NativeActor):
            one = agents[np.arange(1)]
            actor.choose([env.native_view(one.slot[0])], one.mask, np.random.default_rng(0))


def _counts(tally: Tally) -> dict[str, Any]:
    """Without a finished game there is no score."""
    low, high = tally.interval()
    means = {"score": tally.score, "score_low": low, "score_high": high, "margin": tally.margin}
    counts = {
        "games": tally.games,
        "wins": tally.wins,
        "draws": tally.draws,
        "losses": tally.losses,
    }
    return counts | (means if tally.games else dict.fromkeys(means))


def _ranking(table: Table, entrants: Sequence[str]) -> list[dict[str, Any]]:
    ratings = fit_ratings(table, entrants[0])
    rows = []
    for name in sorted(
        entrants, key=lambda name: -ratings[name].elo if name in ratings else math.inf
    ):
        rating = attrs.astuple(ratings[name]) if name in ratings else (None, None, None)
        total = sum((table[name, other] for other in entrants), Tally())
        rows.append(
            dict(zip(("name", "rating", "rating_low", "rating_high"), (name, *rating), strict=True))
        )
        rows[-1] |= _counts(total)
    return rows
