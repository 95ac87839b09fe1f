"""Rows of experience as tensors."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from sparring.errors import SparringError
from sparring.experience import Rollout
from sparring.fastpath import fed
from sparring.training.ranks import Ranks
from sparring.training.residence import residence_of, to_device

_BUILT_ATTRIBUTES = {"rollout", "device", "table", "rows", "is_transition"}
_BUILT_ATTRIBUTES |= {"_row_weights", "_errors", "_whole", "_weight"}


class Batch:
    """Some rows of a rollout, as tensors. Each column is gathered when it is first read.

    A network with memory learns from sequences of rows, of which the short ones are padded. The
    columns are flat either way, so one gradient step serves both kinds of network, provided that
    it averages its losses with `mean`.

    Args:
        rollout: The experience that the rows are taken from.
        rows: Indices into `rollout`, as `[rows]`, or as `[sequences, length]` with -1 as padding.
        device: Where the tensors are to live.
        weights: How much each row counts in `mean`, in the shape of `rows`. None is 1 for all.

    Attributes:
        rollout: The experience that the rows are taken from.
        device: Where the tensors live.
        table: The indices, in the shape in which they were given.
        rows: The same indices, flattened to `[rows]`.
    """

    def __init__(
        self,
        rollout: Rollout,
        rows: np.ndarray,
        device: torch.device,
        weights: np.ndarray | None = None,
    ) -> None:
        self.rollout = rollout
        self.device = device
        self.table = rows
        self.rows = rows.reshape(-1)
        self._row_weights = weights
        self._errors: list[Tensor] = []
        # These two are set if this is one rank's share of a batch.
        self._whole: Batch | None = None
        self._weight = 1.0

    def __len__(self) -> int:
        """The number of rows, including padding."""
        return len(self.rows)

    @cached_property
    def obs(self) -> list[Tensor]:
        """One tensor `[rows, *shape]` for each of the behavior's observations."""
        return [self.take(part) for part in self.rollout.obs]

    @cached_property
    def mask(self) -> Tensor | None:
        """bool `[rows, choices]`, True where a choice was allowed. None allows all."""
        if self.rollout.mask is None:
            return None
        return self.take(self.rollout.mask)

    @cached_property
    def memory(self) -> Tensor | None:
        """`[sequences, memory_size]`. The policy's memory before each sequence, if it has any."""
        memory_size = self.rollout.memory.shape[1]
        if not memory_size:
            return None
        if residence_of(self.rollout, self.device) is not None:
            return self.take(self.rollout.memory)[:: len(self) // len(self.table)]
        first_rows = self.table if self.table.ndim == 1 else self.table[:, 0]
        return torch.from_numpy(self.rollout.memory[first_rows]).to(self.device)

    @cached_property
    def continuous(self) -> Tensor:
        """`[rows, continuous]`. The continuous actions as they were drawn, before clipping."""
        return self.take(self.rollout.continuous)

    @cached_property
    def discrete(self) -> Tensor:
        """`[rows, branches]`. The choice from each discrete branch."""
        return self.take(self.rollout.discrete)

    @cached_property
    def next(self) -> "Batch":
        """The rows that followed these, with padding where none did."""
        table = fed(lambda: np.where(self.table < 0, -1, self.rollout.next[self.table]))
        return Batch(self.rollout, table, self.device)

    @cached_property
    def is_transition(self) -> np.ndarray:
        """bool `[rows]`. False for padding, and for a row that nothing follows."""
        return (self.rows >= 0) & (self.rollout.next[self.rows] >= 0)

    def column(self, name: str) -> Tensor:
        """Gather this batch's part of one of `rollout.columns`.

        Args:
            name: The name that the actor gave it, or `info/NAME` for one of `info_fields`.

        Returns:
            The entries of this batch's rows, as `[rows, ...]`.

        Raises:
            SparringError: There is no such column.
        """
        columns = self.rollout.columns
        if name not in columns:
            raise SparringError(
                f"The experience has no column {name!r}, only: {', '.join(columns) or 'none'}. "
                "An actor adds one with Actions(columns=...), and a trainer with `info_fields`."
            )
        return self.take(columns[name])

    def report_errors(self, errors: Tensor) -> None:
        """Say how wrong a critic was about each row, for a replay that draws by priority.

        `value_loss` does this for the targets that `td_targets` gave. The sizes of several reports,
        as from twin critics, are averaged.

        Args:
            errors: `[rows]`. The temporal-difference errors, with or without their signs.

        Raises:
            ValueError: `errors` has another shape.
        """
        self._require_one_for_each_row(errors)
        self._errors.append(errors.detach())

    def take(self, column: np.ndarray) -> Tensor:
        """Gather this batch's part of any column, such as the advantages.

        Args:
            column: An array with one entry for each row of the whole rollout.

        Returns:
            The entries of this batch's rows, as `[rows, ...]`. On a device other than the CPU or
                CUDA, float64 becomes float32.
        """
        residence = residence_of(self.rollout, self.device)
        if residence is not None:
            return residence.tensor(column)[self._device_rows]
        # `fed` just calls the function. It also lets the fast path call it again for later batches.
        values = fed(lambda: column.take(self.rows, axis=0))
        return to_device(values, self.device)

    def feed(self, make: Callable[[], ArrayLike]) -> Tensor:
        """Bring changing numbers, such as noise, into a gradient step that is to be replayed.

        Example:
            ```python
            noise = batch.feed(lambda: self.rng.standard_normal(len(batch)))
            ```

        Args:
            make: Returns a number or an array, in one shape for all batches of one size. A replay
                calls it again before any of the step's kernels, so it must not read a tensor.

        Returns:
            The numbers as float32, on the batch's device.
        """
        return torch.from_numpy(fed(lambda: np.array(make(), np.float32))).to(self.device)

    def mean(self, values: Tensor) -> Tensor:
        """Average over the transitions, so that padding and last rows count for nothing.

        Args:
            values: `[rows]`. One number for each row, such as its loss.

        Returns:
            A scalar, in which each row counts by its weight if it has one. In one rank's `share`,
                it is weighted by the size of that share.

        Raises:
            ValueError: `values` has another shape.
        """
        self._require_one_for_each_row(values)
        if self._row_weights is not None:
            values = values * self._weights_as_tensor
        if self._transition_indices is not None:
            values = values[self._transition_indices]
        mean = values.mean()
        return mean if self._weight == 1 else mean * self._weight

    def share(self, ranks: Ranks) -> "Batch":
        """Divide the batch among several learners, in whole sequences.

        Args:
            ranks: The processes that learn together. Each must hold the same batch.

        Returns:
            This rank's part. Averaged over the ranks, its `mean` is that of the whole batch.
        """
        own_rows = ranks.share(self.table)
        if len(own_rows) == len(self.table):
            return self
        weights = None if self._row_weights is None else ranks.share(self._row_weights)
        part = Batch(self.rollout, own_rows, self.device, weights)
        part._whole = self
        part._weight = float(ranks.count * part.is_transition.sum() / self.is_transition.sum())
        return part

    @property
    def whole(self) -> "Batch":
        """The batch of which this is a `share`, or else this batch itself."""
        return self if self._whole is None else self._whole

    def _require_one_for_each_row(self, values: Tensor) -> None:
        if values.shape != self.rows.shape:
            raise ValueError(
                f"Expected one value for each of {len(self)} rows, "
                f"not the shape {list(values.shape)}."
            )

    @cached_property
    def _weights_as_tensor(self) -> Tensor:
        weights = torch.tensor(self._row_weights, dtype=torch.float32, device=self.device)
        return weights.flatten()

    @cached_property
    def _device_rows(self) -> Tensor:
        return torch.from_numpy(self.rows).to(self.device)

    @cached_property
    def _transition_indices(self) -> Tensor | None:
        """Where the transitions are in this batch, or None if every row is one."""
        if self.is_transition.all():
            return None
        return torch.from_numpy(np.flatnonzero(self.is_transition)).to(self.device)


def is_plain(batch: object) -> bool:
    """Whether a batch is nothing but its rows, and these are single transitions."""
    if type(batch) is not Batch or batch.table.ndim != 1:
        return False
    is_as_built = vars(batch).keys() <= _BUILT_ATTRIBUTES and batch._whole is None
    return is_as_built and batch._row_weights is None and bool(batch.is_transition.all())


def env_rewards(batch: Batch) -> Tensor:
    """`[rows]`. The sum of the agent's own reward and its group's."""
    return batch.take(batch.rollout.reward) + batch.take(batch.rollout.group_reward)


def reported_errors(batch: Batch) -> np.ndarray | None:
    """The mean size of the errors reported for each row, shaped like `batch.table`, if any were."""
    if not batch._errors:
        return None
    errors = batch._errors
    sizes = torch.stack(errors).abs().mean(0)
    return sizes.float().cpu().numpy().reshape(batch.table.shape)


class ListeningTargets(dict[str, Tensor]):
    """Targets by signal, through which `value_loss` can report its errors to their batch."""

    def __init__(self, targets: Mapping[str, Tensor], batch: Batch) -> None:
        super().__init__(targets)
        self.batch = batch
