"""Learning to predict which of the legal moves was played."""

import functools
from collections.abc import Iterator

import numpy as np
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
from sparring_chess.dataset import ChessDataset, load_dataset
from sparring_chess.network import MoveTransformer
from sparring_chess.settings import ChessSettings


class ChessTrainer(Trainer):
    """A trainer without an environment, for which a step is one position.

    The games are read on first use, so that playing needs only a checkpoint.

    Args:
        context: What Sparring gives to every trainer. Its hyperparameters are `ChessSettings`.

    Raises:
        TrainerConfigError: The number of attention heads does not divide the network's width.
    """

    network: MoveTransformer
    checkpointed = ("optimizer",)
    data_parallel = True

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.options: ChessSettings = self.settings.hyperparameters
        width = self.settings.network_settings.hidden_units
        num_layers = self.settings.network_settings.num_layers
        num_heads = self.options.num_heads
        if width % num_heads:
            raise TrainerConfigError(
                f"behaviors.{self.name}: network_settings.hidden_units ({width}) "
                f"must be a multiple of hyperparameters.num_heads ({num_heads})."
            )

        self.network = MoveTransformer(width, num_layers, num_heads, self.options.move_head)
        self.network.to(self.device)
        self.optimizer = Optimizer(self.network.parameters(), max_grad_norm=1.0, ranks=self.ranks)

    @functools.cached_property
    def data(self) -> ChessDataset:
        """The positions to train on, and those that are held out."""
        return load_dataset(self.options)

    @functools.cached_property
    def order(self) -> ShuffledRows:
        """The order of the training positions. It follows from `steps`, so it need not be saved."""
        order = ShuffledRows(len(self.data.training), self.context.seed)
        order.load_state_dict({"taken": self.steps})
        return order

    def data_digest(self) -> str:
        """Hash the games, so that Sparring refuses to resume on other ones."""
        return self.data.digest

    def update(self) -> Metrics:
        """Make one step of Adam, on the gradients of `batches_per_update` batches."""
        batch_size = self.options.batch_size
        batches = self.options.batches_per_update
        # Under torchrun, each rank takes a share of every batch, and the shares may be unequal.
        rank_weight = self.ranks.weight(batch_size)
        metrics = {"Losses/Move Loss": 0.0, "Policy/Accuracy": 0.0}

        # The optimizer takes the losses one by one, so memory holds a single batch's activations.
        def losses() -> Iterator[Tensor]:
            for _ in range(batches):
                own_share = self.ranks.share(self.order.take(batch_size))
                loss, accuracy = self._loss_and_accuracy(self.data.training[own_share])
                weighted_loss = loss * rank_weight / batches
                metrics["Losses/Move Loss"] += weighted_loss.item()
                metrics["Policy/Accuracy"] += accuracy * rank_weight / batches
                yield weighted_loss

        learning_rate = self._learning_rate()
        self.optimizer.step(losses(), learning_rate)
        self.steps += batches * batch_size
        return {
            **metrics,
            "Policy/Learning Rate": learning_rate,
            "Policy/Epochs": self.order.epochs,
        }

    @torch.no_grad()
    def evaluate(self) -> Metrics:
        """Score the network on every position of the held-out games.

        Returns:
            `accuracy` and `top_3_accuracy` among the legal moves, the unsmoothed `loss` in nats,
            and the `chance_accuracy` of a uniform guess.
        """
        rows = self.data.held_out
        batch_size = self.options.batch_size
        scores = []
        for start in range(0, len(rows), batch_size):
            scores.append(self._score_positions(rows[start : start + batch_size]))

        accuracy, top_3_accuracy, loss, chance_accuracy = torch.cat(scores).mean(0).tolist()
        return {
            "accuracy": accuracy,
            "top_3_accuracy": top_3_accuracy,
            "loss": loss,
            "chance_accuracy": chance_accuracy,
        }

    def _loss_and_accuracy(self, rows: np.ndarray) -> tuple[Tensor, float]:
        boards, played = self.data.positions.batch(rows, self.device)
        log_probs = self.network(boards)
        loss = smoothed_loss(log_probs, boards.legal, played, self.options.label_smoothing)
        is_right = log_probs.argmax(1) == played
        return loss, is_right.float().mean().item()

    def _score_positions(self, rows: np.ndarray) -> Tensor:
        """`[rows, 4]`: each position's part in the four figures of `evaluate`."""
        boards, played = self.data.positions.batch(rows, self.device)
        log_probs = self.network(boards)
        ranking = log_probs.argsort(dim=1, descending=True, stable=True)
        is_played = ranking == played[:, None]

        is_first = is_played[:, 0]
        is_in_top_3 = is_played[:, :3].any(1)
        loss = -log_probs.gather(1, played[:, None])[:, 0]
        chance = 1 / boards.legal.sum(1)
        return torch.stack([is_first, is_in_top_3, loss, chance], dim=1)

    def _learning_rate(self) -> float:
        return warm_up_then_decay(
            self.options.learning_rate_schedule,
            peak=self.options.learning_rate,
            steps=self.steps,
            warmup_steps=self.options.warmup_steps,
            max_steps=self.settings.max_steps,
        )


def smoothed_loss(log_probs: Tensor, legal: Tensor, played: Tensor, smoothing: float) -> Tensor:
    """Compute the mean cross-entropy, with labels that are smoothed over the legal moves alone.

    Args:
        log_probs: `[batch, moves]`, the network's log-probabilities.
        legal: `[batch, moves]`, which is False for padding.
        played: `[batch]`, the index of the move that was played.
        smoothing: The share of the target that is spread evenly over the legal moves.

    Returns:
        The loss in nats, as a scalar.
    """
    of_played = log_probs.gather(1, played[:, None])[:, 0]
    mean_of_legal = log_probs.masked_fill(~legal, 0.0).sum(1) / legal.sum(1)
    return -((1 - smoothing) * of_played + smoothing * mean_of_legal).mean()
