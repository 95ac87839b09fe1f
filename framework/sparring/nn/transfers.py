"""Moving several arrays to a device, or several tensors back, in one transfer.

Each transfer waits for the device, which takes longer than copying a few rows does.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

ALIGNMENT = 8  # Bytes. A view of wider numbers must start at a multiple of their size.


def upload(arrays: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    """The arrays as tensors on the device."""
    tensors = [torch.from_numpy(array) for array in arrays]
    if device.type == "cpu":
        return tensors
    return _unpacked(_packed(tensors).to(device), tensors)


def download(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    """The tensors, which are all on one device, as arrays."""
    if not tensors[0].is_cpu:
        tensors = _unpacked(_packed(tensors).cpu(), tensors)
    return [tensor.numpy() for tensor in tensors]


def _packed(tensors: Sequence[Tensor]) -> Tensor:
    """The bytes of all, one after another."""
    parts = []
    for tensor in tensors:
        if tensor.numel():
            # A column of a wider tensor may count as contiguous, and still have its stride.
            flat = tensor.flatten().clone(memory_format=torch.contiguous_format)
            parts.append(flat.view(torch.uint8))
        if padding := -tensor.nbytes % ALIGNMENT:
            parts.append(tensor.new_zeros(padding, dtype=torch.uint8))
    return torch.cat(parts) if parts else tensors[0].new_zeros(0, dtype=torch.uint8)


def _unpacked(packed: Tensor, models: Sequence[Tensor]) -> list[Tensor]:
    """Views of `packed`, with the shapes and dtypes of what was packed."""
    tensors = []
    start = 0
    for model in models:
        own_bytes = packed[start : start + model.nbytes]
        tensors.append(own_bytes.view(model.dtype).view(model.shape))
        start += math.ceil(model.nbytes / ALIGNMENT) * ALIGNMENT
    return tensors
