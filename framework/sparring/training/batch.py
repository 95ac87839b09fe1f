"""Rows of experience as tensors."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sparring.config import NetworkSettings
from sparring.experience import Rollout
from sparring.fastpath import fed
from sparring.training.ranks import ALONE, Ranks


class Batch:
    """Some rows of a rollout. Each column is gathered when it is first read.

    `rows` is [rows], or [sequences, length] with -1 as padding. Columns are flat either way, and `memory` holds the
    state before each sequence, as a Body expects.
    """

    def __init__(self, rollout: Rollout, rows: np.ndarray, device: torch.device) -> None:
        self.rollout = rollout
        self.device = device
        self.table = rows
        self.rows = rows.reshape(-1)
        self._whole: Batch | None = None  # Set if this is one rank's share.
        self._weight = 1.0

    def __len__(self) -> int:
        return len(self.rows)

    def share(self, ranks: Ranks) -> "Batch":
        """This rank's part, in whole sequences. Averaged over the ranks, its `mean` is this batch's."""
        if len(own := ranks.share(self.table)) == len(self.table):
            return self
        part = Batch(self.rollout, own, self.device)
        part._whole, part._weight = (
            self,
            float(ranks.count * part.is_transition.sum() / self.is_transition.sum()),
        )
        return part

    @property
    def whole(self) -> "Batch":
        """All ranks' rows together."""
        return self if self._whole is None else self._whole

    def take(self, column: np.ndarray) -> Tensor:
        """This batch's part of any array with one entry per row of the rollout."""
        return torch.from_numpy(fed(lambda: column.take(self.rows, axis=0))).to(self.device)

    @cached_property
    def obs(self) -> list[Tensor]:
        return [self.take(part) for part in self.rollout.obs]

    @cached_property
    def mask(self) -> Tensor | None:
        return None if self.rollout.mask is None else self.take(self.rollout.mask)

    @cached_property
    def memory(self) -> Tensor | None:
        if not self.rollout.memory.shape[1]:
            return None
        first = self.table if self.table.ndim == 1 else self.table[:, 0]
        return torch.from_numpy(self.rollout.memory[first]).to(self.device)

    @cached_property
    def continuous(self) -> Tensor:
        return self.take(self.rollout.continuous)

    @cached_property
    def discrete(self) -> Tensor:
        return self.take(self.rollout.discrete)

    @cached_property
    def next(self) -> "Batch":
        """The rows that followed these."""
        table = fed(lambda: np.where(self.table < 0, -1, self.rollout.next[self.table]))
        return Batch(self.rollout, table, self.device)

    def mean(self, values: Tensor) -> Tensor:
        """The mean of `values` [rows] over the transitions, so that padding and last rows count for nothing."""
        if values.shape != self.rows.shape:
            raise ValueError(
                f"Expected one value for each of {len(self)} rows, not the shape {list(values.shape)}."
            )
        mean = values.mean() if self._counted is None else values[self._counted].mean()
        return mean if self._weight == 1 else mean * self._weight

    @cached_property
    def is_transition(self) -> np.ndarray:
        """bool [rows]: False for padding and for a segment's last row."""
        return (self.rows >= 0) & (self.rollout.next[self.rows] >= 0)

    @cached_property
    def _counted(self) -> Tensor | None:
        counted = self.is_transition
        return None if counted.all() else torch.from_numpy(np.flatnonzero(counted)).to(self.device)


def minibatches(
    rollout: Rollout,
    batch_size: int,
    settings: NetworkSettings,
    rng: np.random.Generator,
    device: torch.device,
    together: np.ndarray | None = None,
    ranks: Ranks = ALONE,
) -> Iterator[Batch]:
    """One shuffled pass over all transitions, in equal parts of about `batch_size`; with memory, in whole sequences.

    Rows that share a label in `together` [rows], and sequences that start on such rows, stay side by side.
    With `ranks`, each part is this rank's share of it.
    """
    rows = rollout.transitions
    count = max(1, len(rows) // batch_size)
    if settings.memory:
        rows = rollout.sequences(settings.memory.sequence_length)
        rows = rows[rollout.next[rows[:, 0]] >= 0]
    if together is None:
        order = rng.permutation(len(rows))
    else:
        labels = together[rows[:, 0] if settings.memory else rows]
        order = np.argsort(rng.permutation(together.max() + 1)[labels], kind="stable")
    for part in np.array_split(rows[order], min(count, len(rows))):
        yield Batch(rollout, part, device).share(ranks)


@torch.no_grad()
def for_all_rows(
    function: Callable[[Batch], Mapping[str, Tensor]],
    rollout: Rollout,
    settings: NetworkSettings,
    device: torch.device,
    ranks: Ranks = ALONE,
) -> dict[str, np.ndarray]:
    """Apply `function` to the whole rollout, piece by piece, and return each of its outputs as [rows, ...]."""
    rows = (
        rollout.sequences(settings.memory.sequence_length)
        if settings.memory
        else np.arange(len(rollout))
    )
    own = ranks.share(rows)
    # Pieces of this size stay in the processor's cache, and bound the memory that images need.
    pieces = np.array_split(own, min(len(own), 1 + own.size // 1024))
    outputs = [function(Batch(rollout, piece, device)) for piece in pieces]
    real = rows.reshape(-1) >= 0

    def joined(name: str) -> Tensor:
        values = torch.cat([output[name] for output in outputs]).unflatten(0, (len(own), -1))
        return ranks.join(values, len(rows)).flatten(0, 1)

    return {name: joined(name).cpu().numpy()[real] for name in outputs[0]}
