"""What is remembered of one trainer's progress, and the signs that can be read from it."""

import math

import attrs
import numpy as np
import torch

from sparring.experience import Rollout
from sparring.running.watching.history import (
    FEWEST_EPISODES,
    Moments,
    ScoreHistory,
    clearly_above,
)
from sparring.specs import ActionSpec, State
from sparring.training import Harvest, Metrics, OnlineTrainer

# Nothing is said of a shorter run, which is a trial of whether the config works at all.
FEWEST_STEPS = 5_000
FEWEST_UPDATES = 5

ENTROPY_UPDATES = 5
COLLAPSED_SHARE = 0.05  # Of the entropy of a uniform choice among the allowed actions.
COLLAPSED_DEVIATION = 0.01  # Continuous actions range from -1 to 1.
COLLAPSED_GAUSSIAN = math.log(COLLAPSED_DEVIATION * math.sqrt(2 * math.pi * math.e))
MASK_SAMPLE = 256  # The masks of a game such as chess are too wide to count in full.

CRITIC_UPDATES = 20
USELESS_EXPLAINED_VARIANCE = 0.05

# A steady climb makes 22% of its gain between its last two fifths. Fading noise makes much less.
RISING_SHARE = 0.1


@attrs.define
class Evidence:
    """What one trainer has shown so far. Its size does not grow with the run.

    Attributes:
        scores: The returns of its episodes in the present lessons.
        from_scratch: Whether `scores` begins with untrained weights, and so with aimless play.
        updates: How many rounds have given metrics.
        episodes: How many episodes have ended.
        step_rewards: The distinct rewards of single steps. Two are enough to know that they vary.
        returns: The same for whole episodes.
        had_choice: Whether it ever had more than one action to choose from.
        uniform_entropy: That of a uniform choice among the latest rollout's allowed actions.
        entropy: The latest `Policy/Entropy`.
        collapsed_updates: For how many updates in a row that has been next to nothing.
        explained: The latest values of `Policy/Explained Variance`.
        kl_sum: The sum of `Policy/Approx KL` over the updates, or None if it is not logged.
        said: The names of the warnings that have been given.
    """

    scores: ScoreHistory
    from_scratch: bool
    updates: int = 0
    episodes: int = 0
    step_rewards: list[float] = attrs.field(factory=list)
    returns: list[float] = attrs.field(factory=list)
    had_choice: bool = False
    uniform_entropy: float = 0.0
    entropy: float = 0.0
    collapsed_updates: int = 0
    explained: list[float] = attrs.field(factory=list)
    kl_sum: float | None = None
    said: list[str] = attrs.field(factory=list)

    def add_play(self, trainer: OnlineTrainer, harvest: Harvest) -> None:
        """Take a round of play, before the trainer has learned from it."""
        episodes = harvest.episodes.get(trainer.name)
        returns = episodes.reward + episodes.group_reward if episodes else np.empty(0)
        self.scores.add(int(trainer.steps), returns)
        self.episodes += len(returns)
        self.returns = _two_distinct(self.returns, returns)

        rollout = harvest.rollouts.get(trainer.name)
        if rollout is None or not len(rollout.transitions):
            return
        if not self.reward_varied:
            rewards = rollout.reward + rollout.group_reward
            self.step_rewards = _two_distinct(self.step_rewards, rewards[rollout.transitions])
        actions = trainer.spec.actions
        self.uniform_entropy = _uniform_entropy(actions, rollout)
        if actions.continuous or self.uniform_entropy:
            self.had_choice = True

    def add_update(self, trainer: OnlineTrainer, metrics: Metrics) -> None:
        """Take an update's metrics. A trainer may log any of the tags, or none."""
        self.updates += 1
        if (entropy := _read(metrics, "Policy/Entropy")) is not None:
            self.entropy = entropy
            is_collapsed = entropy < self._collapsed_entropy(trainer)
            self.collapsed_updates = self.collapsed_updates + 1 if is_collapsed else 0
        if (explained := _read(metrics, "Policy/Explained Variance")) is not None:
            self.explained = [*self.explained, explained][-CRITIC_UPDATES:]
        if (divergence := _read(metrics, "Policy/Approx KL")) is not None:
            self.kl_sum = (self.kl_sum or 0.0) + divergence

    def suffices(self, steps: int) -> bool:
        """Whether there is enough to judge by, now that the trainer has `steps`."""
        is_long = steps - self.scores.start >= FEWEST_STEPS and self.updates >= FEWEST_UPDATES
        return is_long and self.had_choice

    @property
    def reward_varied(self) -> bool:
        """A constant reward for each step still teaches, if the episodes' lengths differ."""
        return len(self.step_rewards) > 1 or len(self.returns) > 1

    @property
    def entropy_collapsed(self) -> bool:
        return self.collapsed_updates >= ENTROPY_UPDATES

    @property
    def critic_useless(self) -> bool:
        if len(self.explained) < CRITIC_UPDATES:
            return False
        explained = Moments.of(np.array(self.explained))
        return explained.mean + 2 * explained.standard_error < USELESS_EXPLAINED_VARIANCE

    def gains(self, standard_errors: float) -> list[bool]:
        """Whether the last episodes beat the very first ones, and those of the first tenth.

        Both can mislead. The very first are few, and the shortest of all that were begun, while the
        first tenth may hold most of the learning. The list is empty if too few episodes ended.
        """
        ends = self.scores.ends()
        if ends is None:
            return []
        first, last = ends
        starts = (self.scores.opening, first)
        return [clearly_above(last, start, standard_errors) for start in starts]

    def final_rise(self) -> tuple[Moments, Moments] | None:
        """The returns of the last two fifths of the run, if the score is still rising."""
        *_, before, last = self.scores.parts(5)
        if min(before.count, last.count) < FEWEST_EPISODES or not clearly_above(last, before):
            return None
        whole_gain = last.mean - self.scores.opening.mean
        if last.mean - before.mean < RISING_SHARE * whole_gain:
            return None
        # Neither a late plateau nor a climb out of a dip is a sign that there is more to gain.
        *earlier, tenth = self.scores.parts(10)
        comparable = [part for part in earlier if part.count > 1]
        is_record = all(clearly_above(tenth, part, standard_errors=1) for part in comparable)
        return (before, last) if is_record else None

    def state_dict(self) -> State:
        return {**attrs.asdict(self, recurse=False), "scores": self.scores.state_dict()}

    @classmethod
    def from_state(cls, state: State) -> "Evidence":
        fields: State = {**state, "scores": ScoreHistory.from_state(state["scores"])}
        return cls(**fields)

    def _collapsed_entropy(self, trainer: OnlineTrainer) -> float:
        """The `Policy/Entropy` below which the policy has stopped exploring."""
        continuous = trainer.spec.actions.continuous
        if not (continuous or self.uniform_entropy):
            return -math.inf  # The masks left nothing to explore.
        # A squashed policy's entropy is summed over its continuous actions, and a plain one's is
        # their mean.
        gaussians = continuous if trainer.policy.squash else min(continuous, 1)
        return COLLAPSED_SHARE * self.uniform_entropy + gaussians * COLLAPSED_GAUSSIAN


def _read(metrics: Metrics, tag: str) -> float | None:
    metric = metrics.get(tag)
    if metric is None:
        return None
    return float(metric.detach() if torch.is_tensor(metric) else metric)


def _two_distinct(known: list[float], values: np.ndarray) -> list[float]:
    if len(known) > 1 or not len(values):
        return known
    return sorted({*known, float(values.min()), float(values.max())})[:2]


def _uniform_entropy(actions: ActionSpec, rollout: Rollout) -> float:
    """The mean entropy of a uniform choice among the allowed discrete actions."""
    if rollout.mask is None or not actions.branches:
        return sum(map(math.log, actions.branches), start=0.0)
    # Neighbouring rows, since a stride could fall in step with the episodes' length.
    mask = rollout.mask[rollout.transitions[:MASK_SAMPLE]]
    branch_starts = np.cumsum([0, *actions.branches[:-1]])
    allowed = np.add.reduceat(mask, branch_starts, axis=1, dtype=np.int64)  # [rows, branches]
    return float(np.log(allowed.clip(min=1)).sum(axis=1).mean())
