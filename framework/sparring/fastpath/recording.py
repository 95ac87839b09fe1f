"""Watching which kernels some torch code runs, and judging whether they can be run again."""

import enum
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from sparring.fastpath.feeding import MakeArray, listener
from sparring.fastpath.kernel import Kernel, address

# A recording keeps every intermediate tensor. Past this, Python is not what takes the time.
MOST_BYTES = 64 * 2**20
UNREPEATABLE_TAGS = {
    torch.Tag.data_dependent_output,
    torch.Tag.dynamic_output_shape,
    torch.Tag.nondeterministic_seeded,
    torch.Tag.inplace_view,
}

aten = torch.ops.aten

# A kernel, or a function that fills a fed array anew.
Operation = Kernel | Callable[[], None]


class KernelRole(enum.Enum):
    """What a kernel means to a recording."""

    IMPORTS = enum.auto()  # Brings outside data in, as `torch.from_numpy` and `torch.tensor` do.
    VIEWS = enum.auto()  # Buffers stay where they are, so a view need not be taken again.
    COMPUTES = enum.auto()
    MUTATES = enum.auto()
    UNREPEATABLE = enum.auto()


class Recording(TorchDispatchMode):
    """Runs the code in its `with` block as usual, and notes each kernel.

    Python's numbers and branches are taken for constants. Where the code draws random numbers in
    torch, reads a tensor's value or takes data that was not `fed`, `repeatable` becomes false.
    """

    def __init__(self) -> None:
        super().__init__()
        self.operations: list[Operation] = []
        self.repeatable = True
        self._fed_addresses: set[int] = set()
        self._bytes = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping torch's compiler would import it, which takes seconds.

    def __enter__(self) -> Self:
        self._token = listener.set(self._note_fed)
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        listener.reset(self._token)
        super().__exit__(*error)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = op(*args, **kwargs)
        if self.repeatable:
            self.repeatable = self._note_kernel(op, args, kwargs, result)
        return result

    def _note_fed(self, array: np.ndarray, make: MakeArray) -> None:
        self.operations.append(lambda: np.copyto(array, make()))
        self._fed_addresses.add(array.ctypes.data)

    def _note_kernel(self, op: Any, args: Any, kwargs: dict[str, Any], result: Any) -> bool:
        """Keep the call if a replay needs it, and say whether a replay is still possible."""
        role = _role(op)
        if role is KernelRole.UNREPEATABLE:
            return False
        if role is KernelRole.IMPORTS:
            return result.numel() == 0 or result.data_ptr() in self._fed_addresses
        if role is KernelRole.VIEWS:
            # Some may copy instead, as `reshape` does.
            return not isinstance(result, Tensor) or address(result) == address(args[0])
        if role is KernelRole.MUTATES:
            self.operations.append(Kernel(op, args, kwargs, outputs=()))
            return True

        outputs = result if isinstance(result, tuple) else (result,)
        if not all(isinstance(output, Tensor) for output in outputs):
            return False
        self.operations.append(Kernel(op, args, kwargs, outputs))
        self._bytes += sum(output.nbytes for output in outputs)
        return self._bytes <= MOST_BYTES


@functools.cache
def _role(op: Any) -> KernelRole:
    if op is aten.lift_fresh.default:
        return KernelRole.IMPORTS
    if op.namespace != "aten" or UNREPEATABLE_TAGS.intersection(op.tags):
        return KernelRole.UNREPEATABLE
    if op.is_view or op is aten._unsafe_view.default:
        return KernelRole.VIEWS
    return KernelRole.MUTATES if op._schema.is_mutable else KernelRole.COMPUTES
