"""Tries a game's symmetries, by playing random games beside their images."""

import random
from collections.abc import Sequence

import numpy as np

from sparring.games.rules import Rules
from sparring.games.sight import Sight, difference, look
from sparring.games.simulator import MOST_MOVES, Symmetry

GAMES = 10  # For each symmetry.
# Where games start at random, two of this many may well be each other's image.
DEALS = 1000


def count_proved(rules: Rules, symmetries: Sequence[Symmetry]) -> int:
    """Say how many of the symmetries could be tried, or raise EnvError if one is wrong."""
    if not symmetries:
        return 0
    starts = [look(rules, rules.start(seed)) for seed in range(GAMES)]
    if any(start != starts[0] for start in starts):
        starts += [look(rules, rules.start(seed)) for seed in range(GAMES, DEALS)]
    seed_of_start = {(start.player, start.views): seed for seed, start in enumerate(starts)}

    proved = 0
    for symmetry in symmetries:
        pairs = []
        for seed, start in enumerate(starts):
            image = _image_of(start, symmetry)
            if (image.player, image.views) in seed_of_start:
                pairs.append((seed, seed_of_start[image.player, image.views]))
        outcomes = [_play_both(rules, symmetry, *pair) for pair in pairs[:GAMES]]
        proved += any(outcomes)
    return proved


def _image_of(sight: Sight, symmetry: Symmetry) -> Sight:
    views = np.frombuffer(sight.views, np.float32).reshape(-1, len(symmetry.observation))
    legal_actions = np.flatnonzero(np.isin(symmetry.actions, sight.legal_actions))
    return sight._replace(
        legal_actions=legal_actions.tolist(), views=views[:, symmetry.observation].tobytes()
    )


def _play_both(rules: Rules, symmetry: Symmetry, seed: int, image_seed: int) -> bool:
    """Play a game and its image, and say whether they could be compared after a move.

    Chance need not fall as the image of itself. So once any has been drawn, or if the players do
    not see all of the deal, a difference only ends the comparison.
    """
    chooser = random.Random(seed)
    game = rules.start(seed)
    image = rules.start(image_seed)
    undrawn = game.rng.bit_generator.state
    image.rng.bit_generator.state = undrawn
    image_of_action = np.argsort(symmetry.actions)
    for moves in range(MOST_MOVES):
        sight = look(rules, game)
        answer = difference(look(rules, image), _image_of(sight, symmetry))
        if answer and (game.rng.bit_generator.state != undrawn or not rules.perfect_information):
            return moves > 1
        if answer:
            game.fail(
                f"A symmetry is wrong. When the images of these moves are played, {answer} is not "
                "the image of what it is here. That symmetry reorders the actions as "
                f"{symmetry.actions[:32].tolist()}."
            )
        if sight.returns is not None:
            break
        action = chooser.choice(sight.legal_actions)
        game.play(action)
        image.play(int(image_of_action[action]))
    return True
