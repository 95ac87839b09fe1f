"""Letting a replay's kernels reuse dead buffers, which keeps them in the processor's cache."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from sparring.fastpath.kernel import Kernel, address

SHARED_FROM_BYTES = 32 * 2**10  # Smaller outputs keep their own buffers.


def share_buffers(kernels: list[Kernel], keep: int) -> dict[int, UntypedStorage]:
    """For each large output, by its address, the storage that it is written to instead.

    The output at the address `keep` is read after the last kernel, so it stays where it is.
    """
    last_reader = {}
    for index, kernel in enumerate(kernels):
        for tensor in kernel.inputs():
            last_reader[address(tensor)] = index

    homes: dict[int, UntypedStorage] = {}
    free: dict[int, list[UntypedStorage]] = defaultdict(list)  # By size in bytes.
    for index, kernel in enumerate(kernels):
        inputs = {address(tensor): tensor for tensor in kernel.inputs()}
        dying = {
            place: tensor
            for place, tensor in inputs.items()
            if place in homes and last_reader[place] == index
        }
        for output in kernel.outputs:
            if output.nbytes < SHARED_FROM_BYTES or address(output) == keep:
                continue
            own = output.untyped_storage()
            overwritten = _input_to_overwrite(kernel, output, dying)
            if overwritten is not None:
                homes[address(output)] = homes[overwritten]
                del dying[overwritten]
            elif free[own.nbytes()]:
                homes[address(output)] = free[own.nbytes()].pop()
            else:
                homes[address(output)] = own
        for place in dying:
            free[homes[place].nbytes()].append(homes[place])
    return homes


def relocated(value: Any, homes: dict[int, UntypedStorage]) -> Any:
    """A kernel's argument or output, with each tensor in the storage that `homes` gives it."""
    if type(value) is list:
        return [relocated(item, homes) for item in value]
    if not isinstance(value, Tensor) or address(value) not in homes:
        return value
    storage = homes[address(value)]
    return value.new_empty(0).set_(storage, value.storage_offset(), value.shape, value.stride())


def _input_to_overwrite(kernel: Kernel, output: Tensor, dying: dict[int, Tensor]) -> int | None:
    """An elementwise kernel may write over an input of its output's layout that it reads once."""
    if torch.Tag.pointwise not in kernel.op.tags:
        return None
    alike = [place for place, tensor in dying.items() if _layout(tensor) == _layout(output)]
    if not alike:
        return None
    reads = sum(address(tensor) == alike[0] for tensor in kernel.inputs())
    return alike[0] if reads == 1 else None


def _layout(tensor: Tensor) -> tuple[Any, ...]:
    size = tensor.untyped_storage().nbytes()
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset(), size
