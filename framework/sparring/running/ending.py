"""Running the loop to its end, so that whatever ends it leaves a save and says how to go on."""

import contextlib
import logging
from collections.abc import Mapping

from sparring.errors import SparringError
from sparring.running.callbacks import Callbacks
from sparring.running.checkpointing import Checkpointer
from sparring.running.factory import checkpoint_of
from sparring.running.faults import add_outcome, describe_fault, exit_as_error, hiding_later_faults
from sparring.running.interrupts import StopRequest
from sparring.running.loop import loop
from sparring.running.partial_state import LOST, is_finite, salvage_state
from sparring.running.session import MetricError, Session
from sparring.running.watching.watcher import LearningWatcher
from sparring.selfplay import GhostTrainer
from sparring.storage import Checkpoint, RunFolder

logger = logging.getLogger("sparring")


def train_and_save(
    session: Session,
    checkpointer: Checkpointer,
    watcher: LearningWatcher,
    callbacks: Callbacks,
    stop: StopRequest,
) -> None:
    """Train until the run is finished or asked to stop, and close the session.

    Any fault is raised again, with a word on what is saved.
    """
    try:
        with exit_as_error():
            loop(session, checkpointer, watcher, callbacks, stop)
            checkpointer.save()
    except BaseException as fault:
        outcome = _save_after_callback(checkpointer) if callbacks.event else None
        add_outcome(fault, outcome or _rescue(session, checkpointer, fault))
        raise

    try:
        with exit_as_error():
            if session.finished:
                _judge_learning(checkpointer, watcher, stop)
            if session.is_over:
                # After the save, so that a longer run resumed from here logs as an unbroken one.
                last_summaries = session.reporter.finish()
                checkpointer.average()
                callbacks.notify(last_summaries, is_saved=True)
            session.reporter.close()
            checkpointer.export()
            session.close()
    except BaseException as fault:
        advice = "Its training is complete." if session.finished else "Go on with --resume."
        add_outcome(fault, f"{_what_is_saved(checkpointer.folder)} {advice}")
        raise


def _judge_learning(
    checkpointer: Checkpointer, watcher: LearningWatcher, stop: StopRequest
) -> None:
    has_warned = watcher.conclude(stop)
    if has_warned:
        # This save only keeps a resumed run from repeating the warning, so it may fail.
        with contextlib.suppress(SparringError):
            checkpointer.save()


def _save_after_callback(checkpointer: Checkpointer) -> str | None:
    """A callback fails between rounds, so an ordinary save will do. None means that it failed."""
    with hiding_later_faults():
        checkpointer.save()
        return f"A callback failed. {_what_is_saved(checkpointer.folder)} Go on with resume=True."
    return None


def _rescue(session: Session, checkpointer: Checkpointer, fault: BaseException) -> str:
    """Save what is sound in the middle of a round, and say how that went."""
    folder = checkpointer.folder
    try:
        sound = _sound_checkpoints(session, folder, only_finite=isinstance(fault, MetricError))
        ruined = [name for name in session.trainers if name not in sound]
        members = [each.name for each in session.online if isinstance(each, GhostTrainer)]
        # A league's members hold each other's opponents, so none can go back without the others.
        splits_league = folder.has_save and any(name in ruined for name in members)
        if ruined and (not sound or splits_league):
            return f"{_say_ruined(ruined)}, so nothing more was saved. {_last_save(folder)}"

        with_league = all(name in sound and "snapshots" in sound[name].state for name in members)
        earlier = _earlier_checkpoints(folder, ruined)
        checkpointer.save_mid_round([*sound.values(), *earlier], with_league)
    except (Exception, SystemExit) as error:
        logger.debug("The save after the fault failed.", exc_info=True)
        cause = "." if str(error) == str(fault) else f": {describe_fault(error)}"
        return f"Nothing more could be saved{cause} {_last_save(folder)}"

    if not isinstance(fault, KeyboardInterrupt):
        with hiding_later_faults():
            checkpointer.export()
    return _describe_mid_round_save(folder, sound, ruined)


def _sound_checkpoints(
    session: Session, folder: RunFolder, only_finite: bool
) -> dict[str, Checkpoint]:
    """The checkpoints of the trainers that are worth more than what the folder has of them."""
    sound = {}
    for name, trainer in session.trainers.items():
        state = salvage_state(trainer, only_finite)
        # An optimizer that has overflowed would never learn again, so an earlier one is better.
        has_better = only_finite and LOST in state and name in folder.saved_steps
        if is_finite(state["network"]) and not has_better:
            sound[name] = checkpoint_of(session.factory, trainer, state, session.digests[name])
    return sound


def _earlier_checkpoints(folder: RunFolder, names: list[str]) -> list[Checkpoint]:
    """What the last save has of these trainers. It may be an autosave, which a save cannot cite."""
    latest = folder.load_latest() if names and folder.has_save else None
    if latest is None:
        return []
    checkpoints, _ = latest
    return [checkpoints[name] for name in names if name in checkpoints]


def _describe_mid_round_save(
    folder: RunFolder, sound: Mapping[str, Checkpoint], ruined: list[str]
) -> str:
    sentences = [_what_is_saved(folder)]
    if ruined:
        sentences.append(f"{_say_ruined(ruined)}, and loses what it learned since its last save.")
    for name, checkpoint in sound.items():
        if LOST in checkpoint.state:
            sentences.append(f"{name} has lost {checkpoint.state[LOST]}, which will start afresh.")
    sentences.append(
        "Go on with --resume, which is not exact, since the save was made in the middle of a round."
    )
    return " ".join(sentences)


def _say_ruined(names: list[str]) -> str:
    return f"The training of {' and '.join(names)} has ended in NaN or infinity"


def _what_is_saved(folder: RunFolder) -> str:
    if not folder.saved_steps:
        return f"{folder.path} is saved."
    return f"{folder.path} is saved, with {_steps_of(folder)}."


def _last_save(folder: RunFolder) -> str:
    if not folder.saved_steps:
        return f"{folder.path} has no earlier save, so start it again with --force."
    return f"--resume goes on from the last save, with {_steps_of(folder)}."


def _steps_of(folder: RunFolder) -> str:
    saved = sorted(folder.saved_steps.items())
    return " and ".join(f"{name} at step {steps:,}" for name, steps in saved)
