"""The `hyperparameters` of the trainer type `sudoku`."""

from pathlib import Path
from typing import ClassVar, Literal

import attrs
from attrs.validators import ge, le, optional

# Sparring refuses to resume a run if a field with this metadata has changed.
FIXED = {"fixed": True}


@attrs.frozen(kw_only=True)
class SudokuSettings:
    """Which puzzles the sudoku trainer learns from, and how. A step is one grid.

    Attributes:
        needs_environment: Tells Sparring that this trainer runs without an environment.
        network_keys: Tells Sparring which keys of `network_settings` this trainer reads.
        puzzles: A file of puzzles. Without one, the puzzles are generated.
        train_size: How many puzzles to train on. By default, 8,000 generated ones, or all of the
            file that is not held out.
        test_size: How many puzzles to hold out for evaluation.
        max_holes: Random cells are revealed until no more than this many holes remain, in the
            held-out puzzles too.
        random_fill: Above 0, each puzzle gets a second copy, in which each further bit of the
            solution is set with this probability.
        prop_new: The chance of drawing a fresh puzzle while the queue of unfinished grids holds at
            most `target_size`.
        target_size: While the queue is longer than this, only queued grids are drawn.
        capacity: The length of the queue beyond which its oldest grids are dropped. 0 turns the
            buffer off.
        place_above: The probability above which a digit is placed.
        rule_out_below: The probability below which a digit is ruled out.
        batch_size: The number of grids in each step of Adam.
        learning_rate: The peak of the learning rate, which is reached after `warmup_steps`.
        learning_rate_schedule: How the learning rate goes on after the warm-up.
        warmup_steps: The number of grids over which the learning rate rises.
    """

    needs_environment: ClassVar[bool] = False
    network_keys: ClassVar[tuple[str, ...]] = ("hidden_units", "num_layers")

    puzzles: Path | None = attrs.field(default=None, metadata={"must_exist": True})
    train_size: int | None = attrs.field(default=None, validator=optional(ge(1)), metadata=FIXED)
    test_size: int = attrs.field(default=200, validator=ge(1), metadata=FIXED)
    max_holes: int | None = attrs.field(default=None, validator=optional(ge(1)), metadata=FIXED)
    random_fill: float = attrs.field(default=0.0, validator=[ge(0), le(1)], metadata=FIXED)

    prop_new: float = attrs.field(default=0.1, validator=[ge(0), le(1)])
    target_size: int = attrs.field(default=50, validator=ge(0))
    capacity: int = attrs.field(default=1000, validator=ge(0))
    place_above: float = attrs.field(default=0.99, validator=[ge(0.5), le(1)])
    rule_out_below: float = attrs.field(default=0.001, validator=[ge(0), le(0.1)])

    batch_size: int = attrs.field(default=16, validator=ge(1))
    learning_rate: float = attrs.field(default=3e-3, validator=ge(0))
    learning_rate_schedule: Literal["linear", "constant", "inverse_sqrt"] = "linear"
    warmup_steps: int = attrs.field(default=2000, validator=ge(0))
