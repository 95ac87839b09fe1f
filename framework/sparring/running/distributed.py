"""Several ranks: rank 0 runs the loop, and the others repeat its updates on their share of each batch.

A follower has no env, league, statistics or files. It is sent each trainer once, as a checkpoint, and then the
rollouts of each round. So a run's folder is the same for any number of ranks.
"""

from pathlib import Path

import attrs
import torch

from sparring.config import RunConfig
from sparring.errors import InputError
from sparring.experience import Rollout
from sparring.registry import Registry
from sparring.running.factory import TrainerFactory
from sparring.running.hardware import suitable_threads
from sparring.running.interrupts import Interrupted, StopRequest
from sparring.seeds import derive_seed
from sparring.selfplay import GhostTrainer
from sparring.storage import Checkpoint
from sparring.training import Harvest, Metrics, OnlineTrainer, Trainer
from sparring.training.ranks import Ranks


def learn(trainer: Trainer, harvest: Harvest) -> Metrics:
    """One trainer's part of a round, on any rank."""
    if isinstance(trainer, OnlineTrainer):
        trainer.observe(harvest)
    elif trainer.progress >= 1:
        return {}
    return trainer.context.ranks.average_metrics(trainer.update())


class Replicas:
    """Rank 0's side. Without other ranks it does nothing."""

    def __init__(self, factory: TrainerFactory) -> None:
        self._factory = factory
        self._ranks = factory.ranks

    def add(self, trainer: Trainer) -> None:
        if self._ranks.count > 1:
            checkpoint = attrs.asdict(self._factory.checkpoint(trainer), recurse=False)
            self._ranks.send({"trainer": checkpoint, "seed": self._factory.seed})
            self._ranks.largest(
                0
            )  # Wait until all have built it: one may yet refuse, before any file is touched.

    def begin_round(self, harvest: Harvest) -> None:
        if self._ranks.count > 1:
            rollouts = {
                name: attrs.asdict(rollout, recurse=False)
                for name, rollout in harvest.rollouts.items()
            }
            self._ranks.send({"rollouts": rollouts})

    def end_round(self, stop: StopRequest) -> None:
        stop.request(self._ranks.largest(stop.signal_number))

    def dismiss(self, signal_number: int) -> None:
        """Call it last, since torchrun ends all ranks soon after one exits with a status other than 0."""
        if self._ranks.count > 1:
            self._ranks.send({"signal": signal_number})


def follow(
    config: RunConfig, registry: Registry, path: Path, ranks: Ranks, stop: StopRequest
) -> dict[str, Trainer]:
    """The whole run of a rank other than 0."""
    trainers: dict[str, Trainer] = {}
    cores = torch.get_num_threads()
    while "signal" not in (message := ranks.receive()):
        if "trainer" in message:
            saved = Checkpoint(**message["trainer"])
            seed = message["seed"]
            factory = TrainerFactory(
                config, path, load_model={saved.name: saved}, seed=seed, registry=registry
            )
            factory.ranks = ranks
            trainers[saved.name] = _copy(factory, saved)
            torch.set_num_threads(
                config.torch_settings.threads or suitable_threads(trainers.values(), cores)
            )
            ranks.largest(0)
            continue
        harvest = Harvest(
            rollouts={name: Rollout(**columns) for name, columns in message["rollouts"].items()}
        )
        for trainer in trainers.values():
            # For dropout and the like. Only rank 0's generator is saved, so this one must not need a history.
            torch.default_generator.manual_seed(
                derive_seed(trainer.context.seed, "rank", ranks.rank, trainer.steps)
            )
            if isinstance(trainer, OnlineTrainer):
                trainer.plan()
            learn(trainer, harvest)
        ranks.largest(stop.signal_number)
    if message["signal"]:
        raise Interrupted(message["signal"], path)
    return trainers


def _copy(factory: TrainerFactory, saved: Checkpoint) -> Trainer:
    trainer = factory.rebuild(saved)
    if trainer.data_digest() != saved.data_digest:
        raise InputError(
            f"{saved.name}: rank {factory.ranks.rank} has other data than rank 0. "
            "Give every machine the same files, at the same paths."
        )
    return trainer.trainer if isinstance(trainer, GhostTrainer) else trainer
