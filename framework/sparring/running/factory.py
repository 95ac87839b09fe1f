"""Builds trainers from settings: fresh, warm-started or resumed."""

import contextlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import cast

import torch

from sparring import fastpath
from sparring.config import RunConfig, TrainerSettings, check_behavior_name, to_plain
from sparring.config.footprint import TRAINING_COPIES, require_memory_for
from sparring.config.settings.behavior import has_policy, is_offline
from sparring.config.settling import settle
from sparring.discovery import discover
from sparring.envs import Env, EnvContext, EnvironmentParameterManager
from sparring.errors import TrainerConfigError
from sparring.nn.allocation import within_memory
from sparring.nn.body import network_notices
from sparring.nn.precision import built_with
from sparring.registry import Registry
from sparring.running.env_settling import with_stored_scales
from sparring.running.environment import open_env
from sparring.running.hardware import pick_device, pick_dtype
from sparring.running.partial_state import completed_state
from sparring.running.resume_checks import refuse_changed_trainer
from sparring.running.warm_start import read_source, warm_start, weights_source
from sparring.seeds import derive_seed
from sparring.selfplay import GhostController, GhostTrainer
from sparring.specs import BehaviorSpec, State
from sparring.storage import Checkpoint, find_checkpoint, load_weights
from sparring.training import OnlineTrainer, Trainer, TrainerContext
from sparring.training.imitation.datasets import dataset_spec
from sparring.training.ranks import ALONE
from sparring.training.restore import plugins_of, restore_settings

logger = logging.getLogger("sparring")


class TrainerFactory:
    """Builds the trainers that a config describes. A run has one factory.

    It finds each behavior's trainer type among the installed plugins, seeds it, loads any weights
    that it should start from, and wraps it in a `GhostTrainer` if it learns by self-play.

    ```python
    config = sparring.load_config("cartpole.yaml")
    factory = sparring.TrainerFactory(config, "results/by-hand", seed=1)
    env = factory.make_env(copies=8)
    env.reset(seed=1)  # An env knows its behaviors once it has been reset.
    trainers = [factory.generate(name, spec) for name, spec in env.specs.items()]
    ```

    Args:
        config: What `load_config` gave.
        output_path: The run's folder. Each trainer is told of a folder in it, and the factory
            itself writes nothing.
        train_model: If false, the networks are frozen and no exploiters are built.
        load_model: If true, each trainer resumes from its newest checkpoint in `output_path`. A
            mapping gives checkpoints by trainer, and those that it lacks start afresh.
        seed: The run's seed, from which each trainer's weights and draws are derived. The config's
            `env_settings.seed` is not read here.
        param_manager: Sets the parameters of the envs that `make_env` builds.
        init_path: A run whose weights start the trainers that are not resumed.
        registry: The components that the config was loaded with. By default, those installed.

    Attributes:
        device: Where the networks are put, as `torch_settings.device` says.
        ghost_controller: The one `GhostController` that all of its `GhostTrainer`s share.

    Raises:
        TrainerConfigError: The config's device cannot be used.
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
        precision = config.torch_settings.precision if train_model else "float32"
        self._dtype = pick_dtype(precision, self.device)
        self.ghost_controller = GhostController(seed)
        self.ranks = ALONE
        self.masked: set[str] = set()  # The trainers that have learned from play with masks.

    def generate(self, name: str, spec: BehaviorSpec | None = None) -> Trainer:
        """Build the trainer of one behavior.

        Args:
            name: The behavior. The config has an entry for it, or has `default_settings`.
            spec: Its observations and actions, from `env.specs`. A dataset trainer has none. For an
                offline trainer, they are by default those of the config's env or of its dataset.

        Returns:
            The trainer, inside a `GhostTrainer` if its settings have `self_play`.

        Raises:
            TrainerConfigError: The config has no settings for `name`, they do not suit `spec`, or
                the trainer cannot fit in memory.
            CheckpointError: The checkpoint to resume or start from is missing, or does not fit.
        """
        settings = self._settings_for(name)
        if spec is None and is_offline(settings):
            spec = self._offline_spec(name, settings)
        if self.train_model:
            require_memory_for(self._place_of(name), settings, spec)
        return self._generate(name, name, settings, spec)

    def generate_all(self, name: str, spec: BehaviorSpec | None = None) -> list[Trainer]:
        """Build a behavior's trainer and its league's exploiters. It raises what `generate` does.

        Args:
            name: The behavior.
            spec: Its observations and actions, from `env.specs`.

        Returns:
            What `generate` gives, followed by one trainer for each of `self_play.exploiters`.
        """
        exploiters: Mapping[str, TrainerSettings] = {}
        if self.train_model:
            exploiters = self.ghost_controller.further_learners(name, self._settings_for(name))
        trainers = [self.generate(name, spec)]
        for exploiter, settings in exploiters.items():
            trainers.append(self._generate(exploiter, name, settings, spec))
        return trainers

    def rebuild(self, saved: Checkpoint) -> Trainer:
        """Build the trainer that a checkpoint describes, whatever the config says.

        Args:
            saved: A checkpoint that the factory's `load_model` also gives for that trainer.

        Returns:
            The trainer, as it was saved.
        """
        spec = None if saved.spec is None else BehaviorSpec.from_dict(saved.spec)
        settings = restore_settings(saved, self.registry)
        return self._generate(saved.name, saved.behavior, settings, spec)

    def make_env(self, copies: int) -> Env:
        """Build the config's env. Each call gives a new one, which the caller closes.

        Args:
            copies: How many copies of the game it plays side by side.

        Returns:
            An env that has not been reset yet.

        Raises:
            TrainerConfigError: The env cannot be built, or all trainers learn from data.
        """
        context = EnvContext(config=self.config, copies=copies)
        return open_env(context, self.registry, self.param_manager)

    def checkpoint(self, trainer: Trainer) -> Checkpoint:
        """Gather all that is needed to rebuild a trainer. Nothing is written or copied.

        Args:
            trainer: A trainer that this factory has built.

        Returns:
            Its settings, its spec and its state.
        """
        return checkpoint_of(self, trainer, trainer.state_dict(), trainer.data_digest())

    def _generate(
        self, name: str, behavior: str, settings: TrainerSettings, spec: BehaviorSpec | None
    ) -> Trainer:
        """`name` differs from `behavior` only for an exploiter."""
        if spec is not None and not has_policy(settings):
            raise TrainerConfigError(
                f"{name}: {settings.trainer_type} learns from data, so it cannot play."
            )
        trainer_class = self._trainer_class(behavior, settings)
        saved = self._checkpoint_to_resume(name)
        source = None if saved else weights_source(settings.init_path, self.init_path, behavior)
        origin = saved
        if source is not None:
            origin = read_source(source, behavior, only_behavior=len(self.config.behaviors) <= 1)
        partial = source is not None and self.config.checkpoint_settings.initialize_partial
        settings = settle(settings, origin.settings if origin else None, partial)
        if spec is not None and origin is not None and origin.spec is not None:
            spec = with_stored_scales(spec, origin.spec, self.config.environment)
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
        trainer = self._construct(trainer_class, context)

        if saved is None and spec is not None and name == behavior:
            for notice in network_notices(spec.observations, settings.network_settings):
                logger.warning("behaviors.%s.network_settings.%s", name, notice)
        if source is not None and origin is not None:
            warm_start(trainer, origin, source, partial=partial)
        if settings.self_play is not None:
            trainer = GhostTrainer(cast(OnlineTrainer, trainer), self.ghost_controller)
        if saved is not None:
            _resume(trainer, saved)
            if saved.masked:
                self.masked.add(name)
        if not self.train_model:
            trainer.network.requires_grad_(False)
            trainer.network.eval()
        return trainer

    def _settings_for(self, behavior: str) -> TrainerSettings:
        check_behavior_name(behavior)
        settings = self.config.settings_for(behavior)
        if settings is None:
            raise TrainerConfigError(
                f"The config has no entry for the behavior {behavior!r}; "
                f"it has {', '.join(self.config.behaviors)}. "
                "Add one under `behaviors`, rename one, or add `default_settings`."
            )
        return settings

    def _offline_spec(self, behavior: str, settings: TrainerSettings) -> BehaviorSpec:
        if self.config.environment is None:
            key = f"behaviors.{behavior}.hyperparameters.dataset"
            return dataset_spec(settings.hyperparameters.dataset, key)
        with contextlib.closing(self.make_env(1)) as env:
            env.reset(0)
            if behavior not in env.specs:
                raise TrainerConfigError(
                    f"behaviors.{behavior}: the environment's behaviors are "
                    f"{', '.join(env.specs)}. Name this entry after one of them."
                )
            return env.specs[behavior]

    def _place_of(self, behavior: str) -> str:
        """The key under which a behavior's settings stand."""
        return f"behaviors.{behavior}" if behavior in self.config.behaviors else "default_settings"

    def _trainer_class(self, behavior: str, settings: TrainerSettings) -> type[Trainer]:
        trainer_class = self.registry.get("trainer", settings.trainer_type).load()
        if self.ranks.count > 1 and not trainer_class.data_parallel:
            raise TrainerConfigError(
                f"behaviors.{behavior}.trainer_type: {settings.trainer_type!r} cannot learn on "
                f"{self.ranks.count} ranks, since it does not divide its batches among them. "
                "Train it without torchrun."
            )
        return trainer_class

    def _construct(self, trainer_class: type[Trainer], context: TrainerContext) -> Trainer:
        fast_path = self.config.torch_settings.fast_path
        settings = context.settings
        copies = TRAINING_COPIES if self.train_model else 1
        # With a generator of its own, a trainer's weights do not depend on what was built before.
        with (
            torch.random.fork_rng(devices=[]),
            fastpath.switched(fast_path),
            built_with(self._dtype) as precision,
            within_memory(self._place_of(context.behavior), settings.network_settings, copies),
        ):
            torch.default_generator.manual_seed(derive_seed(self.seed, "weights", context.name))
            trainer = trainer_class(context)

        if self._dtype != torch.float32 and not precision.is_taken:
            logger.warning(
                "torch_settings.precision: has no effect on %s, whose network has neither a Body "
                "nor a MixedPrecision.",
                context.name,
            )
        if settings.behavioral_cloning and getattr(trainer, "cloning", None) is None:
            raise TrainerConfigError(
                f"behaviors.{context.behavior}.behavioral_cloning: "
                f"the trainer type {settings.trainer_type!r} does not clone."
            )
        return trainer

    def _checkpoint_to_resume(self, name: str) -> Checkpoint | None:
        if isinstance(self.load_model, Mapping):
            return self.load_model.get(name)
        return find_checkpoint(self.output_path, name) if self.load_model else None


def checkpoint_of(
    factory: TrainerFactory, trainer: Trainer, state: State, data_digest: str
) -> Checkpoint:
    """The checkpoint of one of the factory's trainers, made without a call to any of its code."""
    spec = trainer.context.spec
    return Checkpoint(
        name=trainer.name,
        behavior=trainer.context.behavior,
        steps=int(trainer.steps),
        settings=to_plain(trainer.settings),
        spec=None if spec is None else spec.to_dict(),
        environment=to_plain(factory.config.environment),
        policy_prefix=_policy_prefix(trainer),
        state=state,
        plugins=plugins_of(trainer.settings, factory.registry),
        data_digest=data_digest,
        masked=trainer.name in factory.masked,
    )


def _resume(trainer: Trainer, saved: Checkpoint) -> None:
    # The weights come first, since this names what does not fit.
    load_weights(trainer.network, saved.state["network"], f"The checkpoint of {trainer.name}")
    trainer.steps = saved.steps
    is_average = bool(saved.sources)  # An average holds nothing but weights.
    if not is_average:
        trainer.load_state_dict(completed_state(trainer, saved.state))


def _policy_prefix(trainer: Trainer) -> str | None:
    """What the names of the policy's weights start with in `network`, if it holds a policy."""
    policy = getattr(trainer, "policy", None)
    for path, module in trainer.network.named_modules():
        if module is policy:
            return f"{path}." if path else ""
    return None
