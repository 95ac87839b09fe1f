"""Reading a puzzle file of any form, and checking its puzzles against the rules."""

from pathlib import Path

import numpy as np

from sparring.errors import InputError
from sparring_sudoku.grids import repeats
from sparring_sudoku.npz_reader import read_npz
from sparring_sudoku.puzzle_file import PuzzleFile
from sparring_sudoku.text_reader import TextReader

ZIP_SIGNATURE = b"PK\3\4"
PUZZLES_PER_CHECK = (1 << 20) // 81  # About a million cells, which bounds the memory of a check.
UNIT_KINDS = ("row", "column", "box")


def read_puzzles(path: str | Path) -> PuzzleFile:
    """Read all the puzzles of a file, in order.

    Args:
        path: An `.npz` file, or a text file or pipe with 81-character lines, nine-line grids or
            CSV. The form of the text is told from its lines.

    Returns:
        An object whose `quizzes` are uint8 `[puzzles, 81]`, with 0 for a hole. Its `solutions` have
        the same form, or are None if the file has none.

    Raises:
        InputError: The file cannot be read or holds no puzzle, a puzzle is malformed or its digits
            clash, or a solution does not fit its puzzle. The message says where.
    """
    path = Path(path)
    try:
        # The file is opened only once, since it may be a pipe.
        with path.open("rb") as stream:
            is_npz = stream.peek(4).startswith(ZIP_SIGNATURE) or path.suffix == ".npz"
            file = read_npz(path, stream) if is_npz else TextReader(path).read(stream)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error

    if len(file.quizzes) == 0:
        raise InputError(
            f"{path} holds no puzzle. "
            "Write each as 81 characters or nine lines, with . or 0 for a hole."
        )
    for start in range(0, len(file.quizzes), PUZZLES_PER_CHECK):
        rows = slice(start, start + PUZZLES_PER_CHECK)
        _check_no_repeats(file, "puzzle", file.quizzes[rows], start)
        if file.solutions is not None:
            _check_no_repeats(file, "solution", file.solutions[rows], start)
            _check_solutions_fit(file, file.quizzes[rows], file.solutions[rows], start)
    return file


def _check_no_repeats(file: PuzzleFile, label: str, grids: np.ndarray, start: int) -> None:
    """Refuse the first grid with a digit twice in a unit. `grids` begin at the row `start`."""
    faults = np.argwhere(repeats(grids))
    if len(faults) == 0:
        return
    index, unit = faults[0]
    kind, number = divmod(unit, 9)
    where = f"{UNIT_KINDS[kind]} {number + 1}"
    file.refuse(start + index, f"the {label} has the same digit twice in {where}.")


def _check_solutions_fit(
    file: PuzzleFile, quizzes: np.ndarray, solutions: np.ndarray, start: int
) -> None:
    """Refuse the first solution that has a hole or contradicts a clue."""
    differs_from_clue = (quizzes > 0) & (quizzes != solutions)
    is_wrong = (solutions == 0) | differs_from_clue
    if not is_wrong.any():
        return
    index, cell = np.argwhere(is_wrong)[0]
    row, column = divmod(cell, 9)
    fault = "differs from the clue" if solutions[index, cell] else "has a hole"
    file.refuse(start + index, f"the solution {fault} in row {row + 1}, column {column + 1}.")
