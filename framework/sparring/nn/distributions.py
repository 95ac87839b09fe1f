"""The distribution over actions that may be continuous, discrete or both.

The formulas are written out, because `torch.distributions` takes longer than a small network does.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sparring.fastpath import fed
from sparring.specs import ActionSpec

# Finite, since minus infinity would make the entropy and its gradient NaN.
FORBIDDEN_LOGIT = -1e9
HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def tanh_log_derivative(values: Tensor) -> Tensor:
    """log(1 - tanh(x)^2), in a form that stays finite where tanh saturates."""
    return -2 * (values + F.softplus(-2 * values) - math.log(2))


class ActionDistribution:
    """Independent Gaussians for the continuous actions, and a categorical for each discrete branch.

    An action is a pair of tensors: the continuous part `[rows, continuous]` and the discrete part
    `[rows, branches]`. A part that the behavior lacks has no columns.

    Args:
        spec: The behavior's actions.
        mean: `[rows, continuous]`. The means of the Gaussians.
        log_std: `[rows, continuous]` or `[continuous]`. The logarithms of their standard
            deviations.
        logits: `[rows, choices]`. The logits of all branches, side by side.
        mask: bool `[rows, choices]`, True where a choice is allowed. None allows all.
        squash: Whether continuous actions go through tanh.

    Attributes:
        spec: The behavior's actions.
        mean: The means, before any squashing.
        log_std: The logarithms of the standard deviations.
        squash: Whether continuous actions go through tanh.
        logits: `[rows, choices]`. The logits, with a very low one for each forbidden choice.
        branches: For each branch, the log-probabilities `[rows, size]` of its choices.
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
        self.logits = logits if mask is None else torch.where(mask, logits, FORBIDDEN_LOGIT)
        self.branches = [part.log_softmax(-1) for part in self._split_branches(self.logits)]

    def mode(self) -> tuple[Tensor, Tensor]:
        """Take the mean of each Gaussian, squashed if need be, and the most likely choices.

        Returns:
            The continuous actions `[rows, continuous]` and the discrete ones `[rows, branches]`.
        """
        continuous = self.mean.tanh() if self.squash else self.mean
        return continuous, self._best_choices(self.logits)

    def sample(self, rng: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        """Draw an action for each row.

        Args:
            rng: The source of the noise. With None it is torch's own, as an exported graph needs.

        Returns:
            The continuous actions `[rows, continuous]` and the discrete ones `[rows, branches]`.
        """
        normal = None
        gumbel = None
        if self.spec.continuous:
            normal = torch.randn_like(self.mean) if rng is None else self._normal(rng)
        if self.branches:
            gumbel = self._gumbel(rng)
        return sample_with(self, normal, gumbel)

    def rsample(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Draw the continuous actions alone, so that gradients reach the mean and the deviation.

        Args:
            rng: The source of the noise.

        Returns:
            The actions `[rows, continuous]` and their log-density `[rows]`.
        """
        noise = self._normal(rng)
        drawn = torch.addcmul(self.mean, self.log_std.exp(), noise)
        actions = drawn.tanh() if self.squash else drawn
        return actions, self._log_density(drawn, noise)

    def log_prob(self, continuous: Tensor, discrete: Tensor) -> Tensor:
        """Compute the log-probability of whole actions.

        Args:
            continuous: `[rows, continuous]`, as `sample` gave them: squashed, but not clipped.
            discrete: int64 `[rows, branches]`.

        Returns:
            The sum over all branches and continuous dimensions, as `[rows]`.
        """
        choices = discrete.split(1, dim=1) if len(self.branches) > 1 else [discrete]
        terms = [branch.gather(1, choices[i]).squeeze(1) for i, branch in enumerate(self.branches)]
        if self.spec.continuous:
            if self.squash:
                continuous = continuous.clamp(-1 + 1e-6, 1 - 1e-6).atanh()
            terms.append(self._log_density(continuous))
        return sum(terms[1:], start=terms[0])

    def entropy(self) -> Tensor:
        """Compute the entropy, in nats.

        Returns:
            The sum over the branches, plus the mean over the continuous dimensions before any
                squashing, as `[rows]`.
        """
        terms = [-(branch.exp() * branch).sum(-1) for branch in self.branches]
        if self.spec.continuous:
            per_dimension = self.log_std + 0.5 + HALF_LOG_TWO_PI
            terms.append(per_dimension.expand_as(self.mean).mean(-1))
        return sum(terms[1:], start=terms[0])

    def kl(self, other: "ActionDistribution") -> Tensor:
        """Compute the Kullback-Leibler divergence `KL(self || other)`, in nats.

        Args:
            other: A distribution for the same rows, under the same mask.

        Returns:
            The sum over all branches and continuous dimensions, as `[rows]`.
        """
        pairs = zip(self.branches, other.branches, strict=True)
        terms = [(ours.exp() * (ours - theirs)).sum(-1) for ours, theirs in pairs]
        if self.spec.continuous:
            log_std_ratio = self.log_std - other.log_std
            distance = (self.mean - other.mean) * (-other.log_std).exp()
            variance_ratio = (2 * log_std_ratio).exp()
            per_dimension = 0.5 * (variance_ratio + distance**2 - 1) - log_std_ratio
            terms.append(per_dimension.sum(-1))
        return sum(terms[1:], start=terms[0])

    def _gumbel(self, rng: np.random.Generator | None) -> Tensor:
        """Gumbel noise in the shape of the logits."""
        if rng is None:
            uniform = torch.rand_like(self.logits).clamp(1e-10, 1 - 1e-7)
            return -(-uniform.log()).log()
        shape = tuple(self.logits.shape)
        noise = fed(lambda: rng.gumbel(size=shape).astype(np.float32))
        return torch.from_numpy(noise).to(self.logits.device)

    def _log_density(self, drawn: Tensor, noise: Tensor | None = None) -> Tensor:
        """The log-density `[rows]` of the actions, given what was `drawn` before any squashing."""
        if noise is None:
            noise = (drawn - self.mean) * (-self.log_std).exp()
        density = -0.5 * noise**2 - HALF_LOG_TWO_PI - self.log_std
        if self.squash:
            density = density - tanh_log_derivative(drawn)
        return density.sum(-1)

    def _split_branches(self, choices: Tensor) -> list[Tensor]:
        """Split `[rows, choices]` into `[rows, size]` for each branch."""
        sizes = self.spec.branches
        if len(sizes) > 1:
            return list(choices.split(list(sizes), dim=-1))
        return [choices] if sizes else []

    def _best_choices(self, scores: Tensor) -> Tensor:
        """The choices `[rows, branches]` with the highest of the `scores` `[rows, choices]`."""
        best = [part.argmax(-1, keepdim=True) for part in self._split_branches(scores)]
        if not best:
            return scores.long()  # Empty: [rows, 0].
        return best[0] if len(best) == 1 else torch.cat(best, dim=-1)

    def _normal(self, rng: np.random.Generator) -> Tensor:
        """Standard normal noise in the shape of the mean.

        It comes from NumPy, whose generators give the same numbers on every device and are saved as
        plain data. `fed` has a replayed gradient step draw it afresh.
        """
        shape = tuple(self.mean.shape)
        noise = fed(lambda: rng.standard_normal(shape, np.float32))
        return torch.from_numpy(noise).to(self.mean.device)


def draw_noise(spec: ActionSpec, rows: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The normal and the Gumbel noise that `sample` would draw, for `sample_with`."""
    normal = rng.standard_normal((rows, spec.continuous), np.float32)
    gumbel = rng.gumbel(size=(rows, spec.choices)).astype(np.float32)
    return [normal, gumbel]


def sample_with(
    distribution: ActionDistribution, normal: Tensor | None, gumbel: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The actions that this noise picks. A part that the behavior lacks needs none."""
    continuous = distribution.mean
    if normal is not None:
        continuous = continuous + distribution.log_std.exp() * normal
    if distribution.squash:
        continuous = continuous.tanh()
    # The best choice after Gumbel noise is a draw from the softmax.
    scores = distribution.logits if gumbel is None else distribution.logits + gumbel
    return continuous, distribution._best_choices(scores)
