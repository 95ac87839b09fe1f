"""The hyperparameters that every off-policy algorithm has."""

from typing import Literal

import attrs
from attrs.validators import ge, gt, le

from sparring.config.settings.choice import Choice


@attrs.frozen(kw_only=True)
class OffPolicySettings:
    """What an `OffPolicyTrainer` reads. An algorithm's settings class extends this one.

    Attributes:
        batch_size: Steps in each gradient step. With memory, whole sequences of about that many.
        buffer_size: Rows in the replay: one for each step, and one for each episode's last
            observation. At least `batch_size`.
        learning_rate: The optimizer's rate at step 0.
        learning_rate_schedule: `constant` keeps that rate, and `linear` lowers it to nearly 0 at
            `max_steps`.
        buffer_init_steps: Steps to gather before learning. `batch_size` are needed in any case.
        steps_per_update: Steps of play for each gradient step. It may be a fraction.
        reward_signal_steps_per_update: The same for reward signals that learn. By default,
            `steps_per_update`.
        tau: How far the target networks move toward the trained ones at each gradient step.
        save_replay_buffer: Whether every checkpoint holds the replay, which an exact resume needs.
        replay: How experience is drawn: `uniform`, `prioritized`, `hindsight` or a plugin's.
    """

    batch_size: int = attrs.field(default=128, validator=ge(1))
    buffer_size: int = attrs.field(default=50000, validator=ge(2))
    learning_rate: float = attrs.field(default=3e-4, validator=ge(0))
    learning_rate_schedule: Literal["linear", "constant"] = "constant"
    buffer_init_steps: int = attrs.field(default=0, validator=ge(0))
    steps_per_update: float = attrs.field(default=1.0, validator=gt(0))
    reward_signal_steps_per_update: float = attrs.field(validator=gt(0))
    tau: float = attrs.field(default=0.005, validator=[gt(0), le(1)])
    save_replay_buffer: bool = False
    # Unlike a `choice_field`, this lets a program construct the settings without a registry.
    replay: Choice | None = attrs.field(
        default=None, metadata={"kind": "replay", "default": "uniform"}
    )

    @reward_signal_steps_per_update.default
    def _default_reward_signal_steps_per_update(self) -> float:
        return self.steps_per_update

    def __attrs_post_init__(self) -> None:
        if self.buffer_size < self.batch_size:
            raise ValueError(
                f"buffer_size ({self.buffer_size}) must be at least batch_size ({self.batch_size})"
            )
