"""The bookkeeping that on-policy algorithms have in common. Their updates are their own."""

from collections.abc import Iterable, Mapping

import numpy as np
from torch import Tensor

from sparring.experience import Rollout, advantages
from sparring.nn import update_normalizers
from sparring.training.batch import Batch, for_all_rows
from sparring.training.collection.plan import Harvest, Plan
from sparring.training.imitation.cloning import Cloning
from sparring.training.optimizer import scheduled
from sparring.training.rewards.signals import RewardSignals
from sparring.training.tape import GradientStep, Tape
from sparring.training.trainer import Metrics, OnlineTrainer, TrainerContext


class OnPolicyTrainer(OnlineTrainer):
    """Asks for `hyperparameters.buffer_size` transitions, and holds them in `rollout` for one update."""

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        self.signals = RewardSignals(context)
        self.tape = Tape(self, self.signals)
        self.cloning = Cloning.for_trainer(self)
        self.rollout: Rollout | None = None

    def plan(self) -> Plan:
        return self.solo_plan(self.settings.hyperparameters.buffer_size)

    def observe(self, harvest: Harvest) -> None:
        self.rollout = harvest.rollouts.get(self.name)
        if self.rollout is not None:
            self._progress_before = self.progress
            self.steps += len(self.rollout.transitions)

    def scheduled(self, schedule: str, start: float, end: float) -> float:
        """A setting's value when the rollout began, so that the last update, or the only one, still learns."""
        return scheduled(schedule, start, end, self._progress_before)

    def estimate(
        self, rollout: Rollout, values: Mapping[str, np.ndarray], lambd: float
    ) -> tuple[np.ndarray, dict[str, np.ndarray], Metrics]:
        """The mean advantage over the reward streams, each stream's lambda return, and their metrics. All [rows]."""
        rewards = for_all_rows(
            self.signals.rewards, rollout, self.settings.network_settings, self.device
        )
        gains = {}
        metrics = self.signals.episode_rewards(rollout, rewards)
        for name, signal in self.signals.items():
            gains[name] = advantages(
                rollout,
                rewards[name],
                values[name],
                signal.gamma,
                lambd,
                self.settings.time_horizon,
                signal.episodic,
            )
            metrics[f"Policy/{name.capitalize()} Value Estimate"] = values[name][
                rollout.transitions
            ].mean()
        returns = {name: gain + values[name] for name, gain in gains.items()}
        # A stream of strength 0 pays nothing, so its advantages are only its critic's errors.
        advantage = np.mean(
            [gain * bool(self.signals[name].strength) for name, gain in gains.items()], axis=0
        )
        return advantage, returns, metrics

    def gradient_steps(self, step: GradientStep, batches: Iterable[Batch]) -> dict[str, Tensor]:
        """Call `step` on each batch, and average its metrics.

        Args:
            step: Takes one gradient step, and returns its metrics as scalar tensors by tag.
            batches: Minibatches of one rollout, for all of the update's epochs.

        Returns:
            Each metric's mean over the steps, or an empty dict if there was no batch.
        """
        return self.tape.average(step, batches)

    def finish_update(self, rollout: Rollout) -> Metrics:
        """What follows the gradient steps: the normalisers see the rollout, and cloning takes its turn."""
        update_normalizers(self.network, [part[rollout.transitions] for part in rollout.obs])
        self.signals.observe(rollout)
        return (
            {}
            if self.cloning is None
            else self.cloning.update(self.steps - len(rollout.transitions))
        )

    def _saved_names(self) -> tuple[str, ...]:
        return (*super()._saved_names(), "signals")
