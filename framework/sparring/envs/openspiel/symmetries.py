"""The symmetries of some of OpenSpiel's board games, which OpenSpiel itself does not describe."""

from typing import Any

import numpy as np

from sparring.envs.openspiel.plain_view import is_compiled
from sparring.envs.spaces.native import native_of
from sparring.games.simulator import Symmetry
from sparring.specs import BehaviorSpec

# In these a move drops a piece into a column.
MIRRORED = ("connect_four",)
# In these the board is square, and each of the first actions is a cell, row by row.
SQUARE = ("tic_tac_toe", "othello")


def symmetries_of(game: Any, spec: BehaviorSpec) -> list[Symmetry]:
    """Those of a game that is listed above, if its players see planes as OpenSpiel gives them."""
    name = game.get_type().short_name
    if name not in MIRRORED + SQUARE or not is_compiled(game):
        return []
    shape = tuple(game.observation_tensor_shape())
    is_transposed = "axes" in native_of(spec)["observations"][0]
    if is_transposed or spec.observations[0].shape != shape:
        return []

    places = np.arange(np.prod(shape)).reshape(shape)
    actions = np.arange(spec.actions.choices)
    if name in MIRRORED:
        return [Symmetry(places[..., ::-1].ravel(), actions[::-1].copy())]

    turned = [np.rot90(places, turns, axes=(1, 2)) for turns in range(4)]
    images = turned[1:] + [image[..., ::-1] for image in turned]
    further_actions = actions[places[0].size :]  # Such as passing.
    return [Symmetry(image.ravel(), np.append(image[0], further_actions)) for image in images]
