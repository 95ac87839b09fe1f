"""Starting a trainer from the weights of an earlier run, with a fresh optimizer and step count."""

import logging
from pathlib import Path

from sparring.errors import CheckpointError
from sparring.storage import Checkpoint, find_checkpoint, load_weights, trainer_names
from sparring.training import RewardSignals, Trainer
from sparring.training.rewards.signals import adopt_return_scale

logger = logging.getLogger("sparring")


def weights_source(own_path: Path | None, run: Path | None, behavior: str) -> Path | None:
    """Where a behavior's first weights are, given its own `init_path` and `--initialize-from`."""
    if run is None:
        return own_path
    if not run.exists():
        raise CheckpointError(f"There is no run at {run} to initialize from.")
    if own_path is None:
        return run
    # A bare file name picks one of that run's checkpoints.
    in_run = run / behavior / own_path
    is_bare_name = own_path == Path(own_path.name)
    return in_run if is_bare_name and in_run.is_file() else own_path


def read_source(source: Path, behavior: str, *, only_behavior: bool) -> Checkpoint:
    """The checkpoint at `source` that a behavior is to start from."""
    # Where each run has one behavior, its name is of no account.
    any_name = only_behavior and len(trainer_names(source)) == 1
    return find_checkpoint(source, None if any_name else behavior)


def warm_start(trainer: Trainer, saved: Checkpoint, source: Path, *, partial: bool) -> None:
    """Load the weights that were read from `source`. With `partial`, skip those that do not fit."""
    try:
        skipped = load_weights(trainer.network, saved.state["network"], str(source), partial)
    except CheckpointError as error:
        raise CheckpointError(
            f"{error} To load the part that fits, add --initialize-partial."
        ) from error
    # The critic's weights count in the units that the earlier run had arrived at.
    signals = getattr(trainer, "signals", None)
    if isinstance(signals, RewardSignals) and "signals" in saved.state:
        adopt_return_scale(signals, saved.state["signals"])
    trainer.weights_loaded()

    step = f"{saved.steps:,}"
    logger.info("%s starts from the weights of %s at step %s.", trainer.name, source, step)
    if skipped:
        logger.warning("These do not fit, and were skipped:\n  %s", "\n  ".join(skipped))
