"""Which cells a person clicks for a move. Cells are numbered in the grid's order of reading."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from sparring.tools.play.web.pieces import NOTHING, Pieces
from sparring.tools.play.web.samples import Sample

# One entry for each click, with the cells that it may be on. It is empty for a move without clicks.
Clicks: TypeAlias = list[list[int]]

EXTRA_ACTIONS = 3  # Such as passing, after those that are cells.
LEAST_AGREEMENT = 0.9


def fixed_cells(
    samples: Sequence[Sample], pieces: Pieces, seat: int, actions: int
) -> np.ndarray | None:
    """`[actions, cells of each]`, if an action stands for a heap, a cell, a column or a row."""
    if (heaps := _emptied_cells(samples, pieces, seat, actions)) is not None:
        return heaps
    rows, columns = samples[0].before.shape[1:]
    grid = np.arange(rows * columns).reshape(rows, columns)
    numberings = [grid.reshape(-1, 1), grid.T.reshape(-1, 1), grid.T, grid]

    def agreement(cells: np.ndarray) -> float:
        hits = [
            pieces.changed(sample.before, sample.after)[cells[sample.action]].any()
            for sample in samples
            if sample.mover == seat and sample.action < len(cells)
        ]
        return float(np.mean(hits)) if hits else 0.0

    fitting = [cells for cells in numberings if 0 <= actions - len(cells) <= EXTRA_ACTIONS]
    best = max(fitting, key=agreement, default=None)
    return best if best is not None and agreement(best) >= LEAST_AGREEMENT else None


def _emptied_cells(
    samples: Sequence[Sample], pieces: Pieces, seat: int, actions: int
) -> np.ndarray | None:
    """`[actions, 1]`, if each action always takes from a heap of its own."""
    if pieces.counter is None:
        return None
    shrinks = np.ones((actions, samples[0].before[0].size), bool)
    for sample in samples:
        if sample.mover == seat:
            shrinks[sample.action] &= (sample.after < sample.before)[pieces.counter].ravel()
    cells = shrinks.argmax(1)
    is_clear = (shrinks.sum(1) == 1).all() and len(set(cells)) == actions
    return cells[:, None] if is_clear else None


def clicks_by_change(pieces: Pieces, seat: int, before: np.ndarray, after: np.ndarray) -> Clicks:
    """The cell on which a move puts a piece, after the one from which it takes it."""
    changed = pieces.changed(before, after)
    if changed.sum() == 1:
        return [np.flatnonzero(changed).tolist()]

    old, new = pieces.kinds(before), pieces.kinds(after)
    own = [kind for kind, owner in enumerate(pieces.owners) if owner == seat]
    own = own or list(range(len(pieces.marks)))
    left = np.flatnonzero(np.isin(old, own) & ~np.isin(new, own)).tolist()
    reached = np.isin(new, own) & ~np.isin(old, own)
    if reached.sum() > 1:  # The others were turned over.
        reached &= old == NOTHING
    if reached.sum() != 1 or len(left) > 1:
        return []
    target = np.flatnonzero(reached).tolist()
    return [left, target] if left else [target]
