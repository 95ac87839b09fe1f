import numpy as np
import pytest
import torch

from sparring_sudoku import encode
from sparring_sudoku.graph import CandidateGraph
from sparring_sudoku.network import SudokuNetwork

BANDS = [5, 3, 4, 0, 2, 1, 8, 7, 6]  # Reorders the bands, and the lines within each.
# Each acts on an array that ends in the axes (row, column, digit).
SYMMETRIES = {
    "transposed": lambda array: array.swapaxes(-3, -2),
    "rows": lambda array: array[..., BANDS, :, :],
    "columns": lambda array: array[..., BANDS, :],
    "digits": lambda array: array[..., [3, 1, 4, 0, 5, 8, 2, 6, 7]],
}


@pytest.mark.parametrize("symmetry", SYMMETRIES.values(), ids=SYMMETRIES)
def test_the_network_is_equivariant(quizzes, symmetry):
    torch.manual_seed(0)
    network = SudokuNetwork(hidden_units=8, num_layers=3)

    def logits_of(planes):
        return network(planes.reshape(2, 2, 729)).detach().numpy().reshape(2, 9, 9, 9)

    planes = encode(quizzes[:2]).reshape(2, 2, 9, 9, 9)
    logits = logits_of(planes)
    assert np.allclose(logits_of(symmetry(planes)), symmetry(logits), atol=1e-5)
    assert logits[logits > -1e8].std() > 1e-3


def test_a_grid_is_scored_alike_in_any_batch(quizzes, solutions):
    torch.manual_seed(0)
    network = SudokuNetwork(hidden_units=8, num_layers=2)
    planes = encode(np.stack([solutions[0], quizzes[0], quizzes[1]]))
    assert torch.allclose(network(planes)[2], network(planes[2:])[0], atol=1e-5)


def test_the_gradient_of_pooling_is_right(solutions):
    four_holes = solutions[:1] * (np.arange(81) > 3)
    graph = CandidateGraph.of(encode(four_holes), torch.device("cpu"))
    rows = torch.rand(4 * 9, 1, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(graph.sum_into_groups, rows)
