"""The kernel behind `torch.optim.Adam(fused=True)`, whose wrappers cost more than it does."""

import torch
from torch import Tensor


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
    """Take Adam's step number `step`, from 1, in place.

    The lists hold one tensor a parameter, and all but the parameters themselves are contiguous.
    """
    # The kernel pairs its tensors' elements by their order in memory, whatever their strides.
    contiguous = [parameter.contiguous() for parameter in parameters]
    torch._fused_adam_(
        contiguous,
        gradients,
        means,
        squares,
        [],  # The largest squares, which only AMSGrad keeps.
        [step] * len(parameters),
        lr=learning_rate,
        beta1=betas[0],
        beta2=betas[1],
        weight_decay=0.0,
        eps=epsilon,
        amsgrad=False,
        maximize=False,
    )
    for parameter, stepped in zip(parameters, contiguous, strict=True):
        if stepped is not parameter:
            parameter.copy_(stepped)
