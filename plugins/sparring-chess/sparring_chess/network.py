"""A transformer with one token for each square."""

import math
from collections.abc import Sequence

import chess
import numpy as np
import torch
from torch import Tensor, nn

from sparring.config import Choice
from sparring.nn import HeadShape
from sparring_chess.encoding import PAIRS, PLANES, Boards, Positions


class MoveTransformer(nn.Module):
    def __init__(self, width: int, num_layers: int, num_heads: int, move_head: Choice) -> None:
        super().__init__()
        self.embedding = nn.Linear(PLANES, width)
        self.places = nn.Parameter(0.2 * torch.randn(64, width))
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, num_heads, 2 * width, dropout=0.0, batch_first=True, norm_first=True
                )
                for _ in range(num_layers)
            )
        )
        self.norm = nn.LayerNorm(width)
        self.head = move_head.build(HeadShape(["move"], 64 * width, PAIRS, gain=0.1))
        self.promotions = nn.Parameter(
            torch.zeros(chess.QUEEN + 1)
        )  # Tells apart the moves that share a pair.

    def forward(self, boards: Boards) -> Tensor:
        """The log-probability of each of `boards.moves`, which is -inf for padding."""
        squares = self.norm(
            self.layers(self.embedding(boards.squares) + self.places)
        )  # [batch, 64, width]
        pairs = self.head(squares.flatten(1), None)["move"]  # [batch, PAIRS]
        promotions = self.promotions.expand(len(pairs), -1)
        scores = pairs.gather(1, boards.moves % PAIRS) + promotions.gather(1, boards.moves // PAIRS)
        return scores.masked_fill(~boards.legal, -math.inf).log_softmax(1)

    @torch.no_grad()
    def best_move(self, board: chess.Board, among: Sequence[chess.Move] = ()) -> chess.Move:
        """The likeliest legal move, from `among` if that has one. The null move if none is legal."""
        if not (legal := list(board.legal_moves)):
            return chess.Move.null()
        boards, _ = Positions.of([(board, legal[0])]).batch(np.arange(1), self.places.device)
        scores = dict(zip(legal, self(boards)[0].tolist(), strict=True))
        return max([move for move in among if move in scores] or legal, key=scores.__getitem__)
