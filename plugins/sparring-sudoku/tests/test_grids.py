import numpy as np

from sparring_sudoku import decode, encode
from sparring_sudoku.grids import PLACED, is_dead


def test_a_solution_has_81_digits_placed_and_648_ruled_out(quizzes, solutions):
    assert encode(solutions[0]).sum(1).tolist() == [648, 81]
    assert np.array_equal(decode(encode(quizzes)), quizzes)


def test_planes_unfold_by_row_column_and_digit():
    digits = np.zeros(81, int)
    digits[9 * 2 + 5] = 7
    placed = encode(digits).reshape(2, 9, 9, 9)[PLACED]
    assert np.argwhere(placed).tolist() == [[2, 5, 6]]


def test_a_grid_is_dead_once_a_cell_or_a_digit_has_no_place(quizzes, solutions):
    clash = np.zeros(81, int)
    clash[[0, 10]] = 4
    # The first row needs a 9 in its last cell, which stands above a 9.
    cornered = np.zeros(81, int)
    cornered[[*range(8), 17]] = range(1, 10)

    grids = encode(np.stack([clash, cornered, quizzes[0], solutions[0]]))
    assert is_dead(grids).tolist() == [True, True, False, False]
