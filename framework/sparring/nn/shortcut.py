"""Acting in NumPy, for the commonest policy: vectors in, dense layers, one discrete choice out.

For a few agents and a small network, torch's overhead for each call is several times the arithmetic.
"""

from collections.abc import Callable
from typing import TypeGuard

import numpy as np
from torch import Tensor, nn

from sparring.nn.distributions import FORBIDDEN_LOGIT
from sparring.nn.encoders import FlatEncoder
from sparring.nn.heads import ValueHeads
from sparring.nn.normalizer import CLIP, Normalizer
from sparring.nn.policy import Policy
from sparring.specs import Actions, Observations

# Multiplications in one layer. Beyond this torch is as quick, and NumPy would start threads of its own.
SMALL_PRODUCT = 2**18
ACTIVATIONS: dict[type, Callable[[np.ndarray], np.ndarray]] = {
    nn.ReLU: lambda rows: np.maximum(rows, 0),
    nn.Tanh: np.tanh,
    nn.SiLU: lambda rows: (half := rows * 0.5) + half * np.tanh(half),  # x sigmoid(x), which cannot overflow.
}


class Shortcut:
    """Does what `policy.act` does, with the same random draws. It views the weights, so make one for each round."""

    memory_size = 0

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        linear = [layer for layer in (*policy.body.dense, policy.head.layer) if isinstance(layer, nn.Linear)]
        self.layers = [(_view(layer.weight).T, _view(layer.bias)) for layer in linear]
        self.most_rows = SMALL_PRODUCT // max(weight.size for weight, _ in self.layers)
        self.activation = ACTIVATIONS[type(policy.body.activation)]
        normalizers = [each.normalizer for each in policy.body.inputs]
        self.moments = [(_view(n.shift), _view(n.factor)) if isinstance(n, Normalizer) else None for n in normalizers]

    @staticmethod
    def suits(policy: object) -> TypeGuard[Policy]:
        if type(policy) is not Policy:
            return False
        body, actions = policy.body, policy.spec.actions
        return (
            (actions.continuous, len(actions.branches), policy.memory_size, body.goal_size) == (0, 1, 0, 0)
            and all(part.kind != "entities" and part.scale == 1 for part in policy.spec.observations)
            and all(type(encoder) is FlatEncoder for encoder in body.encoders)
            and type(body.activation) in ACTIVATIONS
            and type(policy.head) is ValueHeads
            and policy.head.layer.weight.is_cpu
        )

    def act(
        self, obs: Observations, mask: np.ndarray | None, memory: np.ndarray, rng: np.random.Generator
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        count = len(memory)
        if count > self.most_rows:
            return self.policy.act(obs, mask, memory, rng)
        parts = [
            (part if moments is None else ((part - moments[0]) * moments[1]).clip(-CLIP, CLIP)).reshape(count, -1)
            for part, moments in zip(obs, self.moments, strict=True)
        ]
        rows = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        for weight, bias in self.layers[:-1]:
            rows = self.activation(rows @ weight + bias)
        logits = rows @ self.layers[-1][0] + self.layers[-1][1]
        if mask is not None:
            logits = np.where(mask, logits, FORBIDDEN_LOGIT)
        scores = logits if self.policy.deterministic else logits + rng.gumbel(size=logits.shape)
        choice = scores.argmax(1)
        log_prob = logits[np.arange(count), choice] - np.logaddexp.reduce(logits, axis=1)
        return Actions(np.empty((count, 0), np.float32), choice[:, None]), log_prob, memory


def _view(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()
