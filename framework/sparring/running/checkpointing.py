"""What a run leaves in its folder: periodic checkpoints, the best one, and at the end an average and an export."""

import contextlib
import logging
import math

from sparring.errors import SparringError
from sparring.running.evaluation import MOST_COPIES, score
from sparring.running.session import Session
from sparring.seeds import derive_seed
from sparring.specs import Actor, State
from sparring.storage import RunFolder, average_checkpoints
from sparring.storage.layout import checkpoint_files
from sparring.training import Metrics, OnlineTrainer, Trainer

logger = logging.getLogger("sparring")


class Checkpointer:
    """Acts whenever a trainer's steps cross a multiple of one of its intervals."""

    def __init__(self, session: Session, folder: RunFolder, shared: State | None) -> None:
        self.session = session
        self.folder = folder
        self.best: dict[str, float] = dict(shared["best"]) if shared else {}
        self._steps = {
            name: trainer.steps for name, trainer in session.trainers.items()
        }  # Before this round.

    def _crossed(self, trainer: Trainer, interval: int) -> bool:
        return trainer.steps // interval > self._steps.get(trainer.name, 0) // interval

    def evaluate_when_due(self) -> None:
        for name, trainer in self.session.trainers.items():
            if (settings := trainer.settings.evaluation) and self._crossed(
                trainer, settings.interval
            ):
                with self.session.timed("measuring"):
                    metrics = self._evaluate(trainer, settings.episodes)
                self.session.note(
                    trainer, {f"Evaluation/{tag}": value for tag, value in metrics.items()}
                )
                if (value := float(next(iter(metrics.values())))) >= self.best.get(name, -math.inf):
                    self.best[name] = value
                    self.folder.save_best(self.session.factory.checkpoint(trainer))

    def _evaluate(self, trainer: Trainer, episodes: int) -> Metrics:
        if not isinstance(trainer, OnlineTrainer):
            return trainer.evaluate()
        team: dict[str, Actor] = {
            each.context.behavior: each.policy.greedy()
            for each in (*self.session.online, trainer)
            if each is trainer or each.name == each.context.behavior
        }
        seed = derive_seed(
            self.session.config.env_settings.seed, "evaluation"
        )  # The same episodes each time.
        with contextlib.closing(self.session.factory.make_env(min(episodes, MOST_COPIES))) as env:
            scores = score(env, trainer.context.behavior, team, episodes, seed)
        return {"Mean Reward": scores["mean_reward"], "Episode Length": scores["mean_length"]}

    def save_when_due(self) -> None:
        trainers = self.session.trainers
        due = any(
            self._crossed(trainer, trainer.settings.checkpoint_interval)
            for trainer in trainers.values()
        )
        self._steps = {name: trainer.steps for name, trainer in trainers.items()}
        if due and not self.session.finished:
            self.save()

    def save(self, with_env: bool = True) -> None:
        trainers = self.session.trainers
        with self.session.timed("saving"):
            self.folder.save(
                [self.session.factory.checkpoint(trainer) for trainer in trainers.values()],
                {**self.session.state_dict(with_env), "best": self.best},
                {name: trainer.settings.keep_checkpoints for name, trainer in trainers.items()},
            )

    def average(self) -> None:
        for name, trainer in self.session.trainers.items():
            if last := trainer.settings.average_last:
                own = self.folder.path / name
                last = min(
                    last, len(checkpoint_files(own))
                )  # A short run has fewer, which is no fault.
                used = average_checkpoints(
                    [own], output := own / "average.safetensors", last=last, force=True
                )
                logger.info("%s is the mean of the last %d of the checkpoints.", output, len(used))

    def export(self) -> None:
        """Write a model for each behavior if the env names an `export_format`. Checkpoints are saved by then."""
        collector = self.session.collector
        if not (wanted := collector and getattr(collector.env, "export_format", None)):
            return
        exporter = self.session.registry.get("exporter", wanted)
        for trainer in self.session.online:
            if trainer.name == trainer.context.behavior:
                path = self.folder.path / f"{trainer.name}.onnx"
                try:
                    exporter.load()(exporter.settings(), trainer.policy.frozen().cpu(), path)
                except Exception as error:
                    raise SparringError(
                        f"{trainer.name} is trained and saved, but its export failed: {error}\n"
                        f"Try again with: sparring export {self.folder.path} --format {wanted} --output {path}"
                    ) from error
                logger.info("Exported %s.", path)
