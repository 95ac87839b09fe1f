"""A transformer with one token for each square."""

import math
from collections.abc import Sequence

import chess
import numpy as np
import torch
from torch import Tensor, nn

from sparring.config import Choice
from sparring.nn import HeadShape
from sparring_chess.encoding import PLANES, SQUARE_PAIRS, Boards, Positions


class MoveTransformer(nn.Module):
    """Predicts which of a position's legal moves is played.

    Args:
        width: The number of features of each square's token.
        num_layers: The number of transformer layers.
        num_heads: The number of attention heads, which must divide `width`.
        move_head: The registered head that scores each pair of squares from the tokens.
    """

    def __init__(self, width: int, num_layers: int, num_heads: int, move_head: Choice) -> None:
        super().__init__()
        self.embedding = nn.Linear(PLANES, width)
        self.places = nn.Parameter(0.2 * torch.randn(64, width))  # The positional embedding.
        self.layers = nn.Sequential(*(_encoder_layer(width, num_heads) for _ in range(num_layers)))
        self.norm = nn.LayerNorm(width)

        head_shape = HeadShape(["move"], input_size=64 * width, output_size=SQUARE_PAIRS, gain=0.1)
        self.head = move_head.build(head_shape)
        # A bias for each promotion piece tells apart the moves that share a pair of squares.
        self.promotions = nn.Parameter(torch.zeros(chess.QUEEN + 1))

    def forward(self, boards: Boards) -> Tensor:
        """Score the legal moves of a batch of positions.

        Args:
            boards: The positions and their legal moves.

        Returns:
            `[batch, moves]`, the log-probability of each of `boards.moves`. Padding gets -inf.
        """
        tokens = self.embedding(boards.squares) + self.places  # [batch, 64, width]
        tokens = self.norm(self.layers(tokens))
        by_pair = self.head(tokens.flatten(1), None)["move"]  # [batch, SQUARE_PAIRS]
        by_promotion = self.promotions.expand(len(by_pair), -1)

        pair_scores = by_pair.gather(1, boards.moves % SQUARE_PAIRS)
        promotion_scores = by_promotion.gather(1, boards.moves // SQUARE_PAIRS)
        scores = pair_scores + promotion_scores
        return scores.masked_fill(~boards.legal, -math.inf).log_softmax(1)

    @torch.no_grad()
    def best_move(self, board: chess.Board, among: Sequence[chess.Move] = ()) -> chess.Move:
        """Choose the likeliest legal move.

        Args:
            board: The position.
            among: The moves to choose from. If none of them is legal, all legal moves count.

        Returns:
            The move, which is the null move if the position has no legal one.
        """
        legal = list(board.legal_moves)
        if not legal:
            return chess.Move.null()

        # Encoding asks for the move that was played. Any will do, since the network never sees it.
        position = Positions.of([(board, legal[0])])
        boards, _ = position.batch(np.arange(1), self.places.device)
        log_probs = dict(zip(legal, self(boards)[0].tolist(), strict=True))

        allowed = [move for move in among if move in log_probs]
        return max(allowed or legal, key=lambda move: log_probs[move])


def _encoder_layer(width: int, num_heads: int) -> nn.Module:
    return nn.TransformerEncoderLayer(
        width, num_heads, dim_feedforward=2 * width, dropout=0.0, batch_first=True, norm_first=True
    )
