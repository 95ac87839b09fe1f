"""The bookkeeping of algorithms that learn a policy from recorded play, and never play."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import ClassVar

import torch
from torch import Tensor, nn

from sparring.config import OfflineSettings, TrainerSettings
from sparring.errors import TrainerConfigError
from sparring.experience import Rollout
from sparring.nn import Policy, update_normalizers
from sparring.specs import BehaviorSpec
from sparring.training.batch import Batch
from sparring.training.context import TrainerContext
from sparring.training.imitation.datasets import digest_of, read_dataset
from sparring.training.offpolicy import FINAL_LEARNING_RATE
from sparring.training.optimizer import scheduled
from sparring.training.rewards.signals import RewardSignal, RewardSignals
from sparring.training.tape import GradientStep, Tape
from sparring.training.target_networks import Module, TargetNetworks
from sparring.training.td_targets import td_targets
from sparring.training.trainer import Trainer

ROUND_UPDATES = 100  # Gradient steps. A run can stop or save only between rounds.


class OfflineTrainer(Trainer):
    """The base class of algorithms that learn a policy from a dataset of play, as IQL does.

    Your settings class extends `OfflineSettings`. You write `update`, which takes a gradient step
    on each of `batches`. Here a step, as `max_steps` counts them, is one gradient step.

    The policy is loaded, evaluated and exported like any other. If the config has an `environment`,
    that gives the spaces and is where the policy is scored. Otherwise the dataset gives the spaces.

    Example:
        This trainer clones the recorded behavior.

        ```python
        from sparring.training import OfflineTrainer, Optimizer


        class Cloner(OfflineTrainer):
            checkpointed = ("optimizer",)

            def __init__(self, context):
                super().__init__(context)
                self.optimizer = Optimizer(self.policy.parameters())

            def update(self):
                return self.gradient_steps(self.step, self.batches())

            def step(self, batch):
                distribution, _ = self.policy(batch.obs, batch.mask)
                loss = -batch.mean(distribution.log_prob(batch.continuous, batch.discrete))
                self.optimizer.step(loss, self.learning_rate)
                return {"Losses/Policy Loss": loss}
        ```

    Args:
        context: As for `Trainer`. It has a `spec`.

    Attributes:
        hyper: Short for `settings.hyperparameters`.
        spec: What the behavior's agents see and do.
        policy: The network that acts, as `make_policy` built it.
        network: A module that holds `policy`. Add a critic or any other module with `add_module`.
        signals: The behavior's reward signals. A critic needs one value for each.
        target_networks: The copies that `make_target` has made.

    Raises:
        TrainerConfigError: The network has memory, or a reward signal would have to learn.
    """

    Settings: ClassVar[type] = OfflineSettings

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        if context.spec is None:
            raise TrainerConfigError(
                f"{context.name}: the settings of {context.settings.trainer_type} must extend "
                "sparring.config.OfflineSettings."
            )
        self.hyper: OfflineSettings = self.settings.hyperparameters
        self.spec = context.spec
        self.signals = RewardSignals(context)
        _refuse_what_needs_play(context, self.signals)

        self.policy = self.make_policy(self.spec, self.settings).to(self.device)
        self.network = nn.ModuleDict({"policy": self.policy})
        self._target_keeper = TargetNetworks()
        self.target_networks = self._target_keeper.copies
        self._tape = Tape(self, self.signals)

    @classmethod
    def make_policy(cls, spec: BehaviorSpec, settings: TrainerSettings) -> Policy:
        """Build the policy. Override this to use another than the default.

        Args:
            spec: What the behavior's agents see and do.
            settings: The behavior's entry in the config.

        Returns:
            A policy with fresh weights.
        """
        return Policy(spec, settings.network_settings)

    @cached_property
    def data(self) -> Rollout:
        """The whole dataset, with a segment for each episode. It is read at first use."""
        key = f"behaviors.{self.context.behavior}.hyperparameters.dataset"
        return read_dataset(self.hyper.dataset, self.spec, self.context.registry, key)

    @property
    def learning_rate(self) -> float:
        """The rate for the present gradient step, under its schedule."""
        hyper = self.hyper
        return scheduled(
            hyper.learning_rate_schedule, hyper.learning_rate, FINAL_LEARNING_RATE, self.progress
        )

    def data_digest(self) -> str:
        """Identify the dataset, so that a resume with another is refused.

        Returns:
            A hash of its observations, actions, rewards and endings.
        """
        return self._digest

    def make_target(self, source: Module, every: int = 1) -> Module:
        """Make a target network, as `OffPolicyTrainer.make_target` does.

        Args:
            source: A part of `network`, already on the trainer's device.
            every: Move it only after those batches for which `steps % every` was 0.

        Returns:
            The copy.
        """
        return self._target_keeper.add(source, every)

    def weights_loaded(self) -> None:
        """Make the target networks equal to their sources."""
        self._target_keeper.copy_sources()

    def batches(self) -> Iterator[Batch]:
        """Draw the batches of one round, uniformly and with replacement.

        Go through it once in each update, and to its end. After each batch the target networks
        move, and `steps` grows by 1.

        Yields:
            `batch_size` transitions.
        """
        if not self.steps:
            self._take_statistics()
        transitions = self.data.transitions
        for _ in range(min(ROUND_UPDATES, self.settings.max_steps - self.steps)):
            drawn = self.rng.integers(len(transitions), size=self.hyper.batch_size)
            yield Batch(self.data, transitions[drawn], self.device)
            self._target_keeper.follow(self.hyper.tau, self.steps)
            self.steps += 1

    def gradient_steps(self, step: GradientStep, batches: Iterable[Batch]) -> dict[str, Tensor]:
        """Call `step` on each batch, and average its metrics.

        Args:
            step: Takes one gradient step, and returns its metrics as scalar tensors by tag.
            batches: What `batches` gives.

        Returns:
            Each metric's mean over the steps that have it.
        """
        return self._tape.average(step, batches)

    @torch.no_grad()
    def td_targets(
        self, batch: Batch, values: Callable[[Batch], Mapping[str, Tensor]], n_step: int = 1
    ) -> dict[str, Tensor]:
        """Compute `reward + gamma * next value`, as `OffPolicyTrainer.td_targets` does.

        Args:
            batch: One of `batches`.
            values: Takes a batch, and returns its values `[rows]` by the name of each signal.
            n_step: How many steps' rewards to sum before the value is added.

        Returns:
            The targets `[rows]`, by the name of each signal.
        """
        return td_targets(batch, values, self.signals, n_step)

    def _saved_names(self) -> tuple[str, ...]:
        return (*super()._saved_names(), "signals", "target_networks")

    @cached_property
    def _digest(self) -> str:
        return digest_of(self.data)

    def _take_statistics(self) -> None:
        """Show the whole dataset to the normalisers, and measure the size of its returns."""
        if self.settings.network_settings.normalize:
            obs = [part[self.data.transitions] for part in self.data.obs]
            update_normalizers(self.network, obs)
            update_normalizers(self.target_networks, obs)
        self.signals.observe(self.data)
        self.signals.episode_rewards(self.data)


def _refuse_what_needs_play(context: TrainerContext, signals: RewardSignals) -> None:
    where = f"behaviors.{context.behavior}"
    if context.settings.network_settings.memory:
        raise TrainerConfigError(
            f"{where}.network_settings.memory: a dataset holds no memories, so an offline trainer "
            "cannot use this. Remove it."
        )
    for name, signal in signals.items():
        if type(signal).update is not RewardSignal.update:
            raise TrainerConfigError(
                f"{where}.reward_signals.{name}: this signal learns from play, and an offline "
                "trainer never plays. Remove it."
            )
