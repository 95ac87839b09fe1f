"""What Unity's engines for neural networks can import.

Versions 3.0 and later of Unity's package run models with Sentis, which was later named Inference
Engine. Versions 2.x run them with Barracuda, which reads less.
"""

from pathlib import Path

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

# Those of them for which the source of Barracuda 2.0.0 has no importer. Later versions add a few.
BARRACUDA_LACKS = frozenset(
    """
    Bernoulli CastLike Celu Compress CumSum Einsum Erf GatherElements GatherND GreaterOrEqual
    Hardmax HardSigmoid HardSwish IsInf IsNaN Mod ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp
    ReduceSumSquare RoiAlign ScatterElements ScatterND Shrink Size Softsign ThresholdedRelu Trilu
    """.split()  # noqa: SIM905
)


def barracuda_obstacles(path: Path) -> list[str]:
    """Name what keeps Barracuda from importing this model, as in `the operator Erf`."""
    import onnx  # It is slow to import, and the export has done so by now.

    model = onnx.load_from_string(path.read_bytes())
    lacking = BARRACUDA_LACKS & {node.op_type for node in model.graph.node}
    obstacles = [f"the operator {name}" for name in sorted(lacking)]
    # From opset 13 on, `Split` and others take as an input what Barracuda reads as an attribute.
    if model.opset_import[0].version == LATEST_OPSET:
        obstacles.append(f"opset {LATEST_OPSET}")
    return obstacles
