"""The network that acts."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from sparring.config import NetworkSettings
from sparring.errors import InputError
from sparring.nn.acting_tape import present_tape
from sparring.nn.body import Body, Features
from sparring.nn.distributions import ActionDistribution, draw_noise, sample_with
from sparring.nn.heads import HeadShape
from sparring.nn.transfers import download, upload
from sparring.specs import Actions, BehaviorSpec, Observations

# Without squashing, an output of 3 reaches the edge of the env's range, as in ML-Agents.
CLIPPED_SCALE = 1 / 3
LOG_STD_RANGE = (-20, 2)
_HEAD_GAIN = 0.01  # Small, so that a new policy is near uniform.


class Policy(nn.Module):
    """A body and an action head. It keeps nothing about any agent: memory goes in and comes out.

    By default, continuous actions are Gaussian with a learned standard deviation that is the same
    in all states, and they are clipped on their way to the env.

    Args:
        spec: What the agents see and do.
        settings: The behavior's `network_settings`. Its `policy_head` chooses the head.
        squash: Whether continuous actions go through tanh instead, with a standard deviation that
            depends on the state, as in SAC.

    Attributes:
        spec: What the agents see and do.
        squash: Whether continuous actions go through tanh.
        deterministic: Whether `act` takes the most likely action, instead of drawing one.
        memory_size: The width of an agent's memory, or 0 without memory.
        body: The network from observations to features.
        head: The module from features to the logits, the means and, with `squash`, the logarithms
            of the standard deviations, side by side.
        log_std: The learned parameter `[continuous]` behind the standard deviation. It is None with
            `squash` or without continuous actions.

    Raises:
        TrainerConfigError: An encoder or the head does not suit the observations.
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
        gaussian_outputs = 2 * continuous if squash else continuous
        shape = HeadShape(
            stream_names=["policy"],
            input_size=self.body.output_size,
            output_size=spec.actions.choices + gaussian_outputs,
            goal_size=self.body.goal_size,
            gain=_HEAD_GAIN,
        )
        self.head = settings.policy_head.build(shape)
        self.log_std = nn.Parameter(torch.zeros(continuous)) if continuous and not squash else None

        # An empty buffer moves with the module, and tells the device faster than finding a weight.
        self.register_buffer("_nothing", torch.zeros(0), persistent=False)

    def forward(
        self, obs: Sequence[Tensor], mask: Tensor | None = None, memory: Tensor | None = None
    ) -> tuple[ActionDistribution, Features]:
        """Compute the distribution over actions for some rows, with gradients.

        Args:
            obs: One tensor `[rows, *shape]` for each observation. With memory, the rows are
                sequences of equal length, one after another.
            mask: bool `[rows, choices]`, True where a choice is allowed. None allows all.
            memory: `[sequences, memory_size]`. The state before each sequence.

        Returns:
            The distribution, and the body's features, which include the next memory.

        Raises:
            ValueError: The policy has memory, and `memory` is None.
        """
        features = self.body(obs, memory)
        outputs = self.head(features.hidden, features.goal)["policy"]
        if outputs.dim() == 1:  # A head drops the last axis when it has only one output.
            outputs = outputs.unsqueeze(1)

        actions = self.spec.actions
        if not actions.continuous:
            empty = outputs.new_empty((outputs.shape[0], 0))
            return ActionDistribution(actions, empty, empty, outputs, mask), features

        logits = outputs[:, : actions.choices]
        gaussian = outputs[:, actions.choices :] if actions.choices else outputs
        if self.log_std is None:
            mean, log_std = gaussian.split([actions.continuous] * 2, dim=1)
            log_std = log_std.clamp(*LOG_STD_RANGE)
        else:
            mean = gaussian * CLIPPED_SCALE
            log_std = self.log_std + math.log(CLIPPED_SCALE)
        return ActionDistribution(actions, mean, log_std, logits, mask, self.squash), features

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        """Choose an action for each of several agents, from arrays and without gradients.

        Args:
            obs: One array `[agents, *shape]` for each observation.
            mask: bool `[agents, choices]`, True where a choice is allowed. None allows all.
            memory: float32 `[agents, memory_size]`. It is zero at the start of an episode.
            rng: The source of the action noise.

        Returns:
            The actions, their log-probabilities `[agents]`, and the next memory
                `[agents, memory_size]`.
        """
        return act_with_columns(self, obs, mask, memory, rng)

    def probabilities(
        self, obs: Observations, mask: np.ndarray | None, memory: np.ndarray | None = None
    ) -> np.ndarray:
        """Compute the probability of every discrete choice, from arrays and without gradients.

        Args:
            obs: One array `[agents, *shape]` for each observation.
            mask: bool `[agents, choices]`, True where a choice is allowed. None allows all.
            memory: float32 `[agents, memory_size]`. By default, that of an episode's start.

        Returns:
            The probabilities `[agents, choices]`, with the branches side by side.

        Raises:
            InputError: The actions are all continuous.
        """
        if not self.spec.actions.branches:
            raise InputError("This agent's actions are continuous, so they have no probabilities.")
        if memory is None:
            memory = np.zeros((len(obs[0]), self.memory_size), np.float32)
        with torch.inference_mode():
            distribution, _ = forward_arrays(self, obs, mask, memory)
            return to_array(torch.cat(distribution.branches, dim=-1).exp())

    def frozen(self) -> Self:
        """Take a snapshot of the policy.

        Returns:
            A copy in evaluation mode, which has weights of its own and never learns.
        """
        return copy.deepcopy(self).requires_grad_(False).eval()

    def greedy(self) -> Self:
        """Take a snapshot of the policy that does not explore.

        Returns:
            A frozen copy that always takes its most likely action.
        """
        snapshot = self.frozen()
        snapshot.deterministic = True
        return snapshot

    def set_deviation(self, deviation: float) -> None:
        """Set the standard deviation of all continuous actions. Training goes on to change it.

        Args:
            deviation: In the units of the actions, which range from -1 to 1.

        Raises:
            ValueError: The policy has no `log_std`.
        """
        if self.log_std is None:
            raise ValueError("This policy has no deviation that is the same in all states.")
        nn.init.constant_(self.log_std, math.log(deviation / CLIPPED_SCALE))


def act_with_columns(
    policy: Policy,
    obs: Observations,
    mask: np.ndarray | None,
    memory: np.ndarray,
    rng: np.random.Generator,
    columns: Mapping[str, Callable[[Features], Tensor]] = MappingProxyType({}),
) -> tuple[Actions, np.ndarray, np.ndarray]:
    """What `Policy.act` does. Each of `columns` makes one of its columns from the features."""
    device = policy._nothing.device
    arrays = _input_arrays(policy, obs, mask, memory)
    input_count = len(arrays)
    if device.type != "cpu" and not policy.deterministic:
        arrays += draw_noise(policy.spec.actions, len(memory), rng)  # It shares their upload.

    def decide(tensors: list[Tensor]) -> list[Tensor]:
        """The two parts of the actions, their log-probabilities, the columns, and any memory."""
        distribution, features = _forward(policy, tensors[:input_count], mask is not None)
        noise = tensors[input_count:]
        if policy.deterministic:
            continuous, discrete = distribution.mode()
        elif noise and type(distribution) is ActionDistribution:
            continuous, discrete = sample_with(distribution, *noise)
        else:
            continuous, discrete = distribution.sample(rng)
        decision = [continuous, discrete, distribution.log_prob(continuous, discrete)]
        decision += [column(features) for column in columns.values()]
        return decision if features.memory is None else [*decision, features.memory]

    outputs = None
    tape = present_tape.get()
    if tape is not None and not columns and device.type == "cpu":
        outputs = tape.run(policy, (policy.deterministic, policy.training, id(rng)), decide, arrays)
    if outputs is None:
        with torch.inference_mode():
            outputs = download(decide(upload(arrays, device)))
    continuous, discrete, log_prob, *further = outputs
    column_values = dict(zip(columns, further, strict=False))
    has_memory = len(further) > len(columns)
    next_memory = further[-1] if has_memory else memory
    return Actions(continuous, discrete, column_values), log_prob, next_memory


def forward_arrays(
    policy: Policy, obs: Observations, mask: np.ndarray | None, memory: np.ndarray
) -> tuple[ActionDistribution, np.ndarray]:
    """Run a policy on arrays, and return the distribution and the next memory."""
    tensors = upload(_input_arrays(policy, obs, mask, memory), policy._nothing.device)
    distribution, features = _forward(policy, tensors, mask is not None)
    if features.memory is not None:
        memory = to_array(features.memory)
    return distribution, memory


def _input_arrays(
    policy: Policy, obs: Observations, mask: np.ndarray | None, memory: np.ndarray
) -> list[np.ndarray]:
    """The observations, then the mask if there is one, and then the memory if there is any."""
    arrays = list(obs)
    if mask is not None:
        arrays.append(mask)
    if policy.memory_size:
        arrays.append(memory)
    return arrays


def _forward(
    policy: Policy, inputs: list[Tensor], has_mask: bool
) -> tuple[ActionDistribution, Features]:
    """Run a policy on tensors in the order of `_input_arrays`."""
    obs = list(inputs)
    memory = obs.pop() if policy.memory_size else None
    mask = obs.pop() if has_mask else None
    return policy(obs, mask, memory)


def to_array(tensor: Tensor) -> np.ndarray:
    # The time that acting takes is mostly the overhead of calls, so `cpu()` is worth skipping.
    return tensor.numpy() if tensor.is_cpu else tensor.cpu().numpy()
