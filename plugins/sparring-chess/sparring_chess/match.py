"""Games between two players, one of which may be a UCI engine, and what their score says."""

import contextlib
import datetime
import math
import random
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import chess
import chess.engine
import chess.pgn

from sparring.errors import InputError, SparringError
from sparring.selfplay import Tally

# How long an engine may take to start, and by how much it may overrun its time for a move.
ENGINE_TIMEOUT_SECONDS = 30.0


class Player(NamedTuple):
    """One side of a match.

    Attributes:
        name: What the games' tags call it.
        move: Chooses a move on a board, which it must leave as it is.
    """

    name: str
    move: Callable[[chess.Board], chess.Move]


def play_games(
    player: Player, opponent: Player, games: int, opening_moves: int, seed: int
) -> Iterator[tuple[chess.pgn.Game, Tally]]:
    """Play a match, in which every random opening comes twice, with the colours swapped.

    Args:
        player: The side for which the results are counted. It has White in the first game.
        opponent: The other side.
        games: How many games to play.
        opening_moves: How many random plies start each game.
        seed: Decides the openings.

    Yields:
        Each game as it ends, and its result for `player`.
    """
    for index in range(games):
        opening_rng = random.Random(f"{seed} {index // 2}")
        color = chess.WHITE if index % 2 == 0 else chess.BLACK
        players = {color: player, not color: opponent}
        board = _play_game(players, opening_moves, opening_rng)
        yield _as_pgn(board, players, number=index + 1), _result_for(color, board)


def _play_game(
    players: Mapping[chess.Color, Player], opening_moves: int, rng: random.Random
) -> chess.Board:
    board = chess.Board()
    while not (board.is_game_over() or board.is_repetition(3) or board.is_fifty_moves()):
        if board.ply() < opening_moves:
            move = rng.choice(list(board.legal_moves))
        else:
            move = players[board.turn].move(board)
        board.push(move)
    return board


def _result_for(color: chess.Color, board: chess.Board) -> Tally:
    if not board.is_checkmate():
        return Tally(draws=1)
    is_mated = board.turn == color
    return Tally(losses=1) if is_mated else Tally(wins=1)


def _as_pgn(
    board: chess.Board, players: Mapping[chess.Color, Player], number: int
) -> chess.pgn.Game:
    game = chess.pgn.Game.from_board(board)
    game.headers.update(
        Event="Sparring match",
        Date=f"{datetime.date.today():%Y.%m.%d}",
        Round=str(number),
        White=_safe_for_tag(players[chess.WHITE].name),
        Black=_safe_for_tag(players[chess.BLACK].name),
        Result=board.result(claim_draw=True),
    )
    return game


def _safe_for_tag(name: str) -> str:
    """Replace what would break a tag, since python-chess writes tags without escaping them."""
    name = name.replace("\\", "/").replace('"', "'")
    return " ".join(name.split())


@contextlib.contextmanager
def uci_player(
    command: str, options: Mapping[str, str], seconds: float, depth: int | None
) -> Iterator[Player]:
    """Run a UCI engine for the length of a `with` block.

    Args:
        command: A program's path or name, which arguments may follow. No shell reads it.
        options: The UCI options to set.
        seconds: The engine's time for each move.
        depth: If given, a limit on the engine's search, in plies.

    Yields:
        The engine as a player, whose `move` raises SparringError if the engine fails.

    Raises:
        InputError: The command does not start a UCI engine, or the engine refuses an option.
    """
    engine = _start_engine(command)
    name = engine.id.get("name", command)
    limit = chess.engine.Limit(time=seconds, depth=depth)

    def move(board: chess.Board) -> chess.Move:
        try:
            # The engine hears of a new game when `game` changes, and each game has its own board.
            answer = engine.play(board, limit, game=id(board))
        except (TimeoutError, chess.engine.EngineError) as error:
            raise SparringError(f"{name} failed at {board.fen()}: {_cause(error)}.") from error
        if not answer.move:
            raise SparringError(f"{name} gave no move at {board.fen()}.")
        return answer.move

    with contextlib.closing(engine):
        try:
            engine.configure(options)
        except chess.engine.EngineError as error:
            raise InputError(f"--option: {error}.") from error
        yield Player(name, move)


def _start_engine(command: str) -> chess.engine.SimpleEngine:
    try:
        # The path of a file is taken whole, so that it may have spaces in it.
        path = Path(command)
        words = [str(path.absolute())] if path.is_file() else _split_command(command)
        if not words or not shutil.which(words[0]):
            raise InputError(
                f"--engine: {command!r} is not a program. Give the path of a UCI engine."
            )
        return chess.engine.SimpleEngine.popen_uci(words, timeout=ENGINE_TIMEOUT_SECONDS)
    except (OSError, ValueError, chess.engine.EngineError) as error:
        raise InputError(
            f"--engine: {command!r} did not start as a UCI engine: {_cause(error)}."
        ) from error


def _split_command(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if sys.platform == "win32":  # There, backslashes and apostrophes are parts of paths.
        lexer.escape = ""
        lexer.quotes = '"'
    return list(lexer)


def _cause(error: Exception) -> str:
    return "it did not answer in time" if isinstance(error, TimeoutError) else str(error)


def elo_difference(score: float) -> float | None:
    """Find the lead in rating that expects this share of the points.

    Returns:
        The lead, or None for all or none of the points, where it is unbounded.
    """
    if not 1e-9 < score < 1 - 1e-9:
        return None
    return 400 * math.log10(score / (1 - score))


def summary(tally: Tally) -> dict[str, Any]:
    """Sum up a match: its counts, its score, and the Elo difference with its 95% interval."""
    low_score, high_score = tally.interval()
    return {
        "games": tally.games,
        "wins": round(tally.wins),
        "draws": round(tally.draws),
        "losses": round(tally.losses),
        "score": tally.score,
        "elo": elo_difference(tally.score),
        "elo_low": elo_difference(low_score),
        "elo_high": elo_difference(high_score),
    }
