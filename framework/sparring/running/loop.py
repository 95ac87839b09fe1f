"""The one loop, and what surrounds it."""

import contextlib
import logging
import secrets
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from sparring.config import RunConfig, dump_config, load_config, require_files
from sparring.config.loading import resumed_run
from sparring.discovery import discover
from sparring.errors import EnvError, SparringError, TrainerConfigError
from sparring.registry import Registry
from sparring.running.checkpointing import Checkpointer
from sparring.running.distributed import follow, learn
from sparring.running.hardware import borrowed_torch
from sparring.running.interrupts import Interrupted, StopRequest
from sparring.running.resume_checks import refuse_changed_env
from sparring.running.session import Session
from sparring.storage import RunFolder, find_checkpoint, read_run_state, trainer_names
from sparring.storage.layout import CONFIGURATION
from sparring.training import Plan, Trainer
from sparring.training.ranks import Ranks, connected_ranks, launched_ranks
from sparring.training.restore import require_plugins_of_run

logger = logging.getLogger("sparring")


@attrs.frozen
class Run:
    """A run that has ended."""

    path: Path
    trainers: Mapping[str, Trainer] = attrs.field(repr=False)
    metrics: Mapping[str, Mapping[str, float]] = attrs.field(
        repr=False
    )  # By trainer: each tag's last value.

    def __fspath__(self) -> str:
        return str(self.path)


def loop(session: Session, checkpointer: Checkpointer, stop: StopRequest) -> None:
    while not (session.finished or stop.signal_number):
        harvest = session.collect(Plan.merge(trainer.plan() for trainer in session.online))
        with session.timed("learning"):
            session.replicas.begin_round(harvest)
            for trainer in session.trainers.values():
                session.note(trainer, learn(trainer, harvest))
            session.replicas.end_round(stop)
        session.advance_lessons(harvest)
        checkpointer.evaluate_when_due()
        session.report()
        checkpointer.save_when_due()
        session.meet_newcomers()


def train(
    config: str | Path | Mapping[str, Any],
    *,
    run_id: str | None = None,
    results_dir: str | Path | None = None,
    seed: int | None = None,
    resume: bool = False,
    force: bool = False,
    initialize_from: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Run:
    """Do what `sparring train` does. `config` is a YAML file or its content as a dict; `overrides` are as `--set`."""
    given = {
        "checkpoint_settings.run_id": run_id,
        "checkpoint_settings.results_dir": results_dir and str(results_dir),
        "env_settings.seed": seed,
        "checkpoint_settings.resume": resume or None,
        "checkpoint_settings.force": force or None,
        "checkpoint_settings.initialize_from": initialize_from,
    }
    registry = discover()
    flags = {key: value for key, value in given.items() if value is not None}
    changes = [overrides or {}, flags]
    try:
        loaded = load_config(config, registry, changes)
    except TrainerConfigError:
        if run := resumed_run(config, registry, changes):
            require_plugins_of_run(run, registry)
        raise
    return run_training(loaded, registry)


def run_training(config: RunConfig, registry: Registry) -> Run:
    require_files(config)
    options = config.checkpoint_settings
    path = options.results_dir / options.run_id
    if options.inference:
        return _infer(config, registry, path)
    with connected_ranks(config.torch_settings.device) as ranks:
        if ranks.rank == 0:
            return _lead(config, registry, path, ranks)
        with borrowed_torch(0), StopRequest() as stop:
            trainers = follow(config, registry, path, ranks, stop)
        return Run(path, trainers, {name: {} for name in trainers})


def _lead(config: RunConfig, registry: Registry, path: Path, ranks: Ranks) -> Run:
    options = config.checkpoint_settings
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(RunFolder.open(path, options.resume, options.force))
        saved, shared = (folder.load_latest() if options.resume else None) or ({}, None)
        for checkpoint in saved.values():
            refuse_changed_env(checkpoint, config.environment, registry)
        drawn = shared["seed"] if shared else None
        if (
            options.resume
            and not shared
            and config.env_settings.seed == -1
            and (path / CONFIGURATION).is_file()
        ):
            drawn = load_config(path / CONFIGURATION, registry).env_settings.seed
        config = _with_seed(config, drawn)
        stack.enter_context(borrowed_torch(config.env_settings.seed))
        session = stack.enter_context(
            contextlib.closing(Session(config, registry, path, saved, ranks))
        )
        session.open(shared)

        # All is known to fit, and only now are files touched.
        stop = stack.enter_context(StopRequest())
        folder.clear()
        folder.write_configuration(dump_config(config))
        if options.resume:
            folder.discard_later()
            session.reporter.load_state_dict(shared and shared["stats"])
        _announce(session, resumed=shared is not None)
        checkpointer = Checkpointer(session, folder, shared)
        try:
            loop(session, checkpointer, stop)
        except (
            EnvError,
            TrainerConfigError,
        ):  # The second, when a behavior appears late that the config lacks.
            with contextlib.suppress(SparringError):  # The env's fault is the one to report.
                checkpointer.save(with_env=False)
                logger.info("%s is saved. Go on with --resume.", path)
                checkpointer.export()
            raise
        checkpointer.save()
        if (
            session.finished
        ):  # After the save, so that a longer run resumed from here logs as an unbroken one.
            session.reporter.finish()
            checkpointer.average()
        session.reporter.close()
        checkpointer.export()
    session.replicas.dismiss(0 if session.finished else stop.signal_number)
    if not session.finished:
        raise Interrupted(stop.signal_number, path)
    logger.info("Done. The run is in %s. Time went to %s.", path, session.timed.shares())
    return _run_of(session)


def _infer(config: RunConfig, registry: Registry, path: Path) -> Run:
    """Play until a signal comes. Nothing is learned, and nothing is written."""
    if not config.needs_environment:
        raise TrainerConfigError(
            "--inference plays in an environment, and this config has none. Use `evaluate`."
        )
    if launched_ranks() > 1:
        raise TrainerConfigError(
            "--inference learns nothing that ranks could share. Run it without torchrun."
        )
    options = config.checkpoint_settings
    config = _with_seed(config, None)
    saved = [find_checkpoint(path, name) for name in trainer_names(path)] if options.resume else []
    if options.resume and not saved:
        saved = [find_checkpoint(path)]  # Finds one in a renamed folder, or says why there is none.
    session = Session(config, registry, path, {checkpoint.name: checkpoint for checkpoint in saved})
    with borrowed_torch(config.env_settings.seed), contextlib.closing(session):
        session.open(read_run_state(path) if options.resume else None)
        if not (
            saved
            or options.initialize_from
            or any(each.settings.init_path for each in session.online)
        ):
            logger.warning(
                "These weights are untrained. To play a trained run, add --resume or --initialize-from."
            )
        logger.info("Playing without learning. Stop with Ctrl-C.")
        decisions: Counter[str] = Counter()
        with StopRequest() as stop:
            while not stop.signal_number:
                actors = {trainer.name: trainer.policy for trainer in session.online}
                decisions.update(
                    session.collect(
                        Plan(actors=actors, seats={name: name for name in actors})
                    ).decisions
                )
                for trainer in session.online:
                    session.reporter.tick(trainer.name, trainer.steps + decisions[trainer.name], {})
                session.meet_newcomers()
        session.reporter.finish()
        return _run_of(session)


def _with_seed(config: RunConfig, earlier: int | None) -> RunConfig:
    seed = config.env_settings.seed
    if earlier is not None:
        if seed not in (-1, earlier):
            logger.warning(
                "A resumed run keeps its seed, %d, so the seed %d is not used.", earlier, seed
            )
        seed = earlier
    elif seed == -1:
        seed = secrets.randbelow(10_000)
    return attrs.evolve(config, env_settings=attrs.evolve(config.env_settings, seed=seed))


def _announce(session: Session, resumed: bool) -> None:
    config = session.config
    if config.checkpoint_settings.resume and not resumed:
        logger.info("%s has no checkpoint yet, so it starts again.", session.path)
    what = ", ".join(
        f"{name} ({trainer.settings.trainer_type}{f', from step {trainer.steps:,}' if resumed else ''})"
        for name, trainer in session.trainers.items()
    )
    device = session.factory.device
    ranks = session.factory.ranks.count
    where = f"{ranks} {device} ranks" if ranks > 1 else device
    logger.info("Training %s on %s with seed %d.", what, where, config.env_settings.seed)
    if session.finished:
        logger.info("It has reached max_steps already. Raise that to train further.")


def _run_of(session: Session) -> Run:
    return Run(
        session.path,
        session.trainers,
        {name: session.reporter.latest(name) for name in session.trainers},
    )
