"""The live parts of a run, and saving and restoring them together."""

import contextlib
import logging
import math
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

import numpy as np
import torch

from sparring.config import RunConfig, dump_config
from sparring.envs import Env, EnvContext, EnvironmentParameterManager
from sparring.errors import SparringError, TrainerConfigError
from sparring.registry import Registry
from sparring.running.collectors import open_collector
from sparring.running.factory import TrainerFactory
from sparring.running.faults import hiding_later_faults
from sparring.running.hardware import acting_threads, suitable_threads
from sparring.running.replicas import Replicas
from sparring.running.resume_checks import refuse_changed_data
from sparring.specs import BehaviorSpec, State
from sparring.stats import Reporter, Summary
from sparring.storage import Checkpoint
from sparring.training import Collector, Episodes, Harvest, Metrics, OnlineTrainer, Plan, Trainer
from sparring.training.collection.overlapped import OverlappedCollector
from sparring.training.ranks import ALONE, Ranks

logger = logging.getLogger("sparring")

SLOW_RESUME_SECONDS = 1  # A resume that takes longer says what it is doing.
SUCCESS_RATE = "Environment/Success Rate"


class MetricError(SparringError):
    """An update gave a metric that is NaN or infinite, so it may have ruined the trainer."""


class Session:
    """A run's trainers, collector, lessons and statistics. Call `open` first, and `close` last.

    `checkpoints` holds those to resume from, by trainer.
    """

    def __init__(
        self,
        config: RunConfig,
        registry: Registry,
        path: Path,
        checkpoints: Mapping[str, Checkpoint],
        ranks: Ranks = ALONE,
    ) -> None:
        options = config.checkpoint_settings
        self.config = config
        self.registry = registry
        self.path = path
        self.seed = config.env_settings.seed
        self._checkpoints = checkpoints
        self._learns = not options.inference
        self._writable_folder = path if self._learns else None

        init_path = None
        if options.initialize_from:
            init_path = options.results_dir / options.initialize_from
        self.parameters = EnvironmentParameterManager(config.environment_parameters, self.seed)
        self.factory = TrainerFactory(
            config,
            path,
            train_model=self._learns,
            load_model=checkpoints,
            seed=self.seed,
            param_manager=self.parameters,
            init_path=init_path,
            registry=registry,
        )
        self.factory.ranks = ranks
        self.replicas = Replicas(self.factory)

        self.reporter = Reporter(config.stats_writers, self._writable_folder, dump_config(config))
        self.timed = self.reporter.stopwatch
        self.factory.ghost_controller.timed = self.timed

        self.trainers: dict[str, Trainer] = {}
        self.digests: dict[str, str] = {}  # Each trainer's `data_digest` at the start.
        self.collector: Collector | None = None
        self.stop_reason: str | None = None  # Why the run is to end before its `max_steps`.
        self._env: Env | None = None
        self._known_sides = 0
        self._cores = torch.get_num_threads()

    def open(self, run_state: State | None) -> None:
        """Build the env and the trainers, as they were at `run_state`. No file is changed."""
        if run_state is not None:
            self.parameters.load_state_dict(run_state["lessons"])
        for name, settings in self.config.behaviors.items():
            if not settings.needs_environment:
                self._add_trainers(name, spec=None)
        if self.config.needs_environment:
            self._open_env_and_its_trainers()
        if run_state is None or not self._learns:
            return

        # A save after a fault may lack the league or the collector, which then start afresh.
        if run_state["league"] is not None:
            self.factory.ghost_controller.load_state_dict(run_state["league"])
        torch.set_rng_state(run_state["torch_rng"])
        if self.collector is None:
            return
        saved = run_state["collector"]
        with _notice_if_slow("To go on exactly, the running episodes are being replayed."):
            restored = saved is not None and self.collector.load_state_dict(saved)
        if not restored:
            logger.info(
                "The running episodes could not be brought back, so they start again. "
                "All else is as saved."
            )

    def close(self) -> None:
        """Close the writers and the env. A second call does nothing."""
        env = self._env
        self._env = None
        with contextlib.ExitStack() as stack:
            if env is not None:
                stack.callback(env.close)
                for trainer in self.online:
                    stack.callback(trainer.run_ended)
            self.reporter.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, fault: BaseException | None, __: object) -> None:
        if fault is None:
            self.close()
            return
        with hiding_later_faults():
            self.close()

    @property
    def online(self) -> list[OnlineTrainer]:
        """The trainers that learn from play."""
        return [trainer for trainer in self.trainers.values() if isinstance(trainer, OnlineTrainer)]

    @property
    def main_trainers(self) -> list[OnlineTrainer]:
        """Of those, one for each behavior. A league's exploiters are left out."""
        return [each for each in self.online if each.name == each.context.behavior]

    def stop(self, reason: str) -> None:
        """Have the run end after this round, as one that is complete."""
        self.stop_reason = self.stop_reason or reason

    @property
    def is_over(self) -> bool:
        """Whether the run is finished, or has been stopped by one of its own rules or callbacks."""
        return self.stop_reason is not None or self.finished

    @property
    def finished(self) -> bool:
        if not self.trainers:
            return False  # The env has yet to announce a behavior.
        return all(trainer.progress >= 1 for trainer in self.trainers.values())

    def collect(self, plan: Plan) -> Harvest:
        """Play one round, and log its episodes."""
        if self.collector is None:
            return Harvest()
        with self.timed("acting"), acting_threads(plan.actors.values()):
            harvest = self.collector.collect(plan)
            self.timed.credit("env", harvest.env_seconds)

        for name, rollout in harvest.rollouts.items():
            if rollout.mask is not None:
                self.factory.masked.add(name)

        aggregations = getattr(self._env, "aggregations", None)
        for name in self.trainers:
            self.reporter.add(name, harvest.stats, aggregations)
            self.reporter.add(name, harvest.info_stats.get(name, {}))
            if episodes := harvest.episodes.get(name):
                self._log_episodes(name, episodes)
        return harvest

    @contextlib.contextmanager
    def playing_ahead(self, plan: Plan) -> Iterator[None]:
        """Let a collector that can do so play the next round during the block."""
        if not isinstance(self.collector, OverlappedCollector):
            yield
            return
        with self.timed("env"), self.collector.playing_ahead(plan):
            yield

    def log_metrics(self, trainer: Trainer, metrics: Metrics) -> None:
        """Log an update's metrics, or raise a `MetricError` if one is not finite."""
        values = {}
        for tag, metric in metrics.items():
            value = float(metric.detach() if torch.is_tensor(metric) else metric)
            if not math.isfinite(value):
                message = (
                    f"{trainer.name}: {tag} became {value} at step {trainer.steps:,}. "
                    "Try a lower learning rate, and check the scale of observations and rewards."
                )
                if not tag.startswith("Losses/"):
                    message += " If it is a mean of no values, have the trainer leave it out."
                raise MetricError(message)
            values[tag] = value
        self.reporter.add(trainer.name, values)

    def advance_lessons(self, harvest: Harvest) -> None:
        """Move each curriculum on if its criteria are met, and tell the env."""
        if self.collector is None or not self.config.environment_parameters:
            return
        returns = {name: each.reward + each.group_reward for name, each in harvest.episodes.items()}
        progress = {name: trainer.progress for name, trainer in self.trainers.items()}
        changed, needs_reset = self.parameters.advance(returns, progress)
        if changed:
            self.collector.env.set_parameters(self.parameters.samplers())
        if changed and isinstance(self.collector, OverlappedCollector):
            self.collector.forget_episodes_ahead()
        if needs_reset:
            self.collector.restart()

    def report(self) -> list[Summary]:
        """Tell the reporter how far each trainer is, and return the summaries that were due."""
        lessons = {}
        for name, lesson in self.parameters.lessons().items():
            if len(self.config.environment_parameters[name]) > 1:
                lessons[f"Environment/Lesson Number/{name}"] = lesson
        summaries = []
        for name, trainer in self.trainers.items():
            readings = {**trainer.readings(), **lessons}
            if summary := self.reporter.tick(name, trainer.steps, readings):
                summaries.append(summary)
        return summaries

    def add_new_behaviors(self) -> None:
        """Build trainers for the behaviors that the env has announced since the last call."""
        env = self._env
        if env is None or len(env.sides) == self._known_sides:
            return
        self._known_sides = len(env.sides)
        for name, spec in env.specs.items():
            if name not in self.trainers:
                self._add_trainers(name, spec)
        self.factory.ghost_controller.describe(env.sides, env.reports_results)

    def state_dict(self) -> State:
        """What the trainers share. Their own states go into their checkpoints."""
        collector = None if self.collector is None else self.collector.state_dict(True)
        return self._shared_state(collector, self.reporter.state_dict())

    def state_after_fault(self) -> State:
        """The same without the running episodes, and without any part that cannot be had."""
        collector = None
        if self.collector is not None:
            with hiding_later_faults():
                collector = self.collector.state_dict(False)
        return self._shared_state(collector, self.reporter.state_dict(skip_failing=True))

    def _shared_state(self, collector: State | None, stats: State) -> State:
        return {
            "seed": self.seed,
            "torch_rng": torch.get_rng_state(),
            "collector": collector,
            "league": self.factory.ghost_controller.state_dict(),
            "lessons": self.parameters.state_dict(),
            "stats": stats,
        }

    def _open_env_and_its_trainers(self) -> None:
        context = EnvContext(config=self.config, folder=self._writable_folder)
        self.collector = open_collector(context, self.registry, self.parameters, self.seed)
        self._env = self.collector.env
        _check_behavior_names(self.config, self._env)

        # A resumed run may have trainers for behaviors that the env has not announced yet.
        for saved in self._checkpoints.values():
            if saved.spec is not None and saved.name == saved.behavior:
                spec = self._env.specs.get(saved.name) or BehaviorSpec.from_dict(saved.spec)
                self._add_trainers(saved.name, spec)
        self.add_new_behaviors()

    def _add_trainers(self, behavior: str, spec: BehaviorSpec | None) -> None:
        for trainer in self.factory.generate_all(behavior, spec):
            self.digests[trainer.name] = trainer.data_digest()
            refuse_changed_data(self._checkpoints.get(trainer.name), self.digests[trainer.name])
            self.trainers[trainer.name] = trainer
            self.replicas.add(trainer)
            settings = trainer.settings
            max_steps = settings.max_steps if self._learns else None
            self.reporter.register(trainer.name, trainer.steps, max_steps, settings.summary_freq)

        threads = self.config.torch_settings.threads
        torch.set_num_threads(threads or suitable_threads(self.trainers.values(), self._cores))

    def _log_episodes(self, name: str, episodes: Episodes) -> None:
        stats = {
            "Environment/Cumulative Reward": episodes.reward,
            "Environment/Episode Length": episodes.length,
        }
        if episodes.grouped.any():
            stats["Environment/Group Cumulative Reward"] = episodes.group_reward
        # Some envs give `is_success` only when it is true, so its absence then counts as a failure.
        if not np.isnan(episodes.success).all() or self.reporter.has_logged(name, SUCCESS_RATE):
            stats[SUCCESS_RATE] = np.nan_to_num(episodes.success)
        self.reporter.add(name, stats)


@contextlib.contextmanager
def _notice_if_slow(notice: str) -> Iterator[None]:
    timer = threading.Timer(SLOW_RESUME_SECONDS, logger.info, [notice])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _check_behavior_names(config: RunConfig, env: Env) -> None:
    """Hold the behaviors that the config names against those that the env has."""
    listed = [name for name, settings in config.behaviors.items() if settings.needs_environment]
    shown = ", ".join(env.specs)

    missing = [name for name in env.specs if config.settings_for(name) is None]
    if missing:
        raise TrainerConfigError(
            f"The config has no entry for {', '.join(missing)}. The environment's behaviors are "
            f"{shown}; the config's are {', '.join(listed)}. "
            "Add or rename an entry under `behaviors`, or add `default_settings`."
        )

    for parameter, lessons in config.environment_parameters.items():
        for lesson in lessons[:-1]:
            criteria = lesson.completion_criteria
            if criteria and env.reports_results and criteria.behavior not in env.specs:
                raise TrainerConfigError(
                    f"environment_parameters.{parameter}: a lesson waits for the behavior "
                    f"{criteria.behavior!r}, and the environment has only {shown}."
                )

    unused = [name for name in listed if name not in env.specs]
    if unused:
        logger.warning(
            "The environment has shown no behavior %s, only %s. "
            "An entry without a behavior trains nothing.",
            " or ".join(unused),
            shown or "none",
        )
