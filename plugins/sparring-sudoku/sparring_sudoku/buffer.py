"""A data set that is fed with the learner's own unfinished work."""

import collections
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from sparring.training import ShuffledRows
from sparring_sudoku.grids import PLACED

MOST_LENT = (
    4096  # Grids that are remembered while the learner has them, unless the capacity is larger.
)


class RefinementBuffer(IterableDataset[tuple[Tensor, Tensor]]):
    """Yields pairs of a grid and its solution, each float32 [2, 729]: fresh puzzles, and grids given to `append`.

    `puzzles` has a length and gives such pairs by index, as a `TensorDataset` does. A fresh one comes when the queue
    is empty, and with probability `prop_new` while it holds at most `target_size`. Beyond `capacity`, the oldest grids
    are dropped. A pass ends when each puzzle has come once and the queue is empty.

    The workers of a DataLoader share out the puzzles, but have copies of the queue, which `append` does not reach.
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
                "prop_new must lie between 0 and 1, and target_size and capacity may not be negative."
            )
        self.puzzles = puzzles
        self.prop_new = prop_new
        self.target_size = target_size
        self._rows = ShuffledRows(len(puzzles), seed)
        self._rng = np.random.default_rng(seed)
        # Each entry is booleans [2, 2, 729]: a grid and its solution.
        self._queue: collections.deque[np.ndarray] = collections.deque(maxlen=capacity)
        self._lent: collections.deque[np.ndarray] = collections.deque(
            maxlen=max(capacity, MOST_LENT)
        )

    @property
    def queued(self) -> int:
        return len(self._queue)

    @property
    def epochs(self) -> float:
        return self._rows.epochs

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        self._rows.taken = math.ceil(self.epochs) * len(
            self.puzzles
        )  # The last pass may have been left early.
        self._lent.clear()
        end = self._rows.taken + len(self.puzzles)
        worker = get_worker_info()
        count = 0
        while self._rows.taken < end or self._queue:
            grid, solution = torch.from_numpy(self._draw(fresh_left=self._rows.taken < end)).float()
            if worker is None or count % worker.num_workers == worker.id:
                yield grid, solution
            count += 1

    def take(self, count: int) -> tuple[Tensor, Tensor]:
        """A batch of grids and one of solutions. Unlike a pass this never ends, and it resumes from `state_dict`."""
        pairs = torch.from_numpy(
            np.stack([self._draw(fresh_left=True) for _ in range(count)])
        ).float()
        return pairs[:, 0], pairs[:, 1]

    def append(self, grids: Tensor | np.ndarray, solutions: Tensor | np.ndarray) -> None:
        """Queue copies of the unfinished grids, without their wrong bits. Values above 0.5 count as set.

        A grid that comes back no further than it left is queued as it left, with one more cell revealed.
        """
        attempts = _bits(grids)
        truths = _bits(solutions)
        if len(attempts) != len(truths):
            raise ValueError(f"There are {len(attempts)} grids and {len(truths)} solutions.")
        for grid, solution in zip(attempts & truths, truths, strict=True):
            before = self._take_back(solution)
            if before is not None and np.count_nonzero(grid) <= np.count_nonzero(before):
                grid = self._reveal(before, solution)
            if not np.array_equal(grid, solution):
                self._queue.append(np.stack([grid, solution]))

    def state_dict(self) -> dict[str, Any]:
        return {
            "rows": self._rows.state_dict(),
            "rng": self._rng.bit_generator.state,
            "queue": np.array(self._queue, bool),
            "lent": np.array(self._lent, bool),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rows.load_state_dict(state["rows"])
        self._rng.bit_generator.state = state["rng"]
        for pairs, saved in ((self._queue, state["queue"]), (self._lent, state["lent"])):
            pairs.clear()
            pairs.extend(saved)

    def _draw(self, fresh_left: bool) -> np.ndarray:
        if fresh_left and (
            not self._queue
            or (self.queued <= self.target_size and self._rng.random() < self.prop_new)
        ):
            pair = np.concatenate(
                [_bits(part) for part in self.puzzles[int(self._rows.take(1)[0])]]
            )
        else:
            pair = self._queue.popleft()
        self._lent.append(pair)
        return pair

    def _take_back(self, solution: np.ndarray) -> np.ndarray | None:
        """The grid with this solution that the learner has had the longest."""
        for place, (grid, its_solution) in enumerate(self._lent):
            if np.array_equal(solution, its_solution):
                del self._lent[place]
                return grid & solution
        return None

    def _reveal(self, grid: np.ndarray, solution: np.ndarray) -> np.ndarray:
        holes = np.flatnonzero(~grid[PLACED].reshape(81, 9).any(1))
        if len(holes) <= 1:
            return solution
        return grid | (solution & (np.arange(729) // 9 == self._rng.choice(holes)))


def _bits(planes: Tensor | np.ndarray) -> np.ndarray:
    """One grid or several, as booleans [grids, 2, 729]."""
    if planes.shape[-2:] != (2, 729):
        raise ValueError(
            f"A grid has the shape [2, 729], and this is {list(planes.shape)}. See `encode`."
        )
    bits = (planes > 0.5).cpu().numpy() if isinstance(planes, Tensor) else planes > 0.5
    return bits.reshape(-1, 2, 729)
