"""A device named `fake`, whose tensors lie on the CPU but mix with no others. It counts transfers.

Importing this changes torch for the whole process, so only `on_fake_device.py` does.
"""

from collections import Counter

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend(rename="fake")
DEVICE = torch.device("fake", 0)
aten = torch.ops.aten
transfers = Counter()


class FakeTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=DEVICE, **layout
        )
        tensor.held = values
        return tensor

    def __deepcopy__(self, memo):
        copy = FakeTensor(self.held.clone()).requires_grad_(self.requires_grad)
        copy._is_param = getattr(self, "_is_param", False)
        return memo.setdefault(id(self), copy)

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        if op is aten._thnn_fused_lstm_cell.default:
            return _lstm_cell(*args)
        kwargs = kwargs or {}
        is_to_cpu = kwargs.get("device") is not None and kwargs["device"].type == "cpu"
        if op is aten.copy_.default and type(args[0]) is not type(args[1]):
            transfers["up" if isinstance(args[0], cls) else "down"] += 1
        elif op is aten._local_scalar_dense.default or is_to_cpu:
            transfers["down"] += 1
        elif any(type(each) is torch.Tensor and each.dim() for each in tree_leaves((args, kwargs))):
            raise RuntimeError(f"{op} got tensors on the CPU and on the device.")

        plain_args, plain_kwargs = tree_map(_on_cpu, (args, kwargs))
        result = op(*plain_args, **plain_kwargs)
        if is_to_cpu or result is None:
            return result
        result = tree_map(lambda each: cls(each) if torch.is_tensor(each) else each, result)
        return return_and_correct_aliasing(op, args, kwargs, result)


def _on_cpu(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.held if isinstance(value, FakeTensor) else value


def _factory(op):
    def make(*args, **kwargs):
        return FakeTensor(op(*args, **tree_map(_on_cpu, kwargs)))

    return make


def _copy_from(source, target, non_blocking=False):
    transfers["up"] += 1
    target.held.copy_(source)
    return target


def _lstm_cell(from_input, from_hidden, cell, input_bias, hidden_bias):
    """torch expects this kernel of every device but the CPU."""
    enter, keep, new, show = (from_input + from_hidden + input_bias + hidden_bias).chunk(4, 1)
    cell = keep.sigmoid() * cell + enter.sigmoid() * new.tanh()
    return show.sigmoid() * cell.tanh(), cell, cell


library = torch.library.Library("aten", "IMPL")
for factory in (aten.empty.memory_format, aten.empty_strided.default, aten.arange.default):
    library.impl(factory, _factory(factory), "PrivateUse1")
library.impl("_copy_from", _copy_from, "PrivateUse1")
library.impl("_thnn_fused_lstm_cell", _lstm_cell, "AutogradPrivateUse1")
