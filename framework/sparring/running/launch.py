"""Starting a run and ending it: all that comes before and after the loop."""

import contextlib
import logging
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from sparring import fastpath
from sparring.config import RunConfig, dump_config, load_config, require_files
from sparring.config.footprint import require_memory
from sparring.config.settling import settle_environment
from sparring.discovery import discover
from sparring.envs.notices import notices_once
from sparring.errors import TrainerConfigError
from sparring.registry import Registry
from sparring.running.arguments import Arguments, config_for
from sparring.running.callbacks import Callback, Callbacks, TrainingEvent, checked_callbacks
from sparring.running.checkpointing import Checkpointer
from sparring.running.distributed import run_replica
from sparring.running.ending import train_and_save
from sparring.running.env_settling import with_stored_scores
from sparring.running.evaluating import check_evaluation_envs
from sparring.running.faults import exit_as_error
from sparring.running.forced_inputs import refuse_clearing_inputs
from sparring.running.hardware import borrowed_torch
from sparring.running.inference import newest_checkpoints, play_until_stopped
from sparring.running.interrupts import Interrupted, StopRequest
from sparring.running.resume_checks import refuse_changed_env
from sparring.running.run import Run
from sparring.running.session import Session
from sparring.running.watching.watcher import LearningWatcher
from sparring.specs import State
from sparring.storage import Checkpoint, RunFolder, read_run_state
from sparring.storage.layout import CONFIGURATION
from sparring.training.ranks import Ranks, connected_ranks, launched_ranks

logger = logging.getLogger("sparring")

NO_SEED = -1  # In `env_settings.seed`, this asks for a seed to be drawn.
SAVING_NOTICE = (
    "Stopping: the run finishes this round, and is then saving. "
    "Another Ctrl-C cuts the round short, and the resume is then not exact."
)


def train(
    config: str | Path | Mapping[str, Any] | None = None,
    *,
    env: Any = None,
    trainer: str | type | None = None,
    max_steps: int | None = None,
    callbacks: Iterable[Callable[[TrainingEvent], object]] = (),
    evaluation: Mapping[str, Any] | None = None,
    run_id: str | None = None,
    results_dir: str | Path | None = None,
    seed: int | None = None,
    resume: bool = False,
    force: bool = False,
    initialize_from: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Run:
    """Do what `sparring train` does. An argument that is left out keeps the config's value.

    Whatever ends a run that has begun, its sound weights are saved first. An exception from your
    own code or a plugin's is then raised as it is, with a note that says how to go on.

    Example:
        ```python
        def stop_when_good(event):
            if event.metrics.get("Environment/Cumulative Reward", 0) > 190:
                event.stop()


        run = sparring.train(env="CartPole-v1", callbacks=[stop_when_good], seed=1)
        print(sparring.evaluate(run).mean_reward, run.trainers["agent"].steps)
        ```

    Args:
        config: The path of a YAML file, or a mapping in the same layout, in which a component's
            class may stand for its name. Without one, a new run gets the starter for `env`, with a
            single behavior named `agent`, and a resumed run keeps its own config.
        env: What to train in, in the place of `environment.id`. It is an id such as `CartPole-v1`
            or `openspiel:tic_tac_toe`, a Gymnasium or PettingZoo env, a vector env, or a function
            or class that makes one of those. Only an id is stored, so give any other again to
            resume. An object is played itself, as one copy, and is left open.
        trainer: The `trainer_type` of every behavior, as a name or a class.
        max_steps: The `max_steps` of every behavior.
        callbacks: Functions that are called with a `TrainingEvent` at each summary.
        evaluation: The `evaluation` section of every behavior. Its `environment` may be whatever
            `env` may be.
        run_id: The name of the run's folder in `results_dir`. Without it and without a config,
            runs are numbered from `run-1` on, and `resume` and `force` take the newest.
        results_dir: Where runs are kept.
        seed: The same seed gives the same weights. If the config has none either, one is drawn.
        resume: Go on from the run's last checkpoint.
        force: Replace the run if it exists.
        initialize_from: The id of another run, whose weights this one starts from.
        overrides: Values by dotted key, as `--set` gives them. The arguments above win over them.

    Returns:
        The run, once it is finished, or stopped by a callback or by its `evaluation`.

    Raises:
        TrainerConfigError: The config is not valid, or does not suit the env.
        InputError: An argument is not what is expected, or the folder holds a run already or is in
            use.
        CheckpointError: The run cannot be resumed, or the weights to start from do not fit.
        EnvError: The env failed.
        SparringError: A metric is not finite, a file cannot be written, a plan can never be
            filled, or some code called `sys.exit`.
        Interrupted: Ctrl-C or another signal stopped the run.
    """
    functions = checked_callbacks(callbacks)
    keys = {
        "checkpoint_settings.run_id": run_id,
        "checkpoint_settings.results_dir": results_dir and str(results_dir),
        "env_settings.seed": seed,
        "checkpoint_settings.resume": resume or None,
        "checkpoint_settings.force": force or None,
        "checkpoint_settings.initialize_from": initialize_from,
    }
    given = {key: value for key, value in keys.items() if value is not None}
    arguments = Arguments(
        config=config,
        env=env,
        trainer=trainer,
        max_steps=max_steps,
        evaluation=evaluation,
        overrides=[overrides or {}, given],
    )
    registry = discover()
    return _carry_out(config_for(arguments, registry), registry, functions)


def run_training(config: RunConfig, registry: Registry) -> Run:
    """Carry out a config that has been loaded. It raises what `train` raises.

    Args:
        config: What `load_config` gave.
        registry: The components that the config was loaded with.

    Returns:
        The finished run. On a rank other than 0, it has no metrics.
    """
    return _carry_out(config, registry, callbacks=())


def _carry_out(config: RunConfig, registry: Registry, callbacks: Sequence[Callback]) -> Run:
    require_files(config)
    options = config.checkpoint_settings
    path = options.results_dir / options.run_id
    with exit_as_error(), fastpath.switched(config.torch_settings.fast_path):
        if options.inference:
            return _run_inference(config, registry, path, callbacks)
        require_memory(config)
        with connected_ranks(config.torch_settings.device) as ranks:
            if ranks.rank == 0:
                return _run_rank_zero(config, registry, path, ranks, callbacks)
            with borrowed_torch(0), StopRequest() as stop:
                trainers = run_replica(config, registry, path, ranks, stop)
            return Run(path, trainers, {name: {} for name in trainers})


def _run_rank_zero(
    config: RunConfig, registry: Registry, path: Path, ranks: Ranks, callbacks: Sequence[Callback]
) -> Run:
    """The whole of a run in one process, or the first process's part under torchrun."""
    options = config.checkpoint_settings
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(RunFolder.open(path, options.resume, options.force))
        refuse_clearing_inputs(config, folder)
        checkpoints: Mapping[str, Checkpoint] = {}
        run_state = None
        if options.resume and (latest := folder.load_latest()):
            checkpoints, run_state = latest
        environments = [checkpoint.environment for checkpoint in checkpoints.values()]
        config = settle_environment(config, environments, registry)
        config = with_stored_scores(config, checkpoints.values())
        for checkpoint in checkpoints.values():
            refuse_changed_env(checkpoint, config.environment, registry)

        config = _with_seed(config, _earlier_seed(config, registry, path, run_state))
        stack.enter_context(borrowed_torch(config.env_settings.seed))
        stack.enter_context(notices_once())
        session = stack.enter_context(Session(config, registry, path, checkpoints, ranks))
        session.open(run_state)
        check_evaluation_envs(session)

        # All is known to fit, and only from here on are files touched.
        stop = stack.enter_context(StopRequest(SAVING_NOTICE))
        folder.clear()
        folder.write_configuration(dump_config(config))
        if options.resume:
            folder.discard_later()
            session.reporter.load_state_dict(run_state["stats"] if run_state else None)
        _announce(session, folder)
        watcher = LearningWatcher(session, run_state.get("learning") if run_state else None)
        checkpointer = Checkpointer(session, folder, watcher, run_state)
        train_and_save(session, checkpointer, watcher, Callbacks(callbacks, checkpointer), stop)

    if not session.finished and stop.signal_number:
        session.replicas.dismiss(stop.signal_number)
        raise Interrupted(stop.signal_number, path)
    session.replicas.dismiss(signal_number=0)
    if not session.finished:
        logger.info("%s, so it ends early.", session.stop_reason)
    logger.info("Done. The run is in %s. Time went to %s.", path, session.timed.shares())
    return _run_of(session)


def _run_inference(
    config: RunConfig, registry: Registry, path: Path, callbacks: Sequence[Callback]
) -> Run:
    if callbacks:
        raise TrainerConfigError("callbacks watch training, and inference trains nothing.")
    if not config.needs_environment:
        raise TrainerConfigError(
            "--inference plays in an environment, and this config has none. Use `evaluate`."
        )
    if launched_ranks() > 1:
        raise TrainerConfigError(
            "--inference learns nothing that ranks could share. Run it without torchrun."
        )
    options = config.checkpoint_settings
    config = _with_seed(config, earlier=None)
    checkpoints = newest_checkpoints(path) if options.resume else {}
    environments = [checkpoint.environment for checkpoint in checkpoints.values()]
    config = settle_environment(config, environments, registry)
    session = Session(config, registry, path, checkpoints)
    with borrowed_torch(config.env_settings.seed), session:
        session.open(read_run_state(path) if options.resume else None)
        has_init_path = any(trainer.settings.init_path for trainer in session.online)
        if not (checkpoints or options.initialize_from or has_init_path):
            logger.warning(
                "These weights are untrained. "
                "To play a trained run, add --resume or --initialize-from."
            )
        play_until_stopped(session)
        return _run_of(session)


def _earlier_seed(
    config: RunConfig, registry: Registry, path: Path, run_state: State | None
) -> int | None:
    """The seed that a resumed run must keep."""
    if run_state:
        return run_state["seed"]
    # A run that died before its first save has written down the seed that it drew.
    wants_a_seed = config.checkpoint_settings.resume and config.env_settings.seed == NO_SEED
    if wants_a_seed and (path / CONFIGURATION).is_file():
        return load_config(path / CONFIGURATION, registry).env_settings.seed
    return None


def _with_seed(config: RunConfig, earlier: int | None) -> RunConfig:
    seed = config.env_settings.seed
    if earlier is not None:
        if seed not in (NO_SEED, earlier):
            logger.warning(
                "A resumed run keeps its seed, %d, so the seed %d is not used.", earlier, seed
            )
        seed = earlier
    elif seed == NO_SEED:
        seed = secrets.randbelow(10_000)
    env_settings = attrs.evolve(config.env_settings, seed=seed)
    return attrs.evolve(config, env_settings=env_settings)


def _announce(session: Session, folder: RunFolder) -> None:
    config = session.config
    resumed = folder.has_save
    if folder.is_mid_round:
        logger.info("The last save was made in the middle of a round, so this resume is not exact.")
    if config.checkpoint_settings.resume and not resumed:
        logger.info("%s has no checkpoint yet, so it starts again.", session.path)

    trainers = []
    for name, trainer in session.trainers.items():
        start = f", from step {trainer.steps:,}" if resumed else ""
        trainers.append(f"{name} ({trainer.settings.trainer_type}{start})")
    device = session.factory.device
    ranks = session.factory.ranks.count
    where = f"{ranks} {device} ranks" if ranks > 1 else device
    seed = config.env_settings.seed
    logger.info("Training %s on %s with seed %d.", ", ".join(trainers), where, seed)

    if session.finished:
        logger.info("It has reached max_steps already. Raise that to train further.")


def _run_of(session: Session) -> Run:
    metrics = {name: session.reporter.latest(name) for name in session.trainers}
    return Run(session.path, session.trainers, metrics, session.registry)
