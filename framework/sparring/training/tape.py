"""Takes an update's gradient steps, the first in Python and the rest by replaying its kernels."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparring.fastpath.recording import Recording
from sparring.nn.layers import has_hooks
from sparring.training.batch import Batch
from sparring.training.rewards.signals import ExtrinsicReward, RewardSignals
from sparring.training.trainer import Trainer

# A recording costs about three plain steps, and each replay saves about half of one.
FEWEST_STEPS = 8


class Track(NamedTuple):
    rows: np.ndarray  # The calls read their batch from here.
    calls: list[Callable[[], Any]]
    result: Tensor


class Tape:
    """On a small network, most of a gradient step is the overhead of Python and autograd. This skips it.

    A replay runs no Python of the step's, so it serves only the built-in parts, whose steps are known to depend on
    nothing but their batch and their tensors. For all others `average` is a plain loop, with the same results.
    """

    def __init__(self, trainer: Trainer, signals: RewardSignals) -> None:
        parts = [trainer, *trainer.network.modules()]
        self.usable = (
            all(type(part).__module__.partition(".")[0] in ("sparring", "torch") for part in parts)
            and not has_hooks(trainer.network)
            and all(type(signal) is ExtrinsicReward for signal in signals.values())
            and trainer.device.type == "cpu"
            and trainer.ranks.count == 1
            and trainer.settings.network_settings.memory is None
        )
        self.replays = 0
        self._worthwhile = True  # As the previous update suggests.

    def average(
        self, step: Callable[[Batch], Mapping[str, Tensor]], batches: Iterable[Batch]
    ) -> dict[str, Tensor]:
        """Call `step` on each batch of transitions, all from one rollout, and give the means of its metrics."""
        tags: list[str] = []

        def metrics_of(batch: Batch) -> Tensor:
            metrics = step(batch)
            tags[:] = metrics
            with torch.no_grad():
                return torch.stack(list(metrics.values()))

        tracks: dict[int, Track] = {}  # By batch size.
        results = []
        sizes = set()
        for batch in batches:
            sizes.add(len(batch))
            if (track := tracks.get(len(batch))) is not None:
                np.copyto(track.rows, batch.rows)
                with torch.no_grad():
                    for call in track.calls:
                        call()
                results.append(track.result.clone())
                self.replays += 1
            elif self.usable and self._worthwhile:
                rows = batch.rows.copy()
                with Recording() as recording:
                    result = metrics_of(Batch(batch.rollout, rows, batch.device))
                results.append(result.clone())
                self.usable = recording.repeatable
                if recording.repeatable:
                    tracks[len(batch)] = Track(rows, recording.calls(result), result)
            else:
                results.append(metrics_of(batch))
        if not results:
            return {}
        self._worthwhile = len(results) >= FEWEST_STEPS * len(sizes)
        return dict(zip(tags, torch.stack(results).mean(0), strict=True))
