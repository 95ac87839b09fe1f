"""A network over the undecided candidates, which is equivariant to sudoku's symmetries.

It is told which candidates share a group, and which groups hold a placed digit. What follows from that, it must learn.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sparring_sudoku.grids import PLACED, undecided


def _groups() -> tuple[np.ndarray, np.ndarray]:
    """The six groups of each of the 729 candidates, and each group's kind. Rows and columns are of one kind."""
    row, column, digit = np.unravel_index(np.arange(729), (9, 9, 9))
    places = [row, column, row // 3 * 3 + column // 3, row * 3 + column // 3, column * 3 + row // 3]
    groups = np.stack([row * 9 + column, *(place * 9 + digit for place in places)], axis=1)
    sizes = [
        81,
        81,
        81,
        81,
        243,
        243,
    ]  # A cell. A digit in a row, column or box, or where a line crosses a box.
    return groups + np.cumsum([0, *sizes[:-1]]), np.repeat([0, 1, 1, 2, 3, 3], sizes)


GROUPS, KINDS = _groups()


class Links(NamedTuple):
    """For each receiver, the rows that it sums: `senders[starts[i]:starts[i + 1]]`."""

    senders: Tensor
    starts: Tensor


class _Sum(torch.autograd.Function):
    """Sums along links. Its gradient is the sum along the reversed links, which is much faster than torch's own."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, links: Links, reverse: Links) -> Tensor:
        ctx.reverse = reverse
        return F.embedding_bag(links.senders, rows.detach(), links.starts, mode="sum")

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return (
            F.embedding_bag(
                ctx.reverse.senders, gradients[0].contiguous(), ctx.reverse.starts, mode="sum"
            ),
            None,
            None,
        )


class Graph(NamedTuple):
    """The candidates of a batch, and the groups that have any. Decided parts of a grid cost nothing."""

    candidates: Tensor  # Indices into [grids * 729].
    group_inputs: Tensor  # [groups, 8]: one-hot, by kind and by whether it holds a placed digit.
    to_groups: Links
    to_candidates: Links

    @classmethod
    def of(cls, planes: np.ndarray, device: torch.device) -> "Graph":
        def groups_of(flat: np.ndarray) -> np.ndarray:
            return GROUPS[flat % 729] + (flat // 729 * len(KINDS))[:, None]

        def tensor(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(device)

        candidates = np.flatnonzero(undecided(planes))
        total = len(planes) * len(KINDS)
        links = groups_of(candidates).ravel()
        sizes = np.bincount(links, minlength=total)
        filled = np.zeros(total, np.int64)
        filled[groups_of(np.flatnonzero(planes[:, PLACED]))] = 1
        # A crossing with a single candidate would only tell that candidate about itself.
        kinds = np.tile(KINDS, len(planes))
        used = sizes > (kinds == 3)
        kept = used[links]
        members = np.flatnonzero(kept) // 6
        groups = (used.cumsum() - 1)[links[kept]]
        counts = np.bincount(members, minlength=len(candidates))
        sizes = sizes[used]
        return cls(
            tensor(candidates),
            tensor(np.eye(8, dtype=np.float32)[(kinds * 2 + filled)[used]]),
            Links(
                tensor(members)[tensor(groups).argsort(stable=True)], tensor(sizes.cumsum() - sizes)
            ),
            Links(tensor(groups), tensor(counts.cumsum() - counts)),
        )


class Layer(nn.Module):
    """Each group pools its candidates, and each candidate then hears from its groups."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.send = nn.Linear(width, width)
        self.kind = nn.Linear(8, width, bias=False)
        self.group = nn.Linear(width, width, bias=False)
        self.hear = nn.Linear(width, width, bias=False)
        self.update = nn.Linear(width, width, bias=False)

    def forward(self, features: Tensor, graph: Graph) -> Tensor:
        sent = self.send(features)
        pooled = (_Sum.apply(sent.sigmoid(), graph.to_groups, graph.to_candidates) + 1e-3).log()
        groups = self.kind(graph.group_inputs).addmm_(pooled, self.group.weight.T).relu_()
        heard = _Sum.apply(groups, graph.to_candidates, graph.to_groups)
        hidden = sent.addmm(heard, self.hear.weight.T).relu_()
        return features.addmm(hidden, self.update.weight.T)


class SudokuNetwork(nn.Module):
    def __init__(self, hidden_units: int, num_layers: int) -> None:
        super().__init__()
        self.start = nn.Parameter(torch.zeros(hidden_units))
        self.layers = nn.ModuleList(Layer(hidden_units) for _ in range(num_layers))
        self.score = nn.Linear(hidden_units, 1, bias=False)

    def forward(self, planes: Tensor | np.ndarray) -> Tensor:
        """From [grids, 2, 729] to [grids, 81, 9]: logits over each hole's digits, very low for any that is decided."""
        graph = Graph.of(
            np.asarray(planes.cpu() if isinstance(planes, Tensor) else planes) > 0.5,
            self.start.device,
        )
        features = self.start.expand(len(graph.candidates), -1)
        for layer in self.layers:
            features = layer(features, graph)
        logits = features.new_full([len(planes) * 729], -1e9)
        return logits.index_put((graph.candidates,), self.score(features)[:, 0]).view(-1, 81, 9)
