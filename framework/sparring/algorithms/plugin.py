"""The hyperparameters and names of the built-in algorithms.

Every `sparring` command imports this module, so it must not import torch.
"""

from typing import Literal

import attrs
from attrs.validators import ge, gt, le, lt, optional

import sparring
from sparring.config import OffPolicySettings

Schedule = Literal["linear", "constant"]

# Where the linear schedules of `ClippedSettings` end.
FINAL_LEARNING_RATE = 1e-10
FINAL_EPSILON = 0.1

# For the first weights of a critic's head, with `normalize_returns`. At full size its random values
# would be as large as the returns, and the policy would follow them until rewards drown them out.
SMALL_VALUE_GAIN = 0.01


@attrs.frozen(kw_only=True)
class ClippedSettings:
    """The hyperparameters of the algorithms that have PPO's clipped objective.

    Attributes:
        batch_size: Steps in each gradient step. With memory, whole sequences of about that many.
        buffer_size: Steps that are gathered for each update.
        learning_rate: Adam's learning rate at step 0.
        beta: The weight of the entropy bonus at step 0.
        epsilon: The clipping range at step 0: how far the probability ratio may move from 1.
        lambd: The lambda of generalised advantage estimation.
        num_epoch: Passes over the buffer in each update.
        learning_rate_schedule: `constant`, or `linear` to fall to nearly 0 at `max_steps`.
        beta_schedule: The schedule of `beta`. By default, that of the learning rate.
        epsilon_schedule: The schedule of `epsilon`, which if linear ends at 0.1. By default, that
            of the learning rate.
        beta_final: Where a linear `beta` ends.
        normalize_advantages: Whether advantages are standardised over the buffer.
        max_grad_norm: The limit on the gradient's norm, if there is one.
        normalize_returns: Whether the critic counts in units of the returns' running size. Unset,
            it is on in a new run that has `normalize_advantages`, and a run that goes on from a
            checkpoint keeps that checkpoint's.
        value_coef: The weight of the critic's loss.
        value_clip: How far a value may move in one update, in the critic's units. None is no limit.
        target_kl: An update skips its remaining epochs once the policy has moved by this KL
            divergence. None never does.
        init_std: The first standard deviation of continuous actions, which range from -1 to 1.
            None is 1/3.
        noise_correlation: The correlation of one step's exploration noise with the next's. With 0
            they are independent.
    """

    batch_size: int = attrs.field(default=1024, validator=ge(1))
    buffer_size: int = attrs.field(default=10240, validator=ge(1))
    learning_rate: float = attrs.field(default=3e-4, validator=ge(0))
    beta: float = attrs.field(default=5e-3, validator=ge(0))
    epsilon: float = attrs.field(default=0.2, validator=gt(0))
    lambd: float = attrs.field(default=0.95, validator=[ge(0), le(1)])
    num_epoch: int = attrs.field(default=3, validator=ge(1))
    learning_rate_schedule: Schedule = "linear"
    beta_schedule: Schedule = attrs.field()
    epsilon_schedule: Schedule = attrs.field()
    beta_final: float = attrs.field(default=1e-5, validator=ge(0))
    normalize_advantages: bool = True
    max_grad_norm: float | None = attrs.field(default=None, validator=optional(gt(0)))
    normalize_returns: bool | None = attrs.field(
        default=None,
        metadata={
            "fixed": True,
            # Without standardised advantages `beta` is in the rewards' units, and must stay so.
            "new_runs": lambda settings: settings.normalize_advantages,
            "earlier_runs": False,
        },
    )
    value_coef: float = attrs.field(default=0.5, validator=ge(0))
    value_clip: float | None = attrs.field(default=None, validator=optional(gt(0)))
    target_kl: float | None = attrs.field(default=None, validator=optional(gt(0)))
    init_std: float | None = attrs.field(default=None, validator=optional(gt(0)))
    noise_correlation: float = attrs.field(default=0.0, validator=[ge(0), lt(1)])

    def __attrs_post_init__(self) -> None:
        if self.target_kl is not None and self.num_epoch == 1:
            raise ValueError("target_kl skips later epochs, so it needs a num_epoch of at least 2")

    @beta_schedule.default
    def _default_beta_schedule(self) -> Schedule:
        return self.learning_rate_schedule

    @epsilon_schedule.default
    def _default_epsilon_schedule(self) -> Schedule:
        return self.learning_rate_schedule


@attrs.frozen(kw_only=True)
class PPOSettings(ClippedSettings):
    """The hyperparameters of `trainer_type: ppo`.

    Attributes:
        shared_critic: Whether the critic uses the policy's network up to the head, instead of one
            of its own.
    """

    shared_critic: bool = False


@attrs.frozen(kw_only=True)
class MMDSettings(PPOSettings):
    """The hyperparameters of `trainer_type: mmd`.

    Attributes:
        normalize_advantages: Off by default, so that `beta` and `kl_weight` are in the units of the
            game's rewards.
        normalize_returns: Off by default. With it, they are in units of the returns' running size.
        kl_weight: The weight of the policy's KL divergence from the magnet.
        magnet_rate: How far the magnet's weights move toward the policy's after each update.
        barrier_ratio: The weight of a log barrier on the allowed choices, as a share of `beta`.
    """

    normalize_advantages: bool = False
    normalize_returns: bool = attrs.field(default=False, metadata={"fixed": True})
    kl_weight: float = attrs.field(default=0.3, validator=ge(0))
    magnet_rate: float = attrs.field(default=0.05, validator=[ge(0), le(1)])
    barrier_ratio: float = attrs.field(default=0.0, validator=ge(0))


@attrs.frozen(kw_only=True)
class AveragedMMDSettings:
    """The hyperparameters of `trainer_type: averaged_mmd`.

    Attributes:
        payoff_scale: The typical size of a game's result. `beta` and `kl_weight` are shares of it.
        buffer_size: Steps that are gathered for each update, which is one gradient step.
        learning_rate: The learning rate at step 0. It falls linearly.
        lambd: The lambda of generalised advantage estimation.
        beta: The weight of the entropy bonus at step 0.
        beta_final: Its weight at `max_steps`. It falls there by a constant factor in each step.
        barrier_ratio: The weight of a log barrier on the allowed choices, as a share of `beta`.
        kl_weight: The weight of the current policy's KL divergence from the magnet.
        magnet_rate: How far the magnet's weights move toward that policy's after each update.
        reservoir_size: How many past decisions the average is learned from. With 0 there is no
            average, and the agent is the current policy.
        average_batch_size: How many of them are drawn in each update.
    """

    payoff_scale: float = attrs.field(default=1.0, validator=gt(0))
    buffer_size: int = attrs.field(default=4096, validator=ge(1))
    learning_rate: float = attrs.field(default=1e-2, validator=ge(0))
    lambd: float = attrs.field(default=0.6, validator=[ge(0), le(1)])
    beta: float = attrs.field(default=0.02, validator=gt(0))
    beta_final: float = attrs.field(default=0.002, validator=gt(0))
    barrier_ratio: float = attrs.field(default=1.0, validator=ge(0))
    kl_weight: float = attrs.field(default=0.2, validator=ge(0))
    magnet_rate: float = attrs.field(default=0.04, validator=[ge(0), le(1)])
    reservoir_size: int = attrs.field(default=200_000, validator=ge(0), metadata={"fixed": True})
    average_batch_size: int = attrs.field(default=2048, validator=[ge(1), le(2**20)])


@attrs.frozen(kw_only=True)
class POCASettings(ClippedSettings):
    """The hyperparameters of `trainer_type: poca`, which are PPO's without `shared_critic`."""


@attrs.frozen(kw_only=True)
class SACSettings(OffPolicySettings):
    """The hyperparameters of `trainer_type: sac`.

    Attributes:
        init_entcoef: The first value of the temperatures, which weigh the entropy bonus. It is in
            the critics' units.
        target_entropy: The entropy that the continuous actions are held to together. None is minus
            their number.
        normalize_returns: Whether the critics count in units of the returns' running size, instead
            of in the rewards' own.
        n_step: How many steps' rewards a target sums before it adds the critics' value.
        noise_correlation: The correlation of one step's exploration noise with the next's. With 0
            they are independent.
    """

    init_entcoef: float = attrs.field(default=1.0, validator=gt(0))
    target_entropy: float | None = None
    normalize_returns: bool = attrs.field(default=False, metadata={"fixed": True})
    n_step: int = attrs.field(default=1, validator=[ge(1), le(100)])
    noise_correlation: float = attrs.field(default=0.0, validator=[ge(0), lt(1)])


@attrs.frozen(kw_only=True)
class AlphaZeroSettings:
    """The hyperparameters of `trainer_type: alphazero`.

    Attributes:
        simulations: How many the search of each move gets.
        workers: How many processes search, with the trainer's own. None is one for each core.
        batch_size: Positions in each gradient step.
        buffer_size: How many of the newest positions are learned from.
        reuse: How often a position is learned from, on average.
        learning_rate: Adam's learning rate at step 0.
        learning_rate_schedule: `constant`, or `linear` to fall to nearly 0 at `max_steps`.
        lambd: A value's target is the search's own with 0, and the game's result with 1. In
            between, it is the λ-return over the mover's later searches.
        value_coef: The weight of the values' loss, in which returns range from -1 to 1.
        weight_decay: At each gradient step, the weights shrink by this times the learning rate.
        symmetries: Whether positions are also learned turned and mirrored, as the game allows.
    """

    simulations: int = attrs.field(default=16, validator=[ge(2), le(100_000)])
    workers: int | None = attrs.field(default=None, validator=optional([ge(1), le(256)]))
    batch_size: int = attrs.field(default=256, validator=ge(1))
    buffer_size: int = attrs.field(default=100_000, validator=ge(1))
    reuse: float = attrs.field(default=5.0, validator=gt(0))
    learning_rate: float = attrs.field(default=6e-3, validator=ge(0))
    learning_rate_schedule: Schedule = "linear"
    lambd: float = attrs.field(default=0.6, validator=[ge(0), le(1)])
    value_coef: float = attrs.field(default=3.0, validator=ge(0))
    weight_decay: float = attrs.field(default=0.03, validator=[ge(0), le(1)])
    symmetries: bool = True


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    """Register the built-in trainer types, as a plugin would."""
    registry.trainer("ppo", PPOSettings, "sparring.algorithms.ppo:PPOTrainer")
    registry.trainer("mmd", MMDSettings, "sparring.algorithms.mmd:MMDTrainer")
    registry.trainer(
        "averaged_mmd", AveragedMMDSettings, "sparring.algorithms.averaged_mmd:AveragedMMDTrainer"
    )
    registry.trainer("poca", POCASettings, "sparring.algorithms.poca:POCATrainer")
    registry.trainer("sac", SACSettings, "sparring.algorithms.sac:SACTrainer")
    registry.trainer(
        "alphazero", AlphaZeroSettings, "sparring.algorithms.alphazero:AlphaZeroTrainer"
    )
