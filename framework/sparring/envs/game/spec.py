"""Works out what the players of a plain class see."""

import random

import attrs
import numpy as np
from gymnasium import spaces

from sparring.builtin.environments import ObservationSettings, PlainGameSettings
from sparring.envs.spaces.describe import check_overrides, describe
from sparring.errors import TrainerConfigError
from sparring.games.rules import Rules
from sparring.specs import BehaviorSpec

SAMPLED_GAMES = 4
SAMPLED_MOVES = 12  # Of each.


def describe_game(rules: Rules, settings: PlainGameSettings) -> BehaviorSpec:
    """Return the spec that all players of the game have."""
    parts: list[tuple[str, spaces.Space]] = []
    parts.append(("observation", spaces.Box(-np.inf, np.inf, rules.shape)))
    seat_is_input = settings.seat
    if seat_is_input is None:
        seat_is_input = rules.players > 1 and not _differs_by_player(rules)
    if seat_is_input:
        parts.append(("seat", spaces.Discrete(rules.players)))

    view = _as_planes(settings.observations.get("observation", ObservationSettings()), rules)
    overrides = {**settings.observations, "observation": view}
    spec = describe(spaces.Dict(parts), spaces.Discrete(rules.actions), overrides)
    check_overrides(overrides, [spec])

    game = {"players": rules.players, "perfect_information": rules.perfect_information}
    return attrs.evolve(spec, native={**(spec.native or {}), "game": game})


def _as_planes(view: ObservationSettings, rules: Rules) -> ObservationSettings:
    """A board is an image of one plane, and planes have their channels first."""
    if view.layout == "channels_last":
        raise TrainerConfigError(
            "environment.observations.observation.layout: a game's planes have their channels "
            "first. Let observe return planes.transpose(2, 0, 1), and remove the key."
        )
    if len(rules.shape) == 2 and view.kind is None:
        return attrs.evolve(view, kind="image")
    if len(rules.shape) == 3 and view.kind in (None, "image") and view.layout is None:
        return attrs.evolve(view, layout="channels_first")
    return view


def _differs_by_player(rules: Rules) -> bool:
    """Whether the players see different arrays anywhere in a few random openings."""
    for seed in range(SAMPLED_GAMES):
        chooser = random.Random(seed)
        game = rules.start(seed)
        while len(game.moves) < SAMPLED_MOVES and game.returns() is None:
            if len({game.observe(player).tobytes() for player in range(rules.players)}) > 1:
                return True
            game.play(chooser.choice(sorted(game.legal_actions())))
    return False
