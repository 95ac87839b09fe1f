import pytest
import torch

from sparring.nn import HeadShape
from sparring.testing import check_head
from sparring_chess.heads import FromTo


@pytest.mark.parametrize("head", ["from_to", "move_classes"])
def test_each_head_keeps_its_contract(head):
    check_head(head)


def test_a_pairs_score_depends_on_its_two_squares_alone():
    squares = torch.randn(1, 64, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    head = FromTo(None, HeadShape(["move"], input_size=64 * 4, output_size=64 * 64))
    scores = head(squares.flatten(1))["move"]
    scores[0, 12 * 64 + 28].backward()
    has_gradient = squares.grad[0].any(1)
    assert has_gradient.nonzero().flatten().tolist() == [12, 28]
