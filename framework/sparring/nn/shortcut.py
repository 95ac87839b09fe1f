"""Acting in NumPy, for the commonest policy: vectors in, dense layers, and either one choice or continuous actions out.

For a few agents and a small network, torch's overhead for each call is several times the arithmetic.
"""

import math
from collections.abc import Callable
from typing import TypeGuard

import numpy as np
import torch
from torch import Tensor, nn

from sparring.nn.distributions import FORBIDDEN_LOGIT, HALF_LOG_TWO_PI
from sparring.nn.encoders import FlatEncoder
from sparring.nn.heads import ValueHeads
from sparring.nn.layers import has_hooks
from sparring.nn.normalizer import CLIP, Normalizer
from sparring.nn.policy import CLIPPED_SCALE, LOG_STD_RANGE, Policy
from sparring.specs import Actions, Observations

# Multiplications in one layer. Beyond this NumPy would start threads of its own, so torch computes the product.
SMALL_PRODUCT = 2**18
# Activations in one layer. Beyond this torch's fused kernels win.
MOST_ACTIVATIONS = 2**16
ACTIVATIONS: dict[type, Callable[[np.ndarray], np.ndarray]] = {
    nn.ReLU: lambda rows: np.maximum(rows, 0, out=rows),
    nn.Tanh: np.tanh,
    nn.SiLU: lambda rows: (
        (half := rows * 0.5) + half * np.tanh(half)
    ),  # x sigmoid(x), which cannot overflow.
}


class Shortcut:
    """Does what `policy.act` does, with the same random draws. It views the weights, so make one for each round."""

    memory_size = 0

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        linear = [
            layer
            for layer in (*policy.body.dense, policy.head.layer)
            if isinstance(layer, nn.Linear)
        ]
        self.layers = [(_view(layer.weight).T, _view(layer.bias)) for layer in linear]
        self.most_rows = MOST_ACTIVATIONS // max(len(bias) for _, bias in self.layers)
        self.activation = ACTIVATIONS[type(policy.body.activation)]
        normalizers = [each.normalizer for each in policy.body.inputs]
        self.moments = [
            (_view(n.shift), _view(n.factor)) if isinstance(n, Normalizer) else None
            for n in normalizers
        ]
        self.log_std = (
            None if policy.log_std is None else _view(policy.log_std) + math.log(CLIPPED_SCALE)
        )

    @staticmethod
    def suits(policy: object) -> TypeGuard[Policy]:
        if type(policy) is not Policy:
            return False
        body = policy.body
        actions = policy.spec.actions
        return (
            (bool(actions.continuous) + len(actions.branches), policy.memory_size, body.goal_size)
            == (1, 0, 0)
            and all(
                part.kind != "entities" and part.scale == 1 for part in policy.spec.observations
            )
            and all(type(encoder) is FlatEncoder for encoder in body.encoders)
            and type(body.activation) in ACTIVATIONS
            and type(policy.head) is ValueHeads
            and policy.head.layer.weight.is_cpu
            and not has_hooks(policy)
        )

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        count = len(memory)
        if count > self.most_rows:
            return self.policy.act(obs, mask, memory, rng)
        parts = [
            (
                part if moments is None else ((part - moments[0]) * moments[1]).clip(-CLIP, CLIP)
            ).reshape(count, -1)
            for part, moments in zip(obs, self.moments, strict=True)
        ]
        rows = (parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)).astype(
            np.float32, copy=False
        )
        for weight, bias in self.layers[:-1]:
            rows = self.activation(_dense(rows, weight, bias))
        outputs = _dense(rows, *self.layers[-1])
        if self.policy.spec.actions.continuous:
            continuous, log_prob = self._draw(outputs, rng)
            return Actions(continuous, np.empty((count, 0), np.int64)), log_prob, memory
        logits = outputs if mask is None else np.where(mask, outputs, FORBIDDEN_LOGIT)
        choice = (
            logits if self.policy.deterministic else logits + rng.gumbel(size=logits.shape)
        ).argmax(1)
        log_prob = logits[np.arange(count), choice] - np.logaddexp.reduce(logits, axis=1)
        return Actions(np.empty((count, 0), np.float32), choice[:, None]), log_prob, memory

    def _draw(self, outputs: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if self.log_std is None:
            size = outputs.shape[1] // 2
            mean = outputs[:, :size]
            log_std = outputs[:, size:].clip(*LOG_STD_RANGE)
        else:
            mean = outputs * CLIPPED_SCALE
            log_std = self.log_std
        noise = (
            np.zeros_like(mean)
            if self.policy.deterministic
            else rng.standard_normal(mean.shape, np.float32)
        )
        drawn = mean + np.exp(log_std) * noise
        density = -0.5 * noise**2 - HALF_LOG_TWO_PI - log_std
        if self.policy.squash:
            drawn, density = (
                np.tanh(drawn),
                density - 2 * (math.log(2) - np.logaddexp(drawn, -drawn)),
            )
        return drawn, density.sum(1)


def _dense(rows: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    if len(rows) * weight.size <= SMALL_PRODUCT:
        outputs = rows @ weight
    else:
        outputs = torch.mm(torch.from_numpy(rows), torch.from_numpy(weight)).numpy()
    outputs += bias
    return outputs


def _view(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()
