"""A whole config, and its sections that concern the run rather than one behavior."""

import re
from pathlib import Path, PureWindowsPath
from typing import Literal

import attrs
from attrs.validators import ge, gt, le, optional

from sparring.config.settings.behavior import TrainerSettings
from sparring.config.settings.choice import Choice, built_in_type, choice_field
from sparring.config.settings.parameters import Curriculum


@attrs.frozen(kw_only=True)
class EnvSettings:
    """The `env_settings` section: the run's seed, and how Unity players are launched.

    Every key but `seed` is for Unity alone. A player is a built Unity game.

    Attributes:
        env_path: The player to launch. None waits for the Editor.
        env_args: Further arguments for the player's command line.
        base_port: Player `i` uses this port plus `i`. 0 takes free ports.
        num_envs: How many players to launch.
        num_areas: How many training areas each player has.
        timeout_wait: Seconds to wait for Unity.
        seed: The seed from which every generator of the run is derived. -1 draws one.
        max_lifetime_restarts: How often one player may be restarted. -1 is no limit.
        restarts_rate_limit_n: How many restarts may fall within one period. -1 is no limit.
        restarts_rate_limit_period_s: The length of that period, in seconds.
    """

    env_path: str | None = None
    env_args: tuple[str, ...] | None = None
    base_port: int = attrs.field(default=5005, validator=[ge(0), le(65535)])
    num_envs: int = attrs.field(default=1, validator=ge(1))
    num_areas: int = attrs.field(default=1, validator=ge(1))
    timeout_wait: int = attrs.field(default=60, validator=ge(1))
    seed: int = attrs.field(default=-1, validator=ge(-1))
    max_lifetime_restarts: int = attrs.field(default=10, validator=ge(-1))
    restarts_rate_limit_n: int = attrs.field(default=1, validator=ge(-1))
    restarts_rate_limit_period_s: int = attrs.field(default=60, validator=ge(0))


@attrs.frozen(kw_only=True)
class EngineSettings:
    """The `engine_settings` section: how Unity runs the game. Other environments ignore it.

    Attributes:
        width: The width of the player's window, in pixels.
        height: Its height, in pixels.
        quality_level: The index of Unity's graphics quality level.
        time_scale: How many times faster than real time the game runs.
        target_frame_rate: Unity's target frame rate. -1 leaves it to the platform.
        capture_frame_rate: Unity's capture frame rate, which fixes the game time of a frame.
        no_graphics: Whether every player is launched without graphics.
        no_graphics_monitor: Whether every player but the first is launched without graphics.
    """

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
    """The `checkpoint_settings` section: where a run is kept, and what it starts from.

    Attributes:
        run_id: The run's folder, inside `results_dir`.
        initialize_from: Another run whose weights to start from. A loaded config never has both
            this and `resume`: the reader keeps one.
        initialize_partial: Whether weights that do not fit are skipped, when starting from others.
        load_model: Accepted for the sake of ML-Agents' configs. It has no effect.
        resume: Whether to continue the run from its last checkpoint.
        force: Whether to replace the run if it exists.
        train_model: Accepted for the sake of ML-Agents' configs. It has no effect.
        inference: Whether to play without learning.
        results_dir: Where runs are kept.
        autosave_minutes: A run that has not saved for this long makes a save that serves only
            `resume`. 0 is never.
    """

    run_id: str = "ppo"
    initialize_from: str | None = None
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
    autosave_minutes: float = attrs.field(default=3.0, validator=ge(0))

    def __attrs_post_init__(self) -> None:
        path = PureWindowsPath(self.run_id)  # Knows both kinds of slash, and drives.
        leads_outside = bool(path.anchor) or ".." in path.parts
        if leads_outside or not path.parts or not self.run_id.isprintable():
            raise ValueError(f"run_id must name a folder inside results_dir, not {self.run_id!r}")


@attrs.frozen(kw_only=True)
class TorchSettings:
    """The `torch_settings` section.

    Attributes:
        device: Where the networks run, such as `cpu`, `cuda` or `cuda:1`. None picks CUDA where
            it is available.
        threads: How many CPU threads torch uses. None leaves the choice to the run.
        fast_path: Whether the speed-ups in `sparring.fastpath` may be used. False leaves every
            step to the plain code.
        precision: The numbers in which hidden layers learn: `float32`, `bfloat16`, or with `auto`
            bfloat16 where the device has it natively. Weights are float32 in any case.
    """

    device: str | None = None
    threads: int | None = attrs.field(default=None, validator=optional(ge(1)))
    fast_path: bool = True
    precision: Literal["float32", "bfloat16", "auto"] = "float32"

    def __attrs_post_init__(self) -> None:
        if self.device is not None and not re.fullmatch(r"[a-z]+(:[0-9]+)?", self.device):
            raise ValueError(f"device must look like cpu, cuda or cuda:1, not {self.device!r}")


@attrs.frozen(kw_only=True)
class RunConfig:
    """Everything that a config file, `--set` and the flags say, with every default filled in.

    `load_config` builds one.

    Attributes:
        environment: What to train on. None is Unity, or nothing if every trainer learns from data.
        collector: Where episodes are played. None plays them in the learner's process.
        default_settings: What every entry of `behaviors` has inherited from, and what trains a
            behavior that is not listed. It is default PPO if the config has no file, or a file
            without this section and without `behaviors`.
        behaviors: How each behavior is trained, by its name.
        environment_parameters: The lessons of each parameter, by its name. A parameter without a
            curriculum has one lesson.
        env_settings: The run's `seed`, and how Unity players are launched.
        engine_settings: How Unity runs the game.
        checkpoint_settings: Where the run is kept, and what it starts from.
        torch_settings: The `device`, the `threads`, the `precision` and the switch `fast_path`.
        stats_writers: Where statistics go.
        debug: Whether the command line logs in detail.
    """

    environment: Choice | None = choice_field("environment", None)
    collector: Choice | None = choice_field("collector", None)
    default_settings: TrainerSettings | None = None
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
        entries = filter(None, [*self.behaviors.values(), self.default_settings])
        is_overlapped = self.collector is not None and built_in_type(self.collector) == "overlapped"
        if is_overlapped and any(settings.self_play for settings in entries):
            raise ValueError(
                "the collector overlapped cannot serve self_play, whose players must be those of "
                "the present round. Remove one of the two"
            )

    @property
    def needs_environment(self) -> bool:
        """False if behaviors are listed, and all of them learn from data."""
        if not self.behaviors:
            return True
        return any(settings.needs_environment for settings in self.behaviors.values())

    def settings_for(self, behavior: str) -> TrainerSettings | None:
        """Find the settings that train a behavior.

        Args:
            behavior: The behavior's name.

        Returns:
            Its entry in `behaviors`, or else `default_settings`, which may be None.
        """
        return self.behaviors.get(behavior, self.default_settings)
