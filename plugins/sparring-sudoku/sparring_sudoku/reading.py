"""Puzzle files. The form of a text file is told from its lines, not from its name or its header."""

import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import NoReturn

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparring.errors import InputError
from sparring_sudoku.grids import decode, repeats

BLOCK = 1 << 20  # Characters, or cells, that are handled at once.
LONG = 50  # A word of this length is meant as a puzzle.
NOT_A_CELL = 255
CELL_VALUES = bytes(
    code - 48 if chr(code) in "123456789" else 0 if chr(code) in "0._*" else NOT_A_CELL
    for code in range(256)
)
WORD_BYTES = bytes(
    code < 128 and (chr(code).isalnum() or chr(code) in "._*?") for code in range(256)
)
LONG_WORD = re.compile(rf"[A-Za-z0-9._*?]{{{LONG},}}")
# How a spreadsheet writes a number of some 81 digits: with an exponent, or in groups of three.
AS_NUMBER = re.compile(r"\d[.,]\d+[eE]\+?[4-8]\d(?!\w)|\d(?:[,' \xa0\u202f]\d{3}){20}")
AS_TEXT = (
    "A spreadsheet may have taken it for a number: format the column as text, and import it again."
)


@attrs.frozen(eq=False)
class PuzzleFile:
    path: Path
    quizzes: np.ndarray  # uint8 [puzzles, 81]
    solutions: np.ndarray | None
    lines: np.ndarray | None  # Where each puzzle starts, in a text file.

    def refuse(self, index: int, problem: str) -> NoReturn:
        place = f": quizzes[{index}]" if self.lines is None else f":{self.lines[index]}"
        raise InputError(f"{self.path}{place}: {problem}")


def read_puzzles(path: str | Path) -> PuzzleFile:
    """All puzzles of a file, in order. Raises InputError at a malformed one, or at one whose digits clash."""
    path = Path(path)
    try:
        with path.open("rb") as file:  # Only once: it may be a pipe.
            is_npz = file.peek(4).startswith(b"PK\3\4") or path.suffix == ".npz"
            found = _read_npz(path, file) if is_npz else _TextReader(path).read(file)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    if not len(found.quizzes):
        raise InputError(
            f"{path} holds no puzzle. Write each as 81 characters or nine lines, with . or 0 for a hole."
        )
    for first in range(0, len(found.quizzes), BLOCK // 81):
        _check(found, slice(first, first + BLOCK // 81))
    return found


def _check(found: PuzzleFile, part: slice) -> None:
    quizzes = found.quizzes[part]
    solutions = None if found.solutions is None else found.solutions[part]
    for name, grids in (("puzzle", quizzes), ("solution", solutions)):
        for index, unit in () if grids is None else np.argwhere(repeats(grids))[:1]:
            where = f"{('row', 'column', 'box')[unit // 9]} {unit % 9 + 1}"
            found.refuse(part.start + index, f"the {name} has the same digit twice in {where}.")
    if (
        solutions is not None
        and (wrong := (solutions == 0) | ((quizzes > 0) & (quizzes != solutions))).any()
    ):
        index, cell = np.argwhere(wrong)[0]
        fault = "differs from the clue" if solutions[index, cell] else "has a hole"
        found.refuse(
            part.start + index,
            f"the solution {fault} in row {cell // 9 + 1}, column {cell % 9 + 1}.",
        )


def _read_npz(path: Path, file: io.BufferedReader) -> PuzzleFile:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = {
                name: np.asarray(archive[name])
                for name in ("quizzes", "solutions")
                if name in archive
            }
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not an .npz file of plain arrays: {error}") from error
    if "quizzes" not in arrays:
        raise InputError(
            f"{path} is an archive without the array `quizzes`. Unpack it, or save a workbook as CSV."
        )
    for name, array in arrays.items():
        if array.dtype.kind in "buif" and array.shape[1:] in ((2, 729), (2, 9, 9, 9)):
            array = decode(array.reshape(-1, 2, 729))
        if array.dtype.kind not in "uif" or array.shape[1:] not in ((81,), (9, 9)):
            raise InputError(
                f"{path}: {name} is {array.dtype} {list(array.shape)}, not numbers [n, 81], [n, 9, 9] or [n, 2, 729]."
            )
        with np.errstate(invalid="ignore"):
            arrays[name] = digits = array.reshape(-1, 81).astype(np.uint8, copy=False)
        for index in np.flatnonzero((digits != array.reshape(-1, 81)).any(1) | (digits > 9).any(1))[
            :1
        ]:
            raise InputError(f"{path}: {name}[{index}]: a cell is not a digit from 0 to 9.")
    if len({len(array) for array in arrays.values()}) > 1:
        raise InputError(
            f"{path} has {len(arrays['quizzes'])} quizzes and {len(arrays['solutions'])} solutions."
        )
    return PuzzleFile(path, arrays["quizzes"], arrays.get("solutions"), None)


class _TextReader:
    """Takes a block of regular lines in a few array operations, and any other block line by line."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.line = 0
        self.cells, self.lines = (
            bytearray(),
            bytearray(),
        )  # Buffers that grow in place: uint8, and int64.
        self.per_line = 0  # 1, or 2 with solutions. The first puzzle sets it.
        self.titles: set[str] = set()  # Above the first puzzle.
        self.rows: list[
            tuple[int, str]
        ] = []  # The lines of the grid that is being read. An empty row is "".
        self.has_grids = False

    def read(self, source: io.BufferedReader) -> PuzzleFile:
        encoding = "utf-16" if source.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        with io.TextIOWrapper(source, encoding, errors="replace") as file:
            while block := file.read(BLOCK) + file.readline():
                if not self.take_block(block):
                    for text in block.removesuffix("\n").split("\n"):
                        self.line += 1
                        self.take_line(text)
        self.end_grid()
        grids = np.frombuffer(self.cells, np.uint8).reshape(-1, self.per_line or 1, 81)
        if self.per_line == 2 and grids[0, 0].all() and not grids[0, 1].all():
            grids = grids[:, ::-1]
        solutions = grids[:, 1] if self.per_line == 2 else None
        return PuzzleFile(self.path, grids[:, 0], solutions, np.frombuffer(self.lines, np.int64))

    def refuse(self, problem: str, line: int = 0) -> NoReturn:
        raise InputError(f"{self.path}:{line or self.line}: {problem}")

    def take_block(self, block: str) -> bool:
        if not self.per_line or self.rows or "#" in block:
            return False
        data = b"\n" + block.removesuffix("\n").encode("ascii", "replace") + b"\n"
        in_word = np.frombuffer(data.translate(WORD_BYTES), bool)
        starts, ends = (np.flatnonzero(in_word[1:] != in_word[:-1]) + 1).reshape(-1, 2).T
        starts, lengths = starts[ends - starts >= LONG], (ends - starts)[ends - starts >= LONG]
        counts = np.diff(starts.searchsorted(np.flatnonzero(np.frombuffer(data, np.uint8) == 10)))
        if (lengths != 81).any() or (counts != self.per_line).any():
            return False
        cells = sliding_window_view(np.frombuffer(data.translate(CELL_VALUES), np.uint8), 81)[
            starts
        ]
        if (cells == NOT_A_CELL).any():
            return False
        self.cells += cells.tobytes()
        self.lines += (self.line + 1 + np.arange(len(counts), dtype=np.int64)).tobytes()
        self.line += len(counts)
        return True

    def take_line(self, text: str) -> None:
        if "\0" in text:
            self.refuse("this is not plain text. Unpack the file, or save it as CSV in UTF-8.")
        if text.lstrip("\ufeff\"' \t").startswith(("#", "```")):
            return
        if words := LONG_WORD.findall(text):
            if len(words) == 1 and AS_NUMBER.search(text):
                self.refuse(f"a grid on this line is not written as 81 characters. {AS_TEXT}")
            self.end_grid()
            self.add(words, self.line)
            return
        fields = [field.strip("\"' \xa0") for field in re.split("[,;\t]", text)]
        if len(fields) in (9, 81) and all(
            len(field) <= 1 for field in fields
        ):  # A spreadsheet's hole is empty.
            cells = "".join(field or "0" for field in fields) if any(fields) else ""
            if len(fields) == 9 and not cells:
                self.rows.append((self.line, ""))
                return
        else:
            cells = re.sub(r"""[\s\ufeff\x1a,;|"'\[\]+=\-\u2500-\u257f]""", "", text)
        if not cells:  # Space or a rule, which may also stand between a grid's bands.
            if len(self.rows) not in (3, 6):
                self.end_grid()
        elif re.search(r"\d[eE]\+?[4-8]\d(?!\w)", text):
            self.refuse(f"the digits of this puzzle are lost. {AS_TEXT}")
        elif re.search(r"[^\W\d_]{3}|^[^\W\d]", cells) and not re.search(
            r"[\d.]{8}", cells if len(cells) == 9 else ""
        ):
            self.take_title(text.strip("\ufeff \t"))
        elif len(cells) == 9:
            self.rows.append((self.line, self.checked(cells)))
            if len(self.rows) == 9 and all(row for _, row in self.rows):
                self.end_grid()
        elif len(cells) == 81:
            self.end_grid()
            self.add([cells], self.line)
        else:
            self.refuse(
                f"a puzzle has 81 cells and a row has 9, but this has {len(cells)}. Write a hole as . or 0."
            )

    def take_title(self, text: str) -> None:
        self.end_grid()
        if re.search(r"[\d.]{20}", text) or (
            self.per_line and not self.has_grids and text not in self.titles
        ):
            self.refuse(
                "there is no puzzle of 81 characters on this line. Mend it, or put # before it."
            )
        if not self.per_line:
            self.titles.add(text)

    def end_grid(self) -> None:
        """Rows of empty fields belong to a grid that has nine with them, and otherwise stand between grids."""
        filled = [(line, row) for line, row in self.rows if row]
        rows = self.rows if filled and len(self.rows) == 9 else filled
        self.rows = []
        if len(rows) % 9:
            advice = "If a row has no clue, write a 0 in it."
            self.refuse(
                f"a grid has nine rows, but the one that starts here has {len(rows)}. {advice}",
                rows[0][0],
            )
        for first in range(0, len(rows), 9):
            self.has_grids = True
            self.add(
                ["".join(row or "0" * 9 for _, row in rows[first : first + 9])], rows[first][0]
            )

    def checked(self, cells: str) -> str:
        if stray := re.search(r"[^0-9._*]", cells):
            self.refuse(f"{stray[0]!r} is not a digit. Write a hole as . or 0.")
        return cells

    def add(self, grids: list[str], line: int) -> None:
        for grid in map(self.checked, grids):
            if len(grid) != 81:
                hint = (
                    f" {AS_TEXT}"
                    if len(grid) < 81 and grid.isdecimal() and "0" in grid and grid[0] != "0"
                    else ""
                )
                self.refuse(f"a puzzle has 81 cells, but this has {len(grid)}.{hint}", line)
        self.per_line = self.per_line or min(len(grids), 2)
        if len(grids) != self.per_line:
            wanted = "a puzzle and its solution" if self.per_line == 2 else "one puzzle"
            like = (
                f", as line {np.frombuffer(self.lines[:8], np.int64)[0]} does" if self.lines else ""
            )
            self.refuse(
                f"each line must hold {wanted}{like}, but this has {len(grids)} of 81 characters.",
                line,
            )
        self.cells += "".join(grids).encode().translate(CELL_VALUES)
        self.lines += np.int64(line).tobytes()
