"""Running layers in bfloat16 while they learn, as `torch_settings.precision` asks."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import attrs
import torch
from torch import Tensor

from sparring.nn.layers import is_building_graph


@attrs.define
class PrecisionRequest:
    """The precision for the networks that are being built, and whether any has taken it up."""

    dtype: torch.dtype
    is_taken: bool = False


# A context variable and not an argument, since a plugin builds its `Body` without a run's config.
_request: ContextVar[PrecisionRequest | None] = ContextVar("precision", default=None)


@contextlib.contextmanager
def built_with(dtype: torch.dtype) -> Iterator[PrecisionRequest]:
    """Give this precision to each `MixedPrecision` that is made within the block."""
    request = PrecisionRequest(dtype)
    token = _request.set(request)
    try:
        yield request
    finally:
        _request.reset(token)


class MixedPrecision:
    """Runs layers in the run's `torch_settings.precision`. A `Body` has one already.

    Make it in your module's constructor. Weights stay in float32, and so do acting and export.

    Example:
        ```python
        self.precision = MixedPrecision()
        ...
        hidden = self.precision(self.layers, inputs)
        ```
    """

    def __init__(self) -> None:
        request = _request.get()
        self._dtype = torch.float32 if request is None else request.dtype
        if request is not None:
            request.is_taken = True

    def __call__(self, layers: Callable[..., Tensor], inputs: Tensor, *more: object) -> Tensor:
        """Apply some layers.

        Args:
            layers: A module, or any function that returns a tensor.
            inputs: What it is called with.
            *more: Its further arguments.

        Returns:
            Its output, in float32 if it was computed in bfloat16.
        """
        if self._dtype is torch.float32 or is_acting() or is_building_graph():
            return layers(inputs, *more)
        with torch.autocast(inputs.device.type, self._dtype):
            return layers(inputs, *more).float()


_acting: ContextVar[bool] = ContextVar("acting", default=False)


def is_acting() -> bool:
    """For a few rows, converting the weights would cost more than the products save."""
    return torch.is_inference_mode_enabled() or _acting.get()


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Act in float32 outside of inference mode too."""
    token = _acting.set(True)
    try:
        yield
    finally:
        _acting.reset(token)
