"""Reading PGN files game by game, so that a broken game costs no other."""

import io
from collections.abc import Iterator
from pathlib import Path

import chess
import chess.pgn

from sparring.errors import InputError
from sparring_chess.pgn_texts import game_texts
from sparring_chess.pgn_tokens import Understood, find_fault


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
        self._understood = Understood()

    @classmethod
    def parse(cls, text: str) -> "PgnGame":
        """Read the text of one game. A broken game raises no error, but has its `fault` set."""
        game = cls()
        try:
            chess.pgn.read_game(io.StringIO(text), Visitor=lambda: game)
        except ValueError as error:  # As for a `$` with thousands of digits.
            game.handle_error(error)
        # What was passed over comes first, as it may be why a later move is illegal.
        game.fault = find_fault(text, game._understood) or game.fault
        if not game.moves:
            game._reject("it has no moves")
        return game

    def visit_header(self, tagname: str, tagvalue: str) -> None:
        self.tags[tagname] = tagvalue.strip()
        self._understood.tags.add(tagname)

    def begin_variation(self) -> chess.pgn.SkipType:
        return chess.pgn.SKIP

    def begin_parse_san(self, board: chess.Board, san: str) -> None:
        if not self._understood.moves:
            self._understood.first_ply = board.ply() % 2
        self._understood.moves.append(san)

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
        self._understood.gave_up = True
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


Game = PgnGame  # Its first name, which programs import.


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
    for first_line, text in game_texts(path):
        yield first_line, PgnGame.parse(text)
