"""The hyperparameters that every off-policy algorithm has."""

from typing import Literal

import attrs
from attrs.validators import ge, gt, le


@attrs.frozen(kw_only=True)
class OffPolicySettings:
    """What an OffPolicyTrainer reads. An algorithm's settings class extends this one."""

    batch_size: int = attrs.field(default=128, validator=ge(1))
    buffer_size: int = attrs.field(default=50000, validator=ge(2))
    learning_rate: float = attrs.field(default=3e-4, validator=ge(0))
    learning_rate_schedule: Literal["linear", "constant"] = "constant"
    buffer_init_steps: int = attrs.field(default=0, validator=ge(0))
    steps_per_update: float = attrs.field(default=1.0, validator=gt(0))
    reward_signal_steps_per_update: float = attrs.field(
        default=attrs.Factory(lambda self: self.steps_per_update, takes_self=True), validator=gt(0)
    )
    tau: float = attrs.field(default=0.005, validator=[gt(0), le(1)])
    save_replay_buffer: bool = False

    def __attrs_post_init__(self) -> None:
        if self.buffer_size < self.batch_size:
            raise ValueError(
                f"buffer_size ({self.buffer_size}) must be at least batch_size ({self.batch_size})"
            )
