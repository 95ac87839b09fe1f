"""One recorded call of a torch kernel."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Kernel(NamedTuple):
    op: Any  # An overload in `torch.ops.aten`.
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: tuple[Tensor, ...]  # Empty if it works in place.
    inputs: dict[int, list[Tensor]]  # The tensors among the arguments, by their addresses.
    omits_outputs: bool = (
        False  # Whether `op` also returns None, for a gradient that is not needed.
    )


def inputs_of(args: Sequence[Any], kwargs: dict[str, Any]) -> dict[int, list[Tensor]]:
    """The tensors among a kernel's arguments, those in lists included, by their addresses."""
    inputs: dict[int, list[Tensor]] = {}
    for argument in (*args, *kwargs.values()):
        for value in argument if type(argument) is list else (argument,):
            if isinstance(value, Tensor):
                inputs.setdefault(address(value), []).append(value)
    return inputs


def changes_inputs(kernel: Kernel) -> bool:
    """Whether it works in place. Batch norm updates its statistics, though no schema says so."""
    return not kernel.outputs or kernel.op.overloadpacket is torch.ops.aten.native_batch_norm


def draws_at_random(kernel: Kernel) -> bool:
    """Whether it moves torch's generator on."""
    return torch.Tag.nondeterministic_seeded in kernel.op.tags


def address(tensor: Tensor) -> int:
    """Where the tensor's storage lies. A view has the address of its base."""
    return tensor.untyped_storage().data_ptr()
