"""Reward signals: each pays its own rewards, and gets its own discount and value stream."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor

from sparring.config import RewardSignalSettings
from sparring.envs import DECIDING
from sparring.errors import TrainerConfigError
from sparring.experience import Rollout
from sparring.specs import State
from sparring.training.batch import Batch, for_all_rows
from sparring.training.trainer import Checkpointed, TrainerContext

RUNNING = "(running episodes)"  # A key of the saved state, beside the signals' names.


class RewardSignal(Checkpointed):
    """The base of a reward signal's target. One that learns lists its modules and optimisers in `checkpointed`."""

    episodic = True  # False lets returns flow past an episode's end, so that ending it neither costs nor pays.

    def __init__(self, settings: RewardSignalSettings, context: TrainerContext) -> None:
        self.gamma = settings.gamma
        self.strength = settings.strength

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
            raise TrainerConfigError(
                f"behaviors.{context.name}.reward_signals is empty. Add `extrinsic: {{}}`."
            )
        self._context = context
        # What each stream has paid in the running episodes, by the slot and tick of the row at which they go on.
        self._running: dict[tuple[int, int], list[float]] = {}

    def __getitem__(self, name: str) -> RewardSignal:
        return self._signals[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._signals)

    def __len__(self) -> int:
        return len(self._signals)

    def rewards(self, batch: Batch) -> dict[str, Tensor]:
        """Each stream's rewards [rows], times its strength."""
        with torch.no_grad():
            return {
                name: signal.strength * signal.rewards(batch)
                for name, signal in self._signals.items()
            }

    def episode_rewards(
        self, rollout: Rollout, rewards: Mapping[str, np.ndarray] | None = None
    ) -> dict[str, float]:
        """Each stream's mean pay for the episodes that end in this rollout. Call it once for every rollout.

        `rewards` [rows] saves computing them again.
        """
        if rewards is None:
            rewards = for_all_rows(
                self.rewards, rollout, self._context.settings.network_settings, self._context.device
            )
        firsts = np.flatnonzero(rollout.position == 0)
        lasts = np.flatnonzero(rollout.next < 0)
        paid = np.stack([rewards[name] for name in self], axis=1) * (rollout.next >= 0)[:, None]
        totals = np.add.reduceat(paid, firsts, dtype=np.float64)  # [segments, streams]

        def places(rows: np.ndarray) -> Iterator[tuple[int, int]]:
            return zip(rollout.slot[rows].tolist(), rollout.tick[rows].tolist(), strict=True)

        for segment, place in enumerate(places(firsts)):
            if place in self._running:
                totals[segment] += self._running[place]
        goes_on = rollout.status[lasts] == DECIDING
        self._running = dict(zip(places(lasts[goes_on]), totals[goes_on].tolist(), strict=True))
        if goes_on.all():
            return {}
        means = totals[~goes_on].mean(0).tolist()
        return {
            f"Policy/{name.capitalize()} Reward": mean
            for name, mean in zip(self, means, strict=True)
        }

    def observe(self, rollout: Rollout) -> None:
        for signal in self._signals.values():
            signal.observe(rollout)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        """Every rank shows the signals the whole batch, so that a signal need know nothing of ranks."""
        return {
            tag: value
            for signal in self._signals.values()
            for tag, value in signal.update(batch.whole).items()
        }

    def state_dict(self) -> State:
        running = [
            (place, dict(zip(self, totals, strict=True))) for place, totals in self._running.items()
        ]
        return {name: signal.state_dict() for name, signal in self._signals.items()} | {
            RUNNING: running
        }

    def load_state_dict(self, state: State) -> None:
        for name, signal in self._signals.items():
            signal.load_state_dict(state[name])
        self._running = {
            place: [totals[name] for name in self] for place, totals in state.get(RUNNING, ())
        }
