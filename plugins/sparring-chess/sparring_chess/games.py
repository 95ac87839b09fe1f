"""Turning games into positions to learn from."""

import hashlib
import random
from collections.abc import Iterable, Iterator

import attrs
import chess
import numpy as np

from sparring_chess.encoding import Positions
from sparring_chess.pgn import PgnGame

GENERATED_GAMES = 30
GENERATED_PLIES = 60

RATING_TAG = {chess.WHITE: "WhiteElo", chess.BLACK: "BlackElo"}
WINNING_RESULT = {chess.WHITE: "1-0", chess.BLACK: "0-1"}


@attrs.frozen
class MoveFilter:
    """Whose moves are learned.

    Attributes:
        winner_only: Whether the player must have won the game.
        min_rating: The least rating that the player must have. An unknown rating counts as 0.
    """

    winner_only: bool
    min_rating: int

    def accepts(self, game: PgnGame, color: chess.Color) -> bool:
        """Tell whether the moves of this side are to be learned."""
        has_won = game.tags.get("Result") == WINNING_RESULT[color]
        if self.winner_only and not has_won:
            return False
        rating_text = game.tags.get(RATING_TAG[color], "")
        rating = float(rating_text) if rating_text.isdecimal() else 0
        return rating >= self.min_rating


@attrs.frozen(eq=False)
class EncodedGames:
    """The games of one file. The names of the fields are also the keys of the cache.

    Attributes:
        positions: The positions of all the usable games, game after game.
        keys: `[games]`, a hash of each game's start and moves.
        lengths: `[games]`, how many of the positions each game has.
        broken: The line and the fault of each game that cannot be used.
        unwanted: The number of games of which the filter accepted no move.
    """

    positions: Positions
    keys: np.ndarray
    lengths: np.ndarray
    broken: list[str]
    unwanted: int


def encode_games(games: Iterable[tuple[int, PgnGame]], move_filter: MoveFilter) -> EncodedGames:
    """Encode the moves that the filter accepts. Each game comes after its line number."""
    parts = []
    keys = []
    broken = []
    unwanted = 0
    for line, game in games:
        if game.fault:
            broken.append(f"line {line}: {game.fault}")
            continue
        positions = Positions.of(_accepted_moves(game, move_filter))
        if len(positions) == 0:
            unwanted += 1
            continue
        parts.append(positions)
        keys.append(_hash_game(game))

    return EncodedGames(
        positions=Positions.join(parts),
        keys=np.array(keys, np.int64),
        lengths=np.array([len(part) for part in parts], np.int64),
        broken=broken,
        unwanted=unwanted,
    )


def _accepted_moves(
    game: PgnGame, move_filter: MoveFilter
) -> Iterator[tuple[chess.Board, chess.Move]]:
    colors = [color for color in chess.COLORS if move_filter.accepts(game, color)]
    if not colors:
        return
    board = game.start.copy()
    for move in game.moves:
        if board.turn in colors:
            yield board, move
        board.push(move)


def _hash_game(game: PgnGame) -> int:
    """A signed 64-bit hash of the start and the moves, in which the tags have no part."""
    moves = [move.uci() for move in game.moves]
    text = " ".join([game.start.epd(), *moves])
    digest = hashlib.sha256(text.encode()).digest()
    return int.from_bytes(digest[:8], signed=True)


def generated_games() -> Iterator[PgnGame]:
    """Play a few games, always the same ones, for a run that has been given none.

    Each player takes the biggest piece that it can, and otherwise moves at random.
    """
    rng = random.Random(0)
    for _ in range(GENERATED_GAMES):
        game = PgnGame()
        board = chess.Board()
        while len(game.moves) < GENERATED_PLIES and board.legal_moves:
            move = _greediest_move(board, rng)
            game.moves.append(move)
            board.push(move)
        yield game


def _greediest_move(board: chess.Board, rng: random.Random) -> chess.Move:
    def gain(move: chess.Move) -> float:
        captured_kind = board.piece_type_at(move.to_square) or 0  # From 1, a pawn, to 5, a queen.
        return captured_kind + rng.random()

    return max(board.legal_moves, key=gain)
