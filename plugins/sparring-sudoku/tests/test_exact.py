import numpy as np

from sparring_sudoku.exact import solutions_of
from sparring_sudoku.grids import is_solved


def count_solutions(grid):
    """Count the solutions of a [9, 9] grid, by a method that shares nothing with the generator."""
    options = {}
    for row, column in np.argwhere(grid == 0).tolist():
        box = grid[row // 3 * 3 :, column // 3 * 3 :][:3, :3]
        taken = {*grid[row].tolist(), *grid[:, column].tolist(), *box.flat}
        options[row, column] = set(range(1, 10)) - taken
    if not options:
        return 1

    cell = min(options, key=lambda cell: len(options[cell]))
    total = 0
    for digit in options[cell]:
        grid[cell] = digit
        total += count_solutions(grid)
    grid[cell] = 0
    return total


def test_a_generated_puzzle_has_one_solution(quizzes, solutions):
    assert is_solved(solutions).all()
    assert ((quizzes == 0) | (quizzes == solutions)).all()
    for puzzle in quizzes[:3]:
        assert count_solutions(puzzle.reshape(9, 9).copy()) == 1


def test_a_generated_puzzle_needs_every_clue(quizzes):
    puzzle = quizzes[0]
    for clue in np.flatnonzero(puzzle):
        fewer = puzzle.copy()
        fewer[clue] = 0
        found = np.array(solutions_of(fewer))
        assert len(np.unique(found, axis=0)) == 2
        assert is_solved(found).all()
        assert (found == fewer)[:, fewer > 0].all()
