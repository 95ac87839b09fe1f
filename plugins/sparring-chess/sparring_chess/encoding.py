"""Positions as the side to move sees them: Black's are mirrored, so that both colours teach the same thing."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import attrs
import chess
import numpy as np
import torch
from torch import Tensor

PLANES = 34
PAIRS = 64 * 64  # A move's code is promotion * PAIRS + from * 64 + to.
MIRROR = 56 * 64 + 56  # Flips the ranks of both squares in a code.


def move_codes(moves: Iterable[chess.Move], turn: chess.Color) -> list[int]:
    flip = 0 if turn == chess.WHITE else MIRROR
    return [
        ((move.promotion or 0) * PAIRS + move.from_square * 64 + move.to_square) ^ flip
        for move in moves
    ]


def planes_of(board: chess.Board) -> bytes:
    """PLANES sets of squares, each as one byte a rank from the mover's side."""
    planes = [*_army(board, board.turn), *_army(board, not board.turn)]
    en_passant = (
        chess.BB_SQUARES[board.ep_square] if board.ep_square and board.has_legal_en_passant() else 0
    )
    planes.append(board.clean_castling_rights() | en_passant)  # Their ranks tell the two apart.
    for move in (chess.Move.null(), chess.Move.null(), *board.move_stack[-2:])[-2:]:
        planes += (
            [chess.BB_SQUARES[move.from_square], chess.BB_SQUARES[move.to_square]]
            if move
            else [0, 0]
        )
    planes += _checking_squares(board)
    return np.array(planes, "<u8" if board.turn == chess.WHITE else ">u8").tobytes()


def _army(board: chess.Board, color: chess.Color) -> list[int]:
    """For each kind of piece, where it stands and what it attacks. Last, what is attacked more than once."""
    planes = []
    once = 0
    twice = 0
    for kind in chess.PIECE_TYPES:
        pieces = board.pieces_mask(kind, color)
        attacked = 0
        for square in chess.scan_reversed(pieces):
            reach = board.attacks_mask(square)
            attacked, once, twice = attacked | reach, once | reach, twice | (once & reach)
        planes += [pieces, attacked]
    return [*planes, twice]


def _checking_squares(board: chess.Board) -> list[int]:
    """From where a knight, a bishop and a rook would check the opponent."""
    king = board.king(not board.turn)
    if king is None:
        return [0, 0, 0]
    return [
        chess.BB_KNIGHT_ATTACKS[king],
        chess.BB_DIAG_ATTACKS[king][board.occupied & chess.BB_DIAG_MASKS[king]],
        chess.BB_RANK_ATTACKS[king][board.occupied & chess.BB_RANK_MASKS[king]]
        | chess.BB_FILE_ATTACKS[king][board.occupied & chess.BB_FILE_MASKS[king]],
    ]


class Boards(NamedTuple):
    """What the network reads."""

    squares: Tensor  # [batch, 64, PLANES] of 0 and 1.
    moves: Tensor  # [batch, the most moves]: codes, padded where `legal` is False.
    legal: Tensor


@attrs.frozen(eq=False)
class Positions:
    """Encoded positions, about 340 bytes each."""

    planes: np.ndarray  # [positions, PLANES, 8] uint8.
    counts: np.ndarray  # [positions]: how many legal moves each has.
    played: np.ndarray  # [positions]: which of them was played.
    moves: np.ndarray  # [sum of counts] int16: their codes.
    _starts: np.ndarray = attrs.field(init=False)

    @_starts.default
    def _find_starts(self) -> np.ndarray:
        return np.cumsum(self.counts, dtype=np.int64) - self.counts

    @classmethod
    def of(cls, choices: Iterable[tuple[chess.Board, chess.Move]]) -> "Positions":
        """From boards and the move played on each. A board is read at once, so the caller may go on to change it."""
        planes = bytearray()
        counts = []
        played = []
        moves = []
        for board, move in choices:
            legal = move_codes(board.generate_legal_moves(), board.turn)
            planes += planes_of(board)
            counts.append(len(legal))
            played.append(legal.index(*move_codes([move], board.turn)))
            moves += legal
        columns = (np.array(column, np.int16) for column in (counts, played, moves))
        return cls(np.frombuffer(planes, np.uint8).reshape(-1, PLANES, 8), *columns)

    @classmethod
    def join(cls, parts: Sequence["Positions"]) -> "Positions":
        if not parts:
            return cls.of([])
        return cls(*map(np.concatenate, zip(*(part.columns() for part in parts), strict=True)))

    def columns(self) -> list[np.ndarray]:
        """As the constructor takes them."""
        return [self.planes, self.counts, self.played, self.moves]

    def batch(self, rows: np.ndarray, device: torch.device) -> tuple[Boards, Tensor]:
        """The boards, and the place in `moves` of the move played on each."""
        squares = np.unpackbits(self.planes[rows], axis=-1, bitorder="little").transpose(0, 2, 1)
        places = np.arange(self.counts[rows].max())
        legal = places < self.counts[rows, None]
        moves = self.moves[self._starts[rows, None] + places * legal]
        boards = Boards(
            torch.from_numpy(np.ascontiguousarray(squares)).to(device).float(),
            torch.from_numpy(moves).to(device).long(),
            torch.from_numpy(legal).to(device),
        )
        return boards, torch.from_numpy(self.played[rows]).to(device).long()
