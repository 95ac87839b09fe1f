"""Learning to predict the move that was played, among the legal ones."""

import functools
from collections.abc import Iterator

import torch
from torch import Tensor

from sparring import TrainerConfigError
from sparring.training import (
    Metrics,
    Optimizer,
    ShuffledRows,
    Trainer,
    TrainerContext,
    warm_up_then_decay,
)
from sparring_chess.games import Dataset, load_dataset
from sparring_chess.network import MoveTransformer
from sparring_chess.plugin import ChessSettings


def smoothed_loss(log_probs: Tensor, legal: Tensor, played: Tensor, smoothing: float) -> Tensor:
    """Cross-entropy with a target that spreads `smoothing` evenly over the legal moves, and no further."""
    of_played = log_probs.gather(1, played[:, None])[:, 0]
    of_all = log_probs.masked_fill(~legal, 0.0).sum(1) / legal.sum(1)
    return -((1 - smoothing) * of_played + smoothing * of_all).mean()


class ChessTrainer(Trainer):
    """A step is one position."""

    network: MoveTransformer
    checkpointed = ("optimizer",)
    data_parallel = True

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.options: ChessSettings = self.settings.hyperparameters
        shape = self.settings.network_settings
        num_heads = self.options.num_heads
        if shape.hidden_units % num_heads:
            raise TrainerConfigError(
                f"behaviors.{self.name}: network_settings.hidden_units ({shape.hidden_units}) must be a multiple of "
                f"hyperparameters.num_heads ({num_heads})."
            )
        self.network = MoveTransformer(
            shape.hidden_units, shape.num_layers, num_heads, self.options.move_head
        )
        self.network.to(self.device)
        self.optimizer = Optimizer(self.network.parameters(), max_grad_norm=1.0, ranks=self.ranks)

    @functools.cached_property
    def data(self) -> Dataset:
        """Read on first use, since playing needs no games."""
        return load_dataset(self.options)

    @functools.cached_property
    def order(self) -> ShuffledRows:
        order = ShuffledRows(len(self.data.training), self.context.seed)
        order.load_state_dict({"taken": self.steps})
        return order

    def data_digest(self) -> str:
        return self.data.digest

    def update(self) -> Metrics:
        options = self.options
        parts = self.options.batches_per_update
        metrics = {"Losses/Move Loss": 0.0, "Policy/Accuracy": 0.0}
        weight = self.ranks.weight(options.batch_size)

        def losses() -> Iterator[
            Tensor
        ]:  # One at a time, so that memory holds a single batch's activations.
            for _ in range(parts):
                rows = self.data.training[self.ranks.share(self.order.take(options.batch_size))]
                boards, played = self.data.positions.batch(rows, self.device)
                log_probs = self.network(boards)
                loss = (
                    smoothed_loss(log_probs, boards.legal, played, options.label_smoothing)
                    * weight
                    / parts
                )
                metrics["Losses/Move Loss"] += loss.item()
                metrics["Policy/Accuracy"] += (
                    (log_probs.argmax(1) == played).float().mean().item() * weight / parts
                )
                yield loss

        rate = warm_up_then_decay(
            options.learning_rate_schedule,
            options.learning_rate,
            self.steps,
            options.warmup_steps,
            self.settings.max_steps,
        )
        self.optimizer.step(losses(), rate)
        self.steps += parts * options.batch_size
        return {**metrics, "Policy/Learning Rate": rate, "Policy/Epochs": self.order.epochs}

    @torch.no_grad()
    def evaluate(self) -> Metrics:
        """Over every position of the held-out games."""
        rows = self.data.held_out
        size = self.options.batch_size
        batches = []
        for start in range(0, len(rows), size):
            boards, played = self.data.positions.batch(rows[start : start + size], self.device)
            log_probs = self.network(boards)
            hits = log_probs.argsort(dim=1, descending=True, stable=True) == played[:, None]
            loss = -log_probs.gather(1, played[:, None])[:, 0]
            batches.append(
                torch.stack([hits[:, 0], hits[:, :3].any(1), loss, 1 / boards.legal.sum(1)], dim=1)
            )
        means = torch.cat(batches).mean(0).tolist()
        return dict(
            zip(("accuracy", "top_3_accuracy", "loss", "chance_accuracy"), means, strict=True)
        )
