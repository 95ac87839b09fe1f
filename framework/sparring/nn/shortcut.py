"""Acting in NumPy, for the commonest policy: dense layers, and one choice or continuous actions.

For a few agents and a small network, torch's overhead for each call is several times the
arithmetic. `Policy.act` is the plain code that this stands in for.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeGuard

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sparring.fastpath import FastPath
from sparring.nn.distributions import FORBIDDEN_LOGIT, HALF_LOG_TWO_PI
from sparring.nn.encoders import FlatEncoder
from sparring.nn.heads import ValueHeads
from sparring.nn.normalizer import CLIP, Normalizer
from sparring.nn.policy import CLIPPED_SCALE, LOG_STD_RANGE, Policy
from sparring.specs import Actions, Actor, NativeActor, Observations

# Multiplications in one layer. Past this NumPy would start threads, so torch takes the product.
SMALL_PRODUCT = 2**18
# Activations in one layer. Past this torch's fused kernels win.
MOST_ACTIVATIONS = 2**16
TORCH_SILU_FROM = 2**12  # For SiLU, which takes NumPy four passes, they win sooner.


def _silu(rows: np.ndarray) -> np.ndarray:
    """x sigmoid(x), in a form that cannot overflow."""
    if rows.size >= TORCH_SILU_FROM:
        return F.silu(torch.from_numpy(rows), inplace=True).numpy()
    half = rows * 0.5
    return half + half * np.tanh(half)


ACTIVATIONS: dict[type, Callable[[np.ndarray], np.ndarray]] = {
    nn.ReLU: lambda rows: np.maximum(rows, 0, out=rows),
    nn.Tanh: np.tanh,
    nn.SiLU: _silu,
}


def is_dense_policy(actor: object) -> TypeGuard[Policy]:
    """Whether `actor` is a built-in policy on the CPU that has only parts known to `Shortcut`."""
    if type(actor) is not Policy:
        return False
    body = actor.body
    action_parts = bool(actor.spec.actions.continuous) + len(actor.spec.actions.branches)
    return (
        action_parts == 1
        and actor.memory_size == 0
        and body.goal_size == 0
        and all(part.kind != "entities" and part.scale == 1 for part in actor.spec.observations)
        and all(type(encoder) is FlatEncoder for encoder in body.encoders)
        and type(body.activation) in ACTIVATIONS
        and type(actor.head) is ValueHeads
        and actor.head.layer.weight.is_cpu
    )


def quickest_form(actor: Actor | NativeActor, fast_path: FastPath | None) -> Actor | NativeActor:
    """A `Shortcut` for `actor` where one would act alike, and otherwise the actor itself."""
    if fast_path and is_dense_policy(actor) and not fast_path.has_hooks(actor):
        return Shortcut(actor)
    return actor


class Scaling(NamedTuple):
    shift: np.ndarray
    factor: np.ndarray


class LayerNorm(NamedTuple):
    gain: np.ndarray
    bias: np.ndarray
    epsilon: float

    def apply(self, rows: np.ndarray) -> np.ndarray:
        # `mean` has several times the overhead of `sum`.
        width = len(self.gain)
        centred = rows - rows.sum(1, keepdims=True) / width
        variance = np.square(centred).sum(1, keepdims=True) / width
        return centred / np.sqrt(variance + self.epsilon) * self.gain + self.bias


class Shortcut:
    """Does what `policy.act` does, with the same random draws.

    Some of what it holds is computed from the weights, so make a new one after each update.
    """

    memory_size = 0

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        modules = (*policy.body.dense, policy.head.layer)
        linear = [module for module in modules if isinstance(module, nn.Linear)]
        self.layers = [(_view(layer.weight).T, _view(layer.bias)) for layer in linear]
        # Either every dense layer has one, or none has.
        norms = [module for module in modules if isinstance(module, nn.LayerNorm)]
        self.norms = [LayerNorm(_view(norm.weight), _view(norm.bias), norm.eps) for norm in norms]
        self.activation = ACTIVATIONS[type(policy.body.activation)]
        self.scalings = [_scaling(each.normalizer) for each in policy.body.inputs]

        widest = max(len(bias) for _, bias in self.layers)
        self.most_rows = MOST_ACTIVATIONS // widest

        self.log_std = None  # Without one, the head gives a deviation for each row.
        if policy.log_std is not None:
            self.log_std = _view(policy.log_std) + math.log(CLIPPED_SCALE)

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

        rows = self._inputs(obs, count)
        for index, (weight, bias) in enumerate(self.layers[:-1]):
            rows = _dense(rows, weight, bias)
            if self.norms:
                rows = self.norms[index].apply(rows)
            rows = self.activation(rows)
        outputs = _dense(rows, *self.layers[-1])

        if self.policy.spec.actions.continuous:
            continuous, log_prob = self._draw_continuous(outputs, rng)
            return Actions(continuous, np.empty((count, 0), np.int64)), log_prob, memory
        choice, log_prob = self._draw_choice(outputs, mask, rng)
        return Actions(np.empty((count, 0), np.float32), choice[:, None]), log_prob, memory

    def _inputs(self, obs: Observations, count: int) -> np.ndarray:
        """The observations, normalised and side by side: [count, features]."""
        parts = []
        for part, scaling in zip(obs, self.scalings, strict=True):
            if scaling is not None:
                part = ((part - scaling.shift) * scaling.factor).clip(-CLIP, CLIP)
            parts.append(part.reshape(count, -1))
        rows = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return rows.astype(np.float32, copy=False)

    def _draw_choice(
        self, logits: np.ndarray, mask: np.ndarray | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        if mask is not None:
            logits = np.where(mask, logits, FORBIDDEN_LOGIT)
        # The largest logit after Gumbel noise is a draw from the softmax.
        scores = logits if self.policy.deterministic else logits + rng.gumbel(size=logits.shape)
        choice = scores.argmax(1)
        chosen_logit = logits[np.arange(len(logits)), choice]
        return choice, chosen_logit - np.logaddexp.reduce(logits, axis=1)

    def _draw_continuous(
        self, outputs: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.log_std is None:
            size = outputs.shape[1] // 2
            mean = outputs[:, :size]
            log_std = outputs[:, size:].clip(*LOG_STD_RANGE)
        else:
            mean = outputs * CLIPPED_SCALE
            log_std = self.log_std

        if self.policy.deterministic:
            noise = np.zeros_like(mean)
        else:
            noise = rng.standard_normal(mean.shape, np.float32)
        drawn = mean + np.exp(log_std) * noise
        log_density = -0.5 * noise**2 - HALF_LOG_TWO_PI - log_std

        if self.policy.squash:
            log_slope_of_tanh = 2 * (math.log(2) - np.logaddexp(drawn, -drawn))
            log_density = log_density - log_slope_of_tanh
            drawn = np.tanh(drawn)
        return drawn, log_density.sum(1)


def _scaling(normalizer: object) -> Scaling | None:
    if not isinstance(normalizer, Normalizer):
        return None
    return Scaling(_view(normalizer.shift), _view(normalizer.factor))


def _dense(rows: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    if len(rows) * weight.size <= SMALL_PRODUCT:
        outputs = rows @ weight
    else:
        outputs = torch.mm(torch.from_numpy(rows), torch.from_numpy(weight)).numpy()
    outputs += bias
    return outputs


def _view(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()
