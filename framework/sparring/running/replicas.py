"""Rank 0's side of a run on several ranks. `distributed.py` is the other ranks' side."""

import attrs

from sparring.running.factory import TrainerFactory
from sparring.running.interrupts import StopRequest
from sparring.training import Harvest, Trainer


class Replicas:
    """The other ranks, as rank 0 sees them. Without any, every method does nothing."""

    def __init__(self, factory: TrainerFactory) -> None:
        self._factory = factory
        self._ranks = factory.ranks

    def add(self, trainer: Trainer) -> None:
        """Have each replica build its own copy of the trainer."""
        if self._ranks.count == 1:
            return
        checkpoint = attrs.asdict(self._factory.checkpoint(trainer), recurse=False)
        self._ranks.send({"trainer": checkpoint, "seed": self._factory.seed})
        # Wait for all of them, since one may yet refuse before any file is touched.
        self._ranks.largest(0)

    def begin_round(self, harvest: Harvest) -> None:
        """Send the rollouts that the replicas are to learn from."""
        if self._ranks.count == 1:
            return
        rollouts = {
            name: attrs.asdict(rollout, recurse=False) for name, rollout in harvest.rollouts.items()
        }
        self._ranks.send({"rollouts": rollouts})

    def end_round(self, stop: StopRequest) -> None:
        """Let a signal that came to any rank stop the run."""
        stop.request(self._ranks.largest(stop.signal_number))

    def dismiss(self, signal_number: int) -> None:
        """End the replicas, as finished if `signal_number` is 0.

        Call it last, since torchrun ends all ranks soon after one exits with an error status.
        """
        if self._ranks.count > 1:
            self._ranks.send({"signal": signal_number})
