"""A graph network over the undecided candidates, which is equivariant to sudoku's symmetries.

It is told which candidates share a group, and which groups hold a placed digit. What follows from
that, it has to learn. `graph.py` says what candidates and groups are.
"""

import numpy as np
import torch
from torch import Tensor, nn

from sparring_sudoku.graph import GROUP_INPUT_SIZE, CandidateGraph

DECIDED_LOGIT = -1e9  # It is finite, so that the softmax of a filled cell is not NaN.


class MessagePassingLayer(nn.Module):
    """Each group pools its candidates, and each candidate then hears from its groups.

    Args:
        width: The number of features of each candidate and each group.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.send = nn.Linear(width, width)
        self.kind = nn.Linear(GROUP_INPUT_SIZE, width, bias=False)
        self.group = nn.Linear(width, width, bias=False)
        self.hear = nn.Linear(width, width, bias=False)
        self.update = nn.Linear(width, width, bias=False)

    def forward(self, features: Tensor, graph: CandidateGraph) -> Tensor:
        """Map the features `[candidates, width]` to those of the next layer."""
        # Below, `a.addmm(b, layer.weight.T)` computes `a + layer(b)` in a single kernel.
        sent = self.send(features)
        pooled = (graph.sum_into_groups(sent.sigmoid()) + 1e-3).log()  # [groups, width]
        groups = self.kind(graph.group_inputs).addmm_(pooled, self.group.weight.T).relu_()

        heard = graph.sum_into_candidates(groups)  # [candidates, width]
        hidden = sent.addmm(heard, self.hear.weight.T).relu_()
        return features.addmm(hidden, self.update.weight.T)


class SudokuNetwork(nn.Module):
    """Scores the digits that each hole may still take.

    Args:
        hidden_units: The number of features of each candidate and each group.
        num_layers: The number of rounds of message passing, each with its own weights.
    """

    def __init__(self, hidden_units: int, num_layers: int) -> None:
        super().__init__()
        self.start = nn.Parameter(torch.zeros(hidden_units))  # Every candidate starts alike.
        self.layers = nn.ModuleList(MessagePassingLayer(hidden_units) for _ in range(num_layers))
        self.score = nn.Linear(hidden_units, 1, bias=False)

    def forward(self, planes: Tensor | np.ndarray) -> Tensor:
        """Score a batch of grids.

        Args:
            planes: `[grids, 2, 729]`. A value above 0.5 counts as set.

        Returns:
            Logits `[grids, 81, 9]` over the digits of each cell. They are very low for a digit that
            is ruled out, and for all digits of a cell that is filled.
        """
        if isinstance(planes, Tensor):
            planes = planes.cpu()
        graph = CandidateGraph.of(np.asarray(planes) > 0.5, self.start.device)

        features = self.start.expand(len(graph.candidates), -1)  # [candidates, hidden_units]
        for layer in self.layers:
            features = layer(features, graph)
        scores = self.score(features)[:, 0]

        logits = features.new_full([len(planes) * 729], DECIDED_LOGIT)
        return logits.index_put((graph.candidates,), scores).view(-1, 81, 9)
