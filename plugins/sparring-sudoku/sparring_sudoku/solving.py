"""Solving by repeating the network. It makes every move; the rules serve only to reject grids."""

from collections.abc import Generator, Iterator

import attrs
import numpy as np
import torch

from sparring_sudoku.grids import PLACED, RULED_OUT, decode, encode, is_dead, is_solved, undecided
from sparring_sudoku.network import SudokuNetwork

BATCH = 64
MOST_GRIDS = 50_000  # That the search looks at for one puzzle.


@attrs.frozen
class Trust:
    """How sure the network must be for its word to be taken."""

    place_above: float
    rule_out_below: float

    def apply(self, planes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """New planes, with all that the network is sure of."""
        cells = planes.reshape(-1, 2, 81, 9).copy()
        open_ = undecided(planes)
        cells[:, RULED_OUT] |= open_ & (probabilities < self.rule_out_below)
        cells[:, PLACED] |= open_ & (probabilities > self.place_above)
        cells[:, RULED_OUT] |= cells[:, PLACED].any(-1, keepdims=True) & ~cells[:, PLACED]
        return cells.reshape(planes.shape)


def probabilities_of(planes: np.ndarray, logits: torch.Tensor) -> np.ndarray:
    """[grids, 81, 9], and 0 for what is decided."""
    return logits.detach().double().softmax(-1).cpu().numpy() * undecided(planes)


def place_surest(planes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """New planes, with the likeliest digit of each grid placed, if it has a hole."""
    flat = probabilities.reshape(-1, 729)
    surest = (np.arange(729) == flat.argmax(1)[:, None]) & (flat > 0)
    return Trust(0.5, 0).apply(planes, surest.reshape(-1, 81, 9))


def solve(
    network: SudokuNetwork, puzzles: np.ndarray, trust: Trust, search: bool
) -> Iterator[np.ndarray]:
    """For each puzzle in order, a solution that has been checked, or else the puzzle itself."""
    for start in range(0, len(puzzles), BATCH):
        part = puzzles[start : start + BATCH]
        with torch.inference_mode():
            found = decode((_backtrack if search else _commit)(network, encode(part), trust))
        yield from np.where(is_solved(found)[:, None], found, part)


def _commit(network: SudokuNetwork, planes: np.ndarray, trust: Trust) -> np.ndarray:
    """Place one digit at a time, and undo nothing. An unsure digit waits until nothing more can be ruled out."""
    while len(active := np.flatnonzero(undecided(planes).any((1, 2)))):
        before = planes[active]
        probabilities = probabilities_of(before, network(before))
        after = Trust(1, trust.rule_out_below).apply(before, probabilities)
        ready = (probabilities.max((1, 2)) > trust.place_above) | (after == before).all((1, 2))
        after[ready] = place_surest(after[ready], probabilities[ready])
        if not (probabilities.sum((1, 2)) > 0).all():  # Not a number, which would never end.
            break
        planes[active] = after
    return planes


def _backtrack(network: SudokuNetwork, planes: np.ndarray, trust: Trust) -> np.ndarray:
    """Run a search for each puzzle, side by side, so that the network sees batches."""
    searches = [_search(grid, trust) for grid in planes]
    asked = {index: next(search) for index, search in enumerate(searches)}
    for _ in range(MOST_GRIDS):
        if not asked:
            break
        indices = list(asked)
        grids = np.stack(list(asked.values()))
        alive = ~is_dead(grids)
        holes = undecided(grids).sum((1, 2)) > 0
        probabilities = np.zeros((len(grids), 81, 9))
        if (alive & holes).any():
            probabilities[alive] = probabilities_of(grids[alive], network(grids[alive]))
        asked = {}
        for row, index in enumerate(indices):
            if alive[row] and not holes[row]:
                planes[index] = grids[row]
            elif len(following := searches[index].send(probabilities[row] if alive[row] else None)):
                asked[index] = following
    return planes


def _search(puzzle: np.ndarray, trust: Trust) -> Generator[np.ndarray, np.ndarray | None, None]:
    """Yields grids, depth first, and is sent their probabilities, or None for a dead one. Ends with an empty array.

    Only guesses are taken back. If that fails, the network was sure and wrong, so it starts again with less trust.
    With none, every move is a guess, and no solution can be missed.
    """
    for level in (
        trust,
        Trust(1 - (1 - trust.place_above) ** 2, trust.rule_out_below**2),
        Trust(1, 0),
    ):
        stack = [puzzle[None]]
        while stack:
            grid = stack.pop()
            if (probabilities := (yield grid[0])) is None:
                continue
            following = level.apply(grid, probabilities)
            if np.array_equal(following, grid):
                following = place_surest(grid, probabilities)
                other = grid.copy()
                other[0, RULED_OUT, probabilities.argmax()] = True
                stack.append(other)
            stack.append(following)
    yield puzzle[:0]
