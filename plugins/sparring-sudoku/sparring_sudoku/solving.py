"""Solving by asking the network again and again. It makes every move; the rules only reject grids.

Throughout this module, planes are booleans `[grids, 2, 729]` and probabilities `[grids, 81, 9]`.
"""

from collections.abc import Generator, Iterator

import attrs
import numpy as np
import torch

from sparring_sudoku.grids import PLACED, RULED_OUT, decode, encode, is_dead, is_solved, undecided
from sparring_sudoku.network import SudokuNetwork

INFERENCE_BATCH_SIZE = 64
MAX_SEARCHED_GRIDS = 50_000  # For each puzzle.


@attrs.frozen
class Trust:
    """How sure the network must be for its word to be taken.

    Attributes:
        place_above: The probability above which a digit is placed.
        rule_out_below: The probability below which a digit is ruled out.
    """

    place_above: float
    rule_out_below: float

    def apply(self, planes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return new planes, to which all that the network is sure of has been added."""
        cells = planes.reshape(-1, 2, 81, 9).copy()
        is_undecided = undecided(planes)
        cells[:, RULED_OUT] |= is_undecided & (probabilities < self.rule_out_below)
        cells[:, PLACED] |= is_undecided & (probabilities > self.place_above)

        # A placed digit rules out the other digits of its cell.
        is_filled = cells[:, PLACED].any(-1, keepdims=True)
        cells[:, RULED_OUT] |= is_filled & ~cells[:, PLACED]
        return cells.reshape(planes.shape)

    def stricter(self) -> "Trust":
        """Return the trust that tolerates only the square of this one's chances of a mistake."""
        return Trust(1 - (1 - self.place_above) ** 2, self.rule_out_below**2)


NO_TRUST = Trust(place_above=1, rule_out_below=0)


def probabilities_of(planes: np.ndarray, logits: torch.Tensor) -> np.ndarray:
    """Turn the network's logits into probabilities, which are 0 for all that is decided."""
    return logits.detach().double().softmax(-1).cpu().numpy() * undecided(planes)


def place_surest(planes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return new planes, in which each grid that has a hole has its likeliest digit placed."""
    by_candidate = probabilities.reshape(-1, 729)
    is_surest = np.arange(729) == by_candidate.argmax(1)[:, None]
    is_surest &= by_candidate > 0
    # Treat the surest digit as certain, and rule nothing out for being unlikely.
    return Trust(place_above=0.5, rule_out_below=0).apply(planes, is_surest.reshape(-1, 81, 9))


def solve(
    network: SudokuNetwork, puzzles: np.ndarray, trust: Trust, search: bool
) -> Iterator[np.ndarray]:
    """Solve puzzles with the network.

    Args:
        network: Scores the candidates.
        puzzles: Digits `[puzzles, 81]`, with 0 for a hole.
        trust: How sure the network must be for a digit to be placed or ruled out.
        search: Whether to backtrack at a dead end. Otherwise no move is ever undone.

    Yields:
        For each puzzle in order, `[81]` digits: a solution that has been checked, or else the
        puzzle itself.
    """
    solve_batch = _solve_by_backtracking if search else _solve_greedily
    for start in range(0, len(puzzles), INFERENCE_BATCH_SIZE):
        batch = puzzles[start : start + INFERENCE_BATCH_SIZE]
        with torch.inference_mode():
            attempts = decode(solve_batch(network, encode(batch), trust))
        yield from np.where(is_solved(attempts)[:, None], attempts, batch)


def _solve_greedily(network: SudokuNetwork, planes: np.ndarray, trust: Trust) -> np.ndarray:
    """Fill `planes` in place, one digit at a time, and undo nothing."""
    only_rule_out = Trust(place_above=1, rule_out_below=trust.rule_out_below)
    while True:
        unfinished = np.flatnonzero(undecided(planes).any((1, 2)))
        if len(unfinished) == 0:
            return planes

        before = planes[unfinished]
        probabilities = probabilities_of(before, network(before))
        # A network that gives NaN would keep this loop going for ever.
        if not (probabilities.sum((1, 2)) > 0).all():
            return planes

        # A digit of which the network is unsure waits until nothing more can be ruled out.
        after = only_rule_out.apply(before, probabilities)
        is_sure = probabilities.max((1, 2)) > trust.place_above
        is_stuck = (after == before).all((1, 2))
        should_place = is_sure | is_stuck
        after[should_place] = place_surest(after[should_place], probabilities[should_place])
        planes[unfinished] = after


def _solve_by_backtracking(network: SudokuNetwork, planes: np.ndarray, trust: Trust) -> np.ndarray:
    """Replace each grid of `planes` for which a search finds a solution.

    The searches run side by side, so that the network sees batches.
    """
    searches = [_search(puzzle, trust) for puzzle in planes]
    # The grid that each running search waits to have scored, by the index of its puzzle.
    pending = {index: next(search) for index, search in enumerate(searches)}
    for _ in range(MAX_SEARCHED_GRIDS):
        if not pending:
            break

        grids = np.stack(list(pending.values()))
        is_alive = ~is_dead(grids)
        has_holes = undecided(grids).sum((1, 2)) > 0
        probabilities = np.zeros((len(grids), 81, 9))
        if (is_alive & has_holes).any():
            probabilities[is_alive] = probabilities_of(grids[is_alive], network(grids[is_alive]))

        for row, index in enumerate(list(pending)):
            if is_alive[row] and not has_holes[row]:
                planes[index] = grids[row]
                del pending[index]
                continue
            answer = probabilities[row] if is_alive[row] else None
            try:
                pending[index] = searches[index].send(answer)
            except StopIteration:
                del pending[index]
    return planes


def _search(puzzle: np.ndarray, trust: Trust) -> Generator[np.ndarray, np.ndarray | None, None]:
    """Yield the grids `[2, 729]` of a depth-first search for one puzzle's solution.

    The caller answers each grid by sending its probabilities `[81, 9]`, or None if it is dead.

    Only guesses are taken back. If that finds nothing, the network was sure and wrong, so the
    search starts again with less trust. With none, every move is a guess and no solution is missed.
    """
    for level in (trust, trust.stricter(), NO_TRUST):
        stack = [puzzle[None]]  # Each entry is a batch of one grid.
        while stack:
            grid = stack.pop()
            probabilities = yield grid[0]
            if probabilities is None:
                continue

            advanced = level.apply(grid, probabilities)
            if np.array_equal(advanced, grid):
                # Guess the surest digit, and keep the grid that rules it out for later.
                advanced = place_surest(grid, probabilities)
                alternative = grid.copy()
                alternative[0, RULED_OUT, probabilities.argmax()] = True
                stack.append(alternative)
            stack.append(advanced)
