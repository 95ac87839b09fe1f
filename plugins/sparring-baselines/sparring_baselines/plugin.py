"""The plugin's entry module, which holds the hyperparameters and registers the components.

Every `sparring` command imports this module, so it must not import torch.
"""

from typing import Literal

import attrs
from attrs.validators import ge, le

import sparring
from sparring.config import OffPolicySettings

Schedule = Literal["linear", "constant"]

# The key gives the weights their units. So it cannot change on resume, and the runs that are older
# than the key go on without it.
_ON_IN_NEW_RUNS = {"fixed": True, "new_runs": True, "earlier_runs": False}

# For the first weights of a value head, with that key. At full size its random values would be as
# large as the returns, and the policy would follow them until rewards drown them out.
SMALL_VALUE_GAIN = 0.01


@attrs.frozen(kw_only=True)
class A2CSettings:
    """The hyperparameters of `trainer_type: a2c`.

    Attributes:
        batch_size: Steps in each gradient step. With memory, whole sequences of about that many.
        buffer_size: Steps that are gathered for each update.
        learning_rate: Adam's learning rate at step 0.
        learning_rate_schedule: `constant`, or `linear` to fall to nearly 0 at `max_steps`.
        beta: The weight of the entropy bonus at step 0.
        beta_schedule: `constant`, or `linear` to fall to nearly 0 at `max_steps`.
        lambd: The lambda of generalised advantage estimation.
        num_epoch: Passes over the buffer in each update. It must be 1.
        shared_critic: Whether the critic uses the policy's network up to the head, instead of one
            of its own.
        normalize_returns: Whether values are counted in units of the returns' running size. Unset,
            it is on in a new run, and a run that goes on from a checkpoint keeps that checkpoint's.

    Raises:
        ValueError: A value is out of its range, or `num_epoch` is not 1.
    """

    batch_size: int = attrs.field(default=1024, validator=ge(1))
    buffer_size: int = attrs.field(default=10240, validator=ge(1))
    learning_rate: float = attrs.field(default=3e-4, validator=ge(0))
    learning_rate_schedule: Schedule = "linear"
    beta: float = attrs.field(default=5e-3, validator=ge(0))
    beta_schedule: Schedule = "linear"
    lambd: float = attrs.field(default=0.95, validator=[ge(0), le(1)])
    num_epoch: int = 1
    shared_critic: bool = False
    normalize_returns: bool | None = attrs.field(default=None, metadata=_ON_IN_NEW_RUNS)

    def __attrs_post_init__(self) -> None:
        """Refuse a second epoch. Sparring reports the `ValueError` as a fault in the config."""
        if self.num_epoch != 1:
            raise ValueError(
                "num_epoch must be 1, since A2C learns from each step once. For more, use ppo"
            )


@attrs.frozen(kw_only=True)
class DQNSettings(OffPolicySettings):
    """The hyperparameters of `trainer_type: dqn`, besides those of every off-policy algorithm.

    Attributes:
        exploration_schedule: `linear` to move the share of random actions from its initial value
            to its final one, or `constant` to keep the initial one.
        exploration_initial_eps: The share of random actions at which the schedule starts.
        exploration_final_eps: The share at which a linear schedule ends.
        exploration_steps: The step at which a linear schedule ends.
        normalize_returns: Whether values are counted in units of the returns' running size. Unset,
            it is on in a new run, and a run that goes on from a checkpoint keeps that checkpoint's.
        n_step: How many steps' rewards a target sums before it adds the target network's value.
        gamma: Has no effect. Each reward signal has its own discount.
        target_update_interval: Has no effect. The target network follows by `tau`.
    """

    exploration_schedule: Schedule = "linear"
    exploration_initial_eps: float = attrs.field(default=0.1, validator=[ge(0), le(1)])
    exploration_final_eps: float = attrs.field(default=0.05, validator=[ge(0), le(1)])
    exploration_steps: int = attrs.field(default=20000, validator=ge(1))
    normalize_returns: bool | None = attrs.field(default=None, metadata=_ON_IN_NEW_RUNS)
    n_step: int = attrs.field(default=1, validator=[ge(1), le(100)])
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
    """Register the two trainer types and the head.

    Each class is given by its name, so its module is imported only when a run needs it.

    Args:
        registry: Where Sparring collects the components of all plugins.
    """
    registry.trainer("a2c", A2CSettings, "sparring_baselines.a2c:A2CTrainer")
    registry.trainer("dqn", DQNSettings, "sparring_baselines.dqn:DQNTrainer")
    registry.head("dueling", None, "sparring_baselines.dueling:DuelingHead")
