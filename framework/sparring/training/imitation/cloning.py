"""Behavioral cloning: supervised steps toward demonstrated actions."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from sparring.config import CloningSettings, TrainerSettings
from sparring.errors import TrainerConfigError
from sparring.nn import ActionDistribution, Policy
from sparring.seeds import derive_seed
from sparring.specs import BehaviorSpec, State
from sparring.training.batch import Batch
from sparring.training.checkpointed import Checkpointed
from sparring.training.context import TrainerContext
from sparring.training.imitation.expert import expert_rollout
from sparring.training.losses import averaged
from sparring.training.optimizer import Optimizer
from sparring.training.passes import transition_sequences
from sparring.training.ranks import Ranks

DEFAULT_EPOCHS = 3


class TrainerWithPolicy(Protocol):
    """What cloning reads of the trainer that it serves. Every `OnlineTrainer` has all of it."""

    context: TrainerContext
    name: str
    settings: TrainerSettings
    spec: BehaviorSpec
    policy: Policy
    device: torch.device
    ranks: Ranks


def cloning_loss(
    actions: ActionDistribution, continuous: Tensor, discrete: Tensor, rng: np.random.Generator
) -> Tensor:
    """How far the policy's `actions` are from the demonstrated ones, as `[rows]`.

    It is the mean cross-entropy over the branches, plus the mean squared error of one draw of the
    continuous actions.
    """
    terms = []
    for index, log_probs in enumerate(actions.branches):
        cross_entropy = -log_probs.gather(1, discrete[:, [index]])[:, 0]
        terms.append(cross_entropy / len(actions.branches))
    if actions.spec.continuous:
        drawn, _ = actions.rsample(rng)
        terms.append((drawn - continuous).square().mean(-1))
    return torch.stack(terms).sum(0)


class Cloning(Checkpointed):
    """Trains a trainer's policy on demonstrations, between the trainer's own updates.

    `OnPolicyTrainer` and `OffPolicyTrainer` do all of this for you. Any other `OnlineTrainer` sets
    `self.cloning = Cloning.for_trainer(self)`, and calls `update` after its own gradient steps. The
    trainer then saves and restores it with the rest of its state.

    Args:
        settings: The behavior's `behavioral_cloning` section.
        trainer: The `OnlineTrainer` whose `policy` is trained. Its hyperparameters need a
            `learning_rate`, and a `batch_size` unless `settings` has one.

    Raises:
        TrainerConfigError: The trainer has no `learning_rate`, or nothing gives a `batch_size`.
        InputError: A demonstration cannot be read, or does not fit the behavior.
    """

    checkpointed = ("optimizer", "rng")

    def __init__(self, settings: CloningSettings, trainer: TrainerWithPolicy) -> None:
        hyper = trainer.settings.hyperparameters
        has_batch_size = bool(settings.batch_size) or hasattr(hyper, "batch_size")
        if not (hasattr(hyper, "learning_rate") and has_batch_size):
            raise TrainerConfigError(
                f"{trainer.name}: cloning needs a trainer with a learning_rate and a batch_size."
            )
        self.settings = settings
        self.policy = trainer.policy
        self.device = trainer.device
        self.learning_rate = settings.strength * hyper.learning_rate
        # Every rank takes the whole batch. Averaging their gradients still keeps them identical
        # where GPUs round differently.
        self.optimizer = Optimizer(self.policy.parameters(), ranks=trainer.ranks)
        self.rng = np.random.default_rng(derive_seed(trainer.context.seed, "cloning"))

        self.expert = expert_rollout(
            settings.demo_path, trainer.spec, trainer.context.registry, self.policy.memory_size
        )
        memory = trainer.settings.network_settings.memory
        sequence_length = memory.sequence_length if memory else 1
        # [sequences, length]: the rows to learn from. Without memory, the length is 1.
        self.table = transition_sequences(self.expert, sequence_length)

        # How many sequences a gradient step takes, and how many a pass does.
        self.per_batch = self._sequences_for(settings.batch_size or hyper.batch_size)
        self.per_epoch = len(self.table)
        if settings.samples_per_update:
            self.per_epoch = min(self.per_epoch, self._sequences_for(settings.samples_per_update))

    @classmethod
    def for_trainer(cls, trainer: TrainerWithPolicy) -> "Cloning | None":
        """Set up cloning if the trainer's settings ask for it.

        Args:
            trainer: An `OnlineTrainer` whose `policy` has been built.

        Returns:
            None unless the settings have a `behavioral_cloning` section.
        """
        settings = trainer.settings.behavioral_cloning
        if settings is None:
            return None
        return cls(settings, trainer)

    def update(self, steps: int) -> dict[str, Tensor]:
        """Make `num_epoch` passes over the demonstrations.

        Args:
            steps: How many steps the trainer has played. If `settings.steps` is set, the learning
                rate falls linearly to 0 over that many, and then cloning stops.

        Returns:
            The mean loss, as `Losses/Pretraining Loss`, or an empty dict once cloning has stopped.
        """
        remaining = 1.0
        if self.settings.steps:
            remaining = 1 - steps / self.settings.steps
        if remaining <= 0:
            return {}
        learning_rate = remaining * self.learning_rate

        step_metrics = []
        batch_count = max(1, self.per_epoch // self.per_batch)
        for _ in range(self.settings.num_epoch or DEFAULT_EPOCHS):
            drawn = self.rng.choice(len(self.table), self.per_epoch, replace=False)
            for rows in np.array_split(self.table[drawn], batch_count):
                loss = self._gradient_step(rows, learning_rate)
                step_metrics.append({"Losses/Pretraining Loss": loss})
        return averaged(step_metrics)

    def state_dict(self) -> State:
        """Gather the state for a checkpoint.

        Returns:
            The optimizer, the generator, and the memory with which each sequence starts.
        """
        state = super().state_dict()
        state["memory"] = self.expert.memory[self.table[:, 0]]
        return state

    def load_state_dict(self, state: State) -> None:
        """Go on from a saved state.

        Args:
            state: What `state_dict` returned. Its memories are left out if the number of sequences
                has changed, as with another demonstration or sequence length.
        """
        super().load_state_dict(state)
        if len(state["memory"]) == len(self.table):
            self.expert.memory[self.table[:, 0]] = state["memory"]

    def _sequences_for(self, transitions: int) -> int:
        """How many sequences hold about that many transitions."""
        per_sequence = len(self.expert.transitions) / len(self.table)
        return max(1, round(transitions / per_sequence))

    def _gradient_step(self, rows: np.ndarray, learning_rate: float) -> Tensor:
        """Learn from the sequences `rows`, and return the loss."""
        batch = Batch(self.expert, rows, self.device)
        actions, features = self.policy(batch.obs, batch.mask, batch.memory)
        loss = batch.mean(cloning_loss(actions, batch.continuous, batch.discrete, self.rng))
        self.optimizer.step(loss, learning_rate)
        if features.memory is not None:
            self._pass_memory_on(rows[:, -1], features.memory)
        return loss

    def _pass_memory_on(self, last_rows: np.ndarray, memory: Tensor) -> None:
        """Let the sequences that follow these start with the memory on which these ended.

        A demonstration holds no memory, so that is the best guess at what the policy would have.
        """
        # Padding is -1, and so reads the rollout's last row, which nothing follows.
        next_rows = self.expert.next[last_rows]
        goes_on = next_rows >= 0
        self.expert.memory[next_rows[goes_on]] = memory.detach().cpu().numpy()[goes_on]
