"""The training loop: plan, collect, learn, and then keep the books."""

from sparring.running.callbacks import Callbacks
from sparring.running.checkpointing import Checkpointer
from sparring.running.interrupts import StopRequest
from sparring.running.session import Session
from sparring.running.stalls import StallGuard
from sparring.running.watching.watcher import LearningWatcher
from sparring.training import Harvest, Metrics, OnlineTrainer, Plan, Trainer


def loop(
    session: Session,
    checkpointer: Checkpointer,
    watcher: LearningWatcher,
    callbacks: Callbacks,
    stop: StopRequest,
) -> None:
    """Run rounds until every trainer has its steps, the run is stopped, or a signal has come."""
    stall_guard = StallGuard(session.trainers)
    while not (session.is_over or stop.signal_number):
        plan = Plan.merge(trainer.plan() for trainer in session.online)
        harvest = session.collect(plan)
        watcher.see_play(harvest)

        with session.playing_ahead(plan), session.timed("learning"):
            session.replicas.begin_round(harvest)
            for trainer in session.trainers.values():
                metrics = learn(trainer, harvest)
                session.log_metrics(trainer, metrics)
                watcher.see_update(trainer, metrics)
            session.replicas.end_round(stop)

        stall_guard.see_round(plan, harvest)
        session.advance_lessons(harvest)
        checkpointer.evaluate_when_due()
        callbacks.notify(session.report())
        checkpointer.save_when_due()
        session.add_new_behaviors()


def learn(trainer: Trainer, harvest: Harvest) -> Metrics:
    """One trainer's part of a round, on any rank."""
    if isinstance(trainer, OnlineTrainer):
        trainer.observe(harvest)
    elif trainer.progress >= 1:
        return {}  # This dataset trainer is done, and waits for the others.
    metrics = trainer.update()
    return trainer.context.ranks.average_metrics(metrics)
