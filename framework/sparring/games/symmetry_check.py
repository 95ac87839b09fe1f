"""Tries a game's symmetries, by playing random games beside their images."""

import random
from collections.abc import Iterator, Sequence
from typing import NoReturn

import numpy as np

from sparring.games.rules import Playthrough, Rules
from sparring.games.sight import Sight, difference, look
from sparring.games.simulator import MOST_MOVES, Symmetry

GAMES = 10  # For each symmetry.
# Where games start at random, two of this many may well be each other's image.
DEALS = 1000
DRAWS = 300  # Of a move with chance.
LIKELY = 20  # An outcome that comes this often in them must have an image that comes too.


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
    """Play a game and its image, and say whether they could be compared to the end."""
    chooser = random.Random(seed)
    game = rules.start(seed)
    image = rules.start(image_seed)
    image_of_action = np.argsort(symmetry.actions)
    for _ in range(MOST_MOVES):
        sight = look(rules, game)
        if answer := difference(look(rules, image), _image_of(sight, symmetry)):
            if not rules.perfect_information:  # The deals may differ in what nobody has seen.
                return False
            _fail(game, symmetry, answer)
        if sight.returns is not None:
            break

        action = chooser.choice(sight.legal_actions)
        before = game.fork(seed)
        undrawn = game.rng.bit_generator.state
        game.play(action)
        image_action = int(image_of_action[action])
        if game.rng.bit_generator.state == undrawn:
            image.play(image_action)
            continue

        # Chance need not fall as the image of itself, so it is drawn until it does.
        expected = _image_of(look(rules, game), symmetry)
        outcomes = _outcomes(rules, image, image_action)
        match = next((each for each, seen in outcomes if seen == expected), None)
        if match is None:
            repeats = [seen == look(rules, game) for _, seen in _outcomes(rules, before, action)]
            if sum(repeats) >= LIKELY and rules.perfect_information:
                _fail(game, symmetry, "however chance falls, the position")
            return False
        image = match
    return True


def _outcomes(rules: Rules, game: Playthrough, action: int) -> Iterator[tuple[Playthrough, Sight]]:
    """Play one move in several copies, each with chance of its own."""
    for draw in range(DRAWS):
        twin = game.fork(draw)
        twin.play(action)
        yield twin, look(rules, twin)


def _fail(game: Playthrough, symmetry: Symmetry, answer: str) -> NoReturn:
    game.fail(
        f"A symmetry is wrong. When the images of these moves are played, {answer} is not the "
        f"image of what it is here. It reorders the actions as {symmetry.actions[:32].tolist()}."
    )
