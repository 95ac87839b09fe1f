"""Reading a stored run back: its config, the lessons that it reached, and its trainers."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from sparring.config import RunConfig, from_plain, load_config
from sparring.config.settling import settle_environment
from sparring.envs import Env, EnvironmentParameterManager
from sparring.errors import InputError, TrainerConfigError
from sparring.registry import Registry
from sparring.running.factory import TrainerFactory
from sparring.running.run import registry_for
from sparring.running.trained.trust import refuse_code_in_environment, untrusted_code_error
from sparring.selfplay import GhostTrainer
from sparring.selfplay.exploiters import main_trainer_names
from sparring.specs import State
from sparring.storage import Checkpoint, find_checkpoint, read_run_state, run_of
from sparring.storage.layout import CONFIGURATION
from sparring.training import Trainer
from sparring.training.restore import require_plugins, require_plugins_of_run


def load_trainer(
    source: str | Path,
    name: str | None = None,
    device: str = "cpu",
    *,
    trust_checkpoint: bool = False,
) -> Trainer:
    """Rebuild a trainer as it was saved, with its networks, optimizers and step count.

    Args:
        source: A run's folder, whose newest checkpoint is taken, or a checkpoint file.
        name: Which trainer to load, where the run has several.
        device: Where to put its networks, such as `cpu` or `cuda`.
        trust_checkpoint: Whether a checkpoint outside its run folder may have the modules imported
            that it names. Without this it loads, but its trainer raises `CheckpointError` when it
            would build such an env or opponent.

    Returns:
        The trainer. One that learned by self-play comes inside its `GhostTrainer`.

    Raises:
        InputError: There is no such checkpoint, it is damaged, or it needs a plugin that is not
            installed.
    """
    saved = find_checkpoint(source, name)
    return rebuild_trainer(source, saved, registry_for(source), device, trust_checkpoint)


def rebuild_trainer(
    source: str | Path, saved: Checkpoint, registry: Registry, device: str, trust_checkpoint: bool
) -> Trainer:
    """Do what `load_trainer` does, for a checkpoint of `source` that has been read."""
    config = _read_config(source, registry, trust_checkpoint)
    torch_settings = attrs.evolve(config.torch_settings, device=device)
    factory = _StoredFactory(
        attrs.evolve(config, torch_settings=torch_settings),
        run_of(source) or Path(source).parent,
        load_model={saved.name: saved},
        seed=config.env_settings.seed,
        param_manager=stored_parameters(source, config),
        registry=registry,
    )
    if not trust_checkpoint and _config_file(source) is None:
        factory.distrust(source)
    trainer = factory.rebuild(saved)
    if isinstance(trainer, GhostTrainer) and (run_state := _run_state(source)):
        factory.ghost_controller.load_state_dict(run_state["league"])
    return trainer


class _StoredFactory(TrainerFactory):
    """Can refuse the code that a checkpoint names. A trainer builds its env and opponents late."""

    _untrusted_source: str | Path | None = None

    def distrust(self, source: str | Path) -> None:
        def refuse_opponent(text: str) -> None:
            raise untrusted_code_error(source, "self_play section", text)

        self._untrusted_source = source
        self.ghost_controller.before_import = refuse_opponent

    def make_env(self, copies: int) -> Env:
        if self._untrusted_source is not None:
            refuse_code_in_environment(self._untrusted_source, self.config.environment)
        return super().make_env(copies)


def checkpoints_of(paths: Sequence[Path]) -> dict[str, Checkpoint]:
    """The checkpoint that plays each behavior.

    A run stands for the newest checkpoints of its main trainers. Where two paths offer the same
    behavior, the later one counts.

    Raises:
        InputError: A path has no policy.
    """
    by_behavior: dict[str, Checkpoint] = {}
    for path in paths:
        checkpoints = [find_checkpoint(path, name) for name in main_trainer_names(path)]
        if not checkpoints:
            checkpoints = [find_checkpoint(path)]
        with_policy = [checkpoint for checkpoint in checkpoints if checkpoint.spec]
        if not with_policy:
            raise InputError(
                f"{path} learned without an environment, and has no policy to play with."
            )
        by_behavior |= {checkpoint.behavior: checkpoint for checkpoint in with_policy}
    return by_behavior


def stored_config(
    source: str | Path, registry: Registry, trust_checkpoint: bool = False
) -> RunConfig:
    """The config of the run that is, or that holds, `source`. Its env is safe to build.

    Raises:
        CheckpointError: `source` is a checkpoint outside its run folder whose env names a module,
            and `trust_checkpoint` is not set.
    """
    config = _read_config(source, registry, trust_checkpoint)
    if not trust_checkpoint and _config_file(source) is None:
        refuse_code_in_environment(source, config.environment)
    return config


def _config_file(source: str | Path) -> Path | None:
    run = run_of(source)
    if run is None or not (run / CONFIGURATION).is_file():
        return None
    return run / CONFIGURATION


def _read_config(source: str | Path, registry: Registry, trust_checkpoint: bool) -> RunConfig:
    # A key of the env's that is unset here did not exist when the run was stored.
    config = _config_as_stored(source, registry, trust_checkpoint)
    return settle_environment(config, [{}], registry)


def _config_as_stored(source: str | Path, registry: Registry, trust_checkpoint: bool) -> RunConfig:
    if file := _config_file(source):
        try:
            return load_config(file, registry)
        except TrainerConfigError:
            require_plugins_of_run(file.parent, registry)  # It names the plugin, if one is missing.
            raise

    # A checkpoint that has left its run still knows its own part of the config.
    checkpoint = find_checkpoint(source)
    require_plugins(checkpoint, registry)
    environment = None if checkpoint.spec is None else checkpoint.environment
    settings = {**checkpoint.settings, "evaluation": None}  # Only a run uses that section's env.
    plain = {"environment": environment, "behaviors": {checkpoint.behavior: settings}}
    return from_plain(plain, RunConfig, registry, str(source), may_import=trust_checkpoint)


def stored_parameters(source: str | Path, config: RunConfig) -> EnvironmentParameterManager:
    """The environment parameters, at the lessons that the run has reached."""
    curricula = config.environment_parameters
    parameters = EnvironmentParameterManager(curricula, config.env_settings.seed)
    if curricula and (run_state := _run_state(source)):
        parameters.load_state_dict(run_state["lessons"])
    return parameters


def _run_state(source: str | Path) -> State | None:
    run = run_of(source)
    return None if run is None else read_run_state(run)
