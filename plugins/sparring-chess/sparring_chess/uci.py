"""The engine's side of the Universal Chess Interface. It does not search, so it has no use for clocks or limits."""

import itertools
from collections.abc import Iterable, Iterator

import chess

from sparring_chess.network import MoveTransformer

COMMANDS = (
    "uci",
    "isready",
    "ucinewgame",
    "position",
    "go",
    "stop",
    "ponderhit",
    "quit",
    "setoption",
    "debug",
)


def answers(network: MoveTransformer, lines: Iterable[str]) -> Iterator[str]:
    """The engine's lines, each as soon as it is due."""
    board = chess.Board()
    withheld: list[str] = []
    for line in lines:
        # The protocol has an engine pass over words that it does not know.
        match list(itertools.dropwhile(lambda word: word not in COMMANDS, line.split())):
            case ["uci", *_]:
                yield from ("id name Sparring", "id author Sparring", "uciok")
            case ["isready", *_]:
                yield "readyok"
            case ["ucinewgame", *_]:
                board = chess.Board()
            case ["position", *words]:
                try:
                    board = _position(words)
                except ValueError as error:
                    board = (
                        chess.Board.empty()
                    )  # Has no move. One from the earlier position could be illegal.
                    yield f"info string This position cannot be set up: {error}"
            case ["go", *words]:
                among = [
                    move
                    for move in board.legal_moves
                    if "searchmoves" in words and move.uci() in words
                ]
                withheld.append(f"bestmove {network.best_move(board, among).uci()}")
                if "infinite" not in words and "ponder" not in words:
                    yield from withheld
                    withheld = []
            case ["stop" | "ponderhit", *_]:
                yield from withheld
                withheld = []
            case ["quit", *_]:
                return


def _position(words: list[str]) -> chess.Board:
    end = words.index("moves") if "moves" in words else len(words)
    match words[:end]:
        case ["startpos"]:
            board = chess.Board()
        case ["fen", *fields]:
            board = chess.Board(" ".join(fields))
        case _:
            raise ValueError("expected `startpos` or `fen`")
    for word in words[end + 1 :]:
        board.push_uci(word)
    return board
