"""Reading puzzles from an `.npz` file, without unpickling anything."""

import io
import zipfile
import zlib
from pathlib import Path

import numpy as np

from sparring.errors import InputError
from sparring_sudoku.grids import decode
from sparring_sudoku.puzzle_file import PuzzleFile

# The shapes that one grid may have.
DIGIT_SHAPES = ((81,), (9, 9))
PLANE_SHAPES = ((2, 729), (2, 9, 9, 9))


def read_npz(path: Path, stream: io.BufferedReader) -> PuzzleFile:
    """Read the array `quizzes`, and `solutions` if there is one. `path` is only for messages.

    Raises:
        InputError: The archive is damaged, or its arrays are not grids.
    """
    arrays = _load_arrays(path, stream)
    if "quizzes" not in arrays:
        raise InputError(
            f"{path} is an archive without the array `quizzes`. "
            "Unpack it, or save a workbook as CSV."
        )

    quizzes = _as_digits(path, "quizzes", arrays.pop("quizzes"))
    if "solutions" not in arrays:
        return PuzzleFile(path, quizzes, solutions=None, lines=None)

    solutions = _as_digits(path, "solutions", arrays.pop("solutions"))
    if len(quizzes) != len(solutions):
        raise InputError(f"{path} has {len(quizzes)} quizzes and {len(solutions)} solutions.")
    return PuzzleFile(path, quizzes, solutions, lines=None)


def _load_arrays(path: Path, stream: io.BufferedReader) -> dict[str, np.ndarray]:
    try:
        with np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            names = [name for name in ("quizzes", "solutions") if name in archive]
            return {name: np.asarray(archive[name]) for name in names}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not an .npz file of plain arrays: {error}") from error


def _as_digits(path: Path, name: str, array: np.ndarray) -> np.ndarray:
    """Convert grids of any accepted shape to uint8 `[puzzles, 81]`."""
    # NumPy's kinds: b is boolean, u unsigned, i signed and f floating point.
    if array.dtype.kind in "buif" and array.shape[1:] in PLANE_SHAPES:
        array = decode(array.reshape(-1, 2, 729))
    if array.dtype.kind not in "uif" or array.shape[1:] not in DIGIT_SHAPES:
        raise InputError(
            f"{path}: {name} is {array.dtype} {list(array.shape)}, "
            "not numbers [n, 81], [n, 9, 9] or [n, 2, 729]."
        )

    numbers = array.reshape(-1, 81)
    with np.errstate(invalid="ignore"):
        digits = numbers.astype(np.uint8, copy=False)
    changed_by_cast = (digits != numbers).any(1)
    too_large = (digits > 9).any(1)
    faulty = np.flatnonzero(changed_by_cast | too_large)
    if len(faulty):
        raise InputError(f"{path}: {name}[{faulty[0]}]: a cell is not a digit from 0 to 9.")
    return digits
