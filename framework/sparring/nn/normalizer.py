"""Running standardisation of observations."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sparring.specs import ObservationSpec

CLIP = 5.0  # Deviations.


class Normalizer(nn.Module):
    """Standardises by all data seen so far, and clips. Only `update` changes it."""

    mean: Tensor
    variance: Tensor
    count: Tensor
    shift: Tensor
    factor: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(shape, dtype=torch.float64))
        self.register_buffer("count", torch.tensor(0))
        # Single-precision forms of the above, so that `forward` and exported graphs need no float64.
        self.register_buffer("shift", torch.zeros(shape), persistent=False)
        self.register_buffer("factor", torch.ones(shape), persistent=False)
        self.register_load_state_dict_post_hook(Normalizer._refresh)

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.shift) * self.factor).clamp(-CLIP, CLIP)

    def update(self, values: Tensor) -> None:
        """Merge the moments of `values` [rows, *shape] with those so far."""
        values = values.detach().double()
        self.count += len(values)
        share = len(values) / self.count.double()
        gap = values.mean(0) - self.mean
        self.variance.lerp_(values.var(0, correction=0), share).add_(share * (1 - share) * gap**2)
        self.mean += share * gap
        self._refresh()

    def _refresh(self, *_: object) -> None:
        self.shift.copy_(self.mean)
        self.factor.copy_((self.variance + 1e-8).rsqrt())


class ObservationInput(nn.Module):
    """Makes one observation, as it is stored, into floats of a size that suits a network."""

    def __init__(self, spec: ObservationSpec, index: int, normalize: bool) -> None:
        super().__init__()
        self.index = index
        self.scale = spec.scale
        self.normalizer = Normalizer(spec.shape) if normalize else None

    def forward(self, obs: Sequence[Tensor]) -> Tensor:
        values = self.scaled(obs[self.index])
        return values if self.normalizer is None else self.normalizer(values)

    def scaled(self, values: Tensor) -> Tensor:
        return values.float() if self.scale == 1 else values.float() * self.scale


def update_normalizers(network: nn.Module, obs: Sequence[np.ndarray | Tensor]) -> None:
    """Show `obs` to every normaliser in `network`.

    Call it after the gradient steps, so that they see the observations as the policy saw them when it acted.
    """
    for module in network.modules():
        if (
            isinstance(module, ObservationInput)
            and module.normalizer is not None
            and len(obs[module.index])
        ):
            values = torch.as_tensor(obs[module.index], device=module.normalizer.mean.device)
            module.normalizer.update(module.scaled(values))
