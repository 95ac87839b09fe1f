"""Takes an update's gradient steps, the first in Python and the rest by replaying its kernels."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring import fastpath
from sparring.training.batch import Batch
from sparring.training.losses import averaged
from sparring.training.rewards.signals import ExtrinsicReward, RewardSignals
from sparring.training.trainer import Trainer

# A recording costs about three plain steps, and each replay saves about half of one.
FEWEST_STEPS = 8

GradientStep = Callable[[Batch], Mapping[str, Tensor]]


class RecordedStep(NamedTuple):
    rows: np.ndarray  # A replay reads its batch from here.
    metrics: Tensor  # A replay writes its metrics here.
    replay: Callable[[], None]

    def run(self, batch: Batch) -> Tensor:
        np.copyto(self.rows, batch.rows)
        self.replay()
        return self.metrics.clone()


class Tape:
    """Takes gradient steps without the overhead of Python and autograd, where that is safe.

    A replay runs none of the step's Python. So it serves only the built-in parts, whose steps are
    known to depend on nothing but their batch and their tensors. For all others, `average` is a
    plain loop with the same results. A trainer seldom needs this class, since the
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
        self._worthwhile = True  # As the previous update suggests.

    @functools.cached_property
    def usable(self) -> bool:
        """Whether steps may be replayed. It is judged at first use, when the network is whole."""
        trainer = self._trainer
        parts = [trainer, *trainer.network.modules()]
        packages = {type(part).__module__.partition(".")[0] for part in parts}
        return (
            self._fast_path is not None
            and packages <= {"sparring", "torch"}
            and not self._fast_path.has_hooks(trainer.network)
            and all(type(signal) is ExtrinsicReward for signal in self._signals.values())
            and trainer.device.type == "cpu"
            and trainer.ranks.count == 1
            and trainer.settings.network_settings.memory is None
        )

    def average(self, step: GradientStep, batches: Iterable[Batch]) -> dict[str, Tensor]:
        """Call `step` on each batch, and average its metrics.

        Args:
            step: Takes one gradient step, and returns its metrics as scalar tensors by tag.
            batches: Batches of transitions, all from one rollout.

        Returns:
            Each metric's mean over the steps that have it, or an empty dict if there was no batch.
        """
        if not self.usable:
            return _plain_average(step, batches)
        tags: list[str] = []

        def stacked_metrics(batch: Batch) -> Tensor:
            metrics = step(batch)
            tags[:] = metrics
            with torch.no_grad():
                return torch.stack(list(metrics.values()))

        recorded: dict[int, RecordedStep] = {}  # By batch size.
        sizes = set()
        results = []
        for batch in batches:
            sizes.add(len(batch))
            if len(batch) in recorded:
                results.append(recorded[len(batch)].run(batch))
                self.replays += 1
            elif self._fast_path and self.usable and self._worthwhile:
                own_batch = Batch(batch.rollout, batch.rows.copy(), batch.device)
                first_step = functools.partial(stacked_metrics, own_batch)
                result, replay = self._fast_path.record(first_step)
                results.append(result.clone())
                if replay is None:
                    self.usable = False
                else:
                    recorded[len(batch)] = RecordedStep(own_batch.rows, result, replay)
            else:
                results.append(stacked_metrics(batch))
        if not results:
            return {}

        self._worthwhile = len(results) >= FEWEST_STEPS * len(sizes)
        means = torch.stack(results).mean(0)
        return dict(zip(tags, means, strict=True))


def _plain_average(step: GradientStep, batches: Iterable[Batch]) -> dict[str, Tensor]:
    # A metric that kept its graph would keep the step's activations until the update ends.
    steps = [{tag: value.detach() for tag, value in step(batch).items()} for batch in batches]
    if not steps or any(metrics.keys() != steps[0].keys() for metrics in steps):
        return averaged(steps)
    # This rounds as the mean of replayed steps does.
    table = torch.stack([torch.stack([metrics[tag] for tag in steps[0]]) for metrics in steps])
    return dict(zip(steps[0], table.mean(0), strict=True))
