"""The puzzles to train on, and those held out. Neither depends on the run's seed."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.errors import InputError
from sparring_sudoku.exact import generate, solutions_of
from sparring_sudoku.grids import encode
from sparring_sudoku.plugin import SudokuSettings
from sparring_sudoku.reading import PuzzleFile, read_puzzles

GENERATED = 8000  # Puzzles to train on, unless `train_size` says otherwise.
TRAIN, TEST, COMMAND = range(3)  # Streams of generated puzzles, which have none in common.


class Puzzles(Sequence[Any]):
    """Pairs of a grid and its solution, as planes, from digits [puzzles, 81].

    `max_holes` reveals random cells until no more remain. `random_fill` adds a copy of each puzzle, in which each
    further bit of the solution is set with that probability.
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
        return len(self.quizzes) * (2 if self.random_fill else 1)

    def __getitem__(self, index: Any) -> Any:
        copy, row = divmod(range(len(self))[index], len(self.quizzes))
        quiz, solution = self._digits(row)
        rng = np.random.default_rng([self.seed, row, 1])
        if self.max_holes is not None:
            revealed = rng.permutation(np.flatnonzero(quiz == 0))[self.max_holes :]
            quiz = np.where(np.isin(np.arange(81), revealed), solution, quiz)
        grid = encode(quiz)
        truth = encode(solution)
        return (
            grid | (truth & (rng.random(truth.shape) < self.random_fill)) if copy else grid
        ), truth

    def _digits(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        return self.quizzes[row], self.solutions[row]


class _Generated(Puzzles):
    """Makes each puzzle when it is first asked for, so that a short run starts at once."""

    def __init__(self, size: int, max_holes: int | None, random_fill: float, stream: int) -> None:
        super().__init__(
            np.zeros((size, 81), np.uint8),
            np.zeros((size, 81), np.uint8),
            max_holes,
            random_fill,
            stream,
        )

    def _digits(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        if not self.solutions[row, 0]:
            self.quizzes[row], self.solutions[row] = generate(
                np.random.default_rng([self.seed, row])
            )
        return super()._digits(row)


class Split(NamedTuple):
    train: Puzzles
    test: Puzzles
    digest: str


def split_puzzles(settings: SudokuSettings) -> Split:
    digest = hashlib.sha256()
    if settings.puzzles is None:
        train: Puzzles = _Generated(
            settings.train_size or GENERATED, settings.max_holes, settings.random_fill, TRAIN
        )
        test: Puzzles = _Generated(settings.test_size, settings.max_holes, 0, TEST)
        digest.update(f"generated {len(train.quizzes)} {len(test)}".encode())
        return Split(train, test, digest.hexdigest())
    found = read_puzzles(settings.puzzles)
    # Equal puzzles have equal keys, so that a repeated one counts once and cannot be on both sides.
    keys = np.einsum(
        "pc,c->p", found.quizzes, np.random.default_rng(0).integers(2**64, size=81, dtype=np.uint64)
    )
    rows = np.unique(keys, return_index=True)[
        1
    ]  # In the order of their keys, which is as good as shuffled.
    if len(rows) < settings.test_size + (settings.train_size or 1):
        raise InputError(
            f"{found.path} has {len(rows):,} distinct puzzles, too few to hold out {settings.test_size:,} and train on "
            f"{f'{settings.train_size:,}' if settings.train_size else 'the rest'}. Lower test_size or train_size."
        )
    held_out = rows[: settings.test_size]
    used = rows[settings.test_size :][: settings.train_size]
    train = Puzzles(
        found.quizzes[used],
        _solutions(found, used),
        settings.max_holes,
        settings.random_fill,
        TRAIN,
    )
    test = Puzzles(
        found.quizzes[held_out], _solutions(found, held_out), settings.max_holes, 0, TEST
    )
    for part in (train, test):
        digest.update(part.quizzes.data)
        digest.update(part.solutions.data)
    return Split(train, test, digest.hexdigest())


def _solutions(found: PuzzleFile, rows: np.ndarray) -> np.ndarray:
    if found.solutions is not None:
        return found.solutions[rows]
    solutions = np.zeros((len(rows), 81), np.uint8)
    for place, row in enumerate(rows):
        if len(options := solutions_of(found.quizzes[row])) != 1:
            found.refuse(
                row,
                f"this puzzle has {'several solutions' if options else 'no solution'}. Training needs one.",
            )
        solutions[place] = options[0]
    return solutions
