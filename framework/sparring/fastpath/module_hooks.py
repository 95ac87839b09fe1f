"""Finding the hooks on a network. torch has no public way to ask."""

from torch import nn


def has_hooks(network: nn.Module) -> bool:
    """Whether someone's Python runs beside the modules' own, which a fast path would leave out."""
    return any(
        module._forward_pre_hooks
        or module._forward_hooks
        or module._backward_pre_hooks
        or module._backward_hooks
        for module in network.modules()
    )
