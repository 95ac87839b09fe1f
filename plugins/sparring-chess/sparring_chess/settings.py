"""The `hyperparameters` of the trainer type `chess`."""

from pathlib import Path
from typing import ClassVar, Literal

import attrs
from attrs.validators import ge, gt, lt

from sparring.config import Choice, choice_field


@attrs.frozen(kw_only=True)
class ChessSettings:
    """Which games the chess trainer learns from, and how. A step is one position.

    Attributes:
        needs_environment: Tells Sparring that this trainer runs without an environment.
        network_keys: Tells Sparring which keys of `network_settings` this trainer reads.
        games: A PGN file, a folder with `.pgn` files at any depth, or a list of those. Without it,
            a few games are generated.
        winner_only: Whether to learn only the winner's moves, and so nothing from draws.
        min_rating: Only the moves of players with at least this rating are learned. An unknown
            rating counts as 0.
        held_out: The share of the games that is kept for evaluation.
        num_heads: The number of attention heads. It must divide `network_settings.hidden_units`,
            and may not change when a run is resumed.
        move_head: The registered head that scores the moves from the squares' features.
        batch_size: The number of positions that go through the network at once.
        batches_per_update: The number of batches whose gradients make one step of Adam.
        learning_rate: The peak of the learning rate, which is reached after `warmup_steps`.
        learning_rate_schedule: How the learning rate goes on after the warm-up.
        warmup_steps: The number of positions over which the learning rate rises.
        label_smoothing: The share of the target that is spread over all legal moves.
    """

    needs_environment: ClassVar[bool] = False
    network_keys: ClassVar[tuple[str, ...]] = ("hidden_units", "num_layers")

    games: Path | list[Path] | None = attrs.field(default=None, metadata={"must_exist": True})
    winner_only: bool = False
    min_rating: int = attrs.field(default=0, validator=ge(0))
    held_out: float = attrs.field(default=0.1, validator=[gt(0), lt(1)])

    num_heads: int = attrs.field(default=4, validator=ge(1), metadata={"fixed": True})
    move_head: Choice = choice_field("head", "from_to")

    batch_size: int = attrs.field(default=64, validator=ge(1))
    batches_per_update: int = attrs.field(default=1, validator=ge(1))
    learning_rate: float = attrs.field(default=3e-3, validator=ge(0))
    learning_rate_schedule: Literal["linear", "constant", "inverse_sqrt"] = "inverse_sqrt"
    warmup_steps: int = attrs.field(default=20_000, validator=ge(0))
    label_smoothing: float = attrs.field(default=0.05, validator=[ge(0), lt(1)])

    def __attrs_post_init__(self) -> None:
        if self.games == []:
            raise ValueError("games is an empty list. Name a PGN file or a folder of them")
