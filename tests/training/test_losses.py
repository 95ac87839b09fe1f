import numpy as np
import pytest
import torch

from sparring.training import (
    clipped_policy_loss,
    explained_variance,
    move_toward,
    standardized,
    value_loss,
)


def test_clipping_limits_gains_but_not_losses():
    ratio = torch.tensor([2.0, 2.0, 0.5, 0.5])
    advantage = torch.tensor([1.0, -1.0, 1.0, -1.0])
    loss = clipped_policy_loss(ratio.log(), torch.zeros(4), advantage, epsilon=0.2)
    assert loss.tolist() == pytest.approx([-1.2, 2, -0.5, 0.8])


def test_values_and_targets_may_not_broadcast():
    values = torch.arange(4.0)
    assert value_loss({"a": values}, {"a": values}).tolist() == [0] * 4
    with pytest.raises(ValueError, match=r"\[4, 1\]"):
        value_loss({"a": values[:, None]}, {"a": values})


def test_a_single_advantage_is_standardised_without_nan():
    assert standardized(np.float32([3]), np.array([0])).tolist() == [0]


def test_a_target_moves_by_its_rate():
    target = torch.nn.Linear(1, 1, bias=False)
    source = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.constant_(target.weight, 1)
    torch.nn.init.constant_(source.weight, 5)
    move_toward(target.parameters(), source.parameters(), 0.25)
    assert target.weight.item() == 2


@pytest.mark.parametrize(
    ("values", "returns", "explained"),
    [
        ([5, 9], [0, 4], 1),  # An offset does not count.
        ([1, 3], [0, 4], 1 - 1 / 4),
        ([7, 7], [0, 4], 0),
        ([4, 0], [0, 4], -1),  # It would be -3.
        ([1, 3], [2, 2], 0),
    ],
)
def test_explained_variance_compares_the_errors_with_the_returns(values, returns, explained):
    values = {"a": np.array([*values, 100])}
    returns = {"a": np.array([*returns, -100])}
    assert explained_variance(values, returns, rows=np.arange(2)) == explained
