"""A data set that is fed with the learner's own unfinished work."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from sparring.training import ShuffledRows
from sparring_sudoku.grids import PLACED

# How many grids are remembered while the learner has them, unless the capacity is larger.
MAX_LENT = 4096


class RefinementBuffer(IterableDataset[tuple[Tensor, Tensor]]):
    """Mixes fresh puzzles with a queue of the grids that a learner has left unfinished.

    Iterating yields pairs of a grid and its solution, each as float32 `[2, 729]`. The learner works
    on a grid and gives it to `append`, so that it comes again later. A pass ends when each puzzle
    has come once and the queue is empty.

    The workers of a `DataLoader` share out the puzzles, but each has its own copy of the queue,
    which `append` does not reach. Keep `num_workers=0` when you append.

    Args:
        puzzles: Has a length, and gives a grid and its solution for each index, as `Puzzles` and a
            `TensorDataset` do.
        prop_new: The chance of drawing a fresh puzzle while the queue holds at most `target_size`
            grids. When the queue is empty, a fresh puzzle always comes.
        target_size: While the queue is longer than this, only queued grids are drawn.
        capacity: The length of the queue beyond which its oldest grids are dropped.
        seed: Decides the order of the puzzles and every other random choice.

    Raises:
        ValueError: There are no puzzles, `prop_new` is not between 0 and 1, or `target_size` or
            `capacity` is negative.
    """

    def __init__(
        self,
        puzzles: Sequence[Any],
        prop_new: float = 0.1,
        target_size: int = 50,
        capacity: int = 1000,
        seed: int = 0,
    ) -> None:
        if not 0 <= prop_new <= 1 or target_size < 0 or capacity < 0:
            raise ValueError(
                "prop_new must lie between 0 and 1, "
                "and target_size and capacity may not be negative."
            )
        self.puzzles = puzzles
        self.prop_new = prop_new
        self.target_size = target_size
        self._rows = ShuffledRows(len(puzzles), seed)
        self._rng = np.random.default_rng(seed)

        # Both hold pairs of a grid and its solution, as booleans [2, 2, 729]. A pair is lent from
        # when it is drawn until it is appended, so that `append` can tell if the learner got on.
        self._queue: deque[np.ndarray] = deque(maxlen=capacity)
        self._lent: deque[np.ndarray] = deque(maxlen=max(capacity, MAX_LENT))

    @property
    def queued(self) -> int:
        """The number of unfinished grids in the queue."""
        return len(self._queue)

    @property
    def epochs(self) -> float:
        """The number of fresh puzzles drawn so far, divided by the number of puzzles."""
        return self._rows.epochs

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        # Start at the beginning of an epoch, even if the last pass was left early.
        self._rows.taken = math.ceil(self.epochs) * len(self.puzzles)
        self._lent.clear()
        epoch_end = self._rows.taken + len(self.puzzles)

        # Every worker draws the same sequence, and yields its own share of it.
        worker = get_worker_info()
        drawn = 0
        while self._rows.taken < epoch_end or self._queue:
            pair = self._draw(allow_fresh=self._rows.taken < epoch_end)
            grid, solution = torch.from_numpy(pair).float()
            if worker is None or drawn % worker.num_workers == worker.id:
                yield grid, solution
            drawn += 1

    def take(self, count: int) -> tuple[Tensor, Tensor]:
        """Draw one batch.

        Unlike a pass, these batches never run out, and they go on exactly after `load_state_dict`.

        Args:
            count: The number of grids to draw.

        Returns:
            The grids and their solutions, each as float32 `[count, 2, 729]`.
        """
        pairs = np.stack([self._draw(allow_fresh=True) for _ in range(count)])
        batch = torch.from_numpy(pairs).float()
        return batch[:, 0], batch[:, 1]

    def append(self, grids: Tensor | np.ndarray, solutions: Tensor | np.ndarray) -> None:
        """Wipe the wrong bits of these grids, and queue copies of those that are unfinished.

        A grid that comes back no further than it left is queued as it left, with one more cell
        revealed. No grid can therefore circulate for ever.

        Args:
            grids: The learner's attempts, as planes `[grids, 2, 729]`, or `[2, 729]` for a single
                one. A value above 0.5 counts as set.
            solutions: Their solutions, in the same form.

        Raises:
            ValueError: A shape is wrong, or there are not as many solutions as grids.
        """
        attempts = _as_bits(grids)
        truths = _as_bits(solutions)
        if len(attempts) != len(truths):
            raise ValueError(f"There are {len(attempts)} grids and {len(truths)} solutions.")

        corrected = attempts & truths
        for grid, solution in zip(corrected, truths, strict=True):
            as_lent = self._take_back(solution)
            if as_lent is not None and np.count_nonzero(grid) <= np.count_nonzero(as_lent):
                grid = self._reveal_a_cell(as_lent, solution)
            if not np.array_equal(grid, solution):
                self._queue.append(np.stack([grid, solution]))

    def state_dict(self) -> dict[str, Any]:
        """Save everything that the next draws depend on.

        Returns:
            The queue, the grids that the learner has, the place in the puzzles and the random
            state. The puzzles themselves are not in it.
        """
        return {
            "rows": self._rows.state_dict(),
            "rng": self._rng.bit_generator.state,
            "queue": np.array(self._queue, bool),
            "lent": np.array(self._lent, bool),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a saved state.

        Args:
            state: What `state_dict` returned, for a buffer with the same puzzles and seed.
        """
        self._rows.load_state_dict(state["rows"])
        self._rng.bit_generator.state = state["rng"]
        self._queue = deque(state["queue"], maxlen=self._queue.maxlen)
        self._lent = deque(state["lent"], maxlen=self._lent.maxlen)

    def _draw(self, allow_fresh: bool) -> np.ndarray:
        """Lend the next pair, which is either a fresh puzzle or the oldest of the queue."""
        if allow_fresh and self._wants_fresh():
            row = int(self._rows.take(1)[0])
            pair = np.concatenate([_as_bits(planes) for planes in self.puzzles[row]])
        else:
            pair = self._queue.popleft()
        self._lent.append(pair)
        return pair

    def _wants_fresh(self) -> bool:
        if not self._queue:
            return True
        if self.queued > self.target_size:
            return False
        return self._rng.random() < self.prop_new

    def _take_back(self, solution: np.ndarray) -> np.ndarray | None:
        """End the oldest loan that has this solution, and return its grid as it was lent."""
        for index, (grid, lent_solution) in enumerate(self._lent):
            if np.array_equal(solution, lent_solution):
                del self._lent[index]
                return grid & solution
        return None

    def _reveal_a_cell(self, grid: np.ndarray, solution: np.ndarray) -> np.ndarray:
        is_filled = grid[PLACED].reshape(81, 9).any(1)
        holes = np.flatnonzero(~is_filled)
        if len(holes) <= 1:
            return solution
        cell = self._rng.choice(holes)
        is_in_cell = np.arange(729) // 9 == cell
        return grid | (solution & is_in_cell)


def _as_bits(planes: Tensor | np.ndarray) -> np.ndarray:
    """Convert one grid or several to booleans `[grids, 2, 729]`."""
    if planes.shape[-2:] != (2, 729):
        raise ValueError(
            f"A grid has the shape [2, 729], and this is {list(planes.shape)}. See `encode`."
        )
    bits = planes > 0.5
    if isinstance(bits, Tensor):
        bits = bits.cpu().numpy()
    return bits.reshape(-1, 2, 729)
