"""The built-in reward signals, and the reader of the demonstrations that `sparring record` writes."""

from pathlib import Path

import attrs
from attrs.validators import gt

from sparring.config import RewardSignalSettings
from sparring.hooks import hookimpl
from sparring.registry import Registry


@attrs.frozen(kw_only=True)
class CuriositySettings(RewardSignalSettings):
    learning_rate: float = attrs.field(default=3e-4, validator=gt(0))
    encoding_size: int | None = None  # The config reader turns it into `network_settings.hidden_units`.


@attrs.frozen(kw_only=True)
class RNDSettings(RewardSignalSettings):
    learning_rate: float = attrs.field(default=1e-4, validator=gt(0))
    encoding_size: int | None = None


@attrs.frozen(kw_only=True)
class GAILSettings(RewardSignalSettings):
    demo_path: Path = attrs.field(metadata={"must_exist": True})
    learning_rate: float = attrs.field(default=3e-4, validator=gt(0))
    encoding_size: int | None = None
    use_actions: bool = False
    use_vail: bool = False


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.reward_signal("extrinsic", RewardSignalSettings, "sparring.training.signals:ExtrinsicReward")
    registry.reward_signal("curiosity", CuriositySettings, "sparring.training.novelty:Curiosity")
    registry.reward_signal("rnd", RNDSettings, "sparring.training.novelty:RandomNetworkDistillation")
    registry.reward_signal("gail", GAILSettings, "sparring.training.gail:GAIL")
    registry.demonstration_reader("safetensors", None, "sparring.storage.demonstrations:read_own_format")
