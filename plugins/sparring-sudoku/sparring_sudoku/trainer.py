"""Trains the network on fresh puzzles and on the grids that it left unfinished."""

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
from sparring_sudoku.data import PuzzleSplit, split_puzzles
from sparring_sudoku.grids import decode
from sparring_sudoku.network import SudokuNetwork
from sparring_sudoku.settings import SudokuSettings
from sparring_sudoku.solving import (
    INFERENCE_BATCH_SIZE,
    Trust,
    place_surest,
    probabilities_of,
    solve,
)

NO_TARGET = -1


class SudokuTrainer(Trainer):
    """A trainer without an environment, for which a step is one grid.

    The puzzles are read on first use, so that solving needs only a checkpoint.

    Args:
        context: What Sparring gives to every trainer. Its hyperparameters are `SudokuSettings`.

    Raises:
        TrainerConfigError: The network would have no layer.
    """

    network: SudokuNetwork
    checkpointed = ("optimizer",)
    data_parallel = True

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.options: SudokuSettings = self.settings.hyperparameters
        hidden_units = self.settings.network_settings.hidden_units
        num_layers = self.settings.network_settings.num_layers
        if num_layers < 1:
            raise TrainerConfigError(
                f"behaviors.{self.name}.network_settings.num_layers: sudoku needs at least 1."
            )

        self.network = SudokuNetwork(hidden_units, num_layers).to(self.device)
        self.optimizer = Optimizer(self.network.parameters(), max_grad_norm=1.0, ranks=self.ranks)
        self.trust = Trust(self.options.place_above, self.options.rule_out_below)
        self._saved_buffer: dict[str, Any] | None = None

    @functools.cached_property
    def split(self) -> PuzzleSplit:
        """The puzzles to train on, and those that are held out."""
        return split_puzzles(self.options)

    @functools.cached_property
    def buffer(self) -> RefinementBuffer:
        """The source of the batches, which goes on from the checkpoint if one was loaded."""
        buffer = RefinementBuffer(
            self.split.train,
            prop_new=self.options.prop_new,
            target_size=self.options.target_size,
            capacity=self.options.capacity,
            seed=self.context.seed,
        )
        if self._saved_buffer is not None:
            buffer.load_state_dict(self._saved_buffer)
        return buffer

    def update(self) -> Metrics:
        """Learn from one batch, then advance its grids and put them back into the buffer."""
        batch = self.buffer.take(self.options.batch_size)
        grids, solutions = (planes.bool().numpy() for planes in batch)

        # Under torchrun, each rank scores its own share of the grids. Every rank then gets all the
        # logits, so that all keep the same queue.
        own_logits = self.network(self.ranks.share(grids))
        logits = self.ranks.join(own_logits, len(grids))  # [batch, 81, 9]
        loss = _loss_per_hole(logits, grids, solutions)
        learning_rate = self._learning_rate()
        self.optimizer.step(loss, learning_rate)

        # Go on as solving would: take all that the network is sure of, or else its best guess.
        probabilities = probabilities_of(grids, logits)
        advanced = self.trust.apply(grids, probabilities)
        is_stuck = (advanced == grids).all((1, 2))
        advanced[is_stuck] = place_surest(grids[is_stuck], probabilities[is_stuck])
        self.buffer.append(advanced, solutions)

        self.steps += len(grids)
        return {
            "Losses/Loss": loss,
            "Policy/Learning Rate": learning_rate,
            "Sudoku/Guesses": float(is_stuck.mean()),
        }

    def readings(self) -> Metrics:
        """Report the length of the queue, and how often the puzzles have been gone through."""
        return {"Sudoku/Queue": self.buffer.queued, "Sudoku/Epochs": self.buffer.epochs}

    @torch.no_grad()
    def evaluate(self) -> Metrics:
        """Score the network on the held-out puzzles.

        Returns:
            `Solved`, the share of them that is solved without search, and `Loss`, the cross-entropy
            for each hole at the first look.
        """
        pairs = list(self.split.test)
        grids = np.stack([grid for grid, _ in pairs])
        solutions = np.stack([solution for _, solution in pairs])

        logits = []
        for start in range(0, len(grids), INFERENCE_BATCH_SIZE):
            logits.append(self.network(grids[start : start + INFERENCE_BATCH_SIZE]))
        loss = _loss_per_hole(torch.cat(logits), grids, solutions)

        solved = [digits.all() for digits in self.solve(decode(grids), search=False)]
        return {"Solved": float(np.mean(solved)), "Loss": loss}

    def solve(self, puzzles: np.ndarray, search: bool = True) -> Iterator[np.ndarray]:
        """Solve puzzles with the network as it is.

        Args:
            puzzles: Digits `[puzzles, 81]`, with 0 for a hole.
            search: Whether to backtrack at a dead end.

        Returns:
            For each puzzle in order, `[81]` digits: a solution that has been checked, or else the
            puzzle itself.
        """
        return solve(self.network, puzzles, self.trust, search)

    def data_digest(self) -> str:
        """Hash the puzzles, so that Sparring refuses to resume on other ones."""
        return self.split.digest

    def state_dict(self) -> dict[str, Any]:
        """Save the buffer along with what every trainer saves."""
        return super().state_dict() | {"buffer": self.buffer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a saved state, without reading the puzzles yet."""
        super().load_state_dict(state)
        self._saved_buffer = state["buffer"]
        # Forget the cached property, so that its next use builds a buffer from the saved state.
        self.__dict__.pop("buffer", None)

    def _learning_rate(self) -> float:
        return warm_up_then_decay(
            self.options.learning_rate_schedule,
            peak=self.options.learning_rate,
            steps=self.steps,
            warmup_steps=self.options.warmup_steps,
            max_steps=self.settings.max_steps,
        )


def _loss_per_hole(logits: Tensor, grids: np.ndarray, solutions: np.ndarray) -> Tensor:
    """The mean cross-entropy over the holes alone, since the given digits would flatter it."""
    is_hole = decode(grids) == 0  # [grids, 81]
    classes = decode(solutions).astype(np.int64) - 1
    targets = torch.from_numpy(np.where(is_hole, classes, NO_TARGET)).to(logits.device)
    total = F.cross_entropy(
        logits.flatten(0, 1), targets.flatten(), ignore_index=NO_TARGET, reduction="sum"
    )
    return total / max(int(is_hole.sum()), 1)
