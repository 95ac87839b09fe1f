import math

import numpy as np
import pytest
import torch

from sparring.envs import ActionSpec
from sparring.nn import ActionDistribution
from sparring.nn.distributions import tanh_log_derivative


def categorical(logits, mask=None, branches=None):
    nothing = torch.zeros(len(logits), 0)
    spec = ActionSpec(0, branches or logits.shape[1:])
    return ActionDistribution(spec, nothing, nothing, logits, mask)


def gaussian(mean, log_std, squash=False):
    no_logits = torch.zeros(len(mean), 0)
    return ActionDistribution(ActionSpec(mean.shape[1]), mean, log_std, no_logits, None, squash)


def test_a_masked_choice_leaves_entropy_and_gradients_finite():
    logits = torch.zeros(1, 3, requires_grad=True)
    entropy = categorical(logits, torch.tensor([[True, False, True]])).entropy()
    assert entropy.item() == pytest.approx(math.log(2))
    (gradient,) = torch.autograd.grad(entropy.sum(), logits)
    assert gradient.abs().max() < 1e-7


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
    log_prob = actions.log_prob(torch.ones(1, 1), torch.tensor([[1, 3]]))
    assert log_prob.tolist() == pytest.approx([expected])


def test_the_tanh_correction_stays_finite_where_tanh_saturates():
    assert tanh_log_derivative(torch.tensor(10.0)).item() == pytest.approx(-18.6137, abs=1e-4)


def test_a_squashed_density_integrates_to_one():
    points = torch.linspace(-0.9999, 0.9999, 20_001)[:, None]
    squashed = gaussian(torch.full_like(points, 0.3), torch.tensor([-0.5]), squash=True)
    density = squashed.log_prob(points, None).exp()
    assert torch.trapezoid(density, points[:, 0]).item() == pytest.approx(1, abs=1e-3)


def test_kl_matches_the_closed_forms():
    skewed = categorical(torch.tensor([[1.0, 3.0]]).log())
    even = categorical(torch.zeros(1, 2))
    assert skewed.kl(even).item() == pytest.approx(0.25 * math.log(0.5) + 0.75 * math.log(1.5))
    narrow = gaussian(torch.ones(1, 1), torch.zeros(1))
    wide = gaussian(torch.zeros(1, 1), torch.tensor([2.0]).log())
    assert narrow.kl(wide).item() == pytest.approx(math.log(2) + (1 + 1) / 8 - 0.5)
