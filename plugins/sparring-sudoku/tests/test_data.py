import pytest

from sparring.errors import InputError
from sparring_sudoku import Puzzles, decode, encode
from sparring_sudoku.data import split_puzzles
from sparring_sudoku.settings import SudokuSettings


def test_max_holes_reveals_true_cells(quizzes, solutions):
    grid, solution = Puzzles(quizzes, solutions, max_holes=10)[3]
    assert (decode(grid) == 0).sum() == 10
    assert (encode(quizzes[3]) <= grid).all()
    assert (grid <= solution).all()


def test_random_fill_adds_a_copy_with_that_share_of_the_missing_bits(quizzes, solutions):
    puzzles = Puzzles(quizzes, solutions, random_fill=0.5)
    plain, solution = puzzles[0]
    filled, _ = puzzles[12]
    assert len(puzzles) == 24
    assert (plain <= filled).all()
    assert (filled <= solution).all()
    assert filled[solution & ~plain].mean() == pytest.approx(0.5, abs=0.07)


def test_a_repeated_puzzle_is_on_one_side_only_and_gets_its_solution(file, quiz_lines, solutions):
    file.write_text("\n".join(quiz_lines * 3))
    split = split_puzzles(SudokuSettings(puzzles=file, test_size=4))
    assert len(split.train) == 8
    assert len(split.test) == 4
    found = split.train.solutions.tolist() + split.test.solutions.tolist()
    assert sorted(found) == sorted(solutions.tolist())

    with pytest.raises(InputError, match="12 distinct puzzles"):
        split_puzzles(SudokuSettings(puzzles=file, test_size=12))
