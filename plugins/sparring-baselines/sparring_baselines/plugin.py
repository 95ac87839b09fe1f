"""The plugin's entry module, which holds the hyperparameters and registers the components.

Every `sparring` command imports this module, so it must not import torch.
"""

from typing import Literal

import attrs
from attrs.validators import ge, gt, le, lt

import sparring
from sparring.config import OfflineSettings, OffPolicySettings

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


@attrs.frozen(kw_only=True)
class TD3Settings(OffPolicySettings):
    """The hyperparameters of `trainer_type: td3`, besides those of every off-policy algorithm.

    Noise is given as a standard deviation, in the units of actions that range from -1 to 1.

    Attributes:
        exploration_noise: The noise on the actions that are played. Until `buffer_init_steps`,
            they are uniformly random.
        target_noise: The noise on the actions that a target values.
        target_noise_clip: The limit on that noise's size.
        policy_delay: The policy and the target networks move at one of this many gradient steps.
        normalize_returns: Whether values are counted in units of the returns' running size.
        n_step: How many steps' rewards a target sums before it adds the target critics' value.
    """

    exploration_noise: float = attrs.field(default=0.1, validator=gt(0))
    target_noise: float = attrs.field(default=0.2, validator=ge(0))
    target_noise_clip: float = attrs.field(default=0.5, validator=ge(0))
    policy_delay: int = attrs.field(default=2, validator=ge(1))
    normalize_returns: bool = attrs.field(default=True, metadata={"fixed": True})
    n_step: int = attrs.field(default=1, validator=[ge(1), le(100)])


@attrs.frozen(kw_only=True)
class TQCSettings(OffPolicySettings):
    """The hyperparameters of `trainer_type: tqc`, besides those of every off-policy algorithm.

    Attributes:
        critics: How many critics there are.
        quantiles: How many quantiles of the return each estimates.
        dropped_quantiles: How many of the highest a target leaves out, for each critic.
        init_entcoef: The first value of the temperature, which weighs the entropy bonus.
        target_entropy: The entropy that the policy is held to. None is minus the number of actions.
        normalize_returns: Whether values are counted in units of the returns' running size.
        n_step: How many steps' rewards a target sums before it adds the target critics' quantiles.

    Raises:
        ValueError: A value is out of its range, or all quantiles would be dropped.
    """

    critics: int = attrs.field(default=2, validator=[ge(1), le(32)], metadata={"fixed": True})
    quantiles: int = attrs.field(default=25, validator=[ge(1), le(256)], metadata={"fixed": True})
    dropped_quantiles: int = attrs.field(default=2, validator=ge(0))
    init_entcoef: float = attrs.field(default=1.0, validator=gt(0))
    target_entropy: float | None = None
    normalize_returns: bool = attrs.field(default=False, metadata={"fixed": True})
    n_step: int = attrs.field(default=1, validator=[ge(1), le(100)])

    def __attrs_post_init__(self) -> None:
        """Refuse a target without quantiles."""
        super().__attrs_post_init__()
        if self.dropped_quantiles >= self.quantiles:
            raise ValueError(f"dropped_quantiles must be below quantiles ({self.quantiles})")


@attrs.frozen(kw_only=True)
class IQLSettings(OfflineSettings):
    """The hyperparameters of `trainer_type: iql`, besides those of every offline algorithm.

    Attributes:
        expectile: How optimistic a state's value is. With 0.5 it is that of the recorded actions on
            average, and near 1 it is that of the best of them.
        beta: How strongly the policy prefers actions of high advantage, which is counted in
            standard deviations. With 0 it clones all actions alike.
        max_weight: The limit on the weight of one action.
        n_step: How many steps' rewards a target sums before it adds the state's value.
    """

    expectile: float = attrs.field(default=0.7, validator=[gt(0), lt(1)])
    beta: float = attrs.field(default=3.0, validator=ge(0))
    max_weight: float = attrs.field(default=100.0, validator=ge(1))
    n_step: int = attrs.field(default=1, validator=[ge(1), le(100)])


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    """Register the trainer types and the head.

    Each class is given by its name, so its module is imported only when a run needs it.

    Args:
        registry: Where Sparring collects the components of all plugins.
    """
    registry.trainer("a2c", A2CSettings, "sparring_baselines.a2c:A2CTrainer")
    registry.trainer("dqn", DQNSettings, "sparring_baselines.dqn:DQNTrainer")
    registry.trainer("td3", TD3Settings, "sparring_baselines.td3:TD3Trainer")
    registry.trainer("tqc", TQCSettings, "sparring_baselines.tqc:TQCTrainer")
    registry.trainer("iql", IQLSettings, "sparring_baselines.iql:IQLTrainer")
    registry.head("dueling", None, "sparring_baselines.dueling:DuelingHead")
