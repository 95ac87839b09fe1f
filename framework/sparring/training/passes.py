"""Two ways to go through a rollout in batches: shuffled to learn, and in order to compute."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from sparring.config import NetworkSettings
from sparring.experience import Rollout
from sparring.nn.transfers import upload
from sparring.training.batch import Batch
from sparring.training.ranks import ALONE, Ranks
from sparring.training.residence import residence_of

# Pieces of about this many rows stay in the processor's cache.
PIECE_ROWS = 1024
PIECE_VALUES = 2**22  # Of their observations, which bounds the memory of images.


def minibatches(
    rollout: Rollout,
    batch_size: int,
    settings: NetworkSettings,
    rng: np.random.Generator,
    device: torch.device,
    together: np.ndarray | None = None,
    ranks: Ranks = ALONE,
    equal_sizes: bool = False,
) -> Iterator[Batch]:
    """Make one shuffled pass over all transitions of a rollout.

    Args:
        rollout: The experience.
        batch_size: About how many transitions a batch is to have. The remainder is spread over the
            batches, so that none is tiny.
        settings: The behavior's `network_settings`. With memory, whole sequences are shuffled.
        rng: The source of the order.
        device: Where the tensors are to live.
        together: Labels `[rows]`, counted from 0. Rows that share a label stay side by side, and so
            do sequences that start on such rows.
        ranks: The processes among which each batch is divided.
        equal_sizes: Whether to repeat a few transitions, fewer than there are batches, so that
            all batches have one size and one recording serves them. With memory, none is repeated.

    Yields:
        This rank's share of each batch.
    """
    table = rollout.transitions
    first_rows = table
    if settings.memory:
        table = transition_sequences(rollout, settings.memory.sequence_length)
        first_rows = table[:, 0]

    if together is None:
        order = rng.permutation(len(table))
    else:
        place_of_label = rng.permutation(together.max() + 1)
        order = np.argsort(place_of_label[together[first_rows]], kind="stable")

    count = max(1, len(rollout.transitions) // batch_size)
    if equal_sizes and not settings.memory:
        order = np.resize(order, count * math.ceil(len(order) / count))
    tables = np.array_split(table[order], min(count, len(table)))
    yield from _batches_of(rollout, tables, device, ranks)


def transition_sequences(rollout: Rollout, length: int) -> np.ndarray:
    """Those of `rollout.sequences(length)` that have a transition to learn from."""
    table = rollout.sequences(length)
    starts_with_transition = rollout.next[table[:, 0]] >= 0
    return table[starts_with_transition]


@torch.no_grad()
def for_all_rows(
    function: Callable[[Batch], Mapping[str, Tensor]],
    rollout: Rollout,
    settings: NetworkSettings,
    device: torch.device,
    ranks: Ranks = ALONE,
) -> dict[str, np.ndarray]:
    """Apply a function, such as a critic, to a whole rollout, piece by piece and without gradients.

    Args:
        function: Takes a batch, and returns tensors `[rows, ...]` by name.
        rollout: The experience. The rows that are not transitions are included.
        settings: The behavior's `network_settings`. With memory, a piece has whole sequences.
        device: Where the tensors are to live.
        ranks: The processes among which the work is divided. Each gets the whole result.

    Returns:
        Each of the function's outputs as an array `[rows, ...]`, in the order of the rollout.
    """
    if settings.memory:
        table = rollout.sequences(settings.memory.sequence_length)
    else:
        table = np.arange(len(rollout))
    own_rows = ranks.share(table)
    row_size = sum(math.prod(part.shape[1:]) for part in rollout.obs)
    piece_rows = max(1, min(PIECE_ROWS, PIECE_VALUES // max(1, row_size)))
    piece_count = min(len(own_rows), 1 + own_rows.size // piece_rows)
    pieces = np.array_split(own_rows, piece_count)
    outputs = [function(batch) for batch in _batches_of(rollout, pieces, device)]

    is_real = table.reshape(-1) >= 0  # Not padding.
    results = {}
    for name in outputs[0]:
        own_values = torch.cat([output[name] for output in outputs])
        by_sequence = own_values.unflatten(0, (len(own_rows), -1))
        values = ranks.join(by_sequence, len(table)).flatten(0, 1)
        results[name] = values.cpu().numpy()[is_real]
    return results


def _upload_indices(batches: list[Batch]) -> None:
    """If the batches' rollout lies on their device, send the indices of all in one transfer."""
    device = batches[0].device
    if residence_of(batches[0].rollout, device) is None:
        return
    arrays = [batch.rows for batch in batches]
    arrays += [np.flatnonzero(batch.is_transition) for batch in batches]
    tensors = upload(arrays, device)
    for batch, rows, transitions in zip(batches, tensors, tensors[len(batches) :], strict=False):
        batch._device_rows = rows
        batch._transition_indices = None if batch.is_transition.all() else transitions


def _batches_of(
    rollout: Rollout, tables: list[np.ndarray], device: torch.device, ranks: Ranks = ALONE
) -> Iterator[Batch]:
    """This rank's share of a batch for each table. None is kept, since it holds its tensors."""
    waiting = deque(Batch(rollout, table, device).share(ranks) for table in tables)
    _upload_indices(list(waiting))
    while waiting:
        yield waiting.popleft()
