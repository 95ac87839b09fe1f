"""The processes that learn together under `torchrun`, and how they meet."""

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

# Between rounds, the other ranks wait while rank 0 plays, evaluates or saves, which may take long.
# A rank that dies is noticed at once even so.
BETWEEN_ROUNDS_TIMEOUT = datetime.timedelta(days=1)


class Ranks:
    """This process's place among the processes, or ranks, that learn together under `torchrun`.

    Each rank holds a copy of the trainer and takes its share of every batch, and an `Optimizer`
    that is given the ranks averages their gradients. In a process that learns alone, every method
    leaves its input as it is, so a trainer needs no special case for that.

    `join` and an `Optimizer`'s step wait for the other ranks, so all must call them in the same
    order.

    Attributes:
        rank: This process's number, counted from 0.
        count: How many processes there are.
    """

    def __init__(self) -> None:
        self.rank = 0
        self.count = 1
        self._between_rounds: Any = None  # The process group that has the long timeout.

    def share(self, rows: Rows) -> Rows:
        """Take this rank's part of some rows.

        Args:
            rows: An array or a tensor `[total, ...]`, which is the same on every rank.

        Returns:
            A slice of it. If there are fewer rows than ranks, every rank gets them all.
        """
        total = len(rows)
        if not self._divides(total):
            return rows
        return rows[self._own_slice(total)]

    def weight(self, total: int) -> float:
        """Say how much this rank's share counts, since shares may be unequal.

        Args:
            total: How many rows were divided by `share`.

        Returns:
            The factor for a mean over this rank's share. The ranks' weighted means then average to
                the mean over all rows.
        """
        if not self._divides(total):
            return 1.0
        own = self._own_slice(total)
        return (own.stop - own.start) * self.count / total

    def join(self, values: Tensor, total: int) -> Tensor:
        """Put together what the ranks have computed for their shares.

        Args:
            values: `[share, ...]`. This rank's results, one for each row of its share.
            total: How many rows were divided by `share`.

        Returns:
            All ranks' results, as `[total, ...]`. Gradients flow back into this rank's own, and a
                loss on the whole needs no `weight`.

        Raises:
            SparringError: Another rank has failed or cannot be reached.
        """
        if not self._divides(total):
            return values
        own = self._own_slice(total)
        whole = values.new_zeros((total, *values.shape[1:]))
        whole[own] = values.detach()
        with self._communicating():
            dist.all_reduce(whole)

        if values.requires_grad:
            # The ranks' gradients are parts of one sum, but the optimizer takes their mean.
            values = values.clone()
            count = self.count
            values.register_hook(lambda gradient: gradient * count)
        return torch.cat([whole[: own.start], values, whole[own.stop :]])

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor with its mean over the ranks, in one exchange.

        Args:
            tensors: They are changed in place, and must have the same shapes on every rank.

        Raises:
            SparringError: Another rank has failed or cannot be reached.
        """
        if self.count == 1:
            return
        flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
        with self._communicating():
            dist.all_reduce(flat)
        sums = flat.split([tensor.numel() for tensor in tensors])
        for tensor, total in zip(tensors, sums, strict=True):
            torch.div(total.view_as(tensor), self.count, out=tensor)

    # The next four methods serve the training loop, not trainers.

    def average_metrics(
        self, metrics: Mapping[str, float | Tensor]
    ) -> Mapping[str, float | Tensor]:
        """Average an update's metrics over the ranks.

        Args:
            metrics: This rank's metrics. Every rank must have the same tags.

        Returns:
            The means, in the order of `metrics`.
        """
        if self.count == 1 or not metrics:
            return metrics
        tags = sorted(metrics)
        values = torch.stack([_as_double(metrics[tag]) for tag in tags])
        self.average([values])
        means = dict(zip(tags, values.tolist(), strict=True))
        return {tag: means[tag] for tag in metrics}

    def largest(self, number: int) -> int:
        """Wait until every rank has called this, and compare their numbers.

        Args:
            number: This rank's number.

        Returns:
            The largest that any rank gave.
        """
        if self.count == 1:
            return number
        largest = torch.tensor([number])
        with self._communicating():
            dist.all_reduce(largest, dist.ReduceOp.MAX, self._between_rounds)
        return int(largest)

    def send(self, message: Any) -> None:
        """Send a message from rank 0 to all the others, which must call `receive`.

        Args:
            message: Whatever a checkpoint may hold. It travels in that form, without pickle.
        """
        encoder = Encoder()
        tree = json.dumps(encoder.encode(message, "message"))
        encoder.tensors["tree"] = _bytes_as_tensor(tree.encode())
        data = _bytes_as_tensor(safetensors.torch.save(encoder.tensors))
        self.largest(len(data))  # This tells the others how much is coming.
        with self._communicating():
            dist.broadcast(data, 0, self._between_rounds)

    def receive(self) -> Any:
        """Wait for rank 0 to call `send`.

        Returns:
            Its message.
        """
        size = self.largest(0)
        data = torch.empty(size, dtype=torch.uint8)
        with self._communicating():
            dist.broadcast(data, 0, self._between_rounds)
        tensors = safetensors.torch.load(data.numpy().tobytes())
        tree = json.loads(tensors["tree"].numpy().tobytes())
        return decode(tree, tensors)

    def _divides(self, total: int) -> bool:
        return 1 < self.count <= total

    def _own_slice(self, total: int) -> slice:
        start = total * self.rank // self.count
        stop = total * (self.rank + 1) // self.count
        return slice(start, stop)

    @contextlib.contextmanager
    def _communicating(self) -> Iterator[None]:
        """Turn torch's error for a lost rank into one that says where to look."""
        try:
            yield
        except RuntimeError as error:
            raise SparringError(
                f"Rank {self.rank} stops, since another rank has failed or cannot be reached. "
                "Look for that one's message. The saves so far are intact."
            ) from error


ALONE = Ranks()


def launched_ranks() -> int:
    """How many ranks `torchrun`, or a launcher with the same variables, started. Without one, 1."""
    size = os.environ.get("WORLD_SIZE", "")
    if size.isdecimal() and "RANK" in os.environ:
        return int(size)
    return 1


@contextlib.contextmanager
def connected_ranks(device: str | None) -> Iterator[Ranks]:
    """Meet the other ranks, if there are any. Leaving the block makes those that still wait fail.

    `device` is the config's `torch_settings.device`.
    """
    if launched_ranks() <= 1:
        yield ALONE
        return
    if dist.is_initialized():
        raise InputError(
            "Sparring sets up torch.distributed itself. "
            "Call destroy_process_group() before training."
        )
    backend = _claim_device(device)
    ranks = Ranks()
    ranks.rank, ranks.count = _init_process_group(backend)
    try:
        with ranks._communicating():
            ranks._between_rounds = dist.new_group(backend="gloo", timeout=BETWEEN_ROUNDS_TIMEOUT)
        yield ranks
    finally:
        # Trainers outlive the run, and then work alone.
        ranks.rank = 0
        ranks.count = 1
        ranks._between_rounds = None
        dist.destroy_process_group()


def _claim_device(device: str | None) -> str:
    """Make "cuda" mean this rank's own GPU, and name the backends that the device needs."""
    if device == "cpu" or (device is None and not torch.cuda.is_available()):
        return "gloo"
    if device not in (None, "cuda"):
        raise InputError(
            "torch_settings.device: several ranks need cpu, or cuda for a GPU each, "
            f"not {device!r}."
        )
    local_rank = int(os.environ.get("LOCAL_RANK", 0))
    gpus = torch.cuda.device_count()
    if local_rank >= gpus:
        raise InputError(
            f"Each rank needs a GPU of its own, and this machine has {gpus}. "
            "Lower --nproc-per-node, or add --torch-device cpu."
        )
    torch.cuda.set_device(local_rank)
    return "cpu:gloo,cuda:nccl"


def _init_process_group(backend: str) -> tuple[int, int]:
    """Set up `torch.distributed`, and return this process's rank and the number of ranks."""
    try:
        store, rank, count = next(dist.rendezvous("env://"))
        # The store of torchrun outlives a run. Each run gets a prefix of its own, so that it does
        # not find an earlier run's addresses there.
        attempt = f"sparring/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}"
        run_number = store.add(f"{attempt}/runs of {rank}", 1)
        store = dist.PrefixStore(f"{attempt}/{run_number}", store)
        dist.init_process_group(backend, store=store, rank=rank, world_size=count)
    except (RuntimeError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise SparringError(
            f"RANK and WORLD_SIZE call for several ranks, but these cannot meet: {reason}\n"
            "Start them with torchrun, or unset WORLD_SIZE to train alone."
        ) from error
    return rank, count


def _as_double(metric: float | Tensor) -> Tensor:
    return torch.as_tensor(metric).detach().cpu().double().reshape(())


def _bytes_as_tensor(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)
