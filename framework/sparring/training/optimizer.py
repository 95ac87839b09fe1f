"""Adam, and the schedules that drive it."""

from collections.abc import Iterable

import torch
from torch import Tensor

from sparring.specs import State
from sparring.training.ranks import ALONE, Ranks


def scheduled(schedule: str, start: float, end: float, progress: float) -> float:
    """`start` throughout, or falling linearly to `end` as `progress` goes from 0 to 1. It never rises."""
    return start if schedule == "constant" else start + (min(start, end) - start) * progress


class Optimizer:
    """Fused Adam, with an optional limit on the gradient's norm.

    It is given the learning rate at each step and does not save it, so a changed config takes effect on resume.
    Unlike torch.optim's classes it does not import torch's compiler, which takes two seconds.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        max_grad_norm: float | None = None,
        momentum: float = 0.9,
        ranks: Ranks = ALONE,
    ) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.max_grad_norm = max_grad_norm
        self.momentum = momentum
        self.ranks = ranks
        self._state = {
            "means": [torch.zeros_like(parameter) for parameter in self.parameters],
            "squares": [torch.zeros_like(parameter) for parameter in self.parameters],
            "steps": [torch.zeros((), device=self.parameters[0].device)],
        }

    def step(self, loss: Tensor | Iterable[Tensor], learning_rate: float) -> None:
        """Descend `loss`. Only this optimiser's parameters are differentiated, and no `.grad` is touched.

        Several losses are summed. Given by a generator, each is differentiated before the next is computed.
        """
        gradients: list[Tensor] = []
        for part in [loss] if isinstance(loss, Tensor) else loss:
            found = torch.autograd.grad(
                part, self.parameters, allow_unused=True, materialize_grads=True
            )
            gradients = [
                each.contiguous()
                for each in (map(torch.add, gradients, found) if gradients else found)
            ]
        self.ranks.average(gradients)
        if self.max_grad_norm is not None:
            norm = torch.stack([gradient.norm() for gradient in gradients]).norm()
            shrink = (self.max_grad_norm / (norm + 1e-6)).clamp(max=1)
            gradients = [gradient * shrink for gradient in gradients]
        with torch.no_grad():
            # The kernel behind torch.optim.Adam(fused=True). On a small network, its wrappers cost more than it does.
            torch._fused_adam_(
                self.parameters,
                gradients,
                self._state["means"],
                self._state["squares"],
                [],
                [self._state["steps"][0].add_(1)] * len(gradients),
                lr=learning_rate,
                beta1=self.momentum,
                beta2=0.999,
                weight_decay=0.0,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )

    def state_dict(self) -> State:
        return dict(self._state)

    def load_state_dict(self, state: State) -> None:
        for name, tensors in self._state.items():
            for tensor, saved in zip(tensors, state[name], strict=True):
                tensor.copy_(saved)
