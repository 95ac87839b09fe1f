"""Trying each private part on a problem with a known answer, before a run depends on it."""

import numpy as np
import torch
from torch import Tensor, nn

from sparring.fastpath.feeding import fed
from sparring.fastpath.fused_adam import adam_step
from sparring.fastpath.module_hooks import has_hooks
from sparring.fastpath.replaying import record


def check_this_torch() -> None:
    """Raise an error if a private part is missing, or gives a wrong answer."""
    # The caller may be in a mode without gradients.
    with torch.inference_mode(False), torch.enable_grad():
        _check_hooks()
        _check_adam()
        _check_replay()


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise RuntimeError(fault)


def _tensor(value: float) -> Tensor:
    return torch.tensor([value], dtype=torch.float32, device="cpu")


def _check_hooks() -> None:
    module = nn.Identity()
    _require(not has_hooks(module), "a hook is found where there is none")
    module.register_forward_hook(lambda *_: None)
    _require(has_hooks(module), "a hook is not found")


def _check_adam() -> None:
    """Adam's first step is as long as the learning rate, whatever the gradient's size."""
    weight = _tensor(1)
    adam_step(
        [weight],
        gradients=[_tensor(3)],
        means=[_tensor(0)],
        squares=[_tensor(0)],
        step=_tensor(1),
        learning_rate=0.25,
        betas=(0.9, 0.999),
        epsilon=1e-8,
    )
    _require(abs(weight.item() - 0.75) < 1e-4, "the fused Adam step is wrong")


def _check_replay() -> None:
    """The gradient of 2 relu(w x) by w is 2 x. The recording sees x = 3, and the replay x = 5."""
    weight = _tensor(1).requires_grad_()
    inputs = [3]

    def gradient() -> tuple[Tensor, ...]:
        x = torch.from_numpy(fed(lambda: np.array(inputs, np.float32)))
        loss = (torch.relu(weight * x) * 2).sum()
        return torch.autograd.grad(loss, weight)

    recorded = record(gradient)
    if recorded.replay is None:
        raise RuntimeError(f"a gradient step cannot be recorded, as {recorded.obstacle}")
    inputs[0] = 5
    recorded.replay()
    _require(recorded.results[0].item() == 2 * 5, "a replayed gradient is wrong")
