"""Scaling observations, and standardising them by their running mean and variance."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from sparring.config.settings.network import EARLIER_EPSILON
from sparring.nn.layers import is_building_graph
from sparring.specs import ObservationSpec

CLIP = 5.0  # In standard deviations.


class Normalizer(nn.Module):
    """Standardises values by all the data seen so far, and clips them. Only `update` changes it.

    Apple's MPS has no float64, so the moments stay on the CPU wherever the module is moved.

    Attributes:
        mean: float64 `[*shape]`.
        variance: float64 `[*shape]`.
        count: How many rows it has seen.
        shift: The mean as float32, so that `forward` and exported graphs need no float64.
        factor: One over the standard deviation, as float32.
    """

    mean: Tensor
    variance: Tensor
    count: Tensor
    shift: Tensor
    factor: Tensor

    def __init__(self, shape: Sequence[int], epsilon: float = EARLIER_EPSILON) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64, device="cpu"))
        self.register_buffer("variance", torch.ones(shape, dtype=torch.float64, device="cpu"))
        self.register_buffer("count", torch.tensor(0, device="cpu"))
        # These two follow from the others, so they are not saved, and are computed after loading.
        self.register_buffer("shift", torch.zeros(shape), persistent=False)
        self.register_buffer("factor", torch.ones(shape), persistent=False)
        self.register_load_state_dict_post_hook(Normalizer._refresh)

    def forward(self, values: Tensor) -> Tensor:
        """Standardise and clip `values`, which are `[rows, *shape]`."""
        return ((values - self.shift) * self.factor).clamp(-CLIP, CLIP)

    def update(self, values: Tensor) -> None:
        """Merge the moments of `values`, which are `[rows, *shape]`, with those so far."""
        values = values.detach().cpu().double()
        self.count += len(values)
        share = len(values) / self.count.double()  # Of the new rows among all.
        gap = values.mean(0) - self.mean

        # The variance of a mixture is the mean of its variances, plus the variance of its means.
        self.variance.lerp_(values.var(0, correction=0), share)
        self.variance.add_(share * (1 - share) * gap**2)
        self.mean += share * gap
        self._refresh()

    def _refresh(self, *_: object) -> None:
        factor = (self.variance + self.epsilon).rsqrt()
        self.shift.copy_(self.mean.to(self.shift.dtype))
        self.factor.copy_(factor.to(self.factor.dtype))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Move or convert only what `forward` reads. `to`, `cuda` and `float` all come here."""
        self.shift = fn(self.shift)
        self.factor = fn(self.factor)
        return self


class ObservationInput(nn.Module):
    """Turns one observation, as it is stored, into floats of a size that suits a network.

    Args:
        spec: The observation.
        index: Its position among the agent's observations.
        normalize: Whether to standardise it after scaling it.
        epsilon: What the normaliser adds to each variance.
    """

    def __init__(
        self, spec: ObservationSpec, index: int, normalize: bool, epsilon: float = EARLIER_EPSILON
    ) -> None:
        super().__init__()
        self.index = index
        self.scale = spec.scale
        self.normalizer = Normalizer(spec.shape, epsilon) if normalize else None

    def forward(self, obs: Sequence[Tensor]) -> Tensor:
        """Pick this observation from all of them, and return it as float32 `[rows, *shape]`."""
        values = self.scaled(obs[self.index])
        return values if self.normalizer is None else self.normalizer(values)

    def scaled(self, values: Tensor) -> Tensor:
        """Convert to float32 and multiply by the observation's `scale`."""
        floats = values.float()
        if self.scale == 1:
            return floats
        # A batch of images is large, so a copy that has just been made is not copied again.
        is_own_copy = values.dtype != torch.float32 and not is_building_graph()
        return floats.mul_(self.scale) if is_own_copy else floats * self.scale


def update_normalizers(network: nn.Module, obs: Sequence[np.ndarray | Tensor]) -> None:
    """Add observations to the running statistics of every normaliser in a network.

    Call this after an update's gradient steps, so that those see the observations as the policy
    saw them when it acted.

    Args:
        network: Any module. Nothing happens unless it holds a `Body` with `normalize: true`.
        obs: One array or tensor `[rows, *shape]` for each observation, as the env gave it.
    """
    for module in network.modules():
        if not isinstance(module, ObservationInput) or module.normalizer is None:
            continue
        rows = obs[module.index]
        if len(rows):
            values = torch.as_tensor(rows, device="cpu")
            module.normalizer.update(module.scaled(values))
