"""Policies and opponents as bytes, each with a version, so that only what has changed travels."""

import hashlib
import io
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import ray
import torch
from ray import cloudpickle

from sparring import TrainerConfigError


class Parcel(NamedTuple):
    version: bytes  # A hash of the content.
    size: int
    content: ray.ObjectRef  # Ray copies it once to each machine, however many actors are there.
    original: Callable[[], object]  # None once the learner has dropped it.


class Depot:
    """The latest parcel of each player, by name. A snapshot stays for as long as the league keeps it."""

    def __init__(self) -> None:
        self.parcels: dict[str, Parcel] = {}

    def stock(self, players: Mapping[str, object]) -> None:
        self.parcels = {
            name: parcel
            for name, parcel in self.parcels.items()
            if name in players or parcel.original() is not None
        }
        for name, player in players.items():
            packed = pack(name, player)
            version = hashlib.sha256(packed).digest()
            known = self.parcels.get(name)
            content = known.content if known and known.version == version else ray.put(packed)
            original = weakref.ref(player) if hasattr(player, "__weakref__") else lambda: None
            self.parcels[name] = Parcel(version, len(packed), content, original)


def pack(name: str, player: object) -> bytes:
    """A pickle that loads on the CPU, and is the same for as long as the player is unchanged."""
    buffer = io.BytesIO()
    try:
        _Pickler(buffer, protocol=5).dump(player)
    except Exception as error:
        raise TrainerConfigError(
            f"{name} cannot play on Ray, since its {type(player).__name__} cannot be pickled: {error}."
        ) from error
    return buffer.getvalue()


class _Pickler(cloudpickle.CloudPickler):
    def reducer_override(self, part: Any) -> Any:
        if not isinstance(part, torch.Tensor):
            return super().reducer_override(part)
        raw = (
            part.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
            if part.numel()
            else b""
        )
        return _tensor, (raw, part.dtype, tuple(part.shape), isinstance(part, torch.nn.Parameter))


def _tensor(
    raw: bytes, dtype: torch.dtype, shape: tuple[int, ...], is_parameter: bool
) -> torch.Tensor:
    tensor = (
        torch.frombuffer(bytearray(raw), dtype=dtype).reshape(shape)
        if raw
        else torch.empty(shape, dtype=dtype)
    )
    return torch.nn.Parameter(tensor, requires_grad=False) if is_parameter else tensor
