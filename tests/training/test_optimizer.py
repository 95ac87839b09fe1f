import pytest
import torch

from sparring import fastpath
from sparring.training import Optimizer, scheduled


def test_a_linear_schedule_falls_to_its_end_and_never_rises():
    values = [scheduled("linear", 0.3, 0.1, progress) for progress in (0, 0.5, 1)]
    assert values == pytest.approx([0.3, 0.2, 0.1])
    assert scheduled("linear", 0.05, 0.1, 1) == 0.05
    assert scheduled("constant", 0.3, 0.1, 1) == 0.3


def test_the_optimizer_steps_as_torchs_adam_does_with_a_clipped_gradient():
    ours = torch.tensor([1.0, -2.0], requires_grad=True)
    theirs = torch.tensor([1.0, -2.0], requires_grad=True)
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


@pytest.mark.parametrize("max_grad_norm", [None, 1])
def test_a_step_returns_the_norm_of_the_gradient_before_clipping(max_grad_norm):
    first = torch.zeros(1, requires_grad=True)
    second = torch.zeros(1, requires_grad=True)
    optimizer = Optimizer([first, second], max_grad_norm)
    assert optimizer.step((3 * first + 4 * second).sum(), 0.1).item() == 5


@pytest.mark.parametrize("size", [2, 1024])  # The gradients are joined only in the first.
def test_the_norm_covers_every_weight(size):
    weights = [torch.zeros(size, size, requires_grad=True), torch.zeros((), requires_grad=True)]
    loss = 3 * weights[0].sum() + 4 * size * weights[1]
    assert Optimizer(weights).step(loss, 0.1).item() == pytest.approx(5 * size)


LAYOUTS = {
    "channels last": lambda tensor: tensor.contiguous(memory_format=torch.channels_last),
    "transposed": lambda tensor: tensor.mT.contiguous().mT,
    "with gaps": lambda tensor: tensor.repeat_interleave(2, dim=-1)[..., ::2],
}


@pytest.mark.parametrize("fast_path", [True, False])
@pytest.mark.parametrize("changed_later", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_weight_moves_as_under_torchs_adam_in_any_memory_layout(layout, changed_later, fast_path):
    start = torch.arange(120.0).reshape(2, 3, 4, 5).sin()
    theirs = start.clone().requires_grad_()
    reference = torch.optim.Adam([theirs], lr=0.1)
    ours = LAYOUTS[layout](start).requires_grad_()
    with fastpath.switched(fast_path):
        optimizer = Optimizer([ours])

    for _ in range(3):
        optimizer.step(ours.square().sum(), 0.1)
        reference.zero_grad()
        theirs.square().sum().backward()
        reference.step()
        if changed_later:  # As `module.to(memory_format=...)` does it.
            ours.data = ours.data.contiguous()
    torch.testing.assert_close(ours, theirs)
