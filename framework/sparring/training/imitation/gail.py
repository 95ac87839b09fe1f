"""Generative adversarial imitation learning, GAIL (Ho and Ermon, 2016).

With `use_vail`, the discriminator has a variational bottleneck (Peng et al., 2019).
"""

import math
from collections.abc import Iterable, Mapping
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from sparring.builtin.signals import GAILSettings
from sparring.nn import linear_layer
from sparring.nn.normalizer import ObservationInput
from sparring.seeds import derive_seed
from sparring.training.batch import Batch
from sparring.training.context import TrainerContext
from sparring.training.imitation.expert import expert_rollout
from sparring.training.rewards.reward_model import RewardModel

LARGEST_REWARD = -math.log(1e-7)
PENALTY_WEIGHT = 10.0  # Of the gradient penalty.
CODE_SIZE = 128
KL_TARGET = 0.5  # How many nats the code should hold.
BETA_RATE = 5e-4


class Bottleneck(nn.Module):
    """Encodes features as a Gaussian code. Each nat of information in it adds `beta` to a loss."""

    beta: Tensor

    def __init__(self, input_size: int) -> None:
        super().__init__()
        self.mean = linear_layer(input_size, CODE_SIZE, gain=0.1)
        self.log_std = nn.Parameter(torch.zeros(CODE_SIZE))
        self.register_buffer("beta", torch.tensor(0.0))

    def forward(self, hidden: Tensor, rng: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        """The code `[rows, CODE_SIZE]`, and its KL divergence `[rows]` from the standard normal.

        The code is drawn if there is an `rng`, and is the mean otherwise.
        """
        mean = self.mean(hidden)
        std = self.log_std.exp()
        kl = (0.5 * (mean.square() + std.square() - 1) - self.log_std).sum(1)
        if rng is None:
            return mean, kl
        noise = torch.from_numpy(rng.standard_normal(mean.shape, np.float32)).to(mean.device)
        return mean + std * noise, kl

    def adjust_beta(self, kl: Tensor) -> Tensor:
        """Raise `beta` while the code holds more than the target, and lower it otherwise."""
        excess = kl.mean().detach() - KL_TARGET
        self.beta = (self.beta + BETA_RATE * excess).relu()
        return self.beta


class GAIL(RewardModel):
    """Pays `-ln(1 - D)`, where D is a discriminator's belief that a step is the expert's."""

    checkpointed = (*RewardModel.checkpointed, "rng")

    def __init__(self, settings: GAILSettings, context: TrainerContext) -> None:
        super().__init__(settings, context)
        self.use_actions = settings.use_actions
        self.rng = np.random.default_rng(derive_seed(context.seed, "gail"))

        extra_size = self.action_size + 1 if self.use_actions else 0
        self.body = self.make_body(extra_size)
        self.bottleneck = Bottleneck(self.body.output_size) if settings.use_vail else None
        head_inputs = CODE_SIZE if settings.use_vail else self.body.output_size
        self.head = linear_layer(head_inputs, 1, gain=0.2)
        if self.bottleneck is None:
            self.set_network(body=self.body, head=self.head)
        else:
            self.set_network(body=self.body, head=self.head, bottleneck=self.bottleneck)

        self.expert = expert_rollout(settings.demo_path, self.spec, context.registry)
        self.observe(self.expert)

    def transition_rewards(self, batch: Batch) -> Tensor:
        """`-ln(1 - D)`, which is the softplus of D's logit, as `[rows]`."""
        logit, _ = self._discriminate(self._inputs(batch))
        return F.softplus(logit).clamp(max=LARGEST_REWARD)

    def loss(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        """The discriminator's loss on `batch` and on as many of the expert's steps."""
        policy_inputs = self._inputs(batch)
        expert_rows = self.rng.choice(self.expert.transitions, len(batch))
        expert_inputs = self._inputs(Batch(self.expert, expert_rows, self.device))
        both = [torch.cat(pair) for pair in zip(policy_inputs, expert_inputs, strict=True)]
        logits, kl = self._discriminate(both, self.rng)
        policy_logit, expert_logit = logits.chunk(2)

        # -ln(1 - D(the policy's step)) - ln D(the expert's step)
        cross_entropy = (F.softplus(policy_logit) + F.softplus(-expert_logit)).mean()
        penalty = PENALTY_WEIGHT * self._gradient_penalty(policy_inputs, expert_inputs)
        loss = cross_entropy + penalty
        metrics = {
            "Losses/GAIL Loss": cross_entropy,
            "Policy/GAIL Policy Estimate": policy_logit.sigmoid().mean(),
            "Policy/GAIL Expert Estimate": expert_logit.sigmoid().mean(),
            "Policy/GAIL Grad Mag Loss": penalty,
        }

        if self.bottleneck is not None and kl is not None:
            beta = self.bottleneck.adjust_beta(kl)
            loss = loss + beta * (kl.mean() - KL_TARGET)
            metrics["Losses/GAIL KL Loss"] = kl.mean()
            metrics["Policy/GAIL Beta"] = beta
        return loss, metrics

    def _inputs(self, batch: Batch) -> list[Tensor]:
        """The observations, and with `use_actions` also the action and whether it terminated."""
        obs = batch.obs
        if not self.use_actions:
            return obs
        actions = self.encoded_actions(batch)
        terminated = batch.take(batch.rollout.terminated)[:, None]
        return [*obs, torch.cat([actions, terminated], dim=1)]

    def _discriminate(
        self, inputs: list[Tensor], rng: np.random.Generator | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The logit of D `[rows]`, and the KL divergence `[rows]` if there is a bottleneck."""
        extra = inputs[-1] if self.use_actions else None
        hidden = self.body(inputs, extra=extra).hidden
        kl = None
        if self.bottleneck is not None:
            hidden, kl = self.bottleneck(hidden, rng)
        return self.head(hidden)[:, 0], kl

    def _gradient_penalty(self, policy_inputs: list[Tensor], expert_inputs: list[Tensor]) -> Tensor:
        """D's mean squared slope, at random points between the policy's steps and the expert's.

        The penalty draws the slope to 0. At a slope of 1, the reward would stay uneven even for a
        perfect copy of the demonstration.
        """
        rows = len(policy_inputs[0])
        fractions = torch.from_numpy(self.rng.random(rows, np.float32)).to(self.device)
        points = []
        for start, end in zip(policy_inputs, expert_inputs, strict=True):
            one_per_row = (-1,) + (1,) * (start.dim() - 1)
            point = torch.lerp(start.float(), end.float(), fractions.view(one_per_row))
            points.append(point.requires_grad_())

        # The fused attention kernels have no second derivative.
        with sdpa_kernel(SDPBackend.MATH):
            logit, _ = self._discriminate(points, self.rng)
        slopes = list(torch.autograd.grad(logit.sigmoid().sum(), points, create_graph=True))

        # Slopes are measured in the units that the network sees, not in those of the env.
        for observation in cast(Iterable[ObservationInput], self.body.inputs):
            normalizer = observation.normalizer
            factor = 1 if normalizer is None else normalizer.factor
            slopes[observation.index] = slopes[observation.index] / (observation.scale * factor)

        flat_slopes = torch.cat([slope.flatten(1) for slope in slopes], dim=1)
        return flat_slopes.square().sum(1).mean()
