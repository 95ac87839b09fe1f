"""The built-in reward signals, and the reader of what `sparring record` writes."""

from pathlib import Path

import attrs
from attrs.validators import gt

from sparring.config import RewardSignalSettings
from sparring.hooks import hookimpl
from sparring.registry import Registry


@attrs.frozen(kw_only=True)
class RewardModelSettings(RewardSignalSettings):
    """The keys of a signal that trains a network of its own. `curiosity` has just these.

    Attributes:
        learning_rate: The constant rate of the signal's own Adam.
        encoding_size: An older name for `network_settings.hidden_units`. The config reader copies
            it there if `network_settings` is absent.
    """

    learning_rate: float = attrs.field(default=3e-4, validator=gt(0))
    encoding_size: int | None = None

    def __attrs_post_init__(self) -> None:
        network = self.network_settings
        if network.hidden_layers is not None and not network.hidden_layers:
            raise ValueError(
                "network_settings.hidden_layers needs at least one width in a signal that learns"
            )
        if network.hidden_layers is None and not network.num_layers:
            raise ValueError(
                "network_settings.num_layers must be at least 1 in a signal that learns"
            )


@attrs.frozen(kw_only=True)
class RNDSettings(RewardModelSettings):
    """The keys of `rnd`, random network distillation.

    Attributes:
        learning_rate: The constant rate of the signal's own Adam, with a lower default.
    """

    learning_rate: float = attrs.field(default=1e-4, validator=gt(0))


@attrs.frozen(kw_only=True)
class GAILSettings(RewardModelSettings):
    """The keys of `gail`, which pays for resembling a demonstration.

    Attributes:
        demo_path: A demonstration file, or a folder of them.
        use_actions: Whether the discriminator also sees the action, and whether it ended the
            episode.
        use_vail: Whether the discriminator sees through a noisy code, which keeps it from winning
            too easily.
    """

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
