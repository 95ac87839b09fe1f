"""The engine's side of the Universal Chess Interface (UCI).

This engine does not search, so it has no use for clocks or limits.
"""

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
    """Answer a chess program until it says `quit` or its lines end.

    Args:
        network: Chooses the moves.
        lines: The commands that the program sends.

    Yields:
        The engine's lines, each as soon as it is due.
    """
    board = chess.Board()
    # After `go infinite` or `go ponder`, the answer has to wait until the program asks for it.
    withheld: list[str] = []
    for line in lines:
        match _command_words(line):
            case ["uci", *_]:
                yield from ("id name Sparring", "id author Sparring", "uciok")
            case ["isready", *_]:
                yield "readyok"
            case ["ucinewgame", *_]:
                board = chess.Board()
            case ["position", *words]:
                try:
                    board = _parse_position(words)
                except ValueError as error:
                    # An empty board has no move. One from the earlier position could be illegal.
                    board = chess.Board.empty()
                    yield f"info string This position cannot be set up: {error}"
            case ["go", *words]:
                move = network.best_move(board, among=_search_moves(board, words))
                withheld.append(f"bestmove {move.uci()}")
                if "infinite" not in words and "ponder" not in words:
                    yield from withheld
                    withheld = []
            case ["stop" | "ponderhit", *_]:
                yield from withheld
                withheld = []
            case ["quit", *_]:
                return


def _command_words(line: str) -> list[str]:
    """The words from the first command on, since UCI has an engine skip those it does not know."""
    words = line.split()
    for index, word in enumerate(words):
        if word in COMMANDS:
            return words[index:]
    return []


def _parse_position(words: list[str]) -> chess.Board:
    """Set up the board from the words after `position`. Raises ValueError if they are faulty."""
    end_of_setup = words.index("moves") if "moves" in words else len(words)
    match words[:end_of_setup]:
        case ["startpos"]:
            board = chess.Board()
        case ["fen", *fields]:
            board = chess.Board(" ".join(fields))
        case _:
            raise ValueError("expected `startpos` or `fen`")
    for move in words[end_of_setup + 1 :]:
        board.push_uci(move)
    return board


def _search_moves(board: chess.Board, words: list[str]) -> list[chess.Move]:
    """The legal moves to which the words after `go` limit the choice, if they do."""
    if "searchmoves" not in words:
        return []
    return [move for move in board.legal_moves if move.uci() in words]
