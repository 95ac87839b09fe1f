"""Builds trainers from settings: fresh, warm-started or resumed."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import cast

import attrs
import torch

from sparring.config import RunConfig, TrainerSettings, check_behavior_name, to_plain
from sparring.discovery import discover
from sparring.envs import Env, EnvContext, EnvironmentParameterManager
from sparring.errors import CheckpointError, TrainerConfigError
from sparring.nn.body import network_notices
from sparring.registry import Registry
from sparring.running.environment import open_env, stored_config, stored_parameters
from sparring.running.hardware import pick_device
from sparring.running.resume_checks import refuse_changed_trainer
from sparring.seeds import derive_seed
from sparring.selfplay import GhostController, GhostTrainer
from sparring.specs import BehaviorSpec
from sparring.storage import (
    Checkpoint,
    find_checkpoint,
    load_weights,
    read_run_state,
    run_of,
    trainer_names,
)
from sparring.training import OnlineTrainer, Trainer, TrainerContext
from sparring.training.ranks import ALONE
from sparring.training.restore import plugins_of, restore_settings

logger = logging.getLogger("sparring")


class TrainerFactory:
    """One for each run.

    Without `train_model` the networks are frozen. `load_model` resumes each trainer from its newest checkpoint in
    `output_path`, or from the one that a mapping gives for it. `init_path` is a run whose weights start the others.
    `param_manager` sets the parameters of the envs that trainers build for measuring.
    """

    def __init__(
        self,
        config: RunConfig,
        output_path: str | Path,
        train_model: bool = True,
        load_model: bool | Mapping[str, Checkpoint] = False,
        seed: int = 0,
        param_manager: EnvironmentParameterManager | None = None,
        init_path: str | Path | None = None,
        registry: Registry | None = None,
    ) -> None:
        self.config = config
        self.output_path = Path(output_path)
        self.seed = seed
        self.train_model = train_model
        self.load_model = load_model
        self.param_manager = param_manager
        self.init_path = None if init_path is None else Path(init_path)
        self.registry = discover() if registry is None else registry
        self.device = pick_device(config.torch_settings.device)
        self.ghost_controller = GhostController(seed)
        self.ranks = ALONE

    def generate(self, name: str, spec: BehaviorSpec | None = None) -> Trainer:
        """The trainer of the behavior `name`, inside a GhostTrainer if its settings have `self_play`."""
        return self._generate(name, name, self._settings(name), spec)

    def generate_all(self, name: str, spec: BehaviorSpec | None = None) -> list[Trainer]:
        """That trainer, followed by the further learners of its league."""
        further = (
            self.ghost_controller.further_learners(name, self._settings(name))
            if self.train_model
            else {}
        )
        main = self.generate(name, spec)
        return [
            main,
            *(self._generate(other, name, settings, spec) for other, settings in further.items()),
        ]

    def rebuild(self, saved: Checkpoint) -> Trainer:
        """The trainer that `saved` describes, whatever the config says. `load_model` must give that checkpoint."""
        spec = None if saved.spec is None else BehaviorSpec.from_dict(saved.spec)
        return self._generate(
            saved.name, saved.behavior, restore_settings(saved, self.registry), spec
        )

    def make_env(self, copies: int) -> Env:
        """Further copies of the run's env, apart from those it trains on."""
        return open_env(
            EnvContext(config=self.config, copies=copies), self.registry, self.param_manager
        )

    def checkpoint(self, trainer: Trainer) -> Checkpoint:
        policy = getattr(trainer, "policy", None)
        spec = trainer.context.spec
        paths = [path for path, module in trainer.network.named_modules() if module is policy]
        return Checkpoint(
            name=trainer.name,
            behavior=trainer.context.behavior,
            steps=int(trainer.steps),
            settings=to_plain(trainer.settings),
            spec=None if spec is None else spec.to_dict(),
            environment=to_plain(self.config.environment),
            policy_prefix=(paths[0] and f"{paths[0]}.") if paths else None,
            state=trainer.state_dict(),
            plugins=plugins_of(trainer.settings, self.registry),
            data_digest=trainer.data_digest(),
        )

    def _settings(self, name: str) -> TrainerSettings:
        check_behavior_name(name)
        if settings := self.config.settings_for(name):
            return settings
        raise TrainerConfigError(
            f"The config has no entry for the behavior {name!r}; it has {', '.join(self.config.behaviors)}. "
            "Add one under `behaviors`, rename one, or add `default_settings`."
        )

    def _generate(
        self, name: str, behavior: str, settings: TrainerSettings, spec: BehaviorSpec | None
    ) -> Trainer:
        if spec is not None and not settings.needs_environment:
            raise TrainerConfigError(
                f"{name}: {settings.trainer_type} learns from data, so it cannot play."
            )
        trainer_class = self.registry.get("trainer", settings.trainer_type).load()
        if self.ranks.count > 1 and not trainer_class.data_parallel:
            raise TrainerConfigError(
                f"behaviors.{behavior}.trainer_type: {settings.trainer_type!r} cannot learn on {self.ranks.count} "
                "ranks, since it does not divide its batches among them. Train it without torchrun."
            )
        saved = self._saved(name)
        if saved is not None and self.train_model:
            refuse_changed_trainer(saved, restore_settings(saved, self.registry), settings, spec)
        context = TrainerContext(
            name=name,
            behavior=behavior,
            settings=settings,
            spec=spec,
            seed=derive_seed(self.seed, "trainer", name),
            device=self.device,
            registry=self.registry,
            folder=self.output_path / name,
            make_env=self.make_env,
            ranks=self.ranks,
        )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(self.seed, "weights", name))
            trainer: Trainer = trainer_class(context)
        if settings.behavioral_cloning and getattr(trainer, "cloning", None) is None:
            raise TrainerConfigError(
                f"behaviors.{behavior}.behavioral_cloning: the trainer type {settings.trainer_type!r} does not clone."
            )
        if spec is not None and name == behavior and not saved:
            for notice in network_notices(spec.observations, settings.network_settings):
                logger.warning("behaviors.%s.network_settings.%s", name, notice)
        if saved is None:
            self._warm_start(trainer)
        if settings.self_play is not None:
            trainer = GhostTrainer(cast(OnlineTrainer, trainer), self.ghost_controller)
        if saved is not None:
            # First, since it names what does not fit.
            load_weights(trainer.network, saved.state["network"], f"The checkpoint of {name}")
            trainer.steps = saved.steps
            if not saved.sources:  # An average holds nothing but weights.
                trainer.load_state_dict(saved.state)
        if not self.train_model:
            trainer.network.requires_grad_(False).eval()
        return trainer

    def _saved(self, name: str) -> Checkpoint | None:
        if isinstance(self.load_model, Mapping):
            return self.load_model.get(name)
        return find_checkpoint(self.output_path, name) if self.load_model else None

    def _warm_start(self, trainer: Trainer) -> None:
        """Take the weights of an earlier run. The step count and the optimiser start afresh."""
        context = trainer.context
        path = trainer.settings.init_path
        if self.init_path is not None:
            if not self.init_path.exists():
                raise CheckpointError(f"There is no run at {self.init_path} to initialize from.")
            if path is None:
                path = self.init_path
            elif path == Path(path.name) and (self.init_path / context.behavior / path).is_file():
                path = self.init_path / context.behavior / path
        if path is None:
            return
        # Where each run has one behavior, its name is of no account.
        renamed = len(trainer_names(path)) == 1 and len(self.config.behaviors) <= 1
        saved = find_checkpoint(path, None if renamed else context.behavior)
        partial = self.config.checkpoint_settings.initialize_partial
        try:
            skipped = load_weights(trainer.network, saved.state["network"], str(path), partial)
        except CheckpointError as error:
            raise CheckpointError(
                f"{error} To load the part that fits, add --initialize-partial."
            ) from error
        trainer.weights_loaded()
        logger.info(
            "%s starts from the weights of %s at step %s.", trainer.name, path, f"{saved.steps:,}"
        )
        if skipped:
            logger.warning("These do not fit, and were skipped:\n  %s", "\n  ".join(skipped))


def load_trainer(source: str | Path, name: str | None = None, device: str = "cpu") -> Trainer:
    """A trainer as it was saved, from a run or a checkpoint. `name` picks among a run's trainers."""
    registry = discover()
    saved = find_checkpoint(source, name)
    run = run_of(source)
    config = stored_config(source, registry)
    config = attrs.evolve(config, torch_settings=attrs.evolve(config.torch_settings, device=device))
    factory = TrainerFactory(
        config,
        run or Path(source).parent,
        load_model={saved.name: saved},
        seed=config.env_settings.seed,
        param_manager=stored_parameters(source, config),
        registry=registry,
    )
    trainer = factory.rebuild(saved)
    if isinstance(trainer, GhostTrainer) and run and (shared := read_run_state(run)):
        factory.ghost_controller.load_state_dict(shared["league"])
    return trainer
