"""Writing a torch module as one ONNX file that has been run and found right.

`onnx` and `onnxruntime` are optional, so each function imports them when it is called.
"""

import io
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from sparring.errors import InputError, SparringError
from sparring.installing import pip_command
from sparring.storage.atomic import atomic_file

if TYPE_CHECKING:
    from onnx import ModelProto

BATCH = "batch"  # The name of the axis whose size is left open.
_RANDOM_OPERATOR_PREFIXES = ("Random", "Multinomial", "Bernoulli")
_TOLERANCE = 1e-2
_LOG_ONLY_FATAL_ERRORS = 4


def write_onnx(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: str | Path,
    *,
    opset: int = 17,
    ir_version: int | None = None,
    metadata: Mapping[str, str] | None = None,
    operators: Collection[str] | None = None,
) -> None:
    """Write a module, weights included, as an ONNX file that takes any batch size.

    Before it is written, the file is run in ONNX Runtime and compared with torch. For a module that
    draws random numbers, only the shapes are compared. If anything fails, `path` stays as it was.

    Args:
        module: Called as `module(*inputs.values())`, it returns a tuple with one tensor for each
            name in `outputs`. An output may lack the batch axis.
        inputs: An example `[batch, ...]` of each input, under the name that it has in the file.
        outputs: The names that the outputs have in the file.
        path: The file to write or replace.
        opset: The version of ONNX's operator set to write.
        ir_version: The version of ONNX's file format. By default, the oldest that has this `opset`.
        metadata: Texts to store in the file, by key.
        operators: If given, the only operators that the file may use.

    Raises:
        InputError: `onnx` or `onnxruntime` is not installed.
        SparringError: The module cannot be written with this opset and these operators, the result
            does not run or differs from torch's, or the file cannot be written.
    """
    _require_onnx()

    # Tracing needs two rows: with one, the size of an LSTM's state would be taken for a constant.
    # It records one path through the Python code, so the result is tested on another batch size.
    trace_inputs = _with_batch_size(inputs, 2)
    test_inputs = _with_batch_size(inputs, 3)
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        trace_outputs = dict(zip(outputs, module(*trace_inputs.values()), strict=True))
        test_outputs = dict(zip(outputs, module(*test_inputs.values()), strict=True))
        batched = [key for key in outputs if trace_outputs[key].shape != test_outputs[key].shape]
        model = _trace(module, trace_inputs, outputs, batched, opset)

    _check_operators(model, opset, operators)
    if ir_version:
        model.ir_version = ir_version
    _declare_output_shapes(model, trace_outputs, batched)
    content = _serialize(model, metadata or {})

    results = _run(model, content, test_inputs, outputs)
    _check_results(model, results, test_outputs)
    with atomic_file(Path(path)) as file:
        file.write(content)


def _require_onnx() -> None:
    try:
        import onnx  # noqa: F401
        import onnxruntime  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"ONNX export needs {error.name}. Run: {pip_command('sparring[onnx]')}"
        ) from error


def _with_batch_size(inputs: Mapping[str, Tensor], size: int) -> dict[str, Tensor]:
    """The first `size` rows of each input, starting over where it has fewer."""
    return {name: rows[torch.arange(size) % len(rows)] for name, rows in inputs.items()}


def _trace(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    batched: Sequence[str],
    opset: int,
) -> "ModelProto":
    """Use the TorchScript exporter. The default one is slower and cannot write old opsets."""
    import onnx

    buffer: Any = io.BytesIO()
    try:
        # The exporter warns that it is deprecated, and of doubts that the test run settles.
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                module,
                tuple(inputs.values()),
                buffer,
                input_names=list(inputs),
                output_names=list(outputs),
                dynamic_axes={name: {0: BATCH} for name in (*inputs, *batched)},
                opset_version=opset,
                dynamo=False,
            )
        return onnx.load_from_string(buffer.getvalue())
    except (RuntimeError, ValueError) as error:
        raise SparringError(
            f"This network cannot be written as ONNX opset {opset}: {_first_line(error)}"
        ) from error


def _check_operators(model: "ModelProto", opset: int, allowed: Collection[str] | None) -> None:
    written = next(entry.version for entry in model.opset_import if not entry.domain)
    if written != opset:
        raise SparringError(
            f"ONNX opset {opset} was asked for, and torch {torch.__version__} "
            f"wrote opset {written}."
        )

    if allowed is None:
        return
    forbidden = {node.op_type for node in model.graph.node} - set(allowed)
    if forbidden:
        names = ", ".join(sorted(forbidden))
        raise SparringError(f"This network needs ONNX operators that the format lacks: {names}.")


def _declare_output_shapes(
    model: "ModelProto", examples: Mapping[str, Tensor], batched: Collection[str]
) -> None:
    """Tracing leaves some sizes open that are in fact fixed. Only the batch size stays open."""
    import onnx

    for output in model.graph.output:
        shape: list[Any] = list(examples[output.name].shape)
        if output.name in batched:
            shape = [BATCH, *shape[1:]]
        element_type = output.type.tensor_type.elem_type
        output.type.CopyFrom(onnx.helper.make_tensor_type_proto(element_type, shape))


def _serialize(model: "ModelProto", metadata: Mapping[str, str]) -> bytes:
    import onnx

    onnx.helper.set_model_props(model, dict(metadata))
    onnx.helper.strip_doc_string(model)  # These hold stack traces, and so local paths.
    return model.SerializeToString()


def _run(
    model: "ModelProto", content: bytes, inputs: Mapping[str, Tensor], outputs: Sequence[str]
) -> Sequence[Any]:
    """Run the model, whose bytes are `content`, in ONNX Runtime. Each result is an array."""
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_ONLY_FATAL_ERRORS
    options.intra_op_num_threads = 1
    arrays = {name: rows.numpy() for name, rows in inputs.items()}
    try:
        onnx.checker.check_model(model)
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        # Tracing drops an input that the module does not use.
        used = {entry.name: arrays[entry.name] for entry in session.get_inputs()}
        return session.run(list(outputs), used)
    except Exception as error:  # Their errors have no narrower base class.
        raise SparringError(
            f"The exported network does not run, so it was not written: {_first_line(error)}"
        ) from error


def _check_results(
    model: "ModelProto", results: Sequence[np.ndarray], from_torch: Mapping[str, Tensor]
) -> None:
    is_random = any(node.op_type.startswith(_RANDOM_OPERATOR_PREFIXES) for node in model.graph.node)
    for (name, expected), result in zip(from_torch.items(), results, strict=True):
        agrees = result.shape == expected.shape
        if agrees and not is_random:
            agrees = np.allclose(result, expected.numpy(), rtol=_TOLERANCE, atol=_TOLERANCE)
        if not agrees:
            raise SparringError(
                f"The exported network gives another {name!r} than torch, so it was not written. "
                "Does a layer branch on a tensor's values, or use len() for the batch size?"
            )


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
