"""The hyperparameters that every offline algorithm has."""

from pathlib import Path
from typing import ClassVar, Literal

import attrs
from attrs.validators import ge, gt, le


@attrs.frozen(kw_only=True)
class OfflineSettings:
    """What an `OfflineTrainer` reads. An algorithm's settings class extends this one.

    Attributes:
        dataset: The recorded play to learn from: a demonstration file or a folder of them, the
            folder of a Minari dataset, or the id of one that is on this machine.
        batch_size: Transitions in each gradient step.
        learning_rate: The optimizer's rate at step 0.
        learning_rate_schedule: `constant` keeps that rate, and `linear` lowers it to nearly 0 at
            `max_steps`.
        tau: How far the target networks move toward the trained ones at each gradient step.
    """

    needs_environment: ClassVar[bool] = False

    dataset: Path
    batch_size: int = attrs.field(default=256, validator=ge(1))
    learning_rate: float = attrs.field(default=3e-4, validator=ge(0))
    learning_rate_schedule: Literal["linear", "constant"] = "constant"
    tau: float = attrs.field(default=0.005, validator=[gt(0), le(1)])
