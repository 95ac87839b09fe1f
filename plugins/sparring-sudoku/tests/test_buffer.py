import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from sparring_sudoku import RefinementBuffer, encode


@pytest.fixture
def five(quizzes, solutions):
    """A data set of five puzzles."""
    grids = torch.from_numpy(encode(quizzes[:5])).float()
    truths = torch.from_numpy(encode(solutions[:5])).float()
    return TensorDataset(grids, truths)


def order(drawn):
    return [grid.numpy().tobytes() for grid, _ in drawn]


def test_the_order_follows_its_own_seed_and_not_the_global_ones(five):
    def drawn(seed, other_seed):
        torch.manual_seed(other_seed)
        np.random.seed(other_seed)
        buffer = RefinementBuffer(five, prop_new=0.5, seed=seed)
        buffer.append(*five.tensors)
        return order(buffer)

    assert drawn(1, 0) == drawn(1, 5) != drawn(2, 0)


def test_each_pass_gives_every_puzzle_once_also_after_one_left_early(five):
    buffer = RefinementBuffer(five)
    next(iter(buffer))
    assert sorted(order(buffer)) == sorted(order(buffer)) == sorted(order(five))


def test_append_wipes_wrong_bits_keeps_right_ones_and_leaves_the_callers_tensors(five):
    grid, solution = five[0]
    right = (solution - grid)[1].argmax()
    wrong = (1 - solution)[1].argmax()
    attempt = grid.clone()
    attempt[1, right] = 0.9
    attempt[1, wrong] = 1.0
    given = attempt[None].clone().requires_grad_()
    buffer = RefinementBuffer(five, prop_new=0)
    buffer.append(given, solution[None])
    queued, _ = next(iter(buffer))
    assert torch.equal(given[0], attempt)
    assert not queued.requires_grad
    assert (queued - grid).nonzero().tolist() == [[1, right]]


def test_a_finished_grid_is_dropped(five):
    buffer = RefinementBuffer(five)
    _, truths = five.tensors
    buffer.append(truths, truths)
    assert buffer.queued == 0


def test_the_capacity_is_hard(five):
    buffer = RefinementBuffer(five, capacity=50)
    for _ in range(100):
        buffer.append(*five.tensors)
    assert buffer.queued == 50


def test_nothing_fresh_comes_while_the_queue_is_above_its_target(five):
    buffer = RefinementBuffer(five, prop_new=1, target_size=3)
    buffer.append(*five.tensors)
    buffer.take(4)
    assert buffer.queued == 3
    assert buffer.epochs == 2 / 5


def test_fresh_puzzles_come_with_probability_prop_new(five):
    buffer = RefinementBuffer(five, prop_new=0.25, target_size=1000)
    for _ in range(200):
        buffer.append(*five.tensors)
    buffer.take(1000)
    assert buffer.epochs * 5 == pytest.approx(250, abs=40)


@pytest.mark.parametrize("learner", [torch.clone, torch.zeros_like])
def test_a_learner_that_gets_nowhere_sees_a_grid_once_for_each_hole(five, quizzes, learner):
    buffer = RefinementBuffer(five)
    seen = 0
    for grid, solution in buffer:
        buffer.append(learner(grid), solution)
        seen += 1
    assert seen == (quizzes[:5] == 0).sum()


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_workers_share_out_the_puzzles(five):
    loader = DataLoader(RefinementBuffer(five), batch_size=None, num_workers=2)
    assert sorted(order(loader)) == sorted(order(five))


def test_a_wrong_shape_is_refused(five):
    with pytest.raises(ValueError, match=r"\[2, 729\], and this is \[3, 81\]"):
        RefinementBuffer(five).append(torch.zeros(3, 81), torch.zeros(3, 81))
