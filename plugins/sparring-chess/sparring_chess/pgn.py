"""Reading PGN files game by game, so that a broken game costs no other."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path

import chess
import chess.pgn

from sparring.errors import InputError

TAG = re.compile(r'\[\s*\w+\s+"')
RESULTS = ("1-0", "0-1", "1/2-1/2", "*")
COMMENT_MARKS = ("%", ";")


class PgnGame(chess.pgn.BaseVisitor["PgnGame"]):
    """A game's tags and main line, which python-chess fills in through the visitor's methods.

    Attributes:
        tags: The values of the tags, by name.
        start: The position before the first move.
        moves: The moves of the main line.
        fault: The first reason found why the game cannot be used, or "" if it can.
    """

    def __init__(self) -> None:
        self.tags: dict[str, str] = {}
        self.start = chess.Board()
        self.moves: list[chess.Move] = []
        self.fault = ""

    @classmethod
    def parse(cls, text: str) -> "PgnGame":
        """Read the text of one game. A broken game raises no error, but has its `fault` set."""
        game = chess.pgn.read_game(io.StringIO(text), Visitor=cls) or cls()
        if not game.moves:
            game._reject("it has no moves")
        return game

    def visit_header(self, tagname: str, tagvalue: str) -> None:
        self.tags[tagname] = tagvalue.strip()

    def begin_variation(self) -> chess.pgn.SkipType:
        return chess.pgn.SKIP

    def visit_move(self, board: chess.Board, move: chess.Move) -> None:
        if not self.moves:
            self._set_start(board)
        if not move:
            self._reject("it has a null move")
        self.moves.append(move)

    def visit_result(self, result: str) -> None:
        # The result after the moves counts only where the tag gives none.
        if self.tags.get("Result", "*") == "*":
            self.tags["Result"] = result

    def handle_error(self, error: Exception) -> None:
        self._reject(str(error)[:120])

    def result(self) -> "PgnGame":
        return self

    def _set_start(self, board: chess.Board) -> None:
        self.start = board.copy()
        if board.chess960 or board.uci_variant != "chess":
            self._reject("it is not standard chess")
        elif not board.is_valid():
            self._reject("its FEN is not a valid position")

    def _reject(self, fault: str) -> None:
        if not self.fault:
            self.fault = fault


def find_files(sources: list[Path]) -> list[Path]:
    """List the files named, and the PGN files at any depth in the folders named, each once.

    Raises:
        InputError: A source does not exist, or is a folder without a PGN file.
    """
    by_real_path: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise InputError(f"games: there is no file or folder {source}.")
        files = _pgn_files_in(source) if source.is_dir() else [source]
        if not files:
            raise InputError(f"games: {source} holds no .pgn file. Unpack any that are compressed.")
        for path in files:
            by_real_path[path.resolve()] = path
    return list(by_real_path.values())


def _pgn_files_in(folder: Path) -> list[Path]:
    named_pgn = [path for path in folder.rglob("*") if path.suffix.lower() == ".pgn"]
    return sorted(path for path in named_pgn if path.is_file() and not path.name.startswith("."))


def read_games(path: Path) -> Iterator[tuple[int, PgnGame]]:
    """Yield the number of each game's first line, and the game."""
    for first_line, text in _game_texts(path):
        yield first_line, PgnGame.parse(text)


def _game_texts(path: Path) -> Iterator[tuple[int, str]]:
    """Cut a file into games, without regard to its blank lines.

    python-chess ends a game at any blank line and nowhere else, but real files have both too many
    and too few of those.
    """
    first_line = 0
    lines: list[str] = []
    has_moves = False
    for number, line in _non_blank_lines(path):
        if has_moves and _starts_next_game(line, previous=lines[-1]):
            yield first_line, "\n".join(lines)
            lines = []
            has_moves = False

        is_comment = line.startswith(COMMENT_MARKS)
        if not lines:
            if is_comment:
                continue
            first_line = number
        lines.append(line)
        if not is_comment and not line.startswith("["):
            has_moves = True

    if lines:
        yield first_line, "\n".join(lines)


def _starts_next_game(line: str, previous: str) -> bool:
    """After a game's moves, the next game starts with a tag, or with move 1 after a result."""
    if TAG.match(line):
        return True
    return previous.endswith(RESULTS) and line.startswith("1.")


def _non_blank_lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open("rb") as raw:
        is_utf16 = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

    # Moves are ASCII, so a player's name in another encoding does no harm.
    with path.open(encoding="utf-16" if is_utf16 else "utf-8", errors="replace") as file:
        for number, line in enumerate(file, start=1):
            # Also drop byte order marks, and the mark with which DOS ends a file.
            text = line.strip().strip("\ufeff\x1a")
            if text:
                yield number, text
