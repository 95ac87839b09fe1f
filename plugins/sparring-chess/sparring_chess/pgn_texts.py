"""Cutting a PGN file into the texts of its games."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, groupby
from pathlib import Path
from typing import NamedTuple, TextIO, cast

import chess
import chess.pgn

from sparring_chess.pgn_tokens import has_unclosed_comment, movetext_of

TAG = re.compile(r'\[\s*\w+\s+"')
FIRST_MOVE = re.compile(r"1\.(?!\.)")
RESULTS = ("1-0", "0-1", "1/2-1/2", "*")
COMMENT_MARKS = ("%", ";")

# What books and word processors print for PGN's own characters. Each has only one meaning.
PLAIN_SPELLING = str.maketrans(
    {
        **dict(zip("♔♕♖♗♘♚♛♜♝♞", "KQRBN" * 2, strict=True)),
        **dict.fromkeys("♙♟\N{ZERO WIDTH SPACE}\N{VARIATION SELECTOR-15}", ""),
        **dict.fromkeys("\N{EN DASH}\N{EM DASH}\N{NON-BREAKING HYPHEN}\N{MINUS SIGN}", "-"),
        **dict.fromkeys("\ufeff\x1a", ""),  # A byte order mark, and DOS's end of a file.
        "\N{NO-BREAK SPACE}": " ",
        "\N{MULTIPLICATION SIGN}": "x",
        "½": "1/2",
        "…": "...",
    }
)


def game_texts(path: Path) -> Iterator[tuple[int, str]]:
    """Have python-chess cut a file into games. Yield each one's first line number, and its text."""
    with path.open("rb") as raw:
        encoding = json.detect_encoding(raw.peek(4))
        # Moves are ASCII, so a player's name in another encoding does no harm.
        file = io.TextIOWrapper(raw, encoding, errors="replace")
        source = _LineRecorder(_with_gaps_between_games(file))
        while chess.pgn.skip_game(cast(TextIO, source)):
            for lines in _cut_if_comment_is_unclosed(source.take()):
                yield lines[0].number, _join(lines)


class _Line(NamedTuple):
    number: int
    text: str


class _LineRecorder:
    """Stands in for a text file, and remembers which lines python-chess has read from it."""

    def __init__(self, lines: Iterator[_Line]) -> None:
        self._unread = lines
        self._read: list[_Line] = []

    def readline(self) -> str:
        line = next(self._unread, None)
        if line is None:
            return ""
        self._read.append(line)
        return f"{line.text}\n"

    def take(self) -> list[_Line]:
        """The lines of the game that was just read, without blank lines and comments before it."""
        read = self._read
        self._read = []
        return list(dropwhile(lambda line: line.text[:1] in ("", *COMMENT_MARKS), read))


def _with_gaps_between_games(file: Iterable[str]) -> Iterator[_Line]:
    """The file's lines, with blank ones only where a game may start.

    python-chess ends a game at any blank line outside a comment, and nowhere else. Real files have
    both too many and too few of those.
    """
    previous = ""  # The last line with tags or moves.
    has_tags = False
    has_event = False
    follows_blank = False
    for number, raw_text in enumerate(file, start=1):
        text = raw_text.translate(PLAIN_SPELLING).strip()
        if not text:
            follows_blank = True
            continue

        is_event = text.startswith("[Event ")
        if TAG.match(text):
            may_start_game = not _looks_like_tag(previous) or (is_event and has_event)
        else:
            has_ended = previous.endswith(RESULTS) or (follows_blank and not has_tags)
            may_start_game = has_ended and bool(FIRST_MOVE.match(text))
        if may_start_game:
            yield from [_Line(number, "")] * 2  # It takes two to end a game that has only tags.
            has_tags = False
            has_event = False
        yield _Line(number, text)

        if not text.startswith(COMMENT_MARKS):
            previous = text
            has_tags |= _looks_like_tag(text)
            has_event |= is_event
            follows_blank = False


def _looks_like_tag(text: str) -> bool:
    """True also of a faulty tag, but not of a comment's line that starts as in `[%clk`."""
    return bool(TAG.match(text)) or (text.startswith("[") and text.endswith("]"))


def _cut_if_comment_is_unclosed(lines: list[_Line]) -> list[list[_Line]]:
    """Give back the games that an unclosed comment has swallowed. Gaps go in any case."""
    if not has_unclosed_comment(movetext_of(_join(lines))):
        return [[line for line in lines if line.text]]
    runs = groupby(lines, key=lambda line: bool(line.text))
    return [list(run) for has_text, run in runs if has_text]


def _join(lines: list[_Line]) -> str:
    return "\n".join(line.text for line in lines)
