"""Starting a trainer from the weights of an earlier run, with a fresh optimizer and step count."""

import logging
from pathlib import Path

from sparring.errors import CheckpointError
from sparring.storage import find_checkpoint, load_weights, trainer_names
from sparring.training import Trainer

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


def warm_start(trainer: Trainer, source: Path, *, only_behavior: bool, partial: bool) -> None:
    """Load the weights at `source`. With `partial`, those that do not fit are skipped."""
    # Where each run has one behavior, its name is of no account.
    any_name = only_behavior and len(trainer_names(source)) == 1
    saved = find_checkpoint(source, None if any_name else trainer.context.behavior)
    try:
        skipped = load_weights(trainer.network, saved.state["network"], str(source), partial)
    except CheckpointError as error:
        raise CheckpointError(
            f"{error} To load the part that fits, add --initialize-partial."
        ) from error
    trainer.weights_loaded()

    step = f"{saved.steps:,}"
    logger.info("%s starts from the weights of %s at step %s.", trainer.name, source, step)
    if skipped:
        logger.warning("These do not fit, and were skipped:\n  %s", "\n  ".join(skipped))
