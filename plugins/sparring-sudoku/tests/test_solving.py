import numpy as np
import pytest
import torch

from sparring_sudoku import encode
from sparring_sudoku.grids import PLACED, undecided
from sparring_sudoku.solving import Trust, solve

TRUST = Trust(place_above=0.99, rule_out_below=0.001)


def believer(digits):
    """A network that is all but certain of these digits."""
    logits = 9.0 * encode(digits)[PLACED].reshape(81, 9)

    def network(planes):
        return torch.from_numpy(np.where(undecided(planes), logits, -1e9))

    return network


@pytest.mark.parametrize("search", [False, True])
def test_the_network_alone_decides_the_moves(solutions, search):
    empty = np.zeros((1, 81), np.uint8)
    (found,) = solve(believer(solutions[0]), empty, TRUST, search)
    assert np.array_equal(found, solutions[0])


def test_only_search_recovers_from_a_network_that_is_sure_and_wrong(solutions):
    solution = solutions[0]
    puzzle = solution * (np.arange(81) % 4 > 0)
    wrong = believer(solution % 9 + 1)
    assert np.array_equal(list(solve(wrong, puzzle[None], TRUST, search=False)), [puzzle])
    assert np.array_equal(list(solve(wrong, puzzle[None], TRUST, search=True)), [solution])


def test_a_puzzle_without_a_solution_comes_back_as_it_is_and_in_order(quizzes, solutions):
    impossible = np.zeros(81, np.uint8)
    impossible[[*range(8), 17]] = range(1, 10)
    puzzles = np.stack([quizzes[0], impossible, solutions[1]])
    found = solve(believer(solutions[0]), puzzles, TRUST, search=True)
    assert np.array_equal(list(found), [solutions[0], impossible, solutions[1]])
