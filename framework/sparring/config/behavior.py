"""One entry of `behaviors`."""

from pathlib import Path
from typing import Any

import attrs
from attrs.validators import ge, gt, le, optional

from sparring.config.choice import Choice, choice_field
from sparring.config.network import NetworkSettings
from sparring.config.selfplay import SelfPlaySettings


@attrs.frozen(kw_only=True)
class RewardSignalSettings:
    """The keys that every reward signal has. A signal's settings class extends this one."""

    gamma: float = attrs.field(default=0.99, validator=[ge(0), le(1)])
    strength: float = 1.0
    network_settings: NetworkSettings


@attrs.frozen(kw_only=True)
class CloningSettings:
    demo_path: Path
    steps: int = attrs.field(default=0, validator=ge(0))
    strength: float = attrs.field(default=1.0, validator=gt(0))
    samples_per_update: int = attrs.field(default=0, validator=ge(0))
    num_epoch: int | None = attrs.field(default=None, validator=optional(ge(1)))
    batch_size: int | None = attrs.field(default=None, validator=optional(ge(1)))


@attrs.frozen(kw_only=True)
class TrainerSettings:
    """How one behavior is trained."""

    trainer_type: str = "ppo"
    hyperparameters: Any  # An instance of the settings class that the trainer type registered.
    network_settings: NetworkSettings
    reward_signals: dict[str, Choice] = choice_field("reward_signal", {"extrinsic": {}})  # The key is the type.
    max_steps: int = attrs.field(default=500000, validator=ge(1))
    time_horizon: int = attrs.field(default=64, validator=ge(1))
    summary_freq: int = attrs.field(default=50000, validator=ge(1))
    checkpoint_interval: int = attrs.field(default=500000, validator=ge(1))
    keep_checkpoints: int = 5
    even_checkpoints: bool = False
    init_path: Path | None = None
    threaded: bool = False
    self_play: SelfPlaySettings | None = None
    behavioral_cloning: CloningSettings | None = None
