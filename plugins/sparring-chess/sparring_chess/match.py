"""Games between two players, and what their score says."""

import contextlib
import datetime
import math
import random
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import chess
import chess.engine
import chess.pgn

from sparring.errors import InputError, SparringError
from sparring.selfplay import Tally

PATIENCE = 30.0  # Seconds for an engine to start, and beyond its time to move.


class Player(NamedTuple):
    name: str
    move: Callable[[chess.Board], chess.Move]


def play_games(
    player: Player, opponent: Player, games: int, opening_moves: int, seed: int
) -> Iterator[tuple[chess.pgn.Game, Tally]]:
    """Each game, and its result for `player`. Every random opening is played twice, with the colours swapped."""
    for number in range(games):
        rng = random.Random(f"{seed} {number // 2}")
        color = number % 2 == 0
        seats = {color: player, not color: opponent}
        board = chess.Board()
        while not (board.is_game_over() or board.is_repetition(3) or board.is_fifty_moves()):
            at_random = board.ply() < opening_moves
            board.push(
                rng.choice(list(board.legal_moves)) if at_random else seats[board.turn].move(board)
            )
        game = chess.pgn.Game.from_board(board)
        game.headers.update(
            Event="Sparring match",
            Date=f"{datetime.date.today():%Y.%m.%d}",
            Round=str(number + 1),
            White=_tag_text(seats[chess.WHITE].name),
            Black=_tag_text(seats[chess.BLACK].name),
            Result=board.result(claim_draw=True),
        )
        if not board.is_checkmate():
            yield game, Tally(draws=1)
        else:
            yield game, Tally(losses=1) if board.turn == color else Tally(wins=1)


def _tag_text(name: str) -> str:
    """python-chess writes tags without escaping them."""
    return " ".join(name.replace("\\", "/").replace('"', "'").split())


@contextlib.contextmanager
def uci_player(
    command: str, options: Mapping[str, str], seconds: float, depth: int | None
) -> Iterator[Player]:
    """Start an engine. `command` is a program's path or name, or one followed by arguments. No shell reads it."""
    try:
        words = [str(Path(command).absolute())] if Path(command).is_file() else shlex.split(command)
        if not words or not shutil.which(words[0]):
            raise InputError(
                f"--engine: {command!r} is not a program. Give the path of a UCI engine."
            )
        engine = chess.engine.SimpleEngine.popen_uci(words, timeout=PATIENCE)
    except (OSError, ValueError, chess.engine.EngineError) as error:
        raise InputError(
            f"--engine: {command!r} did not start as a UCI engine: {_cause(error)}."
        ) from error
    name = engine.id.get("name", command)

    def move(board: chess.Board) -> chess.Move:
        try:  # Each game has a board of its own, and the engine is told when `game` changes.
            found = engine.play(
                board, chess.engine.Limit(time=seconds, depth=depth), game=id(board)
            ).move
        except (TimeoutError, chess.engine.EngineError) as error:
            raise SparringError(f"{name} failed at {board.fen()}: {_cause(error)}.") from error
        if not found:
            raise SparringError(f"{name} gave no move at {board.fen()}.")
        return found

    with contextlib.closing(engine):
        try:
            engine.configure(options)
        except chess.engine.EngineError as error:
            raise InputError(f"--option: {error}.") from error
        yield Player(name, move)


def _cause(error: Exception) -> str:
    return "it did not answer in time" if isinstance(error, TimeoutError) else str(error)


def elo_difference(score: float) -> float | None:
    """The lead in rating that expects this share of the points. None for all or none of them, where it is unbounded."""
    return 400 * math.log10(score / (1 - score)) if 1e-9 < score < 1 - 1e-9 else None


def summary(tally: Tally) -> dict[str, Any]:
    low, high = tally.interval()
    return {
        "games": tally.games,
        **{outcome: round(getattr(tally, outcome)) for outcome in ("wins", "draws", "losses")},
        "score": tally.score,
        "elo": elo_difference(tally.score),
        "elo_low": elo_difference(low),
        "elo_high": elo_difference(high),
    }
