"""The hyperparameters and names of the built-in algorithms. No torch here."""

from typing import Literal

import attrs
from attrs.validators import ge, gt, le, optional

import sparring
from sparring.config import OffPolicySettings

Schedule = Literal["linear", "constant"]


@attrs.frozen(kw_only=True)
class ClippedSettings:
    """What the algorithms with PPO's clipped objective have in common."""

    batch_size: int = attrs.field(default=1024, validator=ge(1))
    buffer_size: int = attrs.field(default=10240, validator=ge(1))
    learning_rate: float = attrs.field(default=3e-4, validator=ge(0))
    beta: float = attrs.field(default=5e-3, validator=ge(0))
    epsilon: float = attrs.field(default=0.2, validator=gt(0))
    lambd: float = attrs.field(default=0.95, validator=[ge(0), le(1)])
    num_epoch: int = attrs.field(default=3, validator=ge(1))
    learning_rate_schedule: Schedule = "linear"
    beta_schedule: Schedule = attrs.Factory(
        lambda self: self.learning_rate_schedule, takes_self=True
    )
    epsilon_schedule: Schedule = attrs.Factory(
        lambda self: self.learning_rate_schedule, takes_self=True
    )
    beta_final: float = attrs.field(default=1e-5, validator=ge(0))  # Where a linear beta ends.
    normalize_advantages: bool = True
    max_grad_norm: float | None = attrs.field(default=None, validator=optional(gt(0)))


@attrs.frozen(kw_only=True)
class PPOSettings(ClippedSettings):
    shared_critic: bool = False


@attrs.frozen(kw_only=True)
class MMDSettings(PPOSettings):
    normalize_advantages: bool = (
        False  # So that `beta` and `kl_weight` are in the units of the game's rewards.
    )
    kl_weight: float = attrs.field(default=0.3, validator=ge(0))
    magnet_rate: float = attrs.field(default=0.05, validator=[ge(0), le(1)])
    barrier_ratio: float = attrs.field(
        default=0.0, validator=ge(0)
    )  # The log barrier's weight, as a share of beta.


@attrs.frozen(kw_only=True)
class POCASettings(ClippedSettings):
    pass


@attrs.frozen(kw_only=True)
class SACSettings(OffPolicySettings):
    init_entcoef: float = attrs.field(default=1.0, validator=gt(0))


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    registry.trainer("ppo", PPOSettings, "sparring.algorithms.ppo:PPOTrainer")
    registry.trainer("mmd", MMDSettings, "sparring.algorithms.mmd:MMDTrainer")
    registry.trainer("poca", POCASettings, "sparring.algorithms.poca:POCATrainer")
    registry.trainer("sac", SACSettings, "sparring.algorithms.sac:SACTrainer")
