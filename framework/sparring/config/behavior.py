"""One entry of `behaviors`."""

from pathlib import Path
from typing import Any

import attrs
from attrs.validators import ge, gt, le, optional

from sparring.config.choice import Choice, choice_field
from sparring.config.network import NetworkSettings
from sparring.config.selfplay import SelfPlaySettings
from sparring.errors import TrainerConfigError

# What a run folder holds besides one folder for each behavior.
RESERVED_NAMES = ("run_logs", "run_state", "configuration.yaml", "metrics.jsonl")


@attrs.frozen(kw_only=True)
class RewardSignalSettings:
    """The keys that every reward signal has. A signal's settings class extends this one."""

    gamma: float = attrs.field(default=0.99, validator=[ge(0), le(1)])
    strength: float = 1.0
    network_settings: NetworkSettings


@attrs.frozen(kw_only=True)
class CloningSettings:
    demo_path: Path = attrs.field(metadata={"must_exist": True})
    steps: int = attrs.field(default=0, validator=ge(0))
    strength: float = attrs.field(default=1.0, validator=gt(0))
    samples_per_update: int = attrs.field(default=0, validator=ge(0))
    num_epoch: int | None = attrs.field(default=None, validator=optional(ge(1)))
    batch_size: int | None = attrs.field(default=None, validator=optional(ge(1)))


@attrs.frozen(kw_only=True)
class EvaluationSettings:
    interval: int = attrs.field(default=50000, validator=ge(1))
    episodes: int = attrs.field(default=20, validator=ge(1))


@attrs.frozen(kw_only=True)
class TrainerSettings:
    """How one behavior is trained."""

    trainer_type: str = "ppo"
    hyperparameters: Any  # An instance of the settings class that the trainer type registered.
    network_settings: NetworkSettings
    reward_signals: dict[str, Choice] = choice_field(
        "reward_signal", {"extrinsic": {}}
    )  # The key is the type.
    max_steps: int = attrs.field(default=500000, validator=ge(1))
    time_horizon: int = attrs.field(default=64, validator=ge(1))
    summary_freq: int = attrs.field(default=50000, validator=ge(1))
    checkpoint_interval: int = attrs.field(default=500000, validator=ge(1))
    keep_checkpoints: int = 5
    even_checkpoints: bool = False
    init_path: Path | None = None
    threaded: bool = attrs.field(
        default=False, metadata={"notice": "has no effect, as acting and learning take turns"}
    )
    self_play: SelfPlaySettings | None = None
    behavioral_cloning: CloningSettings | None = None
    evaluation: EvaluationSettings | None = None
    average_last: int = attrs.field(
        default=0, validator=ge(0)
    )  # Checkpoints to average when the run ends.

    def __attrs_post_init__(self) -> None:
        memory = self.network_settings.memory
        batch_size = getattr(self.hyperparameters, "batch_size", None)
        if memory and batch_size and memory.sequence_length > batch_size:
            raise ValueError(
                f"network_settings.memory.sequence_length ({memory.sequence_length}) may not exceed "
                f"hyperparameters.batch_size ({batch_size})"
            )
        if not self.reward_signals and self.needs_environment:
            raise ValueError("reward_signals needs at least one signal, such as `extrinsic: {}`")
        if self.average_last > self.keep_checkpoints > 0:
            raise ValueError(
                f"average_last may not exceed keep_checkpoints ({self.keep_checkpoints})"
            )
        if self.even_checkpoints:
            if self.keep_checkpoints < 1:
                raise ValueError("even_checkpoints needs a keep_checkpoints of at least 1")
            object.__setattr__(
                self, "checkpoint_interval", max(1, self.max_steps // self.keep_checkpoints)
            )

    @property
    def needs_environment(self) -> bool:
        """False for a dataset trainer, whose settings class says so with a ClassVar of this name."""
        return getattr(self.hyperparameters, "needs_environment", True)


def check_behavior_name(name: str) -> None:
    """A behavior's name becomes a folder in the run folder, and must stay one."""
    if (
        not name.strip(". ")
        or "/" in name
        or "\\" in name
        or not name.isprintable()
        or len(name.encode()) > 200
    ):
        raise TrainerConfigError(
            f"the behavior name {name[:200]!r} cannot be the name of a folder. Choose another."
        )
    if name.lower() in RESERVED_NAMES:
        raise TrainerConfigError(
            f"the behavior name {name!r} is taken by a file of the run. Choose another."
        )
