"""Adam, and the schedules that drive it."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from sparring import fastpath
from sparring.specs import State
from sparring.training.ranks import ALONE, Ranks

SQUARES_DECAY = 0.999  # Adam's second beta.
EPSILON = 1e-8
# Up to this many weights, copying the gradients together costs less than a kernel for each.
MOST_JOINED_WEIGHTS = 2**18


def scheduled(schedule: str, start: float, end: float, progress: float) -> float:
    """A setting's present value under its schedule.

    Args:
        schedule: `constant` or `linear`.
        start: The value at the start of the run.
        end: The value that a linear schedule falls to. If it is above `start`, nothing changes.
        progress: How much of the run is done, from 0 to 1.

    Returns:
        A value between `start` and `end`.
    """
    if schedule == "constant":
        return start
    return start + (min(start, end) - start) * progress


def adam_step(
    parameters: list[Tensor],
    gradients: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    step: Tensor,
    *,
    learning_rate: float,
    betas: tuple[float, float],
    epsilon: float,
) -> None:
    """Adam's update (Kingma and Ba, 2015), in place. The fast path has a fused form of it."""
    # The moving averages start at zero, and these undo that bias.
    mean_correction = 1 - betas[0] ** step.item()
    square_correction = 1 - betas[1] ** step.item()
    for index, gradient in enumerate(gradients):
        mean = means[index].lerp_(gradient, 1 - betas[0])
        square = squares[index].lerp_(gradient.square(), 1 - betas[1])
        deviation = square.sqrt() / math.sqrt(square_correction) + epsilon
        parameters[index].addcdiv_(mean, deviation, value=-learning_rate / mean_correction)


class Optimizer:
    """Adam, with an optional limit on the gradient's norm.

    It is given the learning rate at each step and does not save it, so a changed config takes
    effect on resume. Unlike the classes of `torch.optim`, it does not import torch's compiler,
    which takes two seconds.

    Args:
        parameters: The weights to train, in any memory layout. Those that need no gradient are
            left out.
        max_grad_norm: The gradient of all weights together is scaled down to this norm.
        momentum: Adam's first beta.
        ranks: The processes over which gradients are averaged, under `torchrun`.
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
        self._weight_count = sum(parameter.numel() for parameter in self.parameters)
        # Unlike `zeros_like`, this is contiguous for any parameter, as the fused step needs.
        self._state = {
            "means": [parameter.new_zeros(parameter.shape) for parameter in self.parameters],
            "squares": [parameter.new_zeros(parameter.shape) for parameter in self.parameters],
            "steps": [torch.zeros((), device=self.parameters[0].device)],
        }
        fast_path = fastpath.load()
        self._adam_step = fast_path.adam_step if fast_path else adam_step

    def step(self, loss: Tensor | Iterable[Tensor], learning_rate: float) -> Tensor:
        """Take one step down the gradient of `loss`.

        Only this optimizer's parameters are differentiated, and no `.grad` is touched.

        Args:
            loss: A scalar, or several to be summed. Where a generator gives them, each is
                differentiated before the next is computed, which saves memory.
            learning_rate: The length of this step.

        Returns:
            The norm of the gradient of all weights together, before any clipping, as a scalar.
        """
        gradients = self._gradients([loss] if isinstance(loss, Tensor) else loss)
        self.ranks.average(gradients)
        norm = self._norm(gradients)
        if self.max_grad_norm is not None:
            shrink = (self.max_grad_norm / (norm + 1e-6)).clamp(max=1)
            gradients = [gradient * shrink for gradient in gradients]
        with torch.no_grad():
            step = self._state["steps"][0].add_(1)
            self._adam_step(
                self.parameters,
                gradients,
                self._state["means"],
                self._state["squares"],
                step,
                learning_rate=learning_rate,
                betas=(self.momentum, SQUARES_DECAY),
                epsilon=EPSILON,
            )
        return norm

    def state_dict(self) -> State:
        """The moving averages and the step count, for a checkpoint."""
        return dict(self._state)

    def load_state_dict(self, state: State) -> None:
        """Go on from a saved state.

        Args:
            state: What `state_dict` gave, for parameters of the same shapes.
        """
        for name, tensors in self._state.items():
            for tensor, saved in zip(tensors, state[name], strict=True):
                tensor.copy_(saved)

    def _norm(self, gradients: list[Tensor]) -> Tensor:
        # The two sums round differently. A clipped step depends on that, so it always takes the
        # second, which is how torch's `clip_grad_norm_` sums.
        if self.max_grad_norm is None and self._weight_count <= MOST_JOINED_WEIGHTS:
            return torch.cat([gradient.view(-1) for gradient in gradients]).norm()
        return torch.stack([gradient.norm() for gradient in gradients]).norm()

    def _gradients(self, losses: Iterable[Tensor]) -> list[Tensor]:
        total: list[Tensor] = []
        for loss in losses:
            gradients = torch.autograd.grad(
                loss, self.parameters, allow_unused=True, materialize_grads=True
            )
            if total:
                gradients = tuple(map(torch.add, total, gradients))
            # The fused step reads a gradient in the order of its memory.
            total = [gradient.contiguous() for gradient in gradients]
        return total
