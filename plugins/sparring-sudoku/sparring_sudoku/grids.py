"""The two forms of a grid, and checking a grid against the rules.

As digits, a grid is `[81]`, row by row, with 0 for a hole.

As planes, it is `[2, 729]`, which unfolds as (plane, row, column, digit). Plane 0 says that a digit
is ruled out in a cell, and plane 1 that it is placed there. Where neither is set, it is undecided.

A unit is a row, a column or a box: nine cells that must hold each digit once.
"""

import numpy as np

# The two planes.
RULED_OUT = 0
PLACED = 1

_ROWS = np.arange(81).reshape(9, 9)
_COLUMNS = _ROWS.T
_BOXES = _ROWS.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)
CELLS_OF_UNIT = np.concatenate([_ROWS, _COLUMNS, _BOXES])  # [27, 9]
UNITS_OF_CELL = CELLS_OF_UNIT.ravel().argsort().reshape(81, 3) // 9  # [81, 3]


def encode(digits: np.ndarray) -> np.ndarray:
    """Convert grids from digits to planes.

    A digit rules out the other digits of its own cell, and nothing in any other cell.

    Args:
        digits: `[..., 81]`, row by row, with 0 for a hole.

    Returns:
        Booleans `[..., 2, 729]`, which unfold as (plane, row, column, digit). Plane 0 holds the
        digits that are ruled out, and plane 1 those that are placed.
    """
    cells = np.asarray(digits)[..., None]  # [..., 81, 1]
    placed = cells == np.arange(1, 10)  # [..., 81, 9]
    ruled_out = (cells > 0) & ~placed
    batch_shape = cells.shape[:-2]
    return np.stack([ruled_out, placed], axis=-3).reshape(*batch_shape, 2, 729)


def decode(planes: np.ndarray) -> np.ndarray:
    """Convert grids from planes to digits, which keeps only the digits that are placed.

    Args:
        planes: `[..., 2, 729]`, as `encode` makes them. A value above 0.5 counts as set.

    Returns:
        uint8 `[..., 81]`, with 0 for a hole.
    """
    batch_shape = planes.shape[:-2]
    placed = np.asarray(planes)[..., PLACED, :].reshape(*batch_shape, 81, 9) > 0.5
    return np.where(placed.any(-1), placed.argmax(-1) + 1, 0).astype(np.uint8)


def undecided(planes: np.ndarray) -> np.ndarray:
    """Find the digits that each hole may still take, as booleans `[grids, 81, 9]`."""
    cells = planes.reshape(-1, 2, 81, 9)
    is_filled = cells[:, PLACED].any(-1, keepdims=True)
    return ~cells[:, RULED_OUT] & ~is_filled


def repeats(digits: np.ndarray) -> np.ndarray:
    """Find the units that hold some digit twice, as booleans `[grids, 27]`."""
    # Each digit becomes a bit of its own, and a hole becomes 0. The sum of a unit's bits then
    # differs from their union just if a bit comes twice.
    by_cell = np.ascontiguousarray(digits.T, np.uint16)  # [81, grids]
    bits = (np.uint16(1) << by_cell) >> 1
    by_unit = bits[CELLS_OF_UNIT]  # [27, 9, grids]
    sums = by_unit.sum(1, dtype=np.uint16)
    unions = np.bitwise_or.reduce(by_unit, 1)
    return (sums != unions).T


def is_solved(digits: np.ndarray) -> np.ndarray:
    """Tell for each of `[grids, 81]` digits whether it is full and breaks no rule."""
    return np.logical_and(digits.all(1), ~repeats(digits).any(1))


def is_dead(planes: np.ndarray) -> np.ndarray:
    """Tell for each of `[grids, 2, 729]` planes whether it plainly cannot be completed."""
    placed = planes[:, PLACED].reshape(-1, 81, 9)
    times_placed = placed[:, CELLS_OF_UNIT].sum(2, dtype=np.uint8)  # [grids, 27 units, 9 digits]
    taken_nearby = times_placed[:, UNITS_OF_CELL].any(2)  # [grids, 81 cells, 9 digits]
    possible = placed | (undecided(planes) & ~taken_nearby)

    breaks_a_rule = (times_placed > 1).any((1, 2))
    each_cell_has_a_digit = possible.any(2).all(1)
    each_digit_has_a_place = possible[:, CELLS_OF_UNIT].any(2).all((1, 2))
    return breaks_a_rule | ~each_cell_has_a_digit | ~each_digit_has_a_place


def as_line(digits: np.ndarray) -> str:
    """Write one grid as 81 characters, with a dot for a hole."""
    return "".join(".123456789"[digit] for digit in digits)
