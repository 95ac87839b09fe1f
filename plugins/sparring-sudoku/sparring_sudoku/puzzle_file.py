"""The content of a puzzle file, whatever its form."""

from pathlib import Path
from typing import NoReturn

import attrs
import numpy as np

from sparring.errors import InputError


@attrs.frozen(eq=False)
class PuzzleFile:
    """The puzzles of a file, in the file's order.

    Attributes:
        path: The file.
        quizzes: The puzzles as uint8 `[puzzles, 81]`, with 0 for a hole.
        solutions: Their solutions in the same form, or None if the file has none.
        lines: `[puzzles]`, the line on which each starts, counted from 1. None for an `.npz` file.
    """

    path: Path
    quizzes: np.ndarray
    solutions: np.ndarray | None
    lines: np.ndarray | None

    def refuse(self, index: int, problem: str) -> NoReturn:
        """Raise an error that says where in the file a faulty puzzle is.

        Args:
            index: The puzzle's row in `quizzes`.
            problem: What is wrong with it.

        Raises:
            InputError: Always.
        """
        if self.lines is None:
            raise InputError(f"{self.path}: quizzes[{index}]: {problem}")
        raise InputError(f"{self.path}:{self.lines[index]}: {problem}")
