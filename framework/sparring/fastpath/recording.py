"""Watching which kernels some torch code runs, and judging whether they can be run again."""

import enum
import functools
import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from sparring.fastpath.feeding import MakeArray, listener
from sparring.fastpath.kernel import Kernel, address, inputs_of
from sparring.fastpath.purity import PurityWatch

# A recording keeps every intermediate tensor. Past this, Python is not what takes the time.
MOST_BYTES = 64 * 2**20
UNREPEATABLE_TAGS = {
    torch.Tag.data_dependent_output,
    torch.Tag.dynamic_output_shape,
    torch.Tag.inplace_view,
}

aten = torch.ops.aten


class KernelRole(enum.Enum):
    """What a kernel means to a recording."""

    IMPORTS = enum.auto()  # Brings outside data in, as `torch.from_numpy` and `torch.tensor` do.
    VIEWS = enum.auto()  # Buffers stay where they are, so a view need not be taken again.
    COMPUTES = enum.auto()
    MUTATES = enum.auto()
    UNREPEATABLE = enum.auto()


class Recording(TorchDispatchMode):
    """Runs the code in its `with` block as usual, and notes each kernel.

    Python's numbers and branches are taken for constants, which `watch` holds the code to. It also
    gets the obstacle where the code reads a tensor's value, or takes an array that was not `fed`.
    """

    def __init__(self, watch: PurityWatch) -> None:
        super().__init__()
        self.kernels: list[Kernel] = []
        self.feeds: list[Callable[[], None]] = []  # Each fills a fed array anew.
        self.note_remainder = watch.note_remainder
        self._watch = watch
        self._fed_addresses: set[int] = set()
        self._bytes = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping torch's compiler would import it, which takes seconds.

    def __enter__(self) -> Self:
        self._token = listener.set(self)
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        listener.reset(self._token)
        super().__exit__(*error)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # What follows is not the recorded code, and tracing would slow it.
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            kwargs = kwargs or {}
            result = op._op(*args, **kwargs)
            if self._watch.obstacle:
                self.kernels.clear()  # They would keep every intermediate tensor alive.
            elif obstacle := self._note_kernel(op, args, kwargs, result):
                self._watch.refuse(obstacle)
            return result
        finally:
            sys.settrace(tracer)

    def feed(self, make: MakeArray) -> np.ndarray:
        with self._watch.feeding(make):
            array = make()
        self.feeds.append(lambda: np.copyto(array, make(), casting="no"))
        self._fed_addresses.add(array.ctypes.data)
        return array

    def _note_kernel(self, op: Any, args: Any, kwargs: dict[str, Any], result: Any) -> str | None:
        """Keep the call if a replay needs it. Return the obstacle to a replay, if it is one."""
        role = KernelRole.COMPUTES if _picks_by_integers(op, args) else _role(op)
        if role is KernelRole.VIEWS:
            # Some may copy instead, as `reshape` does.
            is_view = not isinstance(result, Tensor) or address(result) == address(args[0])
            return None if is_view else f"{op} copies a tensor"
        if role is KernelRole.IMPORTS:
            return self._note_import(result)
        if op is aten._local_scalar_dense.default:
            return "it reads a tensor's value, as `item`, `if` and checks of arguments do"
        if role is KernelRole.UNREPEATABLE:
            return f"what {op} gives cannot be replayed"
        if role is KernelRole.MUTATES:
            if isinstance(result, Tensor) and address(result) not in inputs_of(args, kwargs):
                return f"{op} both changes a tensor and makes one"
            self.kernels.append(Kernel(op, args, kwargs, (), inputs_of(args, kwargs)))
            return None

        results = result if isinstance(result, tuple) else (result,)
        outputs = tuple(output for output in results if output is not None)
        if not outputs or not all(map(_is_plain_tensor, outputs)):
            return f"{op} gives something other than dense tensors"
        inputs = inputs_of(args, kwargs)
        omits_outputs = len(outputs) < len(results)
        self.kernels.append(Kernel(op, args, kwargs, outputs, inputs, omits_outputs))
        self._bytes += sum(output.nbytes for output in outputs)
        return None if self._bytes <= MOST_BYTES else "its tensors are too large to gain from it"

    def _note_import(self, tensor: Tensor) -> str | None:
        if tensor.numel() == 0 or tensor.data_ptr() in self._fed_addresses:
            return None
        if not tensor.untyped_storage().resizable():  # It shares an array's memory.
            return "it takes a NumPy array other than through its batch"
        # A constant, such as `torch.tensor(0.0)`. The code may go on to change it in place.
        return self._note_kernel(aten.clone.default, (tensor.clone(),), {}, tensor)


def _picks_by_integers(op: Any, args: Any) -> bool:
    """Only with a mask does the shape of `values[indices]` depend on a tensor's values."""
    if op is not aten.index.Tensor:
        return False
    return all(index is None or index.dtype in (torch.int64, torch.int32) for index in args[1])


def _is_plain_tensor(value: object) -> bool:
    return type(value) is Tensor and value.layout == torch.strided


@functools.cache
def _role(op: Any) -> KernelRole:
    if op is aten.lift_fresh.default:
        return KernelRole.IMPORTS
    # A whole LSTM hands its backward pass a workspace that only it can read.
    if op.namespace != "aten" or op is aten.mkldnn_rnn_layer.default:
        return KernelRole.UNREPEATABLE
    if UNREPEATABLE_TAGS.intersection(op.tags):
        return KernelRole.UNREPEATABLE
    if op.is_view or op in (aten._unsafe_view.default, aten.unsafe_split.Tensor):
        return KernelRole.VIEWS
    return KernelRole.MUTATES if op._schema.is_mutable else KernelRole.COMPUTES
