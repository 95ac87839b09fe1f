"""Reward signals: each pays its own rewards, and gets its own discount and value estimate."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from sparring.config import RewardSignalSettings
from sparring.envs import DECIDING
from sparring.errors import TrainerConfigError
from sparring.experience import Rollout
from sparring.specs import State
from sparring.training.batch import Batch, env_rewards
from sparring.training.checkpointed import Checkpointed
from sparring.training.context import TrainerContext
from sparring.training.passes import for_all_rows
from sparring.training.rewards.return_scale import ReturnScale, row_keys

# Keys of the saved state, beside the signals' names.
RUNNING_EPISODES = "(running episodes)"
RETURN_SCALE = "(return scale)"

# The slot and the tick of a row, which identify it from one rollout to the next.
RowKey = tuple[int, int]


class RewardSignal(Checkpointed):
    """The base class of a source of rewards, which a config chooses under `reward_signals`.

    A subclass writes `rewards`. One that learns also writes `update`, and names its modules and
    optimizers in `checkpointed`. Every on-policy and off-policy trainer can then use it.

    Example:
        This signal charges for large continuous actions.

        ```python
        from sparring.training import RewardSignal


        class Effort(RewardSignal):
            def rewards(self, batch):
                return -batch.continuous.square().sum(1)
        ```

    Args:
        settings: The signal's own section of the config.
        context: That of the trainer which the signal serves.

    Attributes:
        gamma: The discount of this signal's rewards.
        strength: What its rewards are multiplied by.
        episodic: Whether returns stop at an episode's end. If False they are bootstrapped there,
            so that ending an episode neither costs nor pays.
        checkpointed: The names of the attributes to save, as for a `Trainer`.
        Settings: The attrs class of its keys, for a signal that a config names by its class.
    """

    Settings: ClassVar[type] = RewardSignalSettings
    episodic = True

    def __init__(self, settings: RewardSignalSettings, context: TrainerContext) -> None:
        self.gamma = settings.gamma
        self.strength = settings.strength

    def rewards(self, batch: Batch) -> Tensor:
        """Compute what each row's action earned. It is called without gradients.

        Args:
            batch: Some rows. They may include padding and last rows, whose rewards are ignored but
                must be finite.

        Returns:
            The rewards `[rows]`, before `strength` is applied.
        """
        raise NotImplementedError

    def observe(self, rollout: Rollout) -> None:
        """See each rollout once, for instance to update a normaliser. By default it does nothing.

        Args:
            rollout: The trainer's newest experience.
        """

    def update(self, batch: Batch) -> Mapping[str, Tensor]:
        """Take one learning step. By default it does nothing.

        Args:
            batch: The rows to learn from. With several ranks, each gets the whole batch.

        Returns:
            The step's metrics, as scalar tensors by tag.
        """
        return {}


class ExtrinsicReward(RewardSignal):
    """What the env paid the agent and its group."""

    def rewards(self, batch: Batch) -> Tensor:
        """The sum of the agent's own reward and its group's, as `[rows]`."""
        return env_rewards(batch)


class RewardSignals(Mapping[str, RewardSignal]):
    """All the signals in a behavior's `reward_signals`, as a mapping from their names.

    `OnPolicyTrainer` and `OffPolicyTrainer` keep one in `signals`.

    Args:
        context: The trainer's context, whose settings choose the signals.

    Raises:
        TrainerConfigError: The behavior has no reward signal.
    """

    def __init__(self, context: TrainerContext) -> None:
        self._signals: dict[str, RewardSignal] = {}
        for name, choice in context.settings.reward_signals.items():
            self._signals[name] = choice.build(context)
        if not self._signals:
            raise TrainerConfigError(
                f"behaviors.{context.name}.reward_signals is empty. Add `extrinsic: {{}}`."
            )
        self._network_settings = context.settings.network_settings
        self._device = context.device
        # What each signal has paid in the episodes that are running, by the row where they go on.
        self._running: dict[RowKey, list[float]] = {}
        self._return_scale: ReturnScale | None = None

    def __getitem__(self, name: str) -> RewardSignal:
        return self._signals[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._signals)

    def __len__(self) -> int:
        return len(self._signals)

    def normalize_returns(self) -> None:
        """Have the trainer's critic count in units that make its returns about 1 in size.

        Call it in the trainer's constructor. From then on, `estimate` and `td_targets` divide all
        rewards by `return_scale`. All signals share that scale, so their strengths keep their
        proportions.
        """
        gamma = max(signal.gamma for signal in self._signals.values())
        self._return_scale = ReturnScale(gamma)

    @property
    def return_scale(self) -> float:
        """What one unit of the critic's values is worth. It is 1 without `normalize_returns`."""
        return 1.0 if self._return_scale is None else self._return_scale.value

    def rewards(self, batch: Batch) -> dict[str, Tensor]:
        """Ask every signal for its rewards, without gradients.

        Args:
            batch: The rows to be paid for.

        Returns:
            Each signal's rewards `[rows]` times its strength, by its name.
        """
        rewards = {}
        with torch.no_grad():
            for name, signal in self._signals.items():
                rewards[name] = signal.strength * signal.rewards(batch)
        return rewards

    def episode_rewards(
        self, rollout: Rollout, rewards: Mapping[str, np.ndarray] | None = None
    ) -> dict[str, float]:
        """Add up what each signal pays for whole episodes, for the statistics.

        An episode may span several rollouts, so call this once for every rollout, in their order.
        It also brings `return_scale` up to date.

        Args:
            rollout: The newest experience.
            rewards: Each signal's rewards `[rows]` for the whole rollout, if you have them already.

        Returns:
            Each signal's mean over the episodes that end in this rollout, under a tag such as
                `Policy/Extrinsic Reward`. It is empty if none ends.
        """
        if rewards is None:
            rewards = for_all_rows(self.rewards, rollout, self._network_settings, self._device)
        is_transition = rollout.next >= 0
        first_rows = np.flatnonzero(rollout.position == 0)
        last_rows = np.flatnonzero(~is_transition)

        paid = np.stack([rewards[name] for name in self], axis=1) * is_transition[:, None]
        if self._return_scale is not None:
            self._return_scale.observe(rollout, paid.sum(1))
        totals = np.add.reduceat(paid, first_rows, dtype=np.float64)  # [segments, signals]
        nothing = [0.0] * len(self)
        totals += [self._running.get(key, nothing) for key in row_keys(rollout, first_rows)]

        goes_on = rollout.status[last_rows] == DECIDING
        running_keys = row_keys(rollout, last_rows[goes_on])
        self._running = dict(zip(running_keys, totals[goes_on].tolist(), strict=True))
        if goes_on.all():
            return {}

        tags = [f"Policy/{name.capitalize()} Reward" for name in self]
        means = totals[~goes_on].mean(0).tolist()
        return dict(zip(tags, means, strict=True))

    def observe(self, rollout: Rollout) -> None:
        """Show a rollout to every signal. Call this once for every rollout.

        Args:
            rollout: The newest experience.
        """
        for signal in self._signals.values():
            signal.observe(rollout)

    def update(self, batch: Batch) -> dict[str, Tensor]:
        """Let every signal that learns take one step.

        Args:
            batch: The rows to learn from. If it is one rank's share, the signals get the whole
                batch, so that they need know nothing of ranks.

        Returns:
            The metrics of all signals, as scalar tensors by tag.
        """
        metrics: dict[str, Tensor] = {}
        for signal in self._signals.values():
            metrics.update(signal.update(batch.whole))
        return metrics

    def state_dict(self) -> State:
        """Gather the state for a checkpoint.

        Returns:
            Each signal's state by its name, what the running episodes have been paid so far, and
                the statistics behind `return_scale`.
        """
        running = []
        for key, totals in self._running.items():
            totals_by_name = dict(zip(self, totals, strict=True))
            running.append((key, totals_by_name))
        states = {name: signal.state_dict() for name, signal in self._signals.items()}
        if self._return_scale is not None:
            states[RETURN_SCALE] = self._return_scale.state_dict()
        return {**states, RUNNING_EPISODES: running}

    def load_state_dict(self, state: State) -> None:
        """Go on from a saved state.

        Args:
            state: What `state_dict` returned, for the same signals.
        """
        for name, signal in self._signals.items():
            signal.load_state_dict(state[name])
        if self._return_scale is not None and RETURN_SCALE in state:
            self._return_scale.load_state_dict(state[RETURN_SCALE])
        self._running = {}
        for key, totals_by_name in state.get(RUNNING_EPISODES, ()):
            self._running[key] = [totals_by_name[name] for name in self]


def is_only_extrinsic(signals: RewardSignals) -> bool:
    """Whether all rewards are the env's, so that no signal learns."""
    return all(type(signal) is ExtrinsicReward for signal in signals.values())


def normalizes_returns(signals: RewardSignals) -> bool:
    """Whether `signals.normalize_returns` has been called."""
    return signals._return_scale is not None


def adopt_return_scale(signals: RewardSignals, state: State) -> None:
    """Take the scale from the `state` of another run's signals, whose episodes do not go on."""
    if signals._return_scale is not None and RETURN_SCALE in state:
        signals._return_scale.load_state_dict({**state[RETURN_SCALE], "running": []})
