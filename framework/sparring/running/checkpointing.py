"""What a run leaves in its folder: periodic checkpoints, the best one, an average and exports."""

import logging
import math
import time
from collections.abc import Sequence

from sparring.errors import SparringError
from sparring.running.evaluating import StoppingRules, evaluate_trainer
from sparring.running.faults import describe_fault
from sparring.running.session import Session
from sparring.running.watching.watcher import LearningWatcher
from sparring.specs import State
from sparring.storage import Checkpoint, RunFolder, average_checkpoints
from sparring.storage.layout import checkpoint_files
from sparring.training import Trainer

logger = logging.getLogger("sparring")


class Checkpointer:
    """Evaluates and saves whenever a trainer's steps cross a multiple of one of its intervals.

    Where saves are minutes apart, it makes autosaves in between.
    """

    def __init__(
        self, session: Session, folder: RunFolder, watcher: LearningWatcher, run_state: State | None
    ) -> None:
        self.session = session
        self.folder = folder
        self.watcher = watcher
        self.best_scores: dict[str, float] = dict(run_state["best"]) if run_state else {}
        self._stopping_rules = StoppingRules(session, (run_state or {}).get("plateaus"))
        self._steps_before_round = self._present_steps()
        self._saved_at = time.monotonic()
        self._has_tried_autosave = False

    def evaluate_when_due(self) -> None:
        """Score each trainer whose turn has come, and keep its checkpoint if it is the best."""
        for name, trainer in self.session.trainers.items():
            settings = trainer.settings.evaluation
            if settings is None or not self._crossed(trainer, settings.interval):
                continue
            with self.session.timed("measuring"):
                metrics = evaluate_trainer(self.session, trainer, settings)
            tagged = {f"Evaluation/{tag}": value for tag, value in metrics.items()}
            self.session.log_metrics(trainer, tagged)

            first_metric = float(next(iter(metrics.values())))
            if first_metric >= self.best_scores.get(name, -math.inf):
                self.best_scores[name] = first_metric
                self.folder.save_best(self.session.factory.checkpoint(trainer))
            self._stopping_rules.see(trainer, settings, first_metric)

    def save_when_due(self) -> None:
        """End the round, with a save if one is due. The last round is saved by the caller."""
        trainers = self.session.trainers.values()
        due = any(self._crossed(each, each.settings.checkpoint_interval) for each in trainers)
        self._steps_before_round = self._present_steps()
        if self.session.is_over:
            return
        if due:
            self.save()
        elif self._autosave_is_due():
            self._autosave()

    def save(self) -> None:
        """Save all trainers and what they share, between two rounds."""
        with self.session.timed("saving"):
            checkpoints = self._checkpoints()
            self.folder.save(checkpoints, self._run_state(self.session.state_dict()), self._keep())
        self._saved_at = time.monotonic()

    def save_mid_round(self, checkpoints: Sequence[Checkpoint], with_league: bool) -> None:
        """Save these checkpoints after a fault, with what is left of the shared state."""
        shared = self.session.state_after_fault()
        if not with_league:
            shared["league"] = None
        self.folder.save(checkpoints, self._run_state(shared), self._keep(), mid_round=True)

    def average(self) -> None:
        """Write the mean of the last checkpoints of each trainer that has `average_last`."""
        for name, trainer in self.session.trainers.items():
            if not trainer.settings.average_last:
                continue
            folder = self.folder.path / name
            output = folder / "average.safetensors"
            # A short run has fewer, which is no fault.
            last = min(trainer.settings.average_last, len(checkpoint_files(folder)))
            used = average_checkpoints([folder], output, last=last, force=True)
            logger.info("%s is the mean of the last %d of the checkpoints.", output, len(used))

    def export(self) -> None:
        """Write a model for each behavior, if the env names an `export_format`. Save first."""
        if self.session.collector is None:
            return
        export_format = getattr(self.session.collector.env, "export_format", None)
        if not export_format:
            return
        exporter = self.session.registry.get("exporter", export_format)
        for trainer in self.session.main_trainers:
            path = self.folder.path / f"{trainer.name}.onnx"
            try:
                export = exporter.load()
                export(exporter.settings(), trainer.policy.frozen().cpu(), path)
            except Exception as error:
                raise SparringError(
                    f"{trainer.name} is trained and saved, but its export failed: {error}\n"
                    f"Try again with: sparring export {self.folder.path} "
                    f"--format {export_format} --output {path}"
                ) from error
            logger.info("Exported %s.", path)

    def _autosave_is_due(self) -> bool:
        minutes = self.session.config.checkpoint_settings.autosave_minutes
        if not minutes:
            return False
        # A folder that has a best checkpoint and no save could not be resumed after a kill.
        lacks_first_save = bool(self.best_scores) and not self.folder.has_save
        is_first_try = lacks_first_save and not self._has_tried_autosave
        return is_first_try or time.monotonic() - self._saved_at >= 60 * minutes

    def _autosave(self) -> None:
        """The clock may not decide what a run learns, so a failure here does not end it."""
        try:
            with self.session.timed("saving"):
                checkpoints = self._checkpoints()
                self.folder.autosave(checkpoints, self._run_state(self.session.state_dict()))
        except Exception as error:
            logger.warning("The run goes on, but its autosave failed. %s", describe_fault(error))
        self._has_tried_autosave = True
        self._saved_at = time.monotonic()

    def _checkpoints(self) -> list[Checkpoint]:
        return [self.session.factory.checkpoint(each) for each in self.session.trainers.values()]

    def _run_state(self, shared: State) -> State:
        return {
            **shared,
            "best": self.best_scores,
            "learning": self.watcher.state_dict(),
            "plateaus": self._stopping_rules.state_dict(),
        }

    def _keep(self) -> dict[str, int]:
        trainers = self.session.trainers
        return {name: trainer.settings.keep_checkpoints for name, trainer in trainers.items()}

    def _present_steps(self) -> dict[str, int]:
        return {name: trainer.steps for name, trainer in self.session.trainers.items()}

    def _crossed(self, trainer: Trainer, interval: int) -> bool:
        before = self._steps_before_round.get(trainer.name, 0)
        return trainer.steps // interval > before // interval
