"""Learns from random play which planes of a grid are pieces, and whose they are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from sparring.tools.play.web.samples import Sample

NOTHING = -1
MOST_PIECES = 16  # Kinds. With more, a drawing says less than the game's text.
MOST_SHADES = 2  # More are earlier positions, as some observations stack.
OWNERS_SHARE = 0.9  # Of the times that a piece appears on a cell, those at its owner's moves.


class Mark(NamedTuple):
    """One value in one plane."""

    plane: int
    value: float

    def cells(self, planes: np.ndarray) -> np.ndarray:
        """Where it is in `[..., planes, rows, columns]`."""
        return planes[..., self.plane, :, :] == self.value


@attrs.frozen
class Pieces:
    """How a grid is drawn.

    Attributes:
        marks: Those that are drawn as pieces. No two share a cell.
        owners: The seat of each, or None.
        shades: The marks that shade a cell, such as a closed row or the squares that are used up.
        counter: The plane whose numbers are written into the cells, if there is one.
        seats: How many the game has.
    """

    marks: list[Mark]
    owners: list[int | None]
    shades: list[Mark]
    counter: int | None
    seats: int

    def kinds(self, planes: np.ndarray) -> np.ndarray:
        """For each cell in the order of reading, an index into `marks` or `NOTHING`."""
        kinds = np.full(planes.shape[1:], NOTHING)
        for kind, mark in enumerate(self.marks):
            if not (cells := mark.cells(planes)).all():  # A full plane is a flag.
                kinds[cells] = kind
        return kinds.ravel()

    def changed(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """For each cell, whether its piece or its number differs."""
        changed = self.kinds(before) != self.kinds(after)
        if self.counter is not None:
            changed |= (before[self.counter] != after[self.counter]).ravel()
        return changed

    def draw(self, planes: np.ndarray) -> list[dict[str, Any]]:
        """Each cell for the page. The first colours are those of the seats."""
        cells = []
        for cell, kind in enumerate(self.kinds(planes).tolist()):
            shades = [mark.cells(planes).flat[cell] for mark in self.shades]
            colour, label = (None, "") if kind == NOTHING else self._looks(kind)
            if self.counter is not None and (number := planes[self.counter].flat[cell]):
                label = f"{number:.4g}"
            shade = shades.index(True) + 1 if any(shades) else 0
            cells.append({"colour": colour, "label": label, "shade": shade})
        return cells

    def _looks(self, kind: int) -> tuple[int, str]:
        owner = self.owners[kind]
        rank = self.owners[:kind].count(owner)
        if owner is not None:
            return owner, str(rank + 1) if rank else ""
        are_owned = any(each is not None for each in self.owners)
        return rank + (self.seats if are_owned else 0), ""


def learn_pieces(samples: Sequence[Sample], seats: int) -> Pieces | None:
    """None if the grid does not look like a board."""
    if not samples:
        return None
    before = np.stack([sample.before for sample in samples])  # [samples, planes, rows, columns]
    after = np.stack([sample.after for sample in samples])
    seen = np.concatenate([before, after])
    starts = before[[sample.is_first for sample in samples]]

    marks, counters = _find_marks(seen, seats)
    if (empty := _find_empty(marks, seen, starts)) is not None:
        marks.remove(empty)
    movers = np.array([sample.mover for sample in samples])
    owners = {mark: _find_owner(mark, before, after, movers, seats) for mark in marks}

    pieces, shades = [], []
    taken = np.zeros(seen[:, 0].shape, bool)
    for mark in sorted(marks, key=lambda mark: owners[mark] is None):
        is_ground = owners[mark] is None and mark.cells(starts).mean() > 0.5
        if is_ground:
            shades.append(mark._replace(value=0.0))
        elif (mark.cells(seen) & taken).any():
            shades.append(mark)
        else:
            pieces.append(mark)
            taken |= mark.cells(seen)
    if len(pieces) > MOST_PIECES or not (taken.any() or counters or shades):
        return None

    pieces.sort(key=lambda mark: -mark.cells(seen).sum())  # The commonest kind has no label.
    return Pieces(
        marks=pieces,
        owners=[owners[mark] for mark in pieces],
        shades=shades if len(shades) <= MOST_SHADES else [],
        counter=counters[0] if counters else None,
        seats=seats,
    )


def _find_marks(seen: np.ndarray, seats: int) -> tuple[list[Mark], list[int]]:
    """The marks, and the planes that hold too many different numbers for marks."""
    marks, counters = [], []
    for plane in range(seen.shape[1]):
        values = np.unique(seen[:, plane]).tolist()
        if values == [0]:  # Perhaps a piece that random play never makes.
            marks.append(Mark(plane, 1.0))
        elif not np.ptp(seen[:, plane], axis=(1, 2)).any():  # A flag, such as whose turn it is.
            continue
        elif len(values) == 2:
            marks.append(Mark(plane, max(values, key=abs)))
        elif len(values) <= seats + 1:
            marks += [Mark(plane, value) for value in values]
        else:
            counters.append(plane)
    return marks, counters


def _find_empty(marks: Sequence[Mark], seen: np.ndarray, starts: np.ndarray) -> Mark | None:
    """The mark of the cells without a piece, if there is one.

    It fills exactly what the others leave. So do they, but it loses what they all gain together,
    and so its number changes the most through a game.
    """
    cells = {mark: mark.cells(seen) for mark in marks}
    fillers = []
    for mark, own in cells.items():
        others = [each for each in cells.values() if each.any() and not (each & own).any()]
        if own.any() and len(others) >= 2 and np.any([own, *others], axis=0).all():
            fillers.append(mark)

    def drift_and_share(mark: Mark) -> tuple[float, float]:
        share = cells[mark].mean()
        return round(abs(share - mark.cells(starts).mean()), 6), share

    return max(fillers, key=drift_and_share, default=None)


def _find_owner(
    mark: Mark, before: np.ndarray, after: np.ndarray, movers: np.ndarray, seats: int
) -> int | None:
    arrivals = (mark.cells(after) & ~mark.cells(before)).sum((1, 2))
    by_seat = np.bincount(movers, arrivals, seats)
    if seats == 1 or by_seat.max() <= OWNERS_SHARE * by_seat.sum():
        return None
    return int(by_seat.argmax())
