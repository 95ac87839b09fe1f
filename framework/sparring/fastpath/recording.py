"""Records the kernels that some torch code runs, so that they can be run again without Python's modules or autograd.

It is to a CPU what a CUDA graph is to a GPU: the same kernels on the same buffers, and so the same results to the bit.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

# A recording keeps every intermediate tensor. With more than this, Python's overhead is not what takes the time.
MOST_BYTES = 64 * 2**20
# Buffers from this size on are reused once they are dead, which keeps them in the processor's cache.
SHARED_FROM_BYTES = 32 * 2**10
UNREPEATABLE = {
    torch.Tag.data_dependent_output,
    torch.Tag.dynamic_output_shape,
    torch.Tag.nondeterministic_seeded,
}

aten = torch.ops.aten
FILLS = {
    aten.ones_like.default,
    aten.zeros_like.default,
    aten.new_zeros.default,
    aten.new_empty.default,
}
ARITHMETIC = {aten.add, aten.sub, aten.mul, aten.div}
# torch.NAME takes these tensors in the kernel's order, and is quicker to call than torch.ops.aten.NAME.
DIRECT = ARITHMETIC | {
    aten.neg,
    aten.exp,
    aten.tanh,
    aten.where,
    aten.mm,
    aten.bmm,
    aten.addmm,
    aten.baddbmm,
}
_recording: ContextVar["Recording | None"] = ContextVar("recording", default=None)


def fed(make: Callable[[], np.ndarray]) -> np.ndarray:
    """`make()`, for data that enters from NumPy. A recording makes it again, into the same array, at each replay."""
    array = make()
    if (recording := _recording.get()) is not None:
        recording.steps.append(lambda: np.copyto(array, make()))
        recording.fed.add(array.ctypes.data)
    return array


class Kernel(NamedTuple):
    op: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: tuple[Tensor, ...]  # Empty if it works in place.


class Recording(TorchDispatchMode):
    """Runs the code in its `with` block as usual. Python numbers and branches are taken for constants."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Kernel | Callable[[], Any]] = []
        self.fed: set[int] = set()  # Addresses.
        self.repeatable = True
        self._bytes = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping torch's compiler would import it, which takes seconds.

    def __enter__(self) -> "Recording":
        self._token = _recording.set(self)
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        _recording.reset(self._token)
        super().__exit__(*error)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        role = _role(op)
        if role == "enters":
            self.repeatable &= not result.numel() or result.data_ptr() in self.fed
        elif role == "unrepeatable":
            self.repeatable = False
        elif role == "views":  # Some may copy instead, as `reshape` does.
            self.repeatable &= not isinstance(result, Tensor) or _address(result) == _address(
                args[0]
            )
        elif self.repeatable:
            outputs = (
                () if role == "mutates" else result if isinstance(result, tuple) else (result,)
            )
            self.steps.append(Kernel(op, args, kwargs or {}, outputs))
            self.repeatable = all(isinstance(output, Tensor) for output in outputs)
            if self.repeatable:
                self._bytes += sum(output.nbytes for output in outputs)
                self.repeatable = self._bytes <= MOST_BYTES
        return result

    def calls(self, result: Tensor) -> list[Callable[[], Any]]:
        """What to call, in order and without gradients, to compute `result` anew."""
        steps = _without_constants(self.steps)
        moved = _shared_buffers(
            [step for step in steps if isinstance(step, Kernel)], keep=_address(result)
        )
        return [_bind(step, moved) if isinstance(step, Kernel) else step for step in steps]


@functools.cache
def _role(op: Any) -> str:
    if op is aten.lift_fresh.default:  # torch.from_numpy and torch.tensor.
        return "enters"
    if (
        op.namespace != "aten"
        or UNREPEATABLE.intersection(op.tags)
        or torch.Tag.inplace_view in op.tags
    ):
        return "unrepeatable"
    if (
        op.is_view or op is aten._unsafe_view.default
    ):  # The buffers stay where they are, so a view holds for good.
        return "views"
    return "mutates" if op._schema.is_mutable else "computes"


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _inputs(kernel: Kernel) -> Iterator[Tensor]:
    for argument in (*kernel.args, *kernel.kwargs.values()):
        yield from (
            each
            for each in (argument if type(argument) is list else [argument])
            if isinstance(each, Tensor)
        )


def _without_constants(steps: list[Any]) -> list[Any]:
    """Drop what only fills a tensor that nothing changes, and what is computed from such tensors alone."""
    in_place = [step for step in steps if isinstance(step, Kernel) and not step.outputs]
    changed = {_address(tensor) for kernel in in_place for tensor in _inputs(kernel)}
    constant: set[int] = set()
    kept = []
    for step in steps:
        outputs = set(map(_address, step.outputs)) if isinstance(step, Kernel) else set()
        if (
            outputs
            and not outputs & changed
            and (step.op in FILLS or constant >= set(map(_address, _inputs(step))))
        ):
            constant |= outputs
        else:
            kept.append(step)
    return kept


def _shared_buffers(kernels: list[Kernel], keep: int) -> dict[int, torch.UntypedStorage]:
    """For each large output, by its address, the storage that it is written to instead."""
    last_read = {
        _address(tensor): index
        for index, kernel in enumerate(kernels)
        for tensor in _inputs(kernel)
    }
    moved: dict[int, torch.UntypedStorage] = {}
    free: dict[int, list[torch.UntypedStorage]] = defaultdict(list)  # By size.
    for index, kernel in enumerate(kernels):
        large = [
            each
            for each in kernel.outputs
            if each.nbytes >= SHARED_FROM_BYTES and _address(each) != keep
        ]
        inputs = list(_inputs(kernel))
        dying = {
            place: each
            for each in inputs
            if (place := _address(each)) in moved and last_read[place] == index
        }
        for output in large:
            own = output.untyped_storage()
            # An elementwise kernel may write over an input that has its output's layout, and is read only once.
            alike = [place for place, each in dying.items() if _layout(each) == _layout(output)]
            if (
                alike
                and torch.Tag.pointwise in kernel.op.tags
                and [*map(_address, inputs)].count(alike[0]) == 1
            ):
                moved[own.data_ptr()] = moved[alike[0]]
                del dying[alike[0]]
            else:
                moved[own.data_ptr()] = free[own.nbytes()].pop() if free[own.nbytes()] else own
        for place in dying:
            free[moved[place].nbytes()].append(moved[place])
    return moved


def _layout(tensor: Tensor) -> tuple[Any, ...]:
    return (
        tensor.dtype,
        tensor.shape,
        tensor.stride(),
        tensor.storage_offset(),
        tensor.untyped_storage().nbytes(),
    )


def _bind(kernel: Kernel, moved: dict[int, torch.UntypedStorage]) -> Callable[[], Any]:
    def relocated(value: Any) -> Any:
        if type(value) is list:
            return [relocated(each) for each in value]
        if isinstance(value, Tensor) and (storage := moved.get(_address(value))) is not None:
            return value.new_empty(0).set_(
                storage, value.storage_offset(), value.shape, value.stride()
            )
        return value

    op = kernel.op
    args = relocated(list(kernel.args))
    outputs = relocated(list(kernel.outputs))
    kwargs = {name: relocated(value) for name, value in kernel.kwargs.items()}
    if not outputs:
        return functools.partial(op, *args, **kwargs)
    if op is aten.relu.default:  # Its own `out` form allocates and copies.
        op = aten.clamp_min.default
        args = [*args, 0]
    if (
        op.overloadpacket in ARITHMETIC
        and not isinstance(args[1], Tensor)
        and outputs[0].dtype == torch.float32
    ):
        number = torch.tensor(
            args[1], dtype=torch.float32
        )  # A Python number would be converted at every call.
        args[1] = (
            number if len(args) == 2 and not kwargs and args[0].dtype == torch.float32 else args[1]
        )
    if (
        op.overloadpacket in DIRECT
        and not kwargs
        and all(isinstance(argument, Tensor) for argument in args)
    ):
        return functools.partial(getattr(torch, op.overloadpacket.__name__), *args, out=outputs[0])
    if (writing := _out_form(op)) is not None:
        return functools.partial(
            writing[0], *args, **kwargs, **dict(zip(writing[1], outputs, strict=True))
        )
    if len(outputs) == 1:
        return lambda: outputs[0].copy_(op(*args, **kwargs))
    return lambda: torch._foreach_copy_(outputs, op(*args, **kwargs))


@functools.cache
def _out_form(op: Any) -> tuple[Any, list[str]] | None:
    """The overload that writes into given tensors, and the names of those."""
    wanted = [(argument.name, str(argument.type)) for argument in op._schema.arguments]
    for name in op.overloadpacket.overloads():
        form = getattr(op.overloadpacket, name)
        outputs = [argument.name for argument in form._schema.arguments if argument.is_out]
        if (
            outputs
            and [(each.name, str(each.type)) for each in form._schema.arguments if not each.is_out]
            == wanted
        ):
            return form._op, outputs
    return None
