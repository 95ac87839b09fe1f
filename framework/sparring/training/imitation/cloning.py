"""Behavioural cloning: supervised steps toward demonstrated actions, between an algorithm's own updates."""

import numpy as np
import torch
from torch import Tensor

from sparring.config import CloningSettings
from sparring.errors import TrainerConfigError
from sparring.nn import ActionDistribution
from sparring.seeds import derive_seed
from sparring.specs import State
from sparring.training.batch import Batch
from sparring.training.imitation.expert import expert_rollout
from sparring.training.losses import averaged
from sparring.training.optimizer import Optimizer
from sparring.training.trainer import Checkpointed, OnlineTrainer


def cloning_loss(
    actions: ActionDistribution, continuous: Tensor, discrete: Tensor, rng: np.random.Generator
) -> Tensor:
    """[rows]: the mean cross-entropy over branches, plus the mean squared error of drawn continuous actions."""
    terms = [
        -branch.gather(1, discrete[:, [i]])[:, 0] / len(actions.branches)
        for i, branch in enumerate(actions.branches)
    ]
    if actions.spec.continuous:
        terms.append((actions.rsample(rng)[0] - continuous).square().mean(-1))
    return torch.stack(terms).sum(0)


class Cloning(Checkpointed):
    """Trains a trainer's policy on its `behavioral_cloning.demo_path`, with an optimiser of its own.

    A trainer that keeps one in `self.cloning` has it saved and restored with the rest of its state.
    """

    checkpointed = ("optimizer", "rng")

    @classmethod
    def for_trainer(cls, trainer: OnlineTrainer) -> "Cloning | None":
        """None unless the trainer's settings have `behavioral_cloning`."""
        settings = trainer.settings.behavioral_cloning
        return None if settings is None else cls(settings, trainer)

    def __init__(self, settings: CloningSettings, trainer: OnlineTrainer) -> None:
        hyper = trainer.settings.hyperparameters
        memory = trainer.settings.network_settings.memory
        if not hasattr(hyper, "learning_rate") or not (
            settings.batch_size or hasattr(hyper, "batch_size")
        ):
            raise TrainerConfigError(
                f"{trainer.name}: cloning needs a trainer with a learning_rate and a batch_size."
            )
        self.settings = settings
        self.policy = trainer.policy
        self.device = trainer.device
        self.learning_rate = settings.strength * hyper.learning_rate
        # Every rank takes the whole batch. Averaging keeps them identical where a GPU's gradients vary in rounding.
        self.optimizer = Optimizer(self.policy.parameters(), ranks=trainer.ranks)
        self.rng = np.random.default_rng(derive_seed(trainer.context.seed, "cloning"))
        self.expert = expert_rollout(
            settings.demo_path, trainer.spec, trainer.context.registry, self.policy.memory_size
        )

        # What is shuffled: single transitions [n, 1], or with memory whole sequences [n, length].
        table = self.expert.sequences(memory.sequence_length if memory else 1)
        self.table = table[self.expert.next[table[:, 0]] >= 0]
        per_sequence = len(self.expert.transitions) / len(self.table)
        self.per_batch = max(1, round((settings.batch_size or hyper.batch_size) / per_sequence))
        self.per_epoch = len(self.table)
        if settings.samples_per_update:
            self.per_epoch = min(
                self.per_epoch, max(1, round(settings.samples_per_update / per_sequence))
            )

    def update(self, steps: int) -> dict[str, Tensor]:
        """Run `num_epoch` passes, at the rate that holds after `steps` of training. Past `settings.steps`, none."""
        remaining = 1 - steps / self.settings.steps if self.settings.steps else 1.0
        if remaining <= 0:
            return {}
        losses = []
        for _ in range(self.settings.num_epoch or 3):
            drawn = self.table[self.rng.choice(len(self.table), self.per_epoch, replace=False)]
            for rows in np.array_split(drawn, max(1, len(drawn) // self.per_batch)):
                batch = Batch(self.expert, rows, self.device)
                actions, features = self.policy(batch.obs, batch.mask, batch.memory)
                loss = batch.mean(cloning_loss(actions, batch.continuous, batch.discrete, self.rng))
                self.optimizer.step(loss, remaining * self.learning_rate)
                losses.append({"Losses/Pretraining Loss": loss})
                if features.memory is not None:
                    self._hand_on(rows[:, -1], features.memory)
        return averaged(losses)

    def _hand_on(self, last_rows: np.ndarray, memory: Tensor) -> None:
        """Demonstrations hold no memory, so each sequence starts with what the one before it last ended on."""
        following = self.expert.next[
            last_rows
        ]  # Padding points at the last row, which nothing follows.
        self.expert.memory[following[following >= 0]] = (
            memory.detach().cpu().numpy()[following >= 0]
        )

    def state_dict(self) -> State:
        return {**super().state_dict(), "memory": self.expert.memory[self.table[:, 0]]}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        if len(state["memory"]) == len(
            self.table
        ):  # Otherwise the demonstration or the sequence length has changed.
            self.expert.memory[self.table[:, 0]] = state["memory"]
