"""An exact solver, for generating puzzles and finding their solutions. The network never uses it.

A candidate is a digit in a cell, and has the number `81 * (digit - 1) + cell`. A set of candidates
is one Python integer with those bits set, so that one operation acts on the whole grid.

A group is nine candidates, of which a solution has exactly one: the digits of one cell, or the
places of one digit in a row, a column or a box. The bits of every group lie at the offsets
`near * i + far * j` from its lowest bit, where `i` and `j` run from 0 to 2. The two strides `near`
and `far` therefore define a family of 81 groups.
"""

import itertools
import operator
from collections.abc import Iterator

import numpy as np

ALL_CANDIDATES = (1 << 729) - 1
ALL_CELLS = (1 << 81) - 1


def _group_pattern(near: int, far: int) -> int:
    """The bits of the group that starts at bit 0. Shifted, they are those of any other group."""
    return sum(1 << (near * i + far * j) for i in range(3) for j in range(3))


def _group_start(candidate: int, near: int, far: int) -> int:
    """The lowest bit of the group that holds this candidate."""
    i = candidate // near % 3
    j = candidate // far % 3
    return candidate - near * i - far * j


def _family(near: int, far: int) -> tuple[int, int, int, int]:
    """Describe a family by its two strides, the lowest bits of its groups, and their pattern."""
    starts = sum(1 << bit for bit in range(729) if _group_start(bit, near, far) == bit)
    return near, far, starts, _group_pattern(near, far)


FAMILIES = (
    _family(near=81, far=243),  # The digits of a cell.
    _family(near=1, far=3),  # The places of a digit in a row,
    _family(near=9, far=27),  # in a column,
    _family(near=1, far=9),  # and in a box.
)
CELL_PATTERN = _group_pattern(near=81, far=243)


def _left_by(candidate: int) -> int:
    """The candidates that remain when this one is placed, itself included."""
    rivals = 0
    for near, far, _, pattern in FAMILIES:
        rivals |= pattern << _group_start(candidate, near, far)
    return (ALL_CANDIDATES & ~rivals) | (1 << candidate)


LEFT_BY = tuple(_left_by(candidate) for candidate in range(729))


def solutions_of(puzzle: np.ndarray) -> list[np.ndarray]:
    """Solve a puzzle of `[81]` digits. The list holds no solution, the only one, or two of many."""
    candidates = ALL_CANDIDATES
    for cell in np.flatnonzero(puzzle).tolist():
        candidates &= LEFT_BY[_candidate_in(puzzle, cell)]
    first_two = itertools.islice(_completions(candidates, placed=0), 2)
    return [_as_digits(solved) for solved in first_two]


def generate(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Make a minimal puzzle: it has one solution, and would have several without any one clue.

    Args:
        rng: The source of all random choices.

    Returns:
        The puzzle and its solution, each as uint8 `[81]`, row by row, with 0 for a hole.
    """
    solution = _random_grid(rng)
    clues = [_candidate_in(solution, cell) for cell in rng.permutation(81).tolist()]

    # `left_by_first[n]` holds the candidates that the first n clues leave.
    left_by_each = (LEFT_BY[clue] for clue in clues)
    left_by_first = list(itertools.accumulate(left_by_each, operator.and_, initial=ALL_CANDIDATES))

    # Take the clues away from the last to the first. A clue is put back if the others, which are
    # those before it and those already put back, allow a solution without it.
    puzzle = np.zeros(81, np.uint8)
    left_by_kept = ALL_CANDIDATES
    placed = sum(1 << clue for clue in clues)
    for index, clue in reversed(list(enumerate(clues))):
        placed ^= 1 << clue
        without_clue = left_by_first[index] & left_by_kept & ~(1 << clue)
        if any(_completions(without_clue, placed)):
            cell = clue % 81
            puzzle[cell] = solution[cell]
            left_by_kept &= LEFT_BY[clue]
            placed |= 1 << clue
    return puzzle, solution


def _candidate_in(digits: np.ndarray, cell: int) -> int:
    return 81 * (int(digits[cell]) - 1) + cell


def _random_grid(rng: np.random.Generator) -> np.ndarray:
    """Place random candidates until the grid is full, and start again at a dead end."""
    while True:
        candidates = ALL_CANDIDATES
        placed = 0
        for candidate in rng.permutation(729).tolist():
            undecided = candidates ^ placed
            if (undecided >> candidate) & 1:
                candidates, placed = _propagate(candidates & LEFT_BY[candidate], placed)
        if candidates:
            return _as_digits(candidates)


def _propagate(candidates: int, placed: int) -> tuple[int, int]:
    """Place each candidate that is alone in a group, until there is no further one.

    Returns:
        The remaining candidates, and those of them that are placed. Both are 0 if a group is left
        without a candidate.
    """
    placed_before = -1
    while placed != placed_before:
        placed_before = placed
        for near, far, starts, pattern in FAMILIES:
            # Count to two in all groups at once. The counts end up in each group's lowest bit:
            # `once` is set for one candidate or more, and `twice` for two or more.
            # First count within each run of three bits that lie `near` apart.
            second = candidates >> near
            third = candidates >> (2 * near)
            once = candidates | second | third
            twice = (candidates & second) | ((candidates | second) & third)

            # Then add up the three runs, which lie `far` apart.
            second = once >> far
            third = once >> (2 * far)
            occupied_groups = (once | second | third) & starts
            if occupied_groups != starts:
                return 0, 0
            twice |= (twice >> far) | (twice >> (2 * far))
            twice |= (once & second) | ((once | second) & third)

            # Multiplying by the pattern spreads a group's lowest bit over the whole group.
            groups_of_one = (starts & ~twice) * pattern
            alone = groups_of_one & candidates & ~placed
            placed |= alone
            while alone:
                candidate = alone.bit_length() - 1
                candidates &= LEFT_BY[candidate]
                alone ^= 1 << candidate
    return candidates, placed


def _completions(candidates: int, placed: int) -> Iterator[int]:
    """Yield every solution among these candidates, by depth-first search."""
    candidates, placed = _propagate(candidates, placed)
    while candidates != placed:
        guess = _pick_guess(undecided=candidates ^ placed)
        yield from _completions(candidates & LEFT_BY[guess], placed)
        candidates, placed = _propagate(candidates ^ (1 << guess), placed)
    if candidates:
        yield candidates


def _pick_guess(undecided: int) -> int:
    """Pick a candidate to branch on, from a cell that has just two if there is such a cell."""
    # The cells with at least one, two and three candidates.
    once = 0
    twice = 0
    thrice = 0
    for shift in range(0, 729, 81):
        cells_of_digit = (undecided >> shift) & ALL_CELLS
        thrice |= twice & cells_of_digit
        twice |= once & cells_of_digit
        once |= cells_of_digit

    cells_of_two = twice & ~thrice
    preferred = (cells_of_two * CELL_PATTERN) & undecided
    choices = preferred if preferred else undecided
    return choices.bit_length() - 1


def _as_digits(solved: int) -> np.ndarray:
    """Convert the 81 candidates of a solution to `[81]` digits."""
    packed = np.frombuffer(solved.to_bytes(92, "little"), np.uint8)  # 92 bytes hold 729 bits.
    bits = np.unpackbits(packed, count=729, bitorder="little")
    return (bits.reshape(9, 81).argmax(0) + 1).astype(np.uint8)
