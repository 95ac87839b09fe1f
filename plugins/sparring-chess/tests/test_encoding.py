import chess
import numpy as np
import torch

from sparring_chess.encoding import SQUARE_PAIRS, Positions, move_codes, planes_of

# Three of the planes.
OWN_PAWNS = 0
THEIR_PAWN_ATTACKS = 14
LAST_TARGET = 30


def legal_codes(board):
    return sorted(move_codes(board.legal_moves, board.turn))


def test_black_sees_a_mirrored_position_as_white_does():
    board = chess.Board("r3k2r/1P3ppp/2n5/3pP3/1b6/2N5/5PPP/R3K2R w Kq d6 0 1")
    assert planes_of(board) == planes_of(board.mirror())
    assert legal_codes(board) == legal_codes(board.mirror())
    assert len(set(legal_codes(board))) == board.legal_moves.count()


def test_a_batch_holds_the_squares_and_the_legal_moves():
    reply = chess.Board()
    reply.push_san("e4")
    promotion = chess.Board("7k/P7/8/8/8/8/8/K7 w - - 0 1")
    examples = [(reply, reply.parse_san("Nf6")), (promotion, promotion.parse_san("a8=N"))]
    boards, played = Positions.of(examples).batch(np.arange(2), torch.device("cpu"))

    # Black is to move on the first board, so its squares are mirrored.
    assert boards.legal.sum(1).tolist() == [20, 3 + 4]
    assert boards.moves[[0, 1], played].tolist() == [
        chess.G1 * 64 + chess.F3,
        chess.KNIGHT * SQUARE_PAIRS + chess.A7 * 64 + chess.A8,
    ]

    def squares_in(plane):
        return boards.squares[0, :, plane].nonzero().flatten().tolist()

    assert squares_in(OWN_PAWNS) == list(chess.SquareSet(chess.BB_RANK_2))
    sixth_rank = chess.SquareSet(chess.BB_RANK_6)
    assert squares_in(THEIR_PAWN_ATTACKS) == [chess.D4, chess.F4, *sixth_rank]
    assert squares_in(LAST_TARGET) == [chess.E5]
