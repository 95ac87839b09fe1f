"""The puzzles to train on, and those that are held out. Neither depends on the run's seed."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.errors import InputError
from sparring_sudoku.exact import generate, solutions_of
from sparring_sudoku.grids import encode
from sparring_sudoku.puzzle_file import PuzzleFile
from sparring_sudoku.reading import read_puzzles
from sparring_sudoku.settings import SudokuSettings

DEFAULT_GENERATED_PUZZLES = 8000

# Training, evaluation and `sparring sudoku generate` each have a random stream of their own.
TRAIN_STREAM = 0
TEST_STREAM = 1
COMMAND_STREAM = 2


class Puzzles(Sequence[Any]):
    """A data set of puzzles, which keeps digits and gives planes.

    Each item is a grid and its solution, both as booleans `[2, 729]`. An index gives the same item
    every time.

    Args:
        quizzes: The puzzles as digits `[puzzles, 81]`, with 0 for a hole.
        solutions: Their solutions as digits `[puzzles, 81]`.
        max_holes: If given, random cells are revealed until no more than this many holes remain.
        random_fill: Above 0, the data set is twice as long. Its second half has a copy of each
            puzzle, in which each further bit of the solution is set with this probability.
        seed: Decides which cells are revealed and which bits are set.
    """

    def __init__(
        self,
        quizzes: np.ndarray,
        solutions: np.ndarray,
        max_holes: int | None = None,
        random_fill: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.quizzes = quizzes
        self.solutions = solutions
        self.max_holes = max_holes
        self.random_fill = random_fill
        self.seed = seed

    def __len__(self) -> int:
        copies = 2 if self.random_fill else 1
        return copies * len(self.quizzes)

    def __getitem__(self, index: Any) -> Any:
        # Indexing a range resolves a negative index, and raises IndexError beyond either end.
        position = range(len(self))[index]
        is_filled_copy, row = divmod(position, len(self.quizzes))
        quiz, solution = self._digits(row)
        rng = np.random.default_rng([self.seed, row, 1])

        if self.max_holes is not None:
            holes = rng.permutation(np.flatnonzero(quiz == 0))
            is_revealed = np.isin(np.arange(81), holes[self.max_holes :])
            quiz = np.where(is_revealed, solution, quiz)

        grid = encode(quiz)
        truth = encode(solution)
        if is_filled_copy:
            is_given = rng.random(truth.shape) < self.random_fill
            grid |= truth & is_given
        return grid, truth

    def _digits(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        return self.quizzes[row], self.solutions[row]


class _GeneratedPuzzles(Puzzles):
    """Generates each puzzle when it is first asked for, so that a short run starts at once."""

    def __init__(self, size: int, max_holes: int | None, random_fill: float, seed: int) -> None:
        quizzes = np.zeros((size, 81), np.uint8)
        solutions = np.zeros((size, 81), np.uint8)
        super().__init__(quizzes, solutions, max_holes, random_fill, seed)

    def _digits(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        is_generated = self.solutions[row, 0] != 0
        if not is_generated:
            rng = np.random.default_rng([self.seed, row])
            self.quizzes[row], self.solutions[row] = generate(rng)
        return super()._digits(row)


class PuzzleSplit(NamedTuple):
    """The puzzles of a run.

    Attributes:
        train: The puzzles to train on.
        test: The puzzles that are held out.
        digest: A hash that changes if the puzzles or their split do.
    """

    train: Puzzles
    test: Puzzles
    digest: str


def split_puzzles(settings: SudokuSettings) -> PuzzleSplit:
    """Generate or read the puzzles that the settings ask for, and hold some out.

    Raises:
        InputError: The file is faulty, has too few puzzles, or has one that is to be used and does
            not have exactly one solution.
    """
    if settings.puzzles is None:
        return _split_generated(settings)
    return _split_file(read_puzzles(settings.puzzles), settings)


def _split_generated(settings: SudokuSettings) -> PuzzleSplit:
    train_size = settings.train_size or DEFAULT_GENERATED_PUZZLES
    test_size = settings.test_size
    train = _GeneratedPuzzles(train_size, settings.max_holes, settings.random_fill, TRAIN_STREAM)
    test = _GeneratedPuzzles(test_size, settings.max_holes, random_fill=0, seed=TEST_STREAM)
    digest = hashlib.sha256(f"generated {train_size} {test_size}".encode())
    return PuzzleSplit(train, test, digest.hexdigest())


def _split_file(file: PuzzleFile, settings: SudokuSettings) -> PuzzleSplit:
    train_size = settings.train_size
    test_size = settings.test_size
    rows = _distinct_rows(file.quizzes)
    if len(rows) < test_size + (train_size or 1):
        train_on = f"{train_size:,}" if train_size else "the rest"
        raise InputError(
            f"{file.path} has {len(rows):,} distinct puzzles, too few to hold out {test_size:,} "
            f"and train on {train_on}. Lower test_size or train_size."
        )

    test_rows = rows[:test_size]
    train_rows = rows[test_size:][:train_size]
    train = Puzzles(
        file.quizzes[train_rows],
        _solutions(file, train_rows),
        settings.max_holes,
        settings.random_fill,
        seed=TRAIN_STREAM,
    )
    test = Puzzles(
        file.quizzes[test_rows],
        _solutions(file, test_rows),
        settings.max_holes,
        random_fill=0,
        seed=TEST_STREAM,
    )

    digest = hashlib.sha256()
    for part in (train, test):
        digest.update(part.quizzes.data)
        digest.update(part.solutions.data)
    return PuzzleSplit(train, test, digest.hexdigest())


def _distinct_rows(quizzes: np.ndarray) -> np.ndarray:
    """The row of each distinct puzzle, in the order of their hashes, which is as good as shuffled.

    A repeated puzzle counts once, so that it cannot be both trained on and held out.
    """
    cell_weights = np.random.default_rng(0).integers(2**64, size=81, dtype=np.uint64)
    hashes = np.einsum("pc,c->p", quizzes, cell_weights)
    _, rows = np.unique(hashes, return_index=True)
    return rows


def _solutions(file: PuzzleFile, rows: np.ndarray) -> np.ndarray:
    """The solutions of these rows, from the file if it has them, or else from the exact solver."""
    if file.solutions is not None:
        return file.solutions[rows]

    solutions = np.zeros((len(rows), 81), np.uint8)
    for index, row in enumerate(rows):
        found = solutions_of(file.quizzes[row])
        if len(found) != 1:
            problem = "several solutions" if found else "no solution"
            file.refuse(row, f"this puzzle has {problem}. Training needs one.")
        solutions[index] = found[0]
    return solutions
