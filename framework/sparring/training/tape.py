"""Takes an update's gradient steps, the first in Python and the rest by replaying its kernels."""

import functools
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from types import GeneratorType
from typing import NamedTuple

import attrs
import numpy as np
import torch
from torch import Tensor

from sparring import fastpath
from sparring.experience import Rollout
from sparring.training.batch import Batch, is_plain
from sparring.training.rewards.signals import RewardSignals, is_only_extrinsic
from sparring.training.threads import helper_thread, one_thread
from sparring.training.trainer import Trainer

logger = logging.getLogger("sparring")

# A recording costs about three plain steps, and each replay saves about half of one.
FEWEST_STEPS = 8
# A step that takes more courses than this in one update is left to its Python.
MOST_RECORDINGS = 8
# In one layer. Two threads gain as much by splitting the products of a wider one.
MOST_LANE_WEIGHTS = 2**15
# The modules of `minibatches`, of `OffPolicyTrainer.batches` and of PPO's epochs.
QUIET_GENERATORS = {
    "sparring.training.passes",
    "sparring.training.offpolicy",
    "sparring.algorithms.clipped",
}

GradientStep = Callable[[Batch], Mapping[str, Tensor]]


class StepMetrics(NamedTuple):
    tags: tuple[str, ...]
    values: Tensor  # [tags]


class RecordedStep(NamedTuple):
    rows: np.ndarray  # A replay reads its batch from here.
    rollout: Rollout
    metrics: StepMetrics  # A replay writes its metrics here.
    replay: Callable[[], None]
    code: fastpath.Recorded

    def fits(self, batch: Batch) -> bool:
        is_alike = len(batch) == len(self.rows) and batch.rollout is self.rollout
        return is_alike and self.code.is_due()

    def run(self, batch: Batch) -> StepMetrics:
        np.copyto(self.rows, batch.rows)
        self.replay()
        return StepMetrics(self.metrics.tags, self.metrics.values.clone())


class Payoff:
    """Judges from the last two updates whether recordings repay their cost."""

    def __init__(self) -> None:
        self._losses_in_a_row = 0
        self._recordings_needed = 1  # By the last update that made any.

    @property
    def is_likely(self) -> bool:
        return self._losses_in_a_row < 2

    def see_update(self, steps: int, recordings: int, has_kept_any: bool) -> None:
        self._recordings_needed = recordings or self._recordings_needed
        has_paid = has_kept_any or steps >= FEWEST_STEPS * self._recordings_needed
        self._losses_in_a_row = 0 if has_paid else self._losses_in_a_row + 1


class Tape:
    """Takes gradient steps without the overhead of Python and autograd, where that is safe.

    A replay runs none of the step's Python. So it serves only a step whose Python is seen to change
    nothing but tensors, and only while the values that it read stay the same. For all others,
    `average` is a plain loop with the same results. A trainer seldom needs this class, since the
    `gradient_steps` of `OnPolicyTrainer` and `OffPolicyTrainer` use it.

    Args:
        trainer: The trainer whose steps are taken.
        signals: Its reward signals.
    """

    def __init__(self, trainer: Trainer, signals: RewardSignals) -> None:
        self.replays = 0  # How many steps have been replayed so far.
        self._trainer = trainer
        self._signals = signals
        self._fast_path = fastpath.load()
        self._payoff = Payoff()
        self._recordings: list[RecordedStep] = []
        self._recorded_for: object = None
        # The recordings that were found unchanged since a plugin's Python last had a chance to run.
        self._verified: set[int] = set()
        self._helper: Executor | None = None

    def __getstate__(self) -> dict[str, object]:
        # A copy must not replay, since the kernels are bound to this trainer's tensors.
        return {**vars(self), "_recordings": [], "_recorded_for": None, "_helper": None}

    @functools.cached_property
    def usable(self) -> bool:
        """Whether steps may be replayed. It turns False once a step proves to need its Python."""
        if self._fast_path is None or not self._may_replay():
            return False
        return not self._fast_path.has_hooks(self._trainer.network)

    def average(self, step: GradientStep, batches: Iterable[Batch]) -> dict[str, Tensor]:
        """Call `step` on each batch, and average its metrics.

        Args:
            step: Takes one gradient step, and returns its metrics as scalar tensors by tag.
            batches: Batches of transitions, all from one rollout.

        Returns:
            Each metric's mean over the steps that have it, or an empty dict if there was no batch.
        """
        if torch.get_num_threads() != 2 or not self._suits_lanes:
            return self._average(step, batches, helper=None)
        # Every step runs each kernel on one thread, so that a replay rounds as the others do.
        if self._helper is None:
            self._helper = helper_thread("sparring-lane")
        with one_thread():
            return self._average(step, batches, self._helper)

    @functools.cached_property
    def _suits_lanes(self) -> bool:
        """Whether two threads do better to share the kernels of a step than to split each.

        That changes the rounding, so it follows from the config, and not from how a run has gone.
        """
        weights = list(self._trainer.network.parameters())
        is_narrow = all(each.numel() <= MOST_LANE_WEIGHTS and each.dim() < 4 for each in weights)
        return is_narrow and self._may_replay()

    def _may_replay(self) -> bool:
        trainer = self._trainer
        return (
            self._fast_path is not None
            and is_only_extrinsic(self._signals)
            and trainer.device.type == "cpu"
            and trainer.ranks.count == 1
            and trainer.settings.network_settings.memory is None
        )

    def _average(
        self, step: GradientStep, batches: Iterable[Batch], helper: Executor | None
    ) -> dict[str, Tensor]:
        results: list[StepMetrics] = []
        has_kept_any = False
        is_undisturbed = _comes_from_sparring(batches)
        for batch in batches:
            if not results:
                self._drop_outdated(step, batch)
                has_kept_any = bool(self._recordings)
            if not is_undisturbed:
                self._verified.clear()
            if not (self.usable and self._payoff.is_likely and is_plain(batch)):
                self._verified.clear()
                results.append(_stacked(step(batch)))
            elif recorded := self._recording_for(batch):
                results.append(recorded.run(batch))
                self.replays += 1
            else:
                self._verified.clear()
                results.append(self._record(step, batch, helper))

        if results:
            self._payoff.see_update(len(results), len(self._recordings), has_kept_any)
        return _means(results)

    def _recording_for(self, batch: Batch) -> RecordedStep | None:
        for index, recorded in enumerate(self._recordings):
            if recorded.fits(batch) and (index in self._verified or recorded.code.is_unchanged()):
                self._verified.add(index)
                return recorded
        return None

    def _drop_outdated(self, step: GradientStep, first_batch: Batch) -> None:
        """Keep of the last update's recordings those that still say what a step would do."""
        discounts = [(signal.gamma, signal.episodic) for signal in self._signals.values()]
        purpose = (step, discounts, torch.get_num_threads())
        kept = []
        if purpose == self._recorded_for and is_plain(first_batch):
            rollout = first_batch.rollout
            for recorded in self._recordings:
                if (
                    _has_same_columns(recorded.rollout, rollout)
                    and recorded.code.outlives_its_data()
                ):
                    kept.append(recorded._replace(rollout=rollout))
        self._recordings = kept
        self._verified.clear()
        self._recorded_for = purpose

    def _record(self, step: GradientStep, batch: Batch, helper: Executor | None) -> StepMetrics:
        """Take one step in Python, and keep its recording if it can be replayed."""
        own_batch = Batch(batch.rollout, batch.rows.copy(), batch.device)
        taken: list[StepMetrics] = []

        def take_step() -> list[Tensor]:
            taken.append(_stacked(step(own_batch)))
            return [taken[0].values]

        assert self._fast_path is not None
        recorded = self._fast_path.record(take_step, step, helper)
        (metrics,) = taken
        if recorded.replay is None:
            self._give_up(recorded.obstacle)
        elif len(self._recordings) == MOST_RECORDINGS:
            self._give_up("the size of its batch, or a Python value that it reads, keeps changing")
        else:
            self._recordings.append(
                RecordedStep(
                    own_batch.rows,
                    batch.rollout,
                    metrics,
                    recorded.replay,
                    recorded,
                )
            )
        return StepMetrics(metrics.tags, metrics.values.clone())

    def _give_up(self, obstacle: str | None) -> None:
        self.usable = False
        self._recordings.clear()
        logger.debug("%s: the gradient step is not replayed, as %s.", self._trainer.name, obstacle)


def _comes_from_sparring(batches: Iterable[Batch]) -> bool:
    """Whether the code between two steps is known to change nothing that a step reads."""
    frame = batches.gi_frame if isinstance(batches, GeneratorType) else None
    return frame is not None and frame.f_globals.get("__name__") in QUIET_GENERATORS


def _has_same_columns(one: Rollout, other: Rollout) -> bool:
    """Whether two rollouts are views of the very same arrays, as those of one replay are."""

    def column_ids(rollout: Rollout) -> list[int]:
        fields = attrs.astuple(rollout, recurse=False)
        arrays = [field for field in fields if isinstance(field, np.ndarray)]
        return list(map(id, [*rollout.obs, *arrays, *rollout.columns.values()]))

    return column_ids(one) == column_ids(other)


@torch.no_grad()  # A metric that kept its graph would keep the step's activations.
def _stacked(metrics: Mapping[str, Tensor]) -> StepMetrics:
    values = [value.mean() if value.dim() else value for value in metrics.values()]
    return StepMetrics(tuple(metrics), torch.stack(values) if values else torch.empty(0))


def _means(steps: list[StepMetrics]) -> dict[str, Tensor]:
    """Each metric's mean over the steps that have it."""
    by_tags = defaultdict(list)
    for tags, values in steps:
        by_tags[tags].append(values)
    columns = defaultdict(list)
    for tags, rows in by_tags.items():
        for tag, column in zip(tags, torch.stack(rows).unbind(1), strict=True):
            columns[tag].append(column)
    return {tag: torch.cat(parts).mean() for tag, parts in columns.items()}
