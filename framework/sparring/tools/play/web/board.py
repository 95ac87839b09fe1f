"""A seat's board on the page: its cells, which way up they go, and the clicks for each move."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from sparring.tools.play.web.clicks import LEAST_AGREEMENT, Clicks, clicks_by_change, fixed_cells
from sparring.tools.play.web.pieces import NOTHING, Pieces, learn_pieces
from sparring.tools.play.web.samples import Sample, sample_moves
from sparring.tools.play.web.scene import Scene

LEAST_PICTURES = 4


@attrs.frozen(eq=False)
class Board:
    """What holds for all positions of a game, from one seat.

    Attributes:
        pieces: How the cells are drawn.
        fixed: The cells of each action, if they never change.
        order: `[rows, columns]` as on the page, with the number that each cell has in the grid.
        fits_picture: Whether the game's own picture shows the same cells in that order.
    """

    pieces: Pieces
    fixed: np.ndarray | None
    order: np.ndarray
    fits_picture: bool

    def draw(self, planes: np.ndarray) -> dict[str, Any]:
        """The board for the page."""
        cells = self.pieces.draw(planes)
        return {
            "columns": self.order.shape[1],
            "cells": [cells[cell] for cell in self.order.flat],
            "seats_have_colours": any(owner is not None for owner in self.pieces.owners),
            "fits_picture": self.fits_picture,
        }

    def clicks(self, scene: Scene, planes: np.ndarray, action: int) -> Clicks:
        """Those for a legal move, with the cells numbered as on the page."""
        clicks = []
        if self.fixed is not None:
            clicks = self.fixed[action : action + 1].tolist()
        elif (after := scene.planes_after(action)) is not None:
            clicks = clicks_by_change(self.pieces, scene.seat, planes, after)
        places = self.order.argsort(axis=None)
        return [places[cells].tolist() for cells in clicks]


def learn_board(scene: Scene) -> Board | None:
    """Play at random in the scene's env, and find the board, if the game has one."""
    samples = sample_moves(scene)
    pieces = learn_pieces(samples, len(scene.env.roles))
    if pieces is None:
        return None
    fixed = fixed_cells(samples, pieces, scene.seat, scene.spec.actions.choices)
    shape = samples[0].before.shape[1:]
    grid = np.arange(shape[0] * shape[1]).reshape(shape)

    order = _order_in_picture(samples, pieces, grid)
    if order is not None:
        return Board(pieces, fixed, order, fits_picture=True)
    if fixed is not None and fixed.shape[1] > 1:  # The actions are the columns or the rows.
        grid = _upright(samples, pieces, fixed.T)
    return Board(pieces, fixed, grid, fits_picture=False)


def _upright(samples: Sequence[Sample], pieces: Pieces, grid: np.ndarray) -> np.ndarray:
    """Where pieces are dropped into columns, the fullest row is the bottom."""
    filled = sum(pieces.kinds(sample.after)[grid] != NOTHING for sample in samples)
    by_row = np.sum(filled, axis=1)
    return grid[::-1] if by_row[0] > by_row[-1] else grid


def _order_in_picture(
    samples: Sequence[Sample], pieces: Pieces, grid: np.ndarray
) -> np.ndarray | None:
    """The turn or mirror image of the grid in which each move repaints a cell that it changes."""
    moves = []
    for sample in samples:
        changed = pieces.changed(sample.before, sample.after)
        if sample.repainted is not None and changed.any():
            moves.append((sample.repainted, changed))
    if len(moves) < LEAST_PICTURES:
        return None

    def agreement(order: np.ndarray) -> float:
        hits = [changed[order.flat[_most_repainted(pixels, order)]] for pixels, changed in moves]
        return float(np.mean(hits))

    orders = [np.rot90(each, turns) for each in (grid, grid.T) for turns in range(4)]
    best = max(orders, key=agreement)
    return best if agreement(best) >= LEAST_AGREEMENT else None


def _most_repainted(pixels: np.ndarray, order: np.ndarray) -> int:
    """The place of that cell, if the picture is cut evenly into cells."""
    rows, columns = order.shape
    height, width = pixels.shape
    y, x = pixels.nonzero()
    places = y * rows // height * columns + x * columns // width
    return int(np.bincount(places, minlength=1).argmax())
