"""Keeping a rollout on a GPU through its update, so that no minibatch is uploaded by itself."""

import weakref

import numpy as np
import torch
from torch import Tensor

from sparring.experience import Rollout

# Observations beyond this would crowd the network out of the device's memory.
MOST_RESIDENT_BYTES = 2 * 2**30
_ATTRIBUTE = "_residence"


class Residence:
    """The copies on one device of the columns that batches have taken from one rollout."""

    def __init__(self, rollout: Rollout, device: torch.device) -> None:
        self.device = device
        self._observations = set(map(id, rollout.obs))
        # By a column's id: what it held when it was uploaded, and its copy on the device.
        self._copies: dict[int, tuple[np.ndarray | None, Tensor]] = {}

    def tensor(self, column: np.ndarray) -> Tensor:
        """The whole column on the device. It is uploaded again only if it has been changed."""
        key = id(column)
        if key in self._copies:
            uploaded, tensor = self._copies[key]
            if uploaded is None or np.array_equal(uploaded, column):
                return tensor
        else:
            weakref.finalize(column, _forget, weakref.ref(self), key)
        # Observations are too large to compare, and nothing writes to them.
        uploaded = None if key in self._observations else column.copy()
        tensor = to_device(np.ascontiguousarray(column), self.device)
        self._copies[key] = (uploaded, tensor)
        return tensor

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(None), ()  # A copy of the rollout has other columns.


def _forget(reference: "weakref.ref[Residence]", key: int) -> None:
    residence = reference()
    if residence is not None:
        residence._copies.pop(key, None)


def keep_on_device(rollout: Rollout, device: torch.device) -> None:
    """Have the rollout's batches gather their rows on the device, for as long as it exists."""
    if device.type != "cpu" and sum(part.nbytes for part in rollout.obs) <= MOST_RESIDENT_BYTES:
        vars(rollout)[_ATTRIBUTE] = Residence(rollout, device)


def residence_of(rollout: Rollout, device: torch.device) -> Residence | None:
    """What `keep_on_device` gave the rollout, if it was for this device."""
    residence = getattr(rollout, _ATTRIBUTE, None)
    return residence if residence is not None and residence.device == device else None


def to_device(values: np.ndarray, device: torch.device) -> Tensor:
    """The array as a tensor. On a device other than the CPU or CUDA, float64 becomes float32."""
    if values.dtype == np.float64 and torch.device(device).type not in ("cpu", "cuda"):
        values = values.astype(np.float32)  # Apple's MPS has no float64.
    return torch.from_numpy(values).to(device)
