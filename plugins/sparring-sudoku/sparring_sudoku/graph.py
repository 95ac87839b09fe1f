"""A batch of grids as a graph, which links each undecided candidate with its groups.

A candidate is a digit in a cell, numbered as in a plane. It belongs to six groups: its cell, its
digit in its row, its column and its box, and its digit where its row or its column crosses its box.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sparring_sudoku.grids import PLACED, undecided

# The kinds of group. Rows and columns are of one kind, so that transposing a grid changes nothing.
CELL = 0
LINE = 1
BOX = 2
CROSSING = 3

GROUPS_PER_CANDIDATE = 6
GROUP_INPUT_SIZE = 8  # One-hot: each of the four kinds, with and without a placed digit.


def _number_groups() -> tuple[np.ndarray, np.ndarray]:
    """Number the groups of a grid. Returns each candidate's groups `[729, 6]`, and their kinds."""
    row, column, digit = np.unravel_index(np.arange(729), (9, 9, 9))
    box = row // 3 * 3 + column // 3
    row_crossing = row * 3 + column // 3
    column_crossing = column * 3 + row // 3
    families = [
        (CELL, row * 9 + column),
        (LINE, row * 9 + digit),
        (LINE, column * 9 + digit),
        (BOX, box * 9 + digit),
        (CROSSING, row_crossing * 9 + digit),
        (CROSSING, column_crossing * 9 + digit),
    ]

    groups = []
    kinds: list[int] = []
    for kind, number_in_family in families:
        groups.append(len(kinds) + number_in_family)
        family_size = number_in_family.max() + 1
        kinds += [kind] * family_size
    return np.stack(groups, axis=1), np.array(kinds)


GROUPS_OF_CANDIDATE, KIND_OF_GROUP = _number_groups()
GROUPS_PER_GRID = len(KIND_OF_GROUP)


class Links(NamedTuple):
    """Who sends to whom. Receiver `i` gets the rows `senders[starts[i]:starts[i + 1]]`."""

    senders: Tensor
    starts: Tensor


class CandidateGraph(NamedTuple):
    """The undecided candidates of a batch, and the groups that have any.

    The decided parts of a grid are left out, so they cost nothing.

    Attributes:
        candidates: `[candidates]`, the index of each in the flattened `[grids * 729]`.
        group_inputs: `[groups, 8]`, one-hot by the group's kind and whether it has a placed digit.
        to_groups: The links from the candidates to their groups.
        to_candidates: The same links, reversed.
    """

    candidates: Tensor
    group_inputs: Tensor
    to_groups: Links
    to_candidates: Links

    @classmethod
    def of(cls, planes: np.ndarray, device: torch.device) -> "CandidateGraph":
        """Build the graph of `[grids, 2, 729]` booleans on this device."""

        def to_device(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(device)

        # Start with every group of every grid, and six links for each candidate.
        group_count = len(planes) * GROUPS_PER_GRID
        candidates = np.flatnonzero(undecided(planes))
        linked_groups = _groups_of(candidates).ravel()
        group_sizes = np.bincount(linked_groups, minlength=group_count)
        kinds = np.tile(KIND_OF_GROUP, len(planes))
        has_placed_digit = np.zeros(group_count, np.int64)
        has_placed_digit[_groups_of(np.flatnonzero(planes[:, PLACED]))] = 1

        # Drop the empty groups. A crossing needs two candidates, since with one it would only tell
        # that candidate about itself.
        is_crossing = kinds == CROSSING
        is_kept_group = group_sizes > is_crossing
        is_kept_link = is_kept_group[linked_groups]
        new_group_numbers = is_kept_group.cumsum() - 1
        input_codes = (kinds * 2 + has_placed_digit)[is_kept_group]
        group_inputs = np.eye(GROUP_INPUT_SIZE, dtype=np.float32)[input_codes]

        # The two ends of each remaining link, in the order of the candidates.
        candidate_ends = np.flatnonzero(is_kept_link) // GROUPS_PER_CANDIDATE
        group_ends = to_device(new_group_numbers[linked_groups[is_kept_link]])
        links_per_candidate = np.bincount(candidate_ends, minlength=len(candidates))
        links_per_group = group_sizes[is_kept_group]

        by_group = group_ends.argsort(stable=True)
        to_groups = Links(to_device(candidate_ends)[by_group], to_device(_starts(links_per_group)))
        to_candidates = Links(group_ends, to_device(_starts(links_per_candidate)))
        return cls(to_device(candidates), to_device(group_inputs), to_groups, to_candidates)

    def sum_into_groups(self, rows: Tensor) -> Tensor:
        """Sum over the candidates of each group, from `[candidates, n]` to `[groups, n]`."""
        return _SumAlongLinks.apply(rows, self.to_groups, self.to_candidates)

    def sum_into_candidates(self, rows: Tensor) -> Tensor:
        """Sum over the groups of each candidate, from `[groups, n]` to `[candidates, n]`."""
        return _SumAlongLinks.apply(rows, self.to_candidates, self.to_groups)


def _groups_of(candidates: np.ndarray) -> np.ndarray:
    """The groups `[candidates, 6]`, where both candidates and groups count through the batch."""
    grid, candidate_in_grid = np.divmod(candidates, 729)
    first_group_of_grid = grid * GROUPS_PER_GRID
    return GROUPS_OF_CANDIDATE[candidate_in_grid] + first_group_of_grid[:, None]


def _starts(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts, if runs of these lengths lie end to end."""
    return lengths.cumsum() - lengths


class _SumAlongLinks(torch.autograd.Function):
    """Sums rows along links.

    The gradient is the sum along the reversed links. Computing it that way is much faster than
    torch's own gradient of `embedding_bag`.
    """

    @staticmethod
    def forward(ctx: Any, rows: Tensor, links: Links, reversed_links: Links) -> Tensor:
        ctx.reversed_links = reversed_links
        return F.embedding_bag(links.senders, rows.detach(), links.starts, mode="sum")

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        links = ctx.reversed_links
        of_sums = gradients[0].contiguous()
        of_rows = F.embedding_bag(links.senders, of_sums, links.starts, mode="sum")
        return of_rows, None, None
