"""The built-in reward signals."""

from sparring.config import RewardSignalSettings
from sparring.hooks import hookimpl
from sparring.registry import Registry


@hookimpl
def sparring_register(registry: Registry) -> None:
    registry.reward_signal("extrinsic", RewardSignalSettings, "sparring.training.signals:ExtrinsicReward")
