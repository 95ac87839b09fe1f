"""Reward signals: each pays its own rewards, and gets its own discount and value stream."""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from sparring.config import RewardSignalSettings
from sparring.errors import TrainerConfigError
from sparring.experience import Rollout
from sparring.specs import State
from sparring.training.batch import Batch
from sparring.training.trainer import Checkpointed, TrainerContext


class RewardSignal(Checkpointed):
    """The base of a reward signal's target. One that learns lists its modules and optimisers in `checkpointed`."""

    episodic = True  # False lets returns flow past an episode's end, so that ending it neither costs nor pays.

    def __init__(self, settings: RewardSignalSettings, context: TrainerContext) -> None:
        self.gamma, self.strength = settings.gamma, settings.strength

    def rewards(self, batch: Batch) -> Tensor:
        """What each row's transition earned [rows], before `strength`. Called without gradients."""
        raise NotImplementedError

    def observe(self, rollout: Rollout) -> None:
        """See each rollout once, for instance to update a normaliser."""

    def update(self, batch: Batch) -> Mapping[str, Tensor]:
        """Take one learning step on these transitions, and return its metrics."""
        return {}


class ExtrinsicReward(RewardSignal):
    """What the env paid the agent and its group."""

    def rewards(self, batch: Batch) -> Tensor:
        return batch.take(batch.rollout.reward) + batch.take(batch.rollout.group_reward)


class RewardSignals(Mapping[str, RewardSignal]):
    """The signals in a behavior's `reward_signals`, by name."""

    def __init__(self, context: TrainerContext) -> None:
        self._signals: dict[str, RewardSignal] = {
            name: choice.build(context) for name, choice in context.settings.reward_signals.items()
        }
        if not self._signals:
            raise TrainerConfigError(f"behaviors.{context.name}.reward_signals is empty. Add `extrinsic: {{}}`.")

    def __getitem__(self, name: str) -> RewardSignal:
        return self._signals[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._signals)

    def __len__(self) -> int:
        return len(self._signals)

    def rewards(self, batch: Batch) -> dict[str, Tensor]:
        """Each stream's rewards [rows], times its strength."""
        with torch.no_grad():
            return {name: signal.strength * signal.rewards(batch) for name, signal in self._signals.items()}

    def observe(self, rollout: Rollout) -> None:
        for signal in self._signals.values():
            signal.observe(rollout)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        return {tag: value for signal in self._signals.values() for tag, value in signal.update(batch).items()}

    def state_dict(self) -> State:
        return {name: signal.state_dict() for name, signal in self._signals.items()}

    def load_state_dict(self, state: State) -> None:
        for name, signal in self._signals.items():
            signal.load_state_dict(state[name])
