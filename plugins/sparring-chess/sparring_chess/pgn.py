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


class Game(chess.pgn.BaseVisitor["Game"]):
    """A game's tags and main line. `fault` says why it cannot be used, and is empty if it can."""

    def __init__(self) -> None:
        self.tags: dict[str, str] = {}
        self.start = chess.Board()
        self.moves: list[chess.Move] = []
        self.fault = ""

    @classmethod
    def parse(cls, text: str) -> "Game":
        game = chess.pgn.read_game(io.StringIO(text), Visitor=cls) or cls()
        if not game.moves:
            game.fault = game.fault or "it has no moves"
        return game

    def visit_header(self, tagname: str, tagvalue: str) -> None:
        self.tags[tagname] = tagvalue.strip()

    def begin_variation(self) -> chess.pgn.SkipType:
        return chess.pgn.SKIP

    def visit_move(self, board: chess.Board, move: chess.Move) -> None:
        if not self.moves:
            self.start = board.copy()
            if board.chess960 or board.uci_variant != "chess":
                self.fault = self.fault or "it is not standard chess"
            elif not board.is_valid():
                self.fault = self.fault or "its FEN is not a valid position"
        if not move:
            self.fault = self.fault or "it has a null move"
        self.moves.append(move)

    def visit_result(self, result: str) -> None:
        if self.tags.get("Result", "*") == "*":
            self.tags["Result"] = result

    def handle_error(self, error: Exception) -> None:
        self.fault = self.fault or str(error)[:120]

    def result(self) -> "Game":
        return self


def find_files(sources: list[Path]) -> list[Path]:
    """The files named, and the PGN files anywhere within the folders named, each once."""
    found: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise InputError(f"games: there is no file or folder {source}.")
        files = [source]
        if source.is_dir():
            named = (path for path in source.rglob("*") if path.suffix.lower() == ".pgn")
            files = sorted(
                path for path in named if path.is_file() and not path.name.startswith(".")
            )
        if not files:
            raise InputError(f"games: {source} holds no .pgn file. Unpack any that are compressed.")
        found |= {path.resolve(): path for path in files}
    return list(found.values())


def game_texts(path: Path) -> Iterator[tuple[int, str]]:
    """Each game's first line number and its text.

    python-chess ends a game at any blank line and nowhere else, and files have both too many and too few of those.
    """
    with path.open("rb") as raw:
        wide = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    first = 0
    in_moves = False
    lines: list[str] = []
    # Moves are ASCII, so a name in another encoding does no harm.
    with path.open(encoding="utf-16" if wide else "utf-8", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if not (line := line.strip().strip("\ufeff\x1a")):
                continue
            is_tag = bool(TAG.match(line))
            if in_moves and (is_tag or (lines[-1].endswith(RESULTS) and line.startswith("1."))):
                yield first, "\n".join(lines)
                lines = []
                in_moves = False
            if lines or not line.startswith(("%", ";")):
                first = first if lines else number
                lines.append(line)
                in_moves = in_moves or not line.startswith(("[", "%", ";"))
    if lines:
        yield first, "\n".join(lines)
