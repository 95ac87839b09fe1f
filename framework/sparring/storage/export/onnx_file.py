"""Writing a torch module as one ONNX file that has been run and found right."""

import io
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sparring.errors import InputError, SparringError
from sparring.installing import pip_command
from sparring.storage.atomic import atomic_file

BATCH = "batch"
RANDOM_OPERATORS = ("Random", "Multinomial", "Bernoulli")  # What their names start with.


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
    """Write `module`, weights included, for any batch size. If that fails, `path` stays as it was.

    `module(*inputs.values())` returns a tuple with one tensor for each name in `outputs`. The inputs are examples
    [batch, ...]; an output may lack the batch axis. `ir_version` defaults to the oldest that has this `opset`.
    `operators`, if given, are the only ones that the file may use.
    """
    try:
        import onnx
        import onnxruntime
    except ImportError as error:
        raise InputError(
            f"ONNX export needs {error.name}. Run: {pip_command('sparring[onnx]')}"
        ) from error

    # From a batch of one, the size of an LSTM's state would be taken for a constant.
    pair, triple = (
        tuple(rows[torch.arange(size) % len(rows)] for rows in inputs.values()) for size in (2, 3)
    )
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        for_pair, for_triple = (
            dict(zip(outputs, module(*example), strict=True)) for example in (pair, triple)
        )
        batched = [name for name in outputs if for_pair[name].shape != for_triple[name].shape]
        try:
            model = onnx.load_from_string(
                _trace(module, pair, list(inputs), outputs, batched, opset)
            )
        except (RuntimeError, ValueError) as error:
            raise SparringError(
                f"This network cannot be written as ONNX opset {opset}: {_gist(error)}"
            ) from error

    written = next(entry.version for entry in model.opset_import if not entry.domain)
    if written != opset:
        raise SparringError(
            f"ONNX opset {opset} was asked for, and torch {torch.__version__} wrote opset {written}."
        )
    if operators is not None and (
        unlisted := {node.op_type for node in model.graph.node} - set(operators)
    ):
        raise SparringError(
            f"This network needs ONNX operators that the format lacks: {', '.join(sorted(unlisted))}."
        )
    model.ir_version = ir_version or model.ir_version
    for output in model.graph.output:  # Tracing leaves some sizes open that are in fact fixed.
        shape: list[Any] = list(for_pair[output.name].shape)
        shape = [BATCH, *shape[1:]] if output.name in batched else shape
        output.type.CopyFrom(
            onnx.helper.make_tensor_type_proto(output.type.tensor_type.elem_type, shape)
        )
    onnx.helper.set_model_props(model, dict(metadata or {}))
    onnx.helper.strip_doc_string(model)  # Where stack traces, and so local paths, would be.
    content = model.SerializeToString()

    # Tracing records one path through the Python code, so the file is tried on a batch that it has not seen.
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    feed = {name: rows.numpy() for name, rows in zip(inputs, triple, strict=True)}
    try:
        onnx.checker.check_model(model)
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        results = session.run(
            list(outputs), {used.name: feed[used.name] for used in session.get_inputs()}
        )
    except Exception as error:  # Their errors have no narrower base class.
        raise SparringError(
            f"The exported network does not run, so it was not written: {_gist(error)}"
        ) from error
    draws = any(node.op_type.startswith(RANDOM_OPERATORS) for node in model.graph.node)
    for (name, expected), result in zip(for_triple.items(), results, strict=True):
        if result.shape != expected.shape or not (
            draws or np.allclose(result, expected.numpy(), 1e-2, 1e-2)
        ):
            raise SparringError(
                f"The exported network gives another {name!r} than torch, so it was not written. "
                "Does a layer branch on a tensor's values, or use len() for the batch size?"
            )
    with atomic_file(Path(path)) as file:
        file.write(content)


def _trace(
    module: nn.Module,
    example: tuple[Tensor, ...],
    inputs: list[str],
    outputs: Sequence[str],
    batched: list[str],
    opset: int,
) -> bytes:
    """By torch's TorchScript exporter: the default one is slower and cannot write the oldest opsets."""
    content: Any = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore"
        )  # Its deprecation, and doubts about tracing that the trial run settles.
        torch.onnx.export(
            module,
            example,
            content,
            input_names=inputs,
            output_names=list(outputs),
            dynamic_axes={name: {0: BATCH} for name in (*inputs, *batched)},
            opset_version=opset,
            dynamo=False,
        )
    return content.getvalue()


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
