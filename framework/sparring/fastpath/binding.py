"""Turning a recorded kernel into the cheapest call that runs it again."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from sparring.fastpath.buffers import relocated
from sparring.fastpath.kernel import Kernel
from sparring.fastpath.scheduling import PRODUCTS

aten = torch.ops.aten
ARITHMETIC = {aten.add, aten.sub, aten.mul, aten.div}
# Their `out` forms may resize the output, as for a loss's rows before they are averaged.
UNSAFE_OUT_FORMS = {aten.mse_loss, aten.smooth_l1_loss, aten.huber_loss, aten.soft_margin_loss}
UNSAFE_OUT_FORMS |= {aten.binary_cross_entropy, aten.native_batch_norm}
# For these, torch.NAME takes the kernel's arguments, and is quicker than torch.ops.aten.NAME.
DIRECT = ARITHMETIC | PRODUCTS | {aten.neg, aten.exp, aten.tanh, aten.where}


def bind(kernel: Kernel, homes: dict[int, UntypedStorage]) -> Callable[[], Any]:
    """The cheapest call that runs the kernel and leaves its results in its output buffers."""
    op = kernel.op
    args = list(kernel.args)
    kwargs = kernel.kwargs
    if not homes.keys().isdisjoint(kernel.inputs):
        args = relocated(args, homes)
        kwargs = {name: relocated(value, homes) for name, value in kwargs.items()}
    outputs = relocated(list(kernel.outputs), homes)
    if not outputs:
        return functools.partial(op._op, *args, **kwargs)
    if kernel.omits_outputs:
        return lambda: _copy_given(outputs, op._op(*args, **kwargs))

    if (source := _copied_input(op, args, outputs[0])) is not None:
        return functools.partial(outputs[0].copy_, source)
    if op is aten.relu.default:  # Its own `out` form allocates and copies.
        op = aten.clamp_min.default
        args = [*args, 0]
    if op.overloadpacket in ARITHMETIC and not kwargs and _is_float32_and_number(args, outputs[0]):
        # A Python number would be converted at every call.
        args[1] = torch.tensor(args[1], dtype=torch.float32)

    only_tensors = not kwargs and all(isinstance(argument, Tensor) for argument in args)
    if op.overloadpacket in DIRECT and only_tensors:
        function = getattr(torch, op.overloadpacket.__name__)
        return functools.partial(function, *args, out=outputs[0])
    if out_form := _out_form(op):
        function, names = out_form
        return functools.partial(
            function, *args, **kwargs, **dict(zip(names, outputs, strict=True))
        )
    if len(outputs) == 1:
        return lambda: outputs[0].copy_(op._op(*args, **kwargs))
    return lambda: _copy_given(outputs, op._op(*args, **kwargs))


def _copied_input(op: Any, args: list[Any], output: Tensor) -> Tensor | None:
    """If the kernel comes to a copy, as a sum of one term does, a view of what it copies."""
    if op is aten.clone.default:
        return args[0].detach()
    if op in (aten.cat.default, aten.stack.default) and len(args[0]) == 1:
        source = args[0][0]
    elif op is aten.sum.dim_IntList and args[0].numel() == output.numel():
        source = args[0]
    else:
        return None
    return source.detach().view(output.shape)


def _copy_given(outputs: list[Tensor], results: Sequence[Tensor | None]) -> None:
    torch._foreach_copy_(outputs, [result for result in results if result is not None])


def _is_float32_and_number(args: list[Any], output: Tensor) -> bool:
    if len(args) != 2 or isinstance(args[1], Tensor):
        return False
    return output.dtype == torch.float32 and args[0].dtype == torch.float32


@functools.cache
def _out_form(op: Any) -> tuple[Any, list[str]] | None:
    """The overload of `op` that writes into given tensors, and the names of those arguments."""
    if op.overloadpacket in UNSAFE_OUT_FORMS:
        return None
    for name in op.overloadpacket.overloads():
        form = getattr(op.overloadpacket, name)
        out_names = [argument.name for argument in form._schema.arguments if argument.is_out]
        # A generated form only calls the plain one, and copies its results.
        is_written = torch.Tag.generated not in form.tags
        if out_names and is_written and _input_signature(form) == _input_signature(op):
            return form._op, out_names
    return None


def _input_signature(op: Any) -> list[tuple[str, str]]:
    return [(each.name, str(each.type)) for each in op._schema.arguments if not each.is_out]
