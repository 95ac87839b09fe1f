"""The entry module: settings and names. It imports no torch, since every `sparring` command loads it."""

from typing import Literal

import attrs
from attrs.validators import ge, le

import sparring
from sparring.config import OffPolicySettings

Schedule = Literal["linear", "constant"]


@attrs.frozen(kw_only=True)
class A2CSettings:
    batch_size: int = attrs.field(default=1024, validator=ge(1))
    buffer_size: int = attrs.field(default=10240, validator=ge(1))
    learning_rate: float = attrs.field(default=3e-4, validator=ge(0))
    learning_rate_schedule: Schedule = "linear"
    beta: float = attrs.field(default=5e-3, validator=ge(0))
    beta_schedule: Schedule = "linear"
    lambd: float = attrs.field(default=0.95, validator=[ge(0), le(1)])
    num_epoch: int = 1
    shared_critic: bool = False

    def __attrs_post_init__(self) -> None:
        if self.num_epoch != 1:
            raise ValueError(
                "num_epoch must be 1, since A2C learns from each step once. For more, use ppo"
            )


@attrs.frozen(kw_only=True)
class DQNSettings(OffPolicySettings):
    exploration_schedule: Schedule = "linear"
    exploration_initial_eps: float = attrs.field(default=0.1, validator=[ge(0), le(1)])
    exploration_final_eps: float = attrs.field(default=0.05, validator=[ge(0), le(1)])
    exploration_steps: int = attrs.field(default=20000, validator=ge(1))
    # ML-Agents accepts these two and never reads them. A `notice` is shown to whoever changes one.
    gamma: float = attrs.field(
        default=0.99, metadata={"notice": "has no effect. Set reward_signals.extrinsic.gamma"}
    )
    target_update_interval: int = attrs.field(
        default=10000,
        metadata={
            "notice": "has no effect, as the target network moves by tau at every gradient step"
        },
    )


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    registry.trainer("a2c", A2CSettings, "sparring_baselines.a2c:A2CTrainer")
    registry.trainer("dqn", DQNSettings, "sparring_baselines.dqn:DQNTrainer")
    registry.head("dueling", None, "sparring_baselines.dueling:DuelingHead")
