"""A whole config, and its sections that concern the run rather than one behavior."""

import re
from pathlib import Path, PureWindowsPath

import attrs
from attrs.validators import ge, gt, le, optional

from sparring.config.behavior import TrainerSettings
from sparring.config.choice import Choice, choice_field
from sparring.config.parameters import Curriculum


@attrs.frozen(kw_only=True)
class EnvSettings:
    """The run's seed, and how Unity players are launched."""

    env_path: str | None = None
    env_args: tuple[str, ...] | None = None
    base_port: int = attrs.field(default=5005, validator=[ge(0), le(65535)])
    num_envs: int = attrs.field(default=1, validator=ge(1))
    num_areas: int = attrs.field(default=1, validator=ge(1))
    timeout_wait: int = attrs.field(default=60, validator=ge(1))
    seed: int = attrs.field(default=-1, validator=ge(-1))  # -1 draws one.
    max_lifetime_restarts: int = attrs.field(default=10, validator=ge(-1))
    restarts_rate_limit_n: int = attrs.field(default=1, validator=ge(-1))
    restarts_rate_limit_period_s: int = attrs.field(default=60, validator=ge(0))


@attrs.frozen(kw_only=True)
class EngineSettings:
    width: int = attrs.field(default=84, validator=ge(1))
    height: int = attrs.field(default=84, validator=ge(1))
    quality_level: int = 5
    time_scale: float = attrs.field(default=20.0, validator=gt(0))
    target_frame_rate: int = -1
    capture_frame_rate: int = 60
    no_graphics: bool = False
    no_graphics_monitor: bool = False


@attrs.frozen(kw_only=True)
class CheckpointSettings:
    run_id: str = "ppo"
    initialize_from: str | None = None  # Never set together with `resume`: the reader picks one.
    initialize_partial: bool = False
    load_model: bool = attrs.field(
        default=False, metadata={"notice": "has no effect. To continue a run, use --resume"}
    )
    resume: bool = False
    force: bool = False
    train_model: bool = attrs.field(
        default=False, metadata={"notice": "has no effect, as training is the default"}
    )
    inference: bool = False
    results_dir: Path = attrs.field(default=Path("results"), metadata={"output": True})

    def __attrs_post_init__(self) -> None:
        path = PureWindowsPath(self.run_id)  # Knows both kinds of slash, and drives.
        if path.anchor or not path.parts or ".." in path.parts or not self.run_id.isprintable():
            raise ValueError(f"run_id must name a folder inside results_dir, not {self.run_id!r}")


@attrs.frozen(kw_only=True)
class TorchSettings:
    device: str | None = None  # None picks CUDA where it is available.
    threads: int | None = attrs.field(default=None, validator=optional(ge(1)))
    fast_path: bool = True  # False leaves every step to the plain code.

    def __attrs_post_init__(self) -> None:
        if self.device is not None and not re.fullmatch(r"[a-z]+(:[0-9]+)?", self.device):
            raise ValueError(f"device must look like cpu, cuda or cuda:1, not {self.device!r}")


@attrs.frozen(kw_only=True)
class RunConfig:
    """Everything that a config file, `--set` and the flags say, with every default filled in."""

    environment: Choice | None = choice_field("environment", None)  # None is Unity.
    collector: Choice | None = choice_field(
        "collector", None
    )  # None plays in the learner's process.
    default_settings: TrainerSettings | None = (
        None  # Default PPO if there was no file, or no `behaviors` in it.
    )
    behaviors: dict[str, TrainerSettings] = attrs.field(factory=dict)
    environment_parameters: dict[str, Curriculum] = attrs.field(factory=dict)
    env_settings: EnvSettings
    engine_settings: EngineSettings
    checkpoint_settings: CheckpointSettings
    torch_settings: TorchSettings
    stats_writers: tuple[Choice, ...] = choice_field(
        "stats_writer", ["progress", "tensorboard", "jsonl"]
    )
    debug: bool = False

    def __attrs_post_init__(self) -> None:
        if self.collector is not None and not self.needs_environment:
            raise ValueError(
                "a collector plays in an environment, and these trainers learn from data. Remove it"
            )

    @property
    def needs_environment(self) -> bool:
        """False if only dataset trainers are listed."""
        return not self.behaviors or any(
            settings.needs_environment for settings in self.behaviors.values()
        )

    def settings_for(self, behavior: str) -> TrainerSettings | None:
        """The behavior's own entry, or else `default_settings`."""
        return self.behaviors.get(behavior, self.default_settings)
