"""The exporter `unity`, which writes a policy with the tensors that Unity expects of a model."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from sparring.errors import SparringError
from sparring.nn import Policy
from sparring.storage import write_onnx
from sparring_unity.engines import LATEST_OPSET, OPERATORS, USUAL_OPSET, barracuda_obstacles

logger = logging.getLogger("sparring")

MODEL_VERSION = 3
EXAMPLE_BATCH_SIZE = 3


def export(settings: object, policy: Policy, path: Path) -> None:
    """Write a policy as an ONNX model for Unity, in the usual opset if that can express it.

    It logs a warning if only Sentis can import the model, and Barracuda cannot.

    Args:
        settings: None, since this exporter has no settings.
        policy: The policy to export.
        path: The file to write.

    Raises:
        SparringError: The policy cannot be exported, as when it needs an operator that Unity lacks.
    """
    model = UnityModel(policy).eval()
    inputs = model.example_inputs()
    # The model draws actions, which must not disturb the random numbers of a run.
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        output_names = list(model.named_outputs(*inputs.values()))

    write = functools.partial(write_onnx, model, inputs, output_names, path, operators=OPERATORS)
    try:
        write(opset=USUAL_OPSET)
    except SparringError:
        write(opset=LATEST_OPSET)

    if obstacles := barracuda_obstacles(path):
        logger.warning(
            "%s needs %s, which Barracuda cannot import. Use the model with version 3.0 or later "
            "of Unity's package. For 2.x, train with built-in layers, and with another activation "
            "than gelu.",
            path,
            " and ".join(obstacles),
        )


class UnityModel(nn.Module):
    """Wraps a policy, to go from raw observations to actions in the form that a scene takes.

    Its inputs are the observations, then the action mask if there are discrete actions, and then
    the memory if the policy has one.

    Args:
        policy: The policy to wrap.
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy

    def example_inputs(self) -> dict[str, Tensor]:
        """Make a random value for every input, under Unity's name for it and in order."""
        spec = self.policy.spec
        shapes = {}
        for index, observation in enumerate(spec.observations):
            shapes[f"obs_{index}"] = observation.shape
        if spec.actions.choices:
            shapes["action_masks"] = (spec.actions.choices,)
        if self.policy.memory_size:
            shapes["recurrent_in"] = (1, self.policy.memory_size)

        generator = torch.Generator().manual_seed(0)
        return {
            name: torch.rand(EXAMPLE_BATCH_SIZE, *shape, generator=generator)
            for name, shape in shapes.items()
        }

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Compute the outputs without their names, as tracing needs them."""
        return tuple(self.named_outputs(*inputs).values())

    def named_outputs(self, *inputs: Tensor) -> dict[str, Tensor]:
        """Compute every output, under Unity's name for it and in order."""
        policy = self.policy
        actions = policy.spec.actions
        observations, mask, memory = self._as_policy_inputs(inputs)
        distribution, features = policy(observations, mask, memory)
        best_continuous, best_discrete = distribution.mode()
        if policy.deterministic:
            continuous, discrete = distribution.mode()
        else:
            continuous, discrete = distribution.sample(None)

        outputs = {
            "version_number": _constant([MODEL_VERSION]),
            "memory_size": _constant([policy.memory_size]),
        }
        if actions.continuous:
            outputs["continuous_actions"] = continuous.clamp(-1, 1)
            outputs["continuous_action_output_shape"] = _constant([actions.continuous])
            outputs["deterministic_continuous_actions"] = best_continuous.clamp(-1, 1)
        if actions.choices:
            outputs["discrete_actions"] = discrete
            outputs["discrete_action_output_shape"] = _constant([actions.branches])
            outputs["deterministic_discrete_actions"] = best_discrete
        if policy.memory_size:
            outputs["recurrent_out"] = features.memory.unsqueeze(1)
        return outputs

    def _as_policy_inputs(
        self, inputs: Sequence[Tensor]
    ) -> tuple[list[Tensor], Tensor | None, Tensor | None]:
        """Sort Unity's inputs into the observations, the mask and the memory."""
        spec = self.policy.spec
        remaining = iter(inputs)
        observations = []
        for observation_spec in spec.observations:
            observation = next(remaining)
            if observation_spec.dtype == "uint8":
                # Unity gives an image from 0 to 1, where training saw bytes.
                observation = observation / observation_spec.scale
            observations.append(observation)

        mask = next(remaining) > 0.5 if spec.actions.choices else None
        memory = next(remaining).flatten(1) if self.policy.memory_size else None
        return observations, mask, memory


def _constant(values: list) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
