"""Trains the network on fresh puzzles and on what it left unfinished."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sparring import TrainerConfigError
from sparring.training import Metrics, Optimizer, Trainer, TrainerContext, warm_up_then_decay
from sparring_sudoku.buffer import RefinementBuffer
from sparring_sudoku.data import Split, split_puzzles
from sparring_sudoku.grids import decode
from sparring_sudoku.network import SudokuNetwork
from sparring_sudoku.plugin import SudokuSettings
from sparring_sudoku.solving import BATCH, Trust, place_surest, probabilities_of, solve


class SudokuTrainer(Trainer):
    """A step is one grid. The puzzles are read on first use, so that solving needs only a checkpoint."""

    network: SudokuNetwork
    checkpointed = ("optimizer",)
    data_parallel = True

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.options: SudokuSettings = self.settings.hyperparameters
        shape = self.settings.network_settings
        if shape.num_layers < 1:
            raise TrainerConfigError(
                f"behaviors.{self.name}.network_settings.num_layers: sudoku needs at least 1."
            )
        self.network = SudokuNetwork(shape.hidden_units, shape.num_layers).to(self.device)
        self.optimizer = Optimizer(self.network.parameters(), max_grad_norm=1.0, ranks=self.ranks)
        self.trust = Trust(self.options.place_above, self.options.rule_out_below)
        self._saved_buffer: dict[str, Any] | None = None

    @functools.cached_property
    def split(self) -> Split:
        return split_puzzles(self.options)

    @functools.cached_property
    def buffer(self) -> RefinementBuffer:
        options = self.options
        seed = self.context.seed
        buffer = RefinementBuffer(
            self.split.train, options.prop_new, options.target_size, options.capacity, seed
        )
        if self._saved_buffer is not None:
            buffer.load_state_dict(self._saved_buffer)
        return buffer

    def update(self) -> Metrics:
        options = self.options
        grids, solutions = (part.bool().numpy() for part in self.buffer.take(options.batch_size))
        # Every rank gets all the logits [batch, 81, 9], so that all keep the same queue.
        logits = self.ranks.join(self.network(self.ranks.share(grids)), len(grids))
        loss = _loss(logits, grids, solutions)
        rate = warm_up_then_decay(
            options.learning_rate_schedule,
            options.learning_rate,
            self.steps,
            options.warmup_steps,
            self.settings.max_steps,
        )
        self.optimizer.step(loss, rate)

        # Go on as solving would: with all that the network is sure of, or failing that with its best guess.
        probabilities = probabilities_of(grids, logits)
        following = self.trust.apply(grids, probabilities)
        stuck = (following == grids).all((1, 2))
        following[stuck] = place_surest(grids[stuck], probabilities[stuck])
        self.buffer.append(following, solutions)
        self.steps += len(grids)
        return {
            "Losses/Loss": loss,
            "Policy/Learning Rate": rate,
            "Sudoku/Guesses": float(stuck.mean()),
        }

    def readings(self) -> Metrics:
        return {"Sudoku/Queue": self.buffer.queued, "Sudoku/Epochs": self.buffer.epochs}

    @torch.no_grad()
    def evaluate(self) -> Metrics:
        """The share of held-out puzzles that is solved without search, and the loss at the first look at them."""
        grids, solutions = map(np.stack, zip(*self.split.test, strict=True))
        logits = torch.cat(
            [self.network(grids[first : first + BATCH]) for first in range(0, len(grids), BATCH)]
        )
        solved = [grid.all() for grid in self.solve(decode(grids), search=False)]
        return {"Solved": float(np.mean(solved)), "Loss": _loss(logits, grids, solutions)}

    def solve(self, puzzles: np.ndarray, search: bool = True) -> Iterator[np.ndarray]:
        """For each of [puzzles, 81] digits, in order, a checked solution or else the puzzle itself."""
        return solve(self.network, puzzles, self.trust, search)

    def data_digest(self) -> str:
        return self.split.digest

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"buffer": self.buffer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._saved_buffer = state["buffer"]
        self.__dict__.pop("buffer", None)


def _loss(logits: Tensor, grids: np.ndarray, solutions: np.ndarray) -> Tensor:
    """Cross-entropy for each hole, since given digits would flatter it."""
    holes = decode(grids) == 0
    targets = torch.from_numpy(np.where(holes, decode(solutions).astype(np.int64) - 1, -1)).to(
        logits.device
    )
    total = F.cross_entropy(
        logits.flatten(0, 1), targets.flatten(), ignore_index=-1, reduction="sum"
    )
    return total / max(int(holes.sum()), 1)
