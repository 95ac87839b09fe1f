"""Letting a replay's kernels reuse dead buffers, which keeps them in the processor's cache."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from sparring.fastpath.kernel import Kernel, address

SHARED_FROM_BYTES = 32 * 2**10  # Smaller outputs keep their own buffers.


def share_buffers(kernels: list[Kernel], keep: set[int]) -> dict[int, UntypedStorage]:
    """For each large output, by its address, the storage that it is written to instead.

    The outputs at the addresses `keep` are read after the last kernel, so they stay where they are.
    """
    last_reader = {}
    for index, kernel in enumerate(kernels):
        for place in kernel.inputs:
            last_reader[place] = index

    homes: dict[int, UntypedStorage] = {}
    free: dict[int, list[UntypedStorage]] = defaultdict(list)  # By size in bytes.
    for index, kernel in enumerate(kernels):
        dying = {
            place: tensors[0]
            for place, tensors in kernel.inputs.items()
            if place in homes and last_reader[place] == index
        }
        for output in kernel.outputs:
            if output.nbytes < SHARED_FROM_BYTES or address(output) in keep:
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
    return alike[0] if len(kernel.inputs[alike[0]]) == 1 else None


def _layout(tensor: Tensor) -> tuple[Any, ...]:
    size = tensor.untyped_storage().nbytes()
    return tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset(), size
