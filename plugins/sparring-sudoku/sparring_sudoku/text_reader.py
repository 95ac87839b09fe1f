"""Reading puzzles from text. The form is told from the lines, not from a file's name or header.

A line may hold a whole puzzle, perhaps with its solution and other columns. It may also be one of
the nine rows of a grid, a title, a rule between rows, or a comment.
"""

import io
import json
import re
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparring.errors import InputError
from sparring_sudoku.puzzle_file import PuzzleFile

BLOCK_CHARACTERS = 1 << 20

# A word of at least this length is meant as a grid, even if it does not have 81 characters.
LONG_WORD_LENGTH = 50
LONG_WORD = re.compile(rf"[A-Za-z0-9._*?]{{{LONG_WORD_LENGTH},}}")

FIELD_SEPARATOR = re.compile("[,;\t]")
# Space, punctuation and box drawing, any of which may stand between the cells of a grid.
DECORATION = re.compile(r"""[\s\ufeff\x1a,;|"'\[\]+=\-\u2500-\u257f]""")
NOT_DIGIT_OR_HOLE = re.compile(r"[^0-9._*]")
# Three letters in a row, or a letter or an underscore at the start.
WORDING = re.compile(r"[^\W\d_]{3}|^[^\W\d]")
EIGHT_CELLS = re.compile(r"[\d.]{8}")
TWENTY_CELLS = re.compile(r"[\d.]{20}")

# A spreadsheet writes a number of some 81 digits with an exponent, or in groups of three.
HUGE_NUMBER = re.compile(r"\d[.,]\d+[eE]\+?[4-8]\d(?!\w)|\d(?:[,' \xa0\u202f]\d{3}){20}")
HUGE_EXPONENT = re.compile(r"\d[eE]\+?[4-8]\d(?!\w)")
NUMBER_WITH_POINTS = re.compile(r"\d+\.0+|\d{1,3}(?:\.\d{3})+")
SPREADSHEET_ADVICE = (
    "A spreadsheet may have taken it for a number: format the column as text, and import it again."
)

NOT_A_CELL = 255


def _cell_value(character: str) -> int:
    if character in "123456789":
        return int(character)
    return 0 if character in "0._*" else NOT_A_CELL


def _is_in_word(character: str) -> bool:
    return character.isascii() and (character.isalnum() or character in "._*?")


# Tables for `bytes.translate`.
TO_CELL_VALUE = bytes(_cell_value(chr(code)) for code in range(256))
TO_IS_IN_WORD = bytes(_is_in_word(chr(code)) for code in range(256))


class GridRow(NamedTuple):
    """One line of a nine-line grid. `cells` is "" for a spreadsheet's row of empty fields."""

    line: int
    cells: str


class TextReader:
    """Reads one file, in blocks of whole lines.

    A block of regular lines takes a few array operations. Any other block is read line by line.

    Args:
        path: The file's name, for messages.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._line = 0  # The number of the line that was read last.

        # The results grow in place: a uint8 for each cell, and an int64 for each puzzle's line.
        self._cells = bytearray()
        self._start_lines = bytearray()

        # The first puzzle sets this to 1, or to 2 if it comes with its solution.
        self._grids_per_puzzle = 0
        self._headers: set[str] = set()  # The titles above the first puzzle.
        self._pending_rows: list[GridRow] = []  # Of the nine-line grid that is being read.
        self._has_nine_line_grids = False

    def read(self, stream: io.BufferedReader) -> PuzzleFile:
        """Read the whole stream.

        Raises:
            InputError: A line is malformed. The message gives its number.
        """
        encoding = json.detect_encoding(stream.peek(4))
        with io.TextIOWrapper(stream, encoding, errors="replace") as file:
            while block := file.read(BLOCK_CHARACTERS) + file.readline():
                self._read_block(block.removesuffix("\n"))
        self._end_grid()
        return self._result()

    def _result(self) -> PuzzleFile:
        cells = np.frombuffer(self._cells, np.uint8)
        lines = np.frombuffer(self._start_lines, np.int64)
        if self._grids_per_puzzle != 2:
            return PuzzleFile(self._path, cells.reshape(-1, 81), None, lines)

        pairs = cells.reshape(-1, 2, 81)
        quizzes = pairs[:, 0]
        solutions = pairs[:, 1]
        solutions_come_first = quizzes[0].all() and not solutions[0].all()
        if solutions_come_first:
            quizzes, solutions = solutions, quizzes
        return PuzzleFile(self._path, quizzes, solutions, lines)

    def _read_block(self, block: str) -> None:
        if self._try_regular_block(block):
            return
        for text in block.split("\n"):
            self._line += 1
            self._read_line(text)

    def _try_regular_block(self, block: str) -> bool:
        """Take the block if each line has as many faultless grids as the first puzzle's had."""
        if not self._grids_per_puzzle or self._pending_rows or "#" in block:
            return False

        # With a newline at either end, every word and every line has two edges inside the data.
        data = b"\n" + block.encode("ascii", "replace") + b"\n"
        starts, lengths = _find_long_words(data)
        newlines = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        words_per_line = np.diff(starts.searchsorted(newlines))
        if (lengths != 81).any() or (words_per_line != self._grids_per_puzzle).any():
            return False

        values = np.frombuffer(data.translate(TO_CELL_VALUE), np.uint8)
        cells = sliding_window_view(values, 81)[starts]  # [words, 81]
        if (cells == NOT_A_CELL).any():
            return False

        line_numbers = self._line + 1 + np.arange(len(words_per_line), dtype=np.int64)
        self._cells += cells.tobytes()
        self._start_lines += line_numbers.tobytes()
        self._line += len(line_numbers)
        return True

    def _read_line(self, text: str) -> None:
        if "\0" in text:
            self._refuse("this is not plain text. Unpack the file, or save it as CSV in UTF-8.")
        is_comment_or_fence = text.lstrip("\ufeff\"' \t").startswith(("#", "```"))
        if is_comment_or_fence:
            return

        if words := LONG_WORD.findall(text):
            if len(words) == 1 and HUGE_NUMBER.search(text):
                self._refuse(
                    f"a grid on this line is not written as 81 characters. {SPREADSHEET_ADVICE}"
                )
            self._end_grid()
            self._add_puzzle(words, self._line)
            return

        fields = [field.strip("\"' \xa0") for field in FIELD_SEPARATOR.split(text)]
        if len(fields) == 9 and not any(fields):
            # Only `_end_grid` can tell a row without clues from a gap between two grids.
            self._pending_rows.append(GridRow(self._line, ""))
            return
        self._read_cells(_cells_of(text, fields), text)

    def _read_cells(self, cells: str, text: str) -> None:
        """Take a line without a long word. `cells` is its `text` without the decoration."""
        if not cells:
            # A blank line or a rule ends a grid, unless it stands between the grid's bands.
            if len(self._pending_rows) not in (3, 6):
                self._end_grid()
        elif HUGE_EXPONENT.search(text):
            self._refuse(f"the digits of this puzzle are lost. {SPREADSHEET_ADVICE}")
        elif _is_title(cells):
            self._read_title(text.strip("\ufeff \t"))
        elif len(cells) == 9:
            self._read_row(cells)
        elif len(cells) == 81:
            self._end_grid()
            self._add_puzzle([cells], self._line)
        else:
            self._refuse(
                f"a puzzle has 81 cells and a row has 9, but this has {len(cells)}. "
                "Write a hole as . or 0."
            )

    def _read_title(self, title: str) -> None:
        self._end_grid()
        # Among puzzles of one line each, the only title that may come is a repeated header.
        among_one_line_puzzles = self._grids_per_puzzle and not self._has_nine_line_grids
        is_misplaced = among_one_line_puzzles and title not in self._headers
        if is_misplaced or TWENTY_CELLS.search(title):
            self._refuse(
                "there is no puzzle of 81 characters on this line. Mend it, or put # before it."
            )
        if not self._grids_per_puzzle:
            self._headers.add(title)

    def _read_row(self, cells: str) -> None:
        self._check_characters(cells)
        self._pending_rows.append(GridRow(self._line, cells))
        if len(self._pending_rows) == 9 and all(row.cells for row in self._pending_rows):
            self._end_grid()

    def _end_grid(self) -> None:
        """Turn the pending rows into puzzles."""
        pending = self._pending_rows
        self._pending_rows = []

        # Rows of empty fields belong to a grid if it has nine rows with them. Otherwise they are
        # gaps between grids.
        filled = [row for row in pending if row.cells]
        rows = pending if filled and len(pending) == 9 else filled
        if len(rows) % 9:
            self._refuse(
                f"a grid has nine rows, but the one that starts here has {len(rows)}. "
                "If a row has no clue, write a 0 in it.",
                rows[0].line,
            )

        for start in range(0, len(rows), 9):
            grid = "".join(row.cells or "0" * 9 for row in rows[start : start + 9])
            self._has_nine_line_grids = True
            self._add_puzzle([grid], rows[start].line)

    def _add_puzzle(self, grids: list[str], line: int) -> None:
        """Store a puzzle, or a puzzle and its solution, that starts on this line."""
        for grid in grids:
            self._check_characters(grid)
            if len(grid) != 81:
                hint = f" {SPREADSHEET_ADVICE}" if _may_have_been_a_number(grid) else ""
                self._refuse(f"a puzzle has 81 cells, but this has {len(grid)}.{hint}", line)

        if not self._grids_per_puzzle:
            self._grids_per_puzzle = min(len(grids), 2)
        if len(grids) != self._grids_per_puzzle:
            self._refuse_grid_count(len(grids), line)

        self._cells += "".join(grids).encode().translate(TO_CELL_VALUE)
        self._start_lines += np.int64(line).tobytes()

    def _check_characters(self, cells: str) -> None:
        if stray := NOT_DIGIT_OR_HOLE.search(cells):
            self._refuse(f"{stray[0]!r} is not a digit. Write a hole as . or 0.")

    def _refuse_grid_count(self, count: int, line: int) -> NoReturn:
        wanted = "a puzzle and its solution" if self._grids_per_puzzle == 2 else "one puzzle"
        if self._start_lines:
            first_line = np.frombuffer(self._start_lines[:8], np.int64)[0]
            wanted += f", as line {first_line} does"
        self._refuse(f"each line must hold {wanted}, but this has {count} of 81 characters.", line)

    def _refuse(self, problem: str, line: int | None = None) -> NoReturn:
        """Raise an InputError for this line, which by default is the one being read."""
        raise InputError(f"{self._path}:{line or self._line}: {problem}")


def _find_long_words(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The start and the length of each match of LONG_WORD, found with array operations."""
    is_in_word = np.frombuffer(data.translate(TO_IS_IN_WORD), bool)
    edges = np.flatnonzero(is_in_word[1:] != is_in_word[:-1]) + 1
    starts, ends = edges.reshape(-1, 2).T
    lengths = ends - starts
    is_long = lengths >= LONG_WORD_LENGTH
    return starts[is_long], lengths[is_long]


def _cells_of(text: str, fields: list[str]) -> str:
    """The characters of a line that may be cells. `fields` is the line, split as CSV."""
    has_a_field_per_cell = len(fields) in (9, 81) and all(len(field) <= 1 for field in fields)
    if not has_a_field_per_cell:
        return DECORATION.sub("", text)
    if not any(fields):
        return ""
    # In a spreadsheet, a hole may be an empty field.
    return "".join(field or "0" for field in fields)


def _is_title(cells: str) -> bool:
    is_row_with_a_typo = len(cells) == 9 and EIGHT_CELLS.search(cells)
    return bool(WORDING.search(cells)) and not is_row_with_a_typo


def _may_have_been_a_number(grid: str) -> bool:
    lost_leading_zeros = len(grid) < 81 and grid.isdecimal() and "0" in grid and grid[0] != "0"
    return lost_leading_zeros or bool(NUMBER_WITH_POINTS.fullmatch(grid))
