"""The loop of `--inference`, which plays without learning and writes nothing."""

import logging
from collections import Counter
from pathlib import Path

from sparring.running.interrupts import StopRequest
from sparring.running.session import Session
from sparring.storage import Checkpoint, find_checkpoint, trainer_names
from sparring.training import Plan

logger = logging.getLogger("sparring")


def newest_checkpoints(path: Path) -> dict[str, Checkpoint]:
    """Each trainer's newest checkpoint by name, read without locking the run."""
    checkpoints = [find_checkpoint(path, name) for name in trainer_names(path)]
    if not checkpoints:
        # This finds one in a renamed folder, or says why there is none.
        checkpoints = [find_checkpoint(path)]
    return {checkpoint.name: checkpoint for checkpoint in checkpoints}


def play_until_stopped(session: Session) -> None:
    """Let each behavior's policy play, and show its statistics, until a signal comes."""
    logger.info("Playing without learning. Stop with Ctrl-C.")
    decisions: Counter[str] = Counter()
    with StopRequest() as stop:
        while not stop.signal_number:
            actors = {trainer.name: trainer.policy for trainer in session.online}
            seats = {name: name for name in actors}
            harvest = session.collect(Plan(actors=actors, seats=seats))

            decisions.update(harvest.decisions)
            for trainer in session.online:
                session.reporter.tick(trainer.name, trainer.steps + decisions[trainer.name], {})
            session.add_new_behaviors()
    session.reporter.finish()
