"""The two forms of a grid, and checking one.

Digits are [..., 81], with 0 for a hole. Planes are [..., 2, 729], which unfolds as (plane, row, column, digit): plane 0
says that a digit is ruled out, plane 1 that it is placed, and neither that it is undecided.
"""

import numpy as np

RULED_OUT = 0
PLACED = 1
_CELLS = np.arange(81).reshape(9, 9)
UNITS = np.concatenate(
    [_CELLS, _CELLS.T, _CELLS.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)]
)  # [27, 9]


def encode(digits: np.ndarray) -> np.ndarray:
    """Digits as planes of booleans. A digit rules out the others in its own cell, and nothing elsewhere."""
    cells = np.asarray(digits)[..., None]
    placed = cells == np.arange(1, 10)
    return np.stack([(cells > 0) & ~placed, placed], axis=-3).reshape(*cells.shape[:-2], 2, 729)


def decode(planes: np.ndarray) -> np.ndarray:
    """The placed digits."""
    placed = np.asarray(planes)[..., PLACED, :].reshape(*planes.shape[:-2], 81, 9) > 0.5
    return np.where(placed.any(-1), placed.argmax(-1) + 1, 0).astype(np.uint8)


def undecided(planes: np.ndarray) -> np.ndarray:
    """[grids, 81, 9]: the digits that are not ruled out, in the cells that are still holes."""
    cells = planes.reshape(-1, 2, 81, 9)
    return ~cells[:, RULED_OUT] & ~cells[:, PLACED].any(-1, keepdims=True)


def repeats(digits: np.ndarray) -> np.ndarray:
    """[grids, 27]: whether each row, column and box holds some digit twice."""
    bits = (np.uint16(1) << np.ascontiguousarray(digits.T, np.uint16) >> 1)[UNITS]
    return (bits.sum(1, dtype=np.uint16) != np.bitwise_or.reduce(bits, 1)).T


def is_solved(digits: np.ndarray) -> np.ndarray:
    return np.logical_and(digits.all(1), ~repeats(digits).any(1))


def is_dead(planes: np.ndarray) -> np.ndarray:
    """Whether each grid breaks a rule, or has a cell without a digit or a digit without a place left for it."""
    placed = planes[:, PLACED].reshape(-1, 81, 9)
    counts = placed[:, UNITS].sum(2, dtype=np.uint8)  # [grids, 27, 9]
    units_of_cells = UNITS.ravel().argsort().reshape(81, 3) // 9
    possible = placed | (undecided(planes) & ~counts[:, units_of_cells].any(2))
    return (
        (counts > 1).any((1, 2)) | ~possible.any(2).all(1) | ~possible[:, UNITS].any(2).all((1, 2))
    )


def as_line(digits: np.ndarray) -> str:
    return "".join(".123456789"[digit] for digit in digits)
