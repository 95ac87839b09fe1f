"""One entry of `behaviors`."""

from pathlib import Path
from typing import Any

import attrs
from attrs.validators import ge, gt, le, optional

from sparring.config.settings.choice import Choice, choice_field
from sparring.config.settings.network import NetworkSettings
from sparring.config.settings.offline import OfflineSettings
from sparring.config.settings.selfplay import SelfPlaySettings
from sparring.errors import TrainerConfigError

# What a run folder holds besides one folder for each behavior.
RESERVED_NAMES = ("run_logs", "run_state", "configuration.yaml", "metrics.jsonl")
MAX_NAME_BYTES = 200


@attrs.frozen(kw_only=True)
class RewardSignalSettings:
    """The keys that every reward signal has. A signal's settings class extends this one.

    Attributes:
        gamma: The discount of this signal's rewards.
        strength: What its rewards are multiplied by.
        network_settings: The signal's own network, if it has one. It starts from the defaults,
            not from the behavior's settings, and has no memory.
    """

    gamma: float = attrs.field(default=0.99, validator=[ge(0), le(1)])
    strength: float = 1.0
    network_settings: NetworkSettings


@attrs.frozen(kw_only=True)
class CloningSettings:
    """The `behavioral_cloning` section: training the policy on a demonstration after each update.

    Attributes:
        demo_path: A demonstration file, or a folder of them.
        steps: Cloning's learning rate falls linearly over this many steps, and then cloning
            stops. 0 never stops.
        strength: What the trainer's `learning_rate` is multiplied by for cloning.
        samples_per_update: The most demonstration steps in one pass. 0 takes all.
        num_epoch: Passes over the demonstration in each update. None is 3.
        batch_size: Steps in each gradient step. None takes the trainer's.
    """

    demo_path: Path = attrs.field(metadata={"must_exist": True})
    steps: int = attrs.field(default=0, validator=ge(0))
    strength: float = attrs.field(default=1.0, validator=gt(0))
    samples_per_update: int = attrs.field(default=0, validator=ge(0))
    num_epoch: int | None = attrs.field(default=None, validator=optional(ge(1)))
    batch_size: int | None = attrs.field(default=None, validator=optional(ge(1)))


@attrs.frozen(kw_only=True)
class EvaluationSettings:
    """The `evaluation` section: scoring during training, so that the best checkpoint is kept.

    Attributes:
        interval: Steps between evaluations.
        episodes: How many episodes each one plays.
        environment: Where they are played, without the run's `environment_parameters`. Unless it
            has an `id`, its keys are laid over those of the run's `environment`. None is that env.
        stop_at: The run ends once a score is at least this. The score is the mean reward, or a
            dataset trainer's first metric.
        patience: The run ends after this many evaluations in a row without a better score.
        min_delta: How much higher a score must be to count as better, for `patience`.
    """

    interval: int = attrs.field(default=50000, validator=ge(1))
    episodes: int = attrs.field(default=20, validator=ge(1))
    environment: Choice | None = attrs.field(
        default=None, metadata={"kind": "environment", "default": None}
    )
    stop_at: float | None = None
    patience: int | None = attrs.field(default=None, validator=optional(ge(1)))
    min_delta: float = attrs.field(default=0.0, validator=ge(0))

    def __attrs_post_init__(self) -> None:
        if self.min_delta and self.patience is None:
            raise ValueError("min_delta is for `patience`, which is not set")


@attrs.frozen(kw_only=True)
class TrainerSettings:
    """How one behavior is trained: an entry of `behaviors`, or `default_settings`.

    A step is one decision of one agent, summed over all agents of the behavior. To get an instance
    with its defaults filled in, use `load_config`.

    Attributes:
        trainer_type: The name of the algorithm, in lower case, or its class as `module:Class`.
        hyperparameters: An instance of the settings class that the trainer type registered.
        network_settings: The shape of the policy and the critics.
        reward_signals: What the behavior learns from, by the signals' types.
        max_steps: Where training ends, and the length of linear schedules.
        time_horizon: Steps of one agent after which the critic estimates the rest of its return.
        summary_freq: Steps between statistics.
        checkpoint_interval: Steps between checkpoints.
        keep_checkpoints: How many checkpoints are kept. 0 or less keeps all.
        even_checkpoints: Whether `checkpoint_interval` is replaced by `max_steps` divided by
            `keep_checkpoints`, rounded down.
        init_path: A checkpoint whose weights to start from, at step 0.
        threaded: Accepted for the sake of ML-Agents' configs. It has no effect.
        stochastic: Whether the trained agent draws its actions, unless it is told to take the
            likeliest. Where something is hidden, a predictable player can be exploited.
        self_play: How the behavior plays against its own snapshots. None turns self-play off.
        behavioral_cloning: How it learns from a demonstration as well. None turns cloning off.
        evaluation: How often it is scored during training. None is never.
        average_last: How many of the last checkpoints to average when the run ends. 0 is none.
    """

    trainer_type: str = "ppo"
    hyperparameters: Any
    network_settings: NetworkSettings
    reward_signals: dict[str, Choice] = choice_field("reward_signal", {"extrinsic": {}})
    max_steps: int = attrs.field(default=500000, validator=ge(1))
    time_horizon: int = attrs.field(default=64, validator=ge(1))
    summary_freq: int = attrs.field(default=50000, validator=ge(1))
    checkpoint_interval: int = attrs.field(default=500000, validator=ge(1))
    keep_checkpoints: int = 5
    even_checkpoints: bool = False
    init_path: Path | None = None
    threaded: bool = attrs.field(
        default=False, metadata={"notice": "has no effect, as acting and learning take turns"}
    )
    stochastic: bool = False
    self_play: SelfPlaySettings | None = None
    behavioral_cloning: CloningSettings | None = None
    evaluation: EvaluationSettings | None = None
    average_last: int = attrs.field(default=0, validator=ge(0))

    def __attrs_post_init__(self) -> None:
        memory = self.network_settings.memory
        batch_size = getattr(self.hyperparameters, "batch_size", None)
        if memory and batch_size and memory.sequence_length > batch_size:
            raise ValueError(
                f"network_settings.memory.sequence_length ({memory.sequence_length}) "
                f"may not exceed hyperparameters.batch_size ({batch_size})"
            )
        if not self.reward_signals and has_policy(self):
            raise ValueError("reward_signals needs at least one signal, such as `extrinsic: {}`")

        keeps_all = self.keep_checkpoints <= 0
        if not keeps_all and self.average_last > self.keep_checkpoints:
            raise ValueError(
                f"average_last may not exceed keep_checkpoints ({self.keep_checkpoints})"
            )
        if self.even_checkpoints:
            if keeps_all:
                raise ValueError("even_checkpoints needs a keep_checkpoints of at least 1")
            interval = max(1, self.max_steps // self.keep_checkpoints)
            object.__setattr__(self, "checkpoint_interval", interval)  # The class is frozen.

    @property
    def needs_environment(self) -> bool:
        """False for a trainer that learns from data.

        Its settings class says so with `needs_environment: ClassVar[bool] = False`.
        """
        return getattr(self.hyperparameters, "needs_environment", True)


def is_offline(settings: TrainerSettings) -> bool:
    """Whether the trainer learns a policy from recorded play."""
    return isinstance(settings.hyperparameters, OfflineSettings)


def has_policy(settings: TrainerSettings) -> bool:
    """Whether what the trainer learns can play in an env."""
    return settings.needs_environment or is_offline(settings)


def check_behavior_name(name: str) -> None:
    """Raise `TrainerConfigError` unless the name can be that of a folder inside a run's folder."""
    if not _is_folder_name(name):
        raise TrainerConfigError(
            f"the behavior name {name[:MAX_NAME_BYTES]!r} cannot be the name of a folder. "
            "Choose another."
        )
    if name.lower() in RESERVED_NAMES:
        raise TrainerConfigError(
            f"the behavior name {name!r} is taken by a file of the run. Choose another."
        )


def _is_folder_name(name: str) -> bool:
    is_only_dots_and_spaces = not name.strip(". ")
    has_slash = "/" in name or "\\" in name
    if is_only_dots_and_spaces or has_slash:
        return False
    return name.isprintable() and len(name.encode()) <= MAX_NAME_BYTES
