"""The exporter `unity`, which writes a policy with the tensors that Unity expects of a model."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from sparring.errors import SparringError
from sparring.nn import MultiHeadAttention, Policy
from sparring.storage import write_onnx

MODEL_VERSION = 3
EXAMPLE_BATCH_SIZE = 3

# Sentis documents the opsets from 7 to 15. ML-Agents writes 9, which is therefore the best tried,
# but some networks need a later one.
USUAL_OPSET = 9
LATEST_OPSET = 15

# From "Supported ONNX operators" in the Sentis manual, without the few that it lists as deprecated.
OPERATORS = frozenset(
    """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization
    Bernoulli Cast CastLike Ceil Celu Clip Compress Concat Constant ConstantOfShape Conv
    ConvTranspose Cos Cosh CumSum DepthToSpace Div Dropout Einsum Elu Equal Erf Exp Expand Flatten
    Floor Gather GatherElements GatherND Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual
    Hardmax HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN LeakyRelu Less
    LessOrEqual Log LogSoftmax LRN LSTM MatMul Max MaxPool Mean Min Mod Mul Multinomial Neg
    NonMaxSuppression NonZero Not OneHot Or Pad Pow PRelu RandomNormal RandomNormalLike
    RandomUniform RandomUniformLike Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp
    ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize RoiAlign
    Round ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax
    Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK
    Transpose Trilu Unsqueeze Where Xor
    """.split()  # noqa: SIM905
)


def export(settings: object, policy: Policy, path: Path) -> None:
    """Write a policy as an ONNX model for Unity, in the usual opset if that can express it.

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

    # Attention needs the later opset. Trying the usual one anyway would be noisy, since torch
    # prints the whole graph of an export that fails.
    has_attention = any(isinstance(module, MultiHeadAttention) for module in policy.modules())
    if not has_attention:
        with contextlib.suppress(SparringError):
            write_onnx(model, inputs, output_names, path, opset=USUAL_OPSET, operators=OPERATORS)
            return
    write_onnx(model, inputs, output_names, path, opset=LATEST_OPSET, operators=OPERATORS)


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
