"""The processes that learn together under torchrun. Each holds a copy of the trainer, and takes part of every batch."""

import contextlib
import datetime
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import safetensors.torch
import torch
import torch.distributed as dist
from torch import Tensor

from sparring.errors import InputError, SparringError
from sparring.storage.encoding import Encoder, decode

Rows = TypeVar("Rows", np.ndarray, Tensor)

# Between rounds the others wait while rank 0 plays, evaluates or saves. A rank that dies is noticed at once even so.
PATIENCE = datetime.timedelta(days=1)


class Ranks:
    """This process's place among the learners. Alone, every method leaves its input as it is.

    `join` and an `Optimizer`'s step wait for the other ranks, so all must call them in the same order.
    """

    def __init__(self) -> None:
        self.rank = 0
        self.count = 1
        self._patient: Any = None  # The process group for what passes between rounds.

    def share(self, rows: Rows) -> Rows:
        """This rank's part of `rows`, which are the same on every rank. Fewer rows than ranks are not divided."""
        return rows[self._part(len(rows))] if self._divides(len(rows)) else rows

    def weight(self, total: int) -> float:
        """What to multiply a mean over this rank's share of `total` rows by, since shares may be unequal."""
        part = self._part(total)
        return (part.stop - part.start) * self.count / total if self._divides(total) else 1.0

    def join(self, values: Tensor, total: int) -> Tensor:
        """All ranks' `values`, each for its share of `total` rows, as [total, ...]. A loss on these needs no weight."""
        if not self._divides(total):
            return values
        part = self._part(total)
        whole = values.new_zeros((total, *values.shape[1:]))
        whole[part] = values.detach()
        with self._talking():
            dist.all_reduce(whole)
        if (
            values.requires_grad
        ):  # The ranks' gradients are parts of one sum, and the optimiser takes their mean.
            values = values.clone()
            count = self.count
            values.register_hook(lambda gradient: gradient * count)
        return torch.cat([whole[: part.start], values, whole[part.stop :]])

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor with its mean over the ranks, in one exchange."""
        if self.count == 1:
            return
        flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
        with self._talking():
            dist.all_reduce(flat)
        for tensor, total in zip(
            tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True
        ):
            torch.div(total.view_as(tensor), self.count, out=tensor)

    def _divides(self, total: int) -> bool:
        return 1 < self.count <= total

    def _part(self, total: int) -> slice:
        return slice(total * self.rank // self.count, total * (self.rank + 1) // self.count)

    # The rest serves the loop, not trainers.

    def average_metrics(
        self, metrics: Mapping[str, float | Tensor]
    ) -> Mapping[str, float | Tensor]:
        if self.count == 1 or not metrics:
            return metrics
        tags = sorted(metrics)
        values = torch.stack(
            [torch.as_tensor(metrics[tag]).detach().cpu().double().reshape(()) for tag in tags]
        )
        self.average([values])
        return {**metrics, **dict(zip(tags, values.tolist(), strict=True))}

    def largest(self, number: int) -> int:
        if self.count == 1:
            return number
        cell = torch.tensor([number])
        with self._talking():
            dist.all_reduce(cell, dist.ReduceOp.MAX, self._patient)
        return int(cell)

    def send(self, message: Any) -> None:
        """From rank 0 to all others. It holds what a checkpoint may hold, and travels in that form: without pickle."""
        encoder = Encoder()
        encoder.tensors["tree"] = _as_tensor(
            json.dumps(encoder.encode(message, "message")).encode()
        )
        data = _as_tensor(safetensors.torch.save(encoder.tensors))
        self.largest(len(data))
        with self._talking():
            dist.broadcast(data, 0, self._patient)

    def receive(self) -> Any:
        data = torch.empty(self.largest(0), dtype=torch.uint8)
        with self._talking():
            dist.broadcast(data, 0, self._patient)
        tensors = safetensors.torch.load(data.numpy().tobytes())
        return decode(json.loads(tensors["tree"].numpy().tobytes()), tensors)

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise SparringError(
                f"Rank {self.rank} stops, since another rank has failed or cannot be reached. Look for that one's "
                "message. The saves so far are intact."
            ) from error


ALONE = Ranks()


def launched_ranks() -> int:
    """How many ranks torchrun, or a launcher with the same variables, has started. Without one, 1."""
    size = os.environ.get("WORLD_SIZE", "")
    return int(size) if size.isdecimal() and "RANK" in os.environ else 1


@contextlib.contextmanager
def connected_ranks(device: str | None) -> Iterator[Ranks]:
    """Meet the other ranks, if there are any. `device` is the config's. Leaving makes those that still wait fail."""
    if launched_ranks() <= 1:
        yield ALONE
        return
    if dist.is_initialized():
        raise InputError(
            "Sparring sets up torch.distributed itself. Call destroy_process_group() before training."
        )
    backend = _claim_device(device)
    try:
        store, rank, count = next(dist.rendezvous("env://"))
        # torchrun's store outlives a run, and a second run must not find the first one's addresses there.
        attempt = f"sparring/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}"
        store = dist.PrefixStore(f"{attempt}/{store.add(f'{attempt}/runs of {rank}', 1)}", store)
        dist.init_process_group(backend, store=store, rank=rank, world_size=count)
    except (RuntimeError, ValueError) as error:
        raise SparringError(
            f"RANK and WORLD_SIZE call for several ranks, but these cannot meet: {str(error).splitlines()[0]}\n"
            "Start them with torchrun, or unset WORLD_SIZE to train alone."
        ) from error
    ranks = Ranks()
    ranks.rank = rank
    ranks.count = count
    try:
        with ranks._talking():
            ranks._patient = dist.new_group(backend="gloo", timeout=PATIENCE)
        yield ranks
    finally:
        ranks.rank, ranks.count, ranks._patient = (
            0,
            1,
            None,
        )  # Trainers outlive the run, and then work alone.
        dist.destroy_process_group()


def _claim_device(device: str | None) -> str:
    """Make "cuda" mean this rank's own GPU, and name the backends that the device needs."""
    if device == "cpu" or (device is None and not torch.cuda.is_available()):
        return "gloo"
    if device not in (None, "cuda"):
        raise InputError(
            f"torch_settings.device: several ranks need cpu, or cuda for a GPU each, not {device!r}."
        )
    local = int(os.environ.get("LOCAL_RANK", 0))
    present = torch.cuda.device_count()
    if local >= present:
        raise InputError(
            f"Each rank needs a GPU of its own, and this machine has {present}. "
            "Lower --nproc-per-node, or add --torch-device cpu."
        )
    torch.cuda.set_device(local)
    return "cpu:gloo,cuda:nccl"


def _as_tensor(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)
