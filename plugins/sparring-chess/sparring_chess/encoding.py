"""Positions and moves as the network reads them.

Everything is seen from the side to move. Black's positions are mirrored, so that both colours teach
the same thing.

A position is 34 planes. Each is a set of squares, which python-chess keeps as a 64-bit integer:

- 13 for the mover's pieces, and 13 for the opponent's;
- 1 for the rights to castle and to take en passant;
- 4 for the origins and targets of the last two moves;
- 3 for the squares from which a piece would give check.

A move's code is `promotion * SQUARE_PAIRS + from * 64 + to`.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import attrs
import chess
import numpy as np
import torch
from torch import Tensor

PLANES = 34
SQUARE_PAIRS = 64 * 64
MIRROR = 56 * 64 + 56  # XOR with this flips the ranks of both squares in a move's code.


def move_codes(moves: Iterable[chess.Move], turn: chess.Color) -> list[int]:
    """Encode moves of the side `turn`."""
    flip = 0 if turn == chess.WHITE else MIRROR
    codes = []
    for move in moves:
        promotion = move.promotion or 0
        code = promotion * SQUARE_PAIRS + move.from_square * 64 + move.to_square
        codes.append(code ^ flip)
    return codes


def planes_of(board: chess.Board) -> bytes:
    """Encode a position as 8 bytes for each plane: one for each rank, from the mover's side."""
    planes = [
        *_piece_planes(board, board.turn),
        *_piece_planes(board, not board.turn),
        _rights_plane(board),
        *_last_move_planes(board),
        *_check_planes(board),
    ]
    # Each byte is a rank, so the opposite byte order mirrors the board.
    dtype = "<u8" if board.turn == chess.WHITE else ">u8"
    return np.array(planes, dtype).tobytes()


def _piece_planes(board: chess.Board, color: chess.Color) -> list[int]:
    """For each kind of piece, where it stands and what it attacks. Last, what is attacked twice."""
    planes = []
    attacked_once = 0
    attacked_twice = 0
    for kind in chess.PIECE_TYPES:
        pieces = board.pieces_mask(kind, color)
        attacked_by_kind = 0
        for square in chess.scan_reversed(pieces):
            attacks = board.attacks_mask(square)
            attacked_by_kind |= attacks
            attacked_twice |= attacked_once & attacks
            attacked_once |= attacks
        planes += [pieces, attacked_by_kind]
    return [*planes, attacked_twice]


def _rights_plane(board: chess.Board) -> int:
    """The rooks that may castle, and the en passant square. Their ranks tell the two apart."""
    rights = board.clean_castling_rights()
    if board.ep_square and board.has_legal_en_passant():
        rights |= chess.BB_SQUARES[board.ep_square]
    return rights


def _last_move_planes(board: chess.Board) -> list[int]:
    """The origin and the target of the last two moves, the earlier move first."""
    planes = [0, 0, 0, 0]  # These remain for the moves that a young game does not have yet.
    for move in board.move_stack[-2:]:
        if move:
            planes += [chess.BB_SQUARES[move.from_square], chess.BB_SQUARES[move.to_square]]
        else:  # A null move.
            planes += [0, 0]
    return planes[-4:]


def _check_planes(board: chess.Board) -> list[int]:
    """The squares from which a knight, a bishop and a rook would check the opponent."""
    king = board.king(not board.turn)
    if king is None:
        return [0, 0, 0]
    diagonals = chess.BB_DIAG_ATTACKS[king][board.occupied & chess.BB_DIAG_MASKS[king]]
    rank = chess.BB_RANK_ATTACKS[king][board.occupied & chess.BB_RANK_MASKS[king]]
    file = chess.BB_FILE_ATTACKS[king][board.occupied & chess.BB_FILE_MASKS[king]]
    return [chess.BB_KNIGHT_ATTACKS[king], diagonals, rank | file]


class Boards(NamedTuple):
    """A batch of positions, as the network reads it.

    Attributes:
        squares: `[batch, 64, PLANES]`, all 0 or 1.
        moves: `[batch, moves]`, the codes of the legal moves, padded to the longest list.
        legal: `[batch, moves]`, which is False for the padding.
    """

    squares: Tensor
    moves: Tensor
    legal: Tensor


@attrs.frozen(eq=False)
class Positions:
    """Encoded positions with their legal moves, which take about 340 bytes each.

    Attributes:
        planes: uint8 `[positions, PLANES, 8]`, with one bit for each square.
        counts: `[positions]`, how many legal moves each position has.
        played: `[positions]`, the index among those of the move that was played.
        moves: The codes of all the positions' legal moves, end to end, as int16.
    """

    planes: np.ndarray
    counts: np.ndarray
    played: np.ndarray
    moves: np.ndarray
    _starts: np.ndarray = attrs.field(init=False)  # Where each position's part of `moves` starts.

    @_starts.default
    def _find_starts(self) -> np.ndarray:
        return np.cumsum(self.counts, dtype=np.int64) - self.counts

    @classmethod
    def of(cls, examples: Iterable[tuple[chess.Board, chess.Move]]) -> "Positions":
        """Encode boards, each with the move that was played on it.

        Each board is read before the next is asked for, so the caller may keep changing one board.
        """
        planes = bytearray()
        counts = []
        played = []
        moves = []
        for board, move in examples:
            legal_codes = move_codes(board.generate_legal_moves(), board.turn)
            (played_code,) = move_codes([move], board.turn)
            planes += planes_of(board)
            counts.append(len(legal_codes))
            played.append(legal_codes.index(played_code))
            moves += legal_codes
        return cls(
            planes=np.frombuffer(planes, np.uint8).reshape(-1, PLANES, 8),
            counts=np.array(counts, np.int16),
            played=np.array(played, np.int16),
            moves=np.array(moves, np.int16),
        )

    @classmethod
    def join(cls, parts: Sequence["Positions"]) -> "Positions":
        """Put several lots of positions end to end."""
        if not parts:
            return cls.of([])
        return cls(
            planes=np.concatenate([part.planes for part in parts]),
            counts=np.concatenate([part.counts for part in parts]),
            played=np.concatenate([part.played for part in parts]),
            moves=np.concatenate([part.moves for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.counts)

    def columns(self) -> list[np.ndarray]:
        """List the arrays in the order in which the constructor takes them."""
        return [self.planes, self.counts, self.played, self.moves]

    def batch(self, rows: np.ndarray, device: torch.device) -> tuple[Boards, Tensor]:
        """Unpack some positions for the network.

        Args:
            rows: `[batch]`, the indices of the positions.
            device: Where to put the tensors.

        Returns:
            The boards, and `[batch]` indices into their `moves` of the moves that were played.
        """
        bits = np.unpackbits(self.planes[rows], axis=-1, bitorder="little")  # [batch, PLANES, 64]
        squares = np.ascontiguousarray(bits.transpose(0, 2, 1))

        counts = self.counts[rows]
        offsets = np.arange(counts.max())
        legal = offsets < counts[:, None]
        # The padding gets the offset 0, so it repeats the position's first move.
        moves = self.moves[self._starts[rows, None] + offsets * legal]

        boards = Boards(
            squares=torch.from_numpy(squares).to(device).float(),
            moves=torch.from_numpy(moves).to(device).long(),
            legal=torch.from_numpy(legal).to(device),
        )
        played = torch.from_numpy(self.played[rows]).to(device).long()
        return boards, played
