"""The `unity` exporter: a policy under the tensor names that Unity's model loader expects."""

import contextlib
from pathlib import Path

import torch
from torch import Tensor, nn

from sparring.errors import SparringError
from sparring.nn import MultiHeadAttention, Policy
from sparring.storage import write_onnx

MODEL_VERSION = 3
# Sentis documents opsets 7 to 15. ML-Agents writes 9, so that one is the best trodden; attention needs a later one.
USUAL_OPSET = 9
LATEST_OPSET = 15
# From "Supported ONNX operators" in the Sentis manual, without the few that it lists as deprecated.
OPERATORS = frozenset(
    """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Bernoulli Cast CastLike
    Ceil Celu Clip Compress Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace Div Dropout
    Einsum Elu Equal Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gemm GlobalAveragePool GlobalMaxPool
    Greater GreaterOrEqual Hardmax HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN LeakyRelu Less
    LessOrEqual Log LogSoftmax LRN LSTM MatMul Max MaxPool Mean Min Mod Mul Multinomial Neg NonMaxSuppression NonZero
    Not OneHot Or Pad Pow PRelu RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range Reciprocal ReduceL1
    ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu
    Reshape Resize RoiAlign Round ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax
    Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose Trilu
    Unsqueeze Where Xor
    """.split()  # noqa: SIM905
)


def export(settings: object, policy: Policy, path: Path) -> None:
    model = UnityModel(policy).eval()
    inputs = model.example()
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        outputs = list(model.outputs(*inputs.values()))
    # Attention is not even tried, since torch prints the whole graph of an export that fails.
    if not any(isinstance(module, MultiHeadAttention) for module in policy.modules()):
        with contextlib.suppress(SparringError):
            return write_onnx(model, inputs, outputs, path, opset=USUAL_OPSET, operators=OPERATORS)
    return write_onnx(model, inputs, outputs, path, opset=LATEST_OPSET, operators=OPERATORS)


class UnityModel(nn.Module):
    """From raw observations to actions as a scene takes them."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy

    def example(self) -> dict[str, Tensor]:
        """Every input, by name, in the order of `forward`."""
        spec = self.policy.spec
        generator = torch.Generator().manual_seed(0)
        shapes = {
            f"obs_{index}": observation.shape for index, observation in enumerate(spec.observations)
        }
        if spec.actions.choices:
            shapes["action_masks"] = (spec.actions.choices,)
        if self.policy.memory_size:
            shapes["recurrent_in"] = (1, self.policy.memory_size)
        return {name: torch.rand(3, *shape, generator=generator) for name, shape in shapes.items()}

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.outputs(*inputs).values())

    def outputs(self, *inputs: Tensor) -> dict[str, Tensor]:
        policy = self.policy
        actions = self.policy.spec.actions
        given = iter(inputs)
        # Unity gives images in [0, 1], where training saw bytes.
        obs = [
            next(given) / spec.scale if spec.dtype == "uint8" else next(given)
            for spec in policy.spec.observations
        ]
        mask = next(given) > 0.5 if actions.choices else None
        distribution, features = policy(
            obs, mask, next(given).flatten(1) if policy.memory_size else None
        )
        best = distribution.mode()
        drawn = distribution.mode() if policy.deterministic else distribution.sample(None)

        outputs = {
            "version_number": _constant([MODEL_VERSION]),
            "memory_size": _constant([policy.memory_size]),
        }
        if actions.continuous:
            outputs["continuous_actions"] = drawn[0].clamp(-1, 1)
            outputs["continuous_action_output_shape"] = _constant([actions.continuous])
            outputs["deterministic_continuous_actions"] = best[0].clamp(-1, 1)
        if actions.choices:
            outputs["discrete_actions"] = drawn[1]
            outputs["discrete_action_output_shape"] = _constant([actions.branches])
            outputs["deterministic_discrete_actions"] = best[1]
        if policy.memory_size:
            outputs["recurrent_out"] = features.memory.unsqueeze(1)
        return outputs


def _constant(values: list) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
