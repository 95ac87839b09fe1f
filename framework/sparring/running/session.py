"""The live parts of a run, and saving and restoring them together."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path

import torch

from sparring.config import RunConfig, dump_config
from sparring.envs import Env, EnvContext, EnvironmentParameterManager
from sparring.errors import SparringError, TrainerConfigError
from sparring.registry import Registry
from sparring.running.collectors import open_collector
from sparring.running.distributed import Replicas
from sparring.running.factory import TrainerFactory
from sparring.running.hardware import acting_threads, suitable_threads
from sparring.running.resume_checks import refuse_changed_data
from sparring.specs import BehaviorSpec, State
from sparring.stats import Reporter
from sparring.storage import Checkpoint
from sparring.training import Collector, Harvest, Metrics, OnlineTrainer, Plan, Trainer
from sparring.training.ranks import ALONE, Ranks

logger = logging.getLogger("sparring")


class Session:
    """Trainers, collector, lessons and statistics. `saved` holds the checkpoints to resume from, by trainer."""

    def __init__(
        self,
        config: RunConfig,
        registry: Registry,
        path: Path,
        saved: Mapping[str, Checkpoint],
        ranks: Ranks = ALONE,
    ) -> None:
        options = config.checkpoint_settings
        seed = config.env_settings.seed
        self.config = config
        self.registry = registry
        self.path = path
        self._saved = saved
        self.parameters = EnvironmentParameterManager(config.environment_parameters, seed)
        self.factory = TrainerFactory(
            config,
            path,
            train_model=not options.inference,
            load_model=saved,
            seed=seed,
            param_manager=self.parameters,
            init_path=options.initialize_from and options.results_dir / options.initialize_from,
            registry=registry,
        )
        self.factory.ranks = ranks
        self.replicas = Replicas(self.factory)
        self.reporter = Reporter(
            config.stats_writers, None if options.inference else path, dump_config(config)
        )
        self.timed = self.factory.ghost_controller.timed = self.reporter.stopwatch
        self.trainers: dict[str, Trainer] = {}
        self.collector: Collector | None = None
        self._env: Env | None = None
        self._sides = 0
        self._cores = torch.get_num_threads()

    def open(self, shared: State | None) -> None:
        """Build the env and the trainers, and bring them to where `shared` was saved. No file is changed."""
        if shared is not None:
            self.parameters.load_state_dict(shared["lessons"])
        for name, settings in self.config.behaviors.items():
            if not settings.needs_environment:
                self._add(name, None)
        if self.config.needs_environment:
            folder = None if self.config.checkpoint_settings.inference else self.path
            context = EnvContext(config=self.config, folder=folder)
            seed = self.config.env_settings.seed
            self.collector = open_collector(context, self.registry, self.parameters, seed)
            self._env = self.collector.env
            self._check_names(self._env)
            for saved in self._saved.values():  # Also those that the env has not announced yet.
                if saved.spec is not None and saved.name == saved.behavior:
                    self._add(
                        saved.name,
                        self._env.specs.get(saved.name) or BehaviorSpec.from_dict(saved.spec),
                    )
            self.meet_newcomers()
        if shared is None or self.config.checkpoint_settings.inference:
            return
        self.factory.ghost_controller.load_state_dict(shared["league"])
        torch.set_rng_state(shared["torch_rng"])
        if self.collector is not None and not self.collector.load_state_dict(shared["collector"]):
            logger.info(
                "The running episodes could not be brought back, so they start again. All else is as saved."
            )

    def close(self) -> None:
        try:
            self.reporter.close()
        finally:
            if self._env is not None:
                self._env.close()

    def meet_newcomers(self) -> None:
        """Give each behavior that the env has announced its trainers."""
        if (env := self._env) is None or len(env.sides) == self._sides:
            return
        self._sides = len(env.sides)
        for name, spec in env.specs.items():
            if name not in self.trainers:
                self._add(name, spec)
        self.factory.ghost_controller.describe(env.sides, env.reports_results)

    def _add(self, behavior: str, spec: BehaviorSpec | None) -> None:
        for trainer in self.factory.generate_all(behavior, spec):
            refuse_changed_data(self._saved.get(trainer.name), trainer.data_digest())
            self.trainers[trainer.name] = trainer
            self.replicas.add(trainer)
            limit = (
                None if self.config.checkpoint_settings.inference else trainer.settings.max_steps
            )
            self.reporter.register(
                trainer.name, trainer.steps, limit, trainer.settings.summary_freq
            )
        torch.set_num_threads(
            self.config.torch_settings.threads
            or suitable_threads(self.trainers.values(), self._cores)
        )

    def _check_names(self, env: Env) -> None:
        listed = [
            name for name, settings in self.config.behaviors.items() if settings.needs_environment
        ]
        missing = [name for name in env.specs if self.config.settings_for(name) is None]
        if missing:
            raise TrainerConfigError(
                f"The config has no entry for {', '.join(missing)}. The environment's behaviors are "
                f"{', '.join(env.specs)}; the config's are {', '.join(listed)}. "
                "Add or rename an entry under `behaviors`, or add `default_settings`."
            )
        for parameter, lessons in self.config.environment_parameters.items():
            for criteria in (lesson.completion_criteria for lesson in lessons[:-1]):
                if criteria and env.reports_results and criteria.behavior not in env.specs:
                    raise TrainerConfigError(
                        f"environment_parameters.{parameter}: a lesson waits for the behavior {criteria.behavior!r}, "
                        f"and the environment has only {', '.join(env.specs)}."
                    )
        if unused := [name for name in listed if name not in env.specs]:
            logger.warning(
                "The environment has shown no behavior %s, only %s. An entry without a behavior trains nothing.",
                " or ".join(unused),
                ", ".join(env.specs) or "none",
            )

    @property
    def online(self) -> list[OnlineTrainer]:
        return [trainer for trainer in self.trainers.values() if isinstance(trainer, OnlineTrainer)]

    @property
    def finished(self) -> bool:
        return bool(self.trainers) and all(
            trainer.progress >= 1 for trainer in self.trainers.values()
        )

    def collect(self, plan: Plan) -> Harvest:
        if self.collector is None:
            return Harvest()
        with self.timed("acting"), acting_threads(plan.actors.values()):
            harvest = self.collector.collect(plan)
            self.timed.credit("env", harvest.env_seconds)
        for name in self.trainers:
            self.reporter.add(name, harvest.stats, getattr(self._env, "aggregations", None))
            if episodes := harvest.episodes.get(name):
                stats = {"Cumulative Reward": episodes.reward, "Episode Length": episodes.length}
                if episodes.grouped.any():
                    stats["Group Cumulative Reward"] = episodes.group_reward
                self.reporter.add(
                    name, {f"Environment/{tag}": values for tag, values in stats.items()}
                )
        return harvest

    def note(self, trainer: Trainer, metrics: Metrics) -> None:
        """Log an update's metrics, unless they show that it has ruined the weights."""
        values = {
            tag: float(value.detach() if torch.is_tensor(value) else value)
            for tag, value in metrics.items()
        }
        if broken := [tag for tag, value in values.items() if not math.isfinite(value)]:
            raise SparringError(
                f"{trainer.name}: {broken[0]} became {values[broken[0]]} at step {trainer.steps:,}. The checkpoints so "
                "far are intact. Try a lower learning rate, and check the scale of observations and rewards."
            )
        self.reporter.add(trainer.name, values)

    def advance_lessons(self, harvest: Harvest) -> None:
        if self.collector is None or not self.config.environment_parameters:
            return
        returns = {
            name: episodes.reward + episodes.group_reward
            for name, episodes in harvest.episodes.items()
        }
        progress = {name: trainer.progress for name, trainer in self.trainers.items()}
        changed, needs_reset = self.parameters.advance(returns, progress)
        if changed:
            self.collector.env.set_parameters(self.parameters.samplers())
        if needs_reset:
            self.collector.restart()

    def report(self) -> None:
        lessons = {
            f"Environment/Lesson Number/{name}": lesson
            for name, lesson in self.parameters.lessons().items()
            if len(self.config.environment_parameters[name]) > 1
        }
        for name, trainer in self.trainers.items():
            self.reporter.tick(name, trainer.steps, {**trainer.readings(), **lessons})

    def state_dict(self, with_env: bool = True) -> State:
        """What the trainers share. Their own states go into their checkpoints."""
        return {
            "seed": self.config.env_settings.seed,
            "torch_rng": torch.get_rng_state(),
            "collector": None if self.collector is None else self.collector.state_dict(with_env),
            "league": self.factory.ghost_controller.state_dict(),
            "lessons": self.parameters.state_dict(),
            "stats": self.reporter.state_dict(),
        }
