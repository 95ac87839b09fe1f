"""The bookkeeping that off-policy algorithms have in common. Their updates are their own."""

import copy
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from sparring.config import OffPolicySettings
from sparring.experience import Replay
from sparring.nn import update_normalizers
from sparring.specs import State
from sparring.training.batch import Batch
from sparring.training.collection.plan import Harvest, Plan
from sparring.training.imitation.cloning import Cloning
from sparring.training.losses import averaged, move_toward
from sparring.training.optimizer import scheduled
from sparring.training.rewards.signals import RewardSignals
from sparring.training.tape import GradientStep, Tape
from sparring.training.trainer import Metrics, OnlineTrainer, TrainerContext

logger = logging.getLogger("sparring")

# A run can only stop or save between rounds, so a round asks for no more rows than earn this many gradient steps.
ROUND_UPDATES = 256

Module = TypeVar("Module", bound=nn.Module)


class OffPolicyTrainer(OnlineTrainer):
    """Keeps a replay, and hands out one batch of it for every `steps_per_update` steps.

    Its hyperparameters extend OffPolicySettings.
    """

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.hyper: OffPolicySettings = self.settings.hyperparameters
        memory = self.settings.network_settings.memory
        self.replay = Replay(self.hyper.buffer_size, memory.sequence_length if memory else 1)
        self.signals = RewardSignals(context)
        self.tape = Tape(self, self.signals)
        self.cloning = Cloning.for_trainer(self)
        self.target_networks = nn.ModuleList()
        self.unspent = {
            "networks": 0.0,
            "signals": 0.0,
        }  # Steps that no gradient step has been taken for yet.
        self._sources = nn.ModuleList()
        # The weights of both, since listing them anew takes longer than moving them.
        self._trailing: list[Tensor] = []
        self._leading: list[Tensor] = []
        self._earned = 0  # This round's steps that count toward gradient steps.
        self._stepped = False  # Whether this round has taken one.
        self._paid: Metrics = {}  # What the signals paid for the episodes that ended in this round.

    def make_target(self, source: Module) -> Module:
        """A copy of a part of `network` that is saved with the trainer, and trails it by `tau` after each batch."""
        target = copy.deepcopy(source).requires_grad_(False)
        self.target_networks.append(target)
        self._sources.append(source)
        self._trailing += target.parameters()
        self._leading += source.parameters()
        return target

    def weights_loaded(self) -> None:
        self.target_networks.load_state_dict(self._sources.state_dict())

    def plan(self) -> Plan:
        return self.solo_plan(
            min(self.settings.time_horizon, math.ceil(ROUND_UPDATES * self.hyper.steps_per_update))
        )

    def observe(self, harvest: Harvest) -> None:
        self._earned = 0
        self._stepped = False
        self._paid = {}
        if (rollout := harvest.rollouts.get(self.name)) is None:
            return
        if self.steps and not len(self.replay):
            logger.info(
                "%s: the replay was not saved, so it fills again from empty. "
                "With hyperparameters.save_replay_buffer, a resumed run goes on exactly.",
                self.name,
            )
        hyper = self.hyper
        count = len(rollout.transitions)
        self.learning_rate = scheduled(
            hyper.learning_rate_schedule, hyper.learning_rate, 1e-10, self.progress
        )
        self.steps += count
        self.replay.add(rollout)
        if self.replay.seen >= hyper.batch_size and self.replay.sequences:
            self._earned = max(0, min(count, self.replay.seen - hyper.buffer_init_steps))
        if self.settings.network_settings.normalize:
            obs = [part[rollout.transitions] for part in rollout.obs]
            update_normalizers(self.network, obs)
            update_normalizers(self.target_networks, obs)
        self.signals.observe(rollout)
        self._paid = self.signals.episode_rewards(rollout)

    def batches(self) -> Iterator[Batch]:
        """One batch for each gradient step that is due. The target networks move after each."""
        for batch in self._due("networks", self.hyper.steps_per_update):
            yield batch
            self._stepped = True
            move_toward(self._trailing, self._leading, self.hyper.tau)

    def gradient_steps(self, step: GradientStep, batches: Iterable[Batch]) -> dict[str, Tensor]:
        """Call `step` on each batch, and average its metrics.

        Args:
            step: Takes one gradient step, and returns its metrics as scalar tensors by tag.
            batches: Batches of the replay, as `batches` gives them.

        Returns:
            Each metric's mean over the steps, or an empty dict if there was no batch.
        """
        return self.tape.average(step, batches)

    @torch.no_grad()
    def td_targets(
        self, batch: Batch, values: Callable[[Batch], Mapping[str, Tensor]]
    ) -> dict[str, Tensor]:
        """Each stream's reward + gamma * value of the next row [rows], with the rewards as the signals pay them now."""
        if batch.table.ndim == 1:
            ahead = values(batch.next)
        else:  # From the sequence's first row, so that a target network has the same history as its source.
            table = np.column_stack([batch.table[:, 0], batch.next.table])
            longer = values(Batch(batch.rollout, table, self.device))
            ahead = {
                name: value.reshape(table.shape)[:, 1:].flatten() for name, value in longer.items()
            }
        rewards = self.signals.rewards(batch)
        ended = batch.take(batch.rollout.terminated)
        return {
            name: rewards[name]
            + signal.gamma * (ahead[name].masked_fill(ended, 0) if signal.episodic else ahead[name])
            for name, signal in self.signals.items()
        }

    def finish_update(self) -> Metrics:
        """What follows the gradient steps: the reward signals learn from batches of their own, and then cloning."""
        if not self._earned:
            return self._paid
        steps = [
            self.signals.update(batch)
            for batch in self._due("signals", self.hyper.reward_signal_steps_per_update)
        ]
        cloned = (
            self.cloning.update(self.steps - self._earned) if self.cloning and self._stepped else {}
        )
        return {
            **averaged(steps),
            **cloned,
            **self._paid,
            "Policy/Learning Rate": self.learning_rate,
        }

    def _due(self, learner: str, steps_per_update: float) -> Iterator[Batch]:
        if self._earned:
            count, self.unspent[learner] = divmod(
                self.unspent[learner] + self._earned, steps_per_update
            )
            for _ in range(int(count)):
                yield Batch(
                    self.replay.rollout,
                    self.replay.sample(self.hyper.batch_size, self.rng),
                    self.device,
                )

    def _saved_names(self) -> tuple[str, ...]:
        return (*super()._saved_names(), "signals", "target_networks", "unspent")

    def state_dict(self) -> State:
        return {
            **super().state_dict(),
            "replay": self.replay.state_dict() if self.hyper.save_replay_buffer else None,
        }

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        if state["replay"] is not None:
            self.replay.load_state_dict(state["replay"])
