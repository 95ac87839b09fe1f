"""A rank other than 0, which repeats rank 0's updates on its own share of each batch.

Such a replica has no env, league, statistics or files. It is sent each trainer once, as a
checkpoint, and then the rollouts of each round. So a run's folder is the same for any number of
ranks. `replicas.py` sends these messages.
"""

from collections.abc import Iterable
from pathlib import Path

import torch

from sparring.config import RunConfig
from sparring.errors import InputError
from sparring.experience import Rollout
from sparring.registry import Registry
from sparring.running.factory import TrainerFactory
from sparring.running.hardware import suitable_threads
from sparring.running.interrupts import Interrupted, StopRequest
from sparring.running.loop import learn
from sparring.seeds import derive_seed
from sparring.selfplay import GhostTrainer
from sparring.specs import State
from sparring.storage import Checkpoint
from sparring.training import Harvest, OnlineTrainer, Trainer
from sparring.training.ranks import Ranks


def run_replica(
    config: RunConfig, registry: Registry, path: Path, ranks: Ranks, stop: StopRequest
) -> dict[str, Trainer]:
    """Obey rank 0's messages until it ends the run, and return this rank's trainers."""
    trainers: dict[str, Trainer] = {}
    cores = torch.get_num_threads()
    while True:
        message = ranks.receive()
        if "trainer" in message:
            saved = Checkpoint(**message["trainer"])
            seed = message["seed"]
            factory = TrainerFactory(
                config, path, load_model={saved.name: saved}, seed=seed, registry=registry
            )
            factory.ranks = ranks
            trainers[saved.name] = _replicate(factory, saved)
            threads = config.torch_settings.threads or suitable_threads(trainers.values(), cores)
            torch.set_num_threads(threads)
            ranks.largest(0)  # Rank 0 waits for this.
        elif "rollouts" in message:
            _learn_round(trainers.values(), message["rollouts"], ranks.rank)
            ranks.largest(stop.signal_number)
        elif message["signal"]:
            raise Interrupted(message["signal"], path)
        else:
            return trainers


def _replicate(factory: TrainerFactory, saved: Checkpoint) -> Trainer:
    trainer = factory.rebuild(saved)
    if trainer.data_digest() != saved.data_digest:
        raise InputError(
            f"{saved.name}: rank {factory.ranks.rank} has other data than rank 0. "
            "Give every machine the same files, at the same paths."
        )
    return trainer.trainer if isinstance(trainer, GhostTrainer) else trainer


def _learn_round(trainers: Iterable[Trainer], sent: State, rank: int) -> None:
    harvest = Harvest(rollouts={name: Rollout(**columns) for name, columns in sent.items()})
    for trainer in trainers:
        # For dropout and the like. Only rank 0's generator is saved, so this one has no history.
        seed = derive_seed(trainer.context.seed, "rank", rank, trainer.steps)
        torch.default_generator.manual_seed(seed)
        if isinstance(trainer, OnlineTrainer):
            trainer.plan()
        learn(trainer, harvest)
