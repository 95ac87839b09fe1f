"""The network that acts."""

import copy
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from sparring.config import NetworkSettings
from sparring.nn.body import Body, Features
from sparring.nn.distributions import ActionDistribution
from sparring.nn.heads import HeadShape
from sparring.specs import Actions, BehaviorSpec, Observations

# Without squashing, three units of the network's output span the env's range, as in ML-Agents.
CLIPPED_SCALE = 1 / 3
LOG_STD_RANGE = (-20, 2)


class Policy(nn.Module):
    """A body and an action head. It keeps nothing about any agent.

    Continuous actions are Gaussian with one learned deviation for all states, and are clipped on their way to the env.
    With `squash` they go through tanh instead, and the deviation depends on the state.
    """

    _nothing: Tensor

    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, squash: bool = False) -> None:
        super().__init__()
        self.spec = spec
        self.squash = squash
        self.deterministic = settings.deterministic
        self.body = Body(spec.observations, settings)
        self.memory_size = self.body.memory_size
        continuous = spec.actions.continuous
        outputs = spec.actions.choices + continuous * (2 if squash else 1)
        shape = HeadShape(
            ["policy"], self.body.output_size, outputs, self.body.goal_size, gain=0.01
        )
        self.head = settings.policy_head.build(shape)
        self.log_std = nn.Parameter(torch.zeros(continuous)) if continuous and not squash else None
        self.register_buffer(
            "_nothing", torch.zeros(0), persistent=False
        )  # Tells the device faster than a weight.

    def forward(
        self, obs: Sequence[Tensor], mask: Tensor | None = None, memory: Tensor | None = None
    ) -> tuple[ActionDistribution, Features]:
        features = self.body(obs, memory)
        outputs = self.head(features.hidden, features.goal)["policy"]
        if outputs.dim() == 1:
            outputs = outputs.unsqueeze(1)
        actions = self.spec.actions
        if not actions.continuous:
            mean = log_std = outputs.new_empty((outputs.shape[0], 0))
            return ActionDistribution(actions, mean, log_std, outputs, mask), features
        logits = outputs[:, : actions.choices]
        rest = outputs[:, actions.choices :] if actions.choices else outputs
        if self.log_std is None:
            mean, log_std = rest.split([actions.continuous] * 2, dim=1)
            log_std = log_std.clamp(*LOG_STD_RANGE)
        else:
            mean = rest * CLIPPED_SCALE
            log_std = self.log_std + math.log(CLIPPED_SCALE)
        return ActionDistribution(actions, mean, log_std, logits, mask, self.squash), features

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        """Return the actions, their log-probabilities and the next memory."""
        with torch.inference_mode():
            distribution, memory = self._read(obs, mask, memory)
            continuous, discrete = (
                distribution.mode() if self.deterministic else distribution.sample(rng)
            )
            log_prob = distribution.log_prob(continuous, discrete)
        return Actions(_array(continuous), _array(discrete)), _array(log_prob), memory

    def probabilities(
        self, obs: Observations, mask: np.ndarray | None, memory: np.ndarray | None = None
    ) -> np.ndarray:
        """[agents, choices]: each branch's probabilities, side by side. Memory defaults to an episode's start."""
        if memory is None:
            memory = np.zeros((len(obs[0]), self.memory_size), np.float32)
        with torch.inference_mode():
            distribution, _ = self._read(obs, mask, memory)
            return _array(torch.cat(distribution.branches, dim=-1).exp())

    def frozen(self) -> Self:
        """A copy that shares no memory with this policy and never learns."""
        return copy.deepcopy(self).requires_grad_(False).eval()

    def greedy(self) -> Self:
        """A frozen copy that always takes its likeliest action."""
        twin = self.frozen()
        twin.deterministic = True
        return twin

    def _read(
        self, obs: Observations, mask: np.ndarray | None, memory: np.ndarray
    ) -> tuple[ActionDistribution, np.ndarray]:
        device = self._nothing.device
        distribution, features = self(
            [torch.from_numpy(part).to(device) for part in obs],
            None if mask is None else torch.from_numpy(mask).to(device),
            torch.from_numpy(memory).to(device) if self.memory_size else None,
        )
        return distribution, memory if features.memory is None else _array(features.memory)


def _array(tensor: Tensor) -> np.ndarray:
    return (
        tensor.numpy() if tensor.is_cpu else tensor.cpu().numpy()
    )  # Acting is mostly the overhead of such calls.
