"""The rules, for making and labelling puzzles. The network never uses this.

A set of candidates is one integer, whose bit `81 * (digit - 1) + cell` says that the digit may stand in the cell.
"""

import itertools
import operator
from collections.abc import Iterator

import numpy as np

EVERYTHING = (1 << 729) - 1
CELLS = (1 << 81) - 1


def _family(near: int, far: int) -> tuple[int, int, int, int]:
    """The 81 groups of one kind: two strides, the lowest bit of each group, and the bits of the first group."""
    firsts = sum(1 << bit for bit in range(729) if bit // near % 3 == bit // far % 3 == 0)
    return near, far, firsts, sum(1 << (near * i + far * j) for i in range(3) for j in range(3))


def _left_by(bit: int) -> int:
    """The candidates that placing this one leaves."""
    rivals = 0
    for near, far, _, members in FAMILIES:
        rivals |= members << (bit - bit // near % 3 * near - bit // far % 3 * far)
    return EVERYTHING & ~rivals | 1 << bit


FAMILIES = (
    _family(81, 243),
    _family(1, 3),
    _family(9, 27),
    _family(1, 9),
)  # Cells, rows, columns, boxes.
LEFT_BY = tuple(map(_left_by, range(729)))


def solutions_of(puzzle: np.ndarray) -> list[np.ndarray]:
    """No solution, the only one, or two of several. A grid is 81 digits, with 0 for a hole."""
    candidates = EVERYTHING
    for cell in np.flatnonzero(puzzle).tolist():
        candidates &= LEFT_BY[81 * (int(puzzle[cell]) - 1) + cell]
    return [_digits(found) for found in itertools.islice(_completions(candidates, 0), 2)]


def generate(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A puzzle and its only solution. It is minimal: without any one of its clues it would have several."""
    solution = _random_grid(rng)
    clues = [81 * (int(solution[cell]) - 1) + cell for cell in rng.permutation(81).tolist()]
    # What the first 0, 1, 2... clues leave. The last clue is tried first, beside those before it and those kept.
    left = list(
        itertools.accumulate((LEFT_BY[clue] for clue in clues), operator.and_, initial=EVERYTHING)
    )
    puzzle = np.zeros(81, np.uint8)
    kept = EVERYTHING
    placed = sum(1 << clue for clue in clues)
    for place, clue in reversed(list(enumerate(clues))):
        placed ^= 1 << clue
        if any(_completions(left[place] & kept & ~(1 << clue), placed)):
            puzzle[clue % 81] = solution[clue % 81]
            kept = kept & LEFT_BY[clue]
            placed = placed | 1 << clue
    return puzzle, solution


def _random_grid(rng: np.random.Generator) -> np.ndarray:
    while True:
        candidates = EVERYTHING
        placed = 0
        for bit in rng.permutation(729).tolist():
            if (candidates ^ placed) >> bit & 1:
                candidates, placed = _settle(candidates & LEFT_BY[bit], placed)
        if candidates:
            return _digits(candidates)


def _settle(candidates: int, placed: int) -> tuple[int, int]:
    """Place each candidate that is alone in a group, until none is. Gives zeros if a group is left empty."""
    before = -1
    while placed != before:
        before = placed
        for near, far, firsts, members in FAMILIES:
            # Count to two in all groups at once: over three members, then over three such threes.
            second = candidates >> near
            third = candidates >> 2 * near
            once = candidates | second | third
            twice = candidates & second | (candidates | second) & third
            second = once >> far
            third = once >> 2 * far
            if (once | second | third) & firsts != firsts:
                return 0, 0
            twice |= twice >> far | twice >> 2 * far | once & second | (once | second) & third
            alone = (firsts & ~twice) * members & candidates & ~placed
            placed |= alone
            while alone:
                bit = alone.bit_length() - 1
                candidates &= LEFT_BY[bit]
                alone ^= 1 << bit
    return candidates, placed


def _completions(candidates: int, placed: int) -> Iterator[int]:
    candidates, placed = _settle(candidates, placed)
    while candidates != placed:
        bit = _branch(candidates ^ placed)
        yield from _completions(candidates & LEFT_BY[bit], placed)
        candidates, placed = _settle(candidates ^ 1 << bit, placed)
    if candidates:
        yield candidates


def _branch(undecided: int) -> int:
    """A candidate from a cell that has just two, if there is such a cell."""
    once = twice = thrice = 0
    for shift in range(0, 729, 81):
        digit = undecided >> shift & CELLS
        once, twice, thrice = once | digit, twice | once & digit, thrice | twice & digit
    return ((twice & ~thrice) * FAMILIES[0][3] & undecided or undecided).bit_length() - 1


def _digits(solved: int) -> np.ndarray:
    bits = np.unpackbits(
        np.frombuffer(solved.to_bytes(92, "little"), np.uint8), count=729, bitorder="little"
    )
    return (bits.reshape(9, 81).argmax(0) + 1).astype(np.uint8)
