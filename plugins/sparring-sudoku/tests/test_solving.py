import numpy as np
import pytest
import torch

from sparring_sudoku import encode
from sparring_sudoku.exact import solutions_of
from sparring_sudoku.grids import is_dead, is_solved, undecided
from sparring_sudoku.network import Graph, SudokuNetwork, _Sum
from sparring_sudoku.solving import Trust, solve

TRUST = Trust(0.99, 0.001)
BANDS = [5, 3, 4, 0, 2, 1, 8, 7, 6]  # Reorders the bands, and the lines within each.


def count_plainly(grid):
    """The number of solutions, by a method that shares nothing with the generator's."""
    options = {}
    for row, column in np.argwhere(grid == 0).tolist():
        box = grid[row // 3 * 3 :, column // 3 * 3 :][:3, :3]
        options[row, column] = set(range(1, 10)) - {
            *grid[row].tolist(),
            *grid[:, column].tolist(),
            *box.flat,
        }
    if not options:
        return 1
    cell = min(options, key=lambda cell: len(options[cell]))
    total = 0
    for digit in options[cell]:
        grid[cell] = digit
        total += count_plainly(grid)
    grid[cell] = 0
    return total


def test_a_generated_puzzle_has_one_solution_and_needs_every_clue(pairs):
    assert is_solved(pairs[1]).all() and ((pairs[0] == 0) | (pairs[0] == pairs[1])).all()
    assert [count_plainly(puzzle.reshape(9, 9).copy()) for puzzle in pairs[0][:3]] == [1, 1, 1]
    for clue in np.flatnonzero(puzzle := pairs[0][0]):
        found = np.array(solutions_of(fewer := puzzle * (np.arange(81) != clue)))
        assert (
            len(np.unique(found, axis=0)) == 2
            and is_solved(found).all()
            and (found == fewer)[:, fewer > 0].all()
        )


@pytest.mark.parametrize(
    "symmetry",
    [
        lambda x: x.swapaxes(-3, -2),
        lambda x: x[..., BANDS, :, :],
        lambda x: x[..., BANDS, :],
        lambda x: x[..., [3, 1, 4, 0, 5, 8, 2, 6, 7]],
    ],
    ids=["transposed", "rows", "columns", "digits"],
)
def test_the_network_is_equivariant(pairs, symmetry):
    torch.manual_seed(0)
    network = SudokuNetwork(8, 3)
    planes = encode(pairs[0][:2])
    plain = network(planes).detach().numpy().reshape(2, 9, 9, 9)
    moved = network(symmetry(planes.reshape(2, 2, 9, 9, 9)).reshape(2, 2, 729)).detach().numpy()
    assert np.allclose(moved.reshape(2, 9, 9, 9), symmetry(plain), atol=1e-5)
    assert plain[plain > -1e8].std() > 1e-3


def test_a_grid_is_scored_alike_in_any_batch(pairs):
    torch.manual_seed(0)
    network = SudokuNetwork(8, 2)
    planes = encode(np.stack([pairs[1][0], *pairs[0][:2]]))
    assert torch.allclose(network(planes)[2], network(planes[2:])[0], atol=1e-5)


def test_the_gradient_of_pooling_is_right(pairs):
    graph = Graph.of(encode(pairs[1][:1] * (np.arange(81) > 3)), torch.device("cpu"))
    rows = torch.rand(4 * 9, 1, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda rows: _Sum.apply(rows, graph.to_groups, graph.to_candidates), rows
    )


def test_a_grid_is_dead_once_a_cell_or_a_digit_has_no_place(pairs):
    clash, cornered = np.zeros((2, 81), int)
    clash[[0, 10]] = 4
    cornered[[*range(8), 17]] = range(
        1, 10
    )  # The first row needs a 9 in its last cell, which stands above a 9.
    assert is_dead(encode(np.stack([clash, cornered, pairs[0][0], pairs[1][0]]))).tolist() == [
        True,
        True,
        False,
        False,
    ]


def believer(digits):
    """A network that is all but certain of these digits."""
    return lambda planes: torch.from_numpy(
        np.where(undecided(planes), 9.0 * encode(digits)[1].reshape(81, 9), -1e9)
    )


@pytest.mark.parametrize("search", [False, True])
def test_the_network_alone_decides_the_moves(pairs, search):
    (found,) = solve(believer(pairs[1][0]), np.zeros((1, 81), np.uint8), TRUST, search)
    assert np.array_equal(found, pairs[1][0])


def test_only_search_recovers_from_a_network_that_is_sure_and_wrong(pairs):
    solution = pairs[1][0]
    puzzle = solution * (np.arange(81) % 4 > 0)
    wrong = believer(solution % 9 + 1)
    assert np.array_equal(list(solve(wrong, puzzle[None], TRUST, search=False)), [puzzle])
    assert np.array_equal(list(solve(wrong, puzzle[None], TRUST, search=True)), [solution])


def test_a_puzzle_without_a_solution_comes_back_as_it_is_and_in_order(pairs):
    impossible = np.zeros(81, np.uint8)
    impossible[[*range(8), 17]] = range(1, 10)
    found = solve(
        believer(pairs[1][0]), np.stack([pairs[0][0], impossible, pairs[1][1]]), TRUST, search=True
    )
    assert np.array_equal(list(found), [pairs[1][0], impossible, pairs[1][1]])
