"""Policies and opponents as bytes that depend on their values alone."""

import io
from typing import Any

import torch
from ray import cloudpickle

from sparring import TrainerConfigError


def serialize(name: str, player: object) -> bytes:
    """Pickle a player so that it loads on the CPU, and to the same bytes while it is unchanged.

    Args:
        name: The player's name, for the error.
        player: A policy or an opponent.

    Returns:
        What `pickle.loads` turns into a copy of the player.

    Raises:
        TrainerConfigError: The player cannot be pickled.
    """
    buffer = io.BytesIO()
    try:
        _TensorPickler(buffer, protocol=5).dump(player)
    except Exception as error:
        raise TrainerConfigError(
            f"{name} cannot play on Ray, "
            f"since its {type(player).__name__} cannot be pickled: {error}."
        ) from error
    return buffer.getvalue()


class _TensorPickler(cloudpickle.CloudPickler):
    """Pickles a tensor as its raw values. Torch's own pickle also holds its device and address."""

    def reducer_override(self, part: Any) -> Any:
        if not isinstance(part, torch.Tensor):
            return super().reducer_override(part)
        is_parameter = isinstance(part, torch.nn.Parameter)
        return _load_tensor, (_raw_bytes(part), part.dtype, tuple(part.shape), is_parameter)


def _raw_bytes(tensor: torch.Tensor) -> bytes:
    if not tensor.numel():
        return b""
    flat = tensor.detach().cpu().contiguous().reshape(-1)
    # NumPy lacks some of torch's types, such as bfloat16, so it is shown plain bytes.
    return flat.view(torch.uint8).numpy().tobytes()


def _load_tensor(
    raw: bytes, dtype: torch.dtype, shape: tuple[int, ...], is_parameter: bool
) -> torch.Tensor:
    if raw:
        tensor = torch.frombuffer(bytearray(raw), dtype=dtype).reshape(shape)
    else:
        tensor = torch.empty(shape, dtype=dtype)
    if is_parameter:
        return torch.nn.Parameter(tensor, requires_grad=False)
    return tensor
