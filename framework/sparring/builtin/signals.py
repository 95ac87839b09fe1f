"""The built-in reward signals, and the reader of the demonstrations that `sparring record` writes."""

from pathlib import Path

import attrs
from attrs.validators import gt

from sparring.config import RewardSignalSettings
from sparring.hooks import hookimpl
from sparring.registry import Registry


@attrs.frozen(kw_only=True)
class RewardModelSettings(RewardSignalSettings):
    learning_rate: float = attrs.field(default=3e-4, validator=gt(0))
    encoding_size: int | None = (
        None  # The config reader turns it into `network_settings.hidden_units`.
    )

    def __attrs_post_init__(self) -> None:
        if not self.network_settings.num_layers:
            raise ValueError(
                "network_settings.num_layers must be at least 1 in a signal that learns"
            )


@attrs.frozen(kw_only=True)
class RNDSettings(RewardModelSettings):
    learning_rate: float = attrs.field(default=1e-4, validator=gt(0))


@attrs.frozen(kw_only=True)
class GAILSettings(RewardModelSettings):
    demo_path: Path = attrs.field(metadata={"must_exist": True})
    use_actions: bool = False
    use_vail: bool = False


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.reward_signal(
        "extrinsic", RewardSignalSettings, "sparring.training.rewards.signals:ExtrinsicReward"
    )
    registry.reward_signal(
        "curiosity", RewardModelSettings, "sparring.training.rewards.novelty:Curiosity"
    )
    registry.reward_signal(
        "rnd", RNDSettings, "sparring.training.rewards.novelty:RandomNetworkDistillation"
    )
    registry.reward_signal("gail", GAILSettings, "sparring.training.imitation.gail:GAIL")
    registry.demonstration_reader(
        "safetensors", None, "sparring.storage.demonstrations:read_own_format"
    )
