import math

import numpy as np
import pytest
import torch

from sparring.envs import ActionSpec
from sparring.nn import ActionDistribution
from sparring.nn.distributions import tanh_log_derivative
from sparring.training import (
    Optimizer,
    clipped_policy_loss,
    move_toward,
    scheduled,
    standardized,
    value_loss,
)


def categorical(logits, mask=None, branches=None):
    nothing = torch.zeros(len(logits), 0)
    return ActionDistribution(
        ActionSpec(0, branches or logits.shape[1:]), nothing, nothing, logits, mask
    )


def gaussian(mean, log_std, squash=False):
    return ActionDistribution(
        ActionSpec(mean.shape[1]), mean, log_std, torch.zeros(len(mean), 0), None, squash
    )


def test_a_masked_choice_leaves_entropy_and_gradients_finite():
    logits = torch.zeros(1, 3, requires_grad=True)
    entropy = categorical(logits, torch.tensor([[True, False, True]])).entropy()
    assert entropy.item() == pytest.approx(math.log(2))
    assert torch.autograd.grad(entropy.sum(), logits)[0].abs().max() < 1e-7


def test_draws_follow_the_probabilities_and_never_break_the_mask():
    logits = torch.tensor([1.0, 3.0, 1e6, 1.0, 1.0]).log().expand(100_000, 5)
    mask = torch.tensor([True, True, False, True, True]).expand(100_000, 5)
    _, drawn = categorical(logits, mask, branches=(3, 2)).sample(np.random.default_rng(0))
    assert drawn[:, 0].max() == 1
    assert drawn.float().mean(0).tolist() == pytest.approx([0.75, 0.5], abs=0.005)


def test_the_log_probability_of_a_hybrid_action_is_the_sum_of_its_parts():
    actions = ActionDistribution(
        ActionSpec(1, (2, 4)), torch.zeros(1, 1), torch.zeros(1), torch.zeros(1, 6), None
    )
    expected = -0.5 - 0.5 * math.log(2 * math.pi) + math.log(1 / 2) + math.log(1 / 4)
    assert actions.log_prob(torch.ones(1, 1), torch.tensor([[1, 3]])).tolist() == pytest.approx(
        [expected]
    )


def test_the_tanh_correction_stays_finite_where_tanh_saturates():
    assert tanh_log_derivative(torch.tensor(10.0)).item() == pytest.approx(-18.6137, abs=1e-4)


def test_a_squashed_density_integrates_to_one():
    points = torch.linspace(-0.9999, 0.9999, 20_001)[:, None]
    density = (
        gaussian(torch.full_like(points, 0.3), torch.tensor([-0.5]), squash=True)
        .log_prob(points, None)
        .exp()
    )
    assert torch.trapezoid(density, points[:, 0]).item() == pytest.approx(1, abs=1e-3)


def test_kl_matches_the_closed_forms():
    skewed = categorical(torch.tensor([[1.0, 3.0]]).log())
    even = categorical(torch.zeros(1, 2))
    assert skewed.kl(even).item() == pytest.approx(0.25 * math.log(0.5) + 0.75 * math.log(1.5))
    narrow = gaussian(torch.ones(1, 1), torch.zeros(1))
    wide = gaussian(torch.zeros(1, 1), torch.tensor([2.0]).log())
    assert narrow.kl(wide).item() == pytest.approx(math.log(2) + (1 + 1) / 8 - 0.5)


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


def test_a_linear_schedule_falls_to_its_end_and_never_rises():
    assert [scheduled("linear", 0.3, 0.1, progress) for progress in (0, 0.5, 1)] == pytest.approx(
        [0.3, 0.2, 0.1]
    )
    assert scheduled("linear", 0.05, 0.1, 1) == 0.05
    assert scheduled("constant", 0.3, 0.1, 1) == 0.3


def test_a_target_moves_by_its_rate():
    target = torch.nn.Linear(1, 1, bias=False)
    source = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.constant_(target.weight, 1), torch.nn.init.constant_(source.weight, 5)
    move_toward(target.parameters(), source.parameters(), 0.25)
    assert target.weight.item() == 2


def test_the_optimizer_steps_as_torchs_adam_does_with_a_clipped_gradient():
    ours, theirs = (torch.tensor([1.0, -2.0], requires_grad=True) for _ in range(2))
    optimizer = Optimizer([ours], max_grad_norm=3)
    reference = torch.optim.Adam([theirs], lr=0.5)
    for _ in range(5):
        optimizer.step(ours.square().sum(), 0.5)
        reference.zero_grad()
        theirs.square().sum().backward()
        torch.nn.utils.clip_grad_norm_([theirs], 3)
        reference.step()
    assert ours.tolist() == pytest.approx(theirs.tolist(), abs=1e-5)


def test_a_loaded_optimizer_uses_the_new_learning_rate():
    weight = torch.zeros(1, requires_grad=True)
    first = Optimizer([weight])
    second = Optimizer([weight])
    first.step(weight.sum(), 0.1)
    second.load_state_dict(first.state_dict())
    second.step(weight.sum(), 0.001)
    assert weight.item() == pytest.approx(-0.101)
