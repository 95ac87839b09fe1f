"""Hindsight experience replay (Andrychowicz et al., 2017).

An episode that missed its goal has still reached others. With one of those in the goal's place it
is a success, so there are rewards to learn from long before the true goal is ever met.
"""

import logging

import attrs
import numpy as np

from sparring.builtin.replays import HindsightSettings
from sparring.envs import DECIDING
from sparring.errors import TrainerConfigError
from sparring.experience.columns import INFO
from sparring.experience.goals import GoalRules
from sparring.experience.replay import Replay, ReplayContext, Sample
from sparring.experience.rollout import Rollout
from sparring.specs import State

logger = logging.getLogger("sparring")

STEPS_LEFT = "steps_left"  # The name of the column that counts down to an episode's last row.
# Steps. Each round copies the episodes that are running, so they may not grow without end.
LONGEST_EPISODE = 10_000


class HindsightReplay(Replay):
    """Gives most of the transitions that it draws a goal that their own episode went on to reach.

    An episode is held back until it has ended. Its rows then lie side by side in the ring, so that
    any later one is a known distance away.
    """

    def __init__(self, settings: HindsightSettings, context: ReplayContext) -> None:
        super().__init__(context.capacity, context.sequence_length)
        self.info_fields = settings.info_fields
        self._settings = settings
        self._rules = GoalRules(context.spec, context.make_env)
        # A target looks this far beyond a drawn row. With memory it stays within its sequence.
        self._reach = context.n_step if context.sequence_length == 1 else context.sequence_length
        self._running: Rollout | None = None  # The episodes that have not ended.
        self._has_checked_rewards = False

    def add(self, rollout: Rollout) -> np.ndarray:
        """Store the episodes that this rollout ends, and return where those rows lie."""
        if not self._has_checked_rewards:
            self._check_rewards(rollout)
        if self._running is not None:
            rollout = Rollout.join([self._running, rollout])

        last_rows = np.flatnonzero(rollout.next < 0)
        lengths = np.diff(last_rows, prepend=-1)
        last_row = np.repeat(last_rows, lengths)  # That of each row's episode.
        # An episode that was dropped, as at a new lesson, has ended once its slot has another.
        is_newest = np.append(rollout.slot[1:] != rollout.slot[:-1], True)
        is_running = (is_newest & (rollout.status == DECIDING))[last_row]
        self._running = rollout.select(np.flatnonzero(is_running))
        self._refuse_endless_episodes(self._running)

        ended = np.flatnonzero(~is_running)
        if not len(ended):
            return ended
        episodes = rollout.select(ended)
        columns = {**episodes.columns, STEPS_LEFT: last_row[ended] - ended}
        return super().add(attrs.evolve(episodes, columns=columns))

    def draw(self, size: int, rng: np.random.Generator, progress: float) -> Sample:
        rows = self.sample(size, rng)
        starts = rows if rows.ndim == 1 else rows[:, 0]
        steps_left = self.rollout.columns[STEPS_LEFT][starts]

        # Choose which rows get another goal, and the later row that reached it.
        is_relabelled = rng.random(len(starts)) < self._settings.share
        ahead = steps_left
        if self._settings.strategy == "future":
            ahead = rng.integers(1, steps_left + 1)
        goals = self.rollout.obs[self._rules.achieved][(starts + ahead) % self.capacity]

        # Copy each drawn row with those that its target reads. Past its end, an episode's last row
        # is repeated.
        width = self._reach + 1
        offsets = np.minimum(np.arange(width), steps_left[:, None])
        copy = self.rollout.select(((starts[:, None] + offsets) % self.capacity).ravel())
        copy.next[width - 1 :: width] = -1
        windows = np.arange(len(copy)).reshape(-1, width)  # [starts, width]

        if is_relabelled.any():
            self._relabel(copy, windows[is_relabelled], goals[is_relabelled])
        if rows.ndim == 1:
            return Sample(copy, windows[:, 0])
        sequences = windows[:, : rows.shape[1]]
        return Sample(copy, np.where(copy.next[sequences] >= 0, sequences, -1))

    def state_dict(self) -> State:
        running = None if self._running is None else attrs.asdict(self._running, recurse=False)
        return {**super().state_dict(), "running": running}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._running = None if state["running"] is None else Rollout(**state["running"])

    def _relabel(self, copy: Rollout, windows: np.ndarray, goals: np.ndarray) -> None:
        """Give each of the `windows` of `copy` its goal, with the rewards and end that follow."""
        copy.obs[self._rules.desired][windows] = goals[:, None]
        rows = windows[copy.next[windows] >= 0]
        copy.reward[rows], terminated = self._judge(copy, rows)
        if terminated is None:
            return

        copy.terminated[rows] = terminated
        has_ended = np.logical_or.accumulate(copy.terminated[windows], axis=1)
        copy.next[windows[:, 1:][has_ended[:, :-1]]] = -1

    def _judge(self, rollout: Rollout, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Ask the env about these transitions, by the goal that each has and the one it reached."""
        following = rollout.next[rows]
        achieved = rollout.obs[self._rules.achieved][following]
        desired = rollout.obs[self._rules.desired][rows]
        info = {name: rollout.columns[INFO + name][following] for name in self.info_fields}
        return self._rules.judge(achieved, desired, info)

    def _check_rewards(self, rollout: Rollout) -> None:
        """Warn if relabelled rows would be paid by other rules than those that were played."""
        self._has_checked_rewards = True
        rows = rollout.transitions
        rewards, _ = self._judge(rollout, rows)
        differs = ~np.isclose(rewards, rollout.reward[rows], rtol=1e-3, atol=1e-4)
        if differs.mean() > 0.5:
            logger.warning(
                "The environment paid %g for a step to which its compute_reward gives %g. "
                "Hindsight learns from both, so they should agree. Does a wrapper change them?",
                rollout.reward[rows][differs][0],
                rewards[differs][0],
            )

    def _refuse_endless_episodes(self, running: Rollout) -> None:
        if len(running) > LONGEST_EPISODE and running.position.max() > LONGEST_EPISODE:
            raise TrainerConfigError(
                f"An episode has gone on for {LONGEST_EPISODE:,} steps, and hindsight learns only "
                "from those that have ended. Give the environment a time limit."
            )
