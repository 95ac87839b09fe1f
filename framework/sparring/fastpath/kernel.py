"""One recorded call of a torch kernel."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from torch import Tensor


class Kernel(NamedTuple):
    op: Any  # An overload in `torch.ops.aten`.
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: tuple[Tensor, ...]  # Empty if it works in place.

    def inputs(self) -> Iterator[Tensor]:
        """The tensors among the arguments, those in lists included."""
        for argument in (*self.args, *self.kwargs.values()):
            values = argument if type(argument) is list else [argument]
            yield from (value for value in values if isinstance(value, Tensor))


def address(tensor: Tensor) -> int:
    """Where the tensor's storage lies. A view has the address of its base."""
    return tensor.untyped_storage().data_ptr()
