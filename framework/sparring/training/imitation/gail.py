"""Generative adversarial imitation (Ho and Ermon, 2016), optionally through a bottleneck (Peng et al., 2019)."""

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
from sparring.training.imitation.expert import expert_rollout
from sparring.training.rewards.reward_model import RewardModel
from sparring.training.trainer import TrainerContext

LARGEST_REWARD = -math.log(1e-7)
PENALTY_WEIGHT = 10.0
CODE_SIZE = 128
KL_TARGET = 0.5
BETA_RATE = 5e-4


class Bottleneck(nn.Module):
    """A Gaussian code, whose information costs `beta` a nat."""

    beta: Tensor

    def __init__(self, input_size: int) -> None:
        super().__init__()
        self.mean = linear_layer(input_size, CODE_SIZE, gain=0.1)
        self.log_std = nn.Parameter(torch.zeros(CODE_SIZE))
        self.register_buffer("beta", torch.tensor(0.0))

    def forward(self, hidden: Tensor, rng: np.random.Generator | None) -> tuple[Tensor, Tensor]:
        """The code, drawn if there is an `rng`, and its KL divergence from the standard normal [rows]."""
        code = self.mean(hidden)
        std = self.log_std.exp()
        kl = (0.5 * (code.square() + std.square() - 1) - self.log_std).sum(1)
        if rng is not None:
            code = code + std * torch.from_numpy(rng.standard_normal(code.shape, np.float32)).to(
                code.device
            )
        return code, kl


class GAIL(RewardModel):
    """Pays -ln(1 - D), where D is a discriminator's belief that a step comes from the demonstration."""

    checkpointed = (*RewardModel.checkpointed, "rng")

    def __init__(self, settings: GAILSettings, context: TrainerContext) -> None:
        super().__init__(settings, context)
        self.use_actions = settings.use_actions
        self.rng = np.random.default_rng(derive_seed(context.seed, "gail"))
        self.body = self.make_body(self.action_size + 1 if self.use_actions else 0)
        self.bottleneck = Bottleneck(self.body.output_size) if settings.use_vail else None
        self.head = linear_layer(
            CODE_SIZE if settings.use_vail else self.body.output_size, 1, gain=0.2
        )
        self.adopt(
            body=self.body,
            head=self.head,
            **({"bottleneck": self.bottleneck} if self.bottleneck else {}),
        )
        self.expert = expert_rollout(settings.demo_path, self.spec, context.registry)
        self.observe(self.expert)

    def earned(self, batch: Batch) -> Tensor:
        logit, _ = self._judge(self._inputs(batch))
        return F.softplus(logit).clamp(max=LARGEST_REWARD)

    def loss(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor]]:
        own = self._inputs(batch)
        shown = self._inputs(
            Batch(self.expert, self.rng.choice(self.expert.transitions, len(batch)), self.device)
        )
        logits, kl = self._judge(
            [torch.cat(pair) for pair in zip(own, shown, strict=True)], self.rng
        )
        own_logit, shown_logit = logits.chunk(2)
        confusion = (
            F.softplus(own_logit) + F.softplus(-shown_logit)
        ).mean()  # -ln(1 - D(own)) - ln D(shown)
        penalty = PENALTY_WEIGHT * self._gradient_penalty(own, shown)
        loss = confusion + penalty
        metrics = {
            "Losses/GAIL Loss": confusion,
            "Policy/GAIL Policy Estimate": own_logit.sigmoid().mean(),
            "Policy/GAIL Expert Estimate": shown_logit.sigmoid().mean(),
            "Policy/GAIL Grad Mag Loss": penalty,
        }
        if self.bottleneck is not None and kl is not None:
            # The price of information rises while the code holds more than the target, and falls while it holds less.
            beta = self.bottleneck.beta = (
                self.bottleneck.beta + BETA_RATE * (kl.mean().detach() - KL_TARGET)
            ).relu()
            loss = loss + beta * (kl.mean() - KL_TARGET)
            metrics |= {"Losses/GAIL KL Loss": kl.mean(), "Policy/GAIL Beta": beta}
        return loss, metrics

    def _inputs(self, batch: Batch) -> list[Tensor]:
        """The observations; with `use_actions` they are followed by the action and whether it ended the episode."""
        if not self.use_actions:
            return batch.obs
        return [
            *batch.obs,
            torch.cat([self.actions(batch), batch.take(batch.rollout.terminated)[:, None]], dim=1),
        ]

    def _judge(
        self, inputs: list[Tensor], rng: np.random.Generator | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """The logit of D [rows], and the bottleneck's KL divergence [rows]."""
        hidden = self.body(inputs, extra=inputs[-1] if self.use_actions else None).hidden
        kl = None
        if self.bottleneck is not None:
            hidden, kl = self.bottleneck(hidden, rng)
        return self.head(hidden)[:, 0], kl

    def _gradient_penalty(self, own: list[Tensor], shown: list[Tensor]) -> Tensor:
        """D's mean squared slope, at points between the two kinds of step.

        The slope is drawn to 0, since at 1 the reward would stay uneven even for a perfect copy of the demonstration.
        """
        share = torch.from_numpy(self.rng.random(len(own[0]), np.float32)).to(self.device)
        between = [
            torch.lerp(
                start.float(), end.float(), share.view(-1, *[1] * (start.dim() - 1))
            ).requires_grad_()
            for start, end in zip(own, shown, strict=True)
        ]
        with sdpa_kernel(SDPBackend.MATH):  # The fused attention kernels have no second derivative.
            logit, _ = self._judge(between, self.rng)
        slopes = list(torch.autograd.grad(logit.sigmoid().sum(), between, create_graph=True))
        # Measured in the units that the network sees, not in the env's.
        for prepare in cast(Iterable[ObservationInput], self.body.inputs):
            stretch = prepare.scale * (
                1 if prepare.normalizer is None else prepare.normalizer.factor
            )
            slopes[prepare.index] = slopes[prepare.index] / stretch
        return torch.cat([slope.flatten(1) for slope in slopes], dim=1).square().sum(1).mean()
