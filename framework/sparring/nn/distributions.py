"""The distribution over hybrid actions. Written out, since torch.distributions costs more than a small network."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sparring.fastpath.recording import fed
from sparring.specs import ActionSpec

# Finite, since minus infinity would make the entropy and its gradient NaN.
FORBIDDEN_LOGIT = -1e9
HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def tanh_log_derivative(values: Tensor) -> Tensor:
    """log(1 - tanh(x)^2), in a form that stays finite where tanh saturates."""
    return -2 * (values + F.softplus(-2 * values) - math.log(2))


class ActionDistribution:
    """Independent Gaussians, through tanh if `squash`, beside one masked categorical for each branch.

    Actions are pairs: continuous [rows, spec.continuous] and discrete [rows, branches].
    """

    def __init__(
        self,
        spec: ActionSpec,
        mean: Tensor,
        log_std: Tensor,
        logits: Tensor,
        mask: Tensor | None,
        squash: bool = False,
    ) -> None:
        self.spec = spec
        self.mean = mean
        self.log_std = log_std
        self.squash = squash
        self.logits = (
            logits if mask is None else torch.where(mask, logits, FORBIDDEN_LOGIT)
        )  # [rows, choices]
        self.branches = [
            part.log_softmax(-1) for part in self._by_branch(self.logits)
        ]  # Log-probabilities.

    def mode(self) -> tuple[Tensor, Tensor]:
        return self.mean.tanh() if self.squash else self.mean, self._best(self.logits)

    def sample(self, rng: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        """Without `rng` the noise is torch's own, as an exported graph needs."""
        continuous = self._draw(rng) if self.spec.continuous else self.mean
        logits = self.logits
        if self.branches:  # The best choice under Gumbel noise is a draw from the softmax.
            if rng is None:
                logits = logits - (-torch.rand_like(logits).clamp(1e-10, 1 - 1e-7).log()).log()
            else:
                logits = logits + torch.from_numpy(
                    rng.gumbel(size=logits.shape).astype(np.float32)
                ).to(logits.device)
        return continuous.tanh() if self.squash else continuous, self._best(logits)

    def rsample(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The continuous part alone and its log-density [rows], both with gradients."""
        noise = self._normal(rng)
        drawn = torch.addcmul(self.mean, self.log_std.exp(), noise)
        return drawn.tanh() if self.squash else drawn, self._log_density(drawn, noise)

    def log_prob(self, continuous: Tensor, discrete: Tensor) -> Tensor:
        """[rows], of the whole action."""
        picks = discrete.split(1, dim=1) if len(self.branches) > 1 else [discrete]
        terms = [branch.gather(1, picks[i]).squeeze(1) for i, branch in enumerate(self.branches)]
        if self.spec.continuous:
            terms.append(
                self._log_density(
                    continuous.clamp(-1 + 1e-6, 1 - 1e-6).atanh() if self.squash else continuous
                )
            )
        return sum(terms[1:], terms[0])

    def entropy(self) -> Tensor:
        """[rows]: the sum over branches, plus the mean over continuous dimensions before any squashing."""
        terms = [-(branch.exp() * branch).sum(-1) for branch in self.branches]
        if self.spec.continuous:
            terms.append((self.log_std + 0.5 + HALF_LOG_TWO_PI).expand_as(self.mean).mean(-1))
        return sum(terms[1:], terms[0])

    def kl(self, other: "ActionDistribution") -> Tensor:
        """[rows]: KL(self || other), under the same mask."""
        terms = [
            (own.exp() * (own - its)).sum(-1)
            for own, its in zip(self.branches, other.branches, strict=True)
        ]
        if self.spec.continuous:
            log_ratio = self.log_std - other.log_std
            distance = (self.mean - other.mean) * (-other.log_std).exp()
            terms.append((0.5 * ((2 * log_ratio).exp() + distance**2 - 1) - log_ratio).sum(-1))
        return sum(terms[1:], terms[0])

    def _draw(self, rng: np.random.Generator | None) -> Tensor:
        noise = torch.randn_like(self.mean) if rng is None else self._normal(rng)
        return self.mean + self.log_std.exp() * noise

    def _log_density(self, drawn: Tensor, noise: Tensor | None = None) -> Tensor:
        if noise is None:
            noise = (drawn - self.mean) * (-self.log_std).exp()
        density = -0.5 * noise**2 - HALF_LOG_TWO_PI - self.log_std
        return (density - tanh_log_derivative(drawn) if self.squash else density).sum(-1)

    def _by_branch(self, choices: Tensor) -> list[Tensor]:
        sizes = self.spec.branches
        return (
            list(choices.split(list(sizes), dim=-1)) if len(sizes) > 1 else [choices] * len(sizes)
        )

    def _best(self, scores: Tensor) -> Tensor:
        picks = [part.argmax(-1, keepdim=True) for part in self._by_branch(scores)]
        return picks[0] if len(picks) == 1 else torch.cat(picks, dim=-1) if picks else scores.long()

    def _normal(self, rng: np.random.Generator) -> Tensor:
        """From NumPy, whose generators give the same numbers on every device and are saved as plain data."""
        shape = tuple(self.mean.shape)
        return torch.from_numpy(fed(lambda: rng.standard_normal(shape, np.float32))).to(
            self.mean.device
        )
