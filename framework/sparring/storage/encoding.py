"""A State as a JSON tree and a flat set of tensors, and back."""

import math
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from sparring.errors import SparringError

# What every release of safetensors can hold. Other dtypes are stored as their bytes.
NATIVE = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64")


class Encoder:
    """Builds the tree, in which every JSON object is `{tag: content}`, and gathers the tensors that it names."""

    def __init__(self) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self._storages: set[int] = set()

    def encode(self, value: Any, path: str) -> Any:
        kind = type(value)  # Exact, since a subclass would come back as something else.
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind in (list, tuple):
            items = [self.encode(item, f"{path}/{index}") for index, item in enumerate(value)]
            return items if kind is list else {"tuple": items}
        if kind in (dict, OrderedDict):
            for key in value:
                if type(key) not in (str, int):
                    raise SparringError(
                        f"Cannot store {path}: its key {key!r} is neither a str nor an int."
                    )
            return {
                "dict": [[key, self.encode(item, f"{path}/{key}")] for key, item in value.items()]
            }
        if (
            isinstance(value, torch.Tensor)
            and value.layout == torch.strided
            and not value.is_quantized
        ):
            return {"tensor": self._tensor(value, path)}
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufcSU":
            return {
                "array" if isinstance(value, np.ndarray) else "scalar": self._array(
                    np.asarray(value), path
                )
            }
        what = f"{kind.__name__} of {value.dtype}" if hasattr(value, "dtype") else kind.__name__
        raise SparringError(
            f"Cannot store {path}: its type is {what}. A state holds only dicts, lists, tuples, dense tensors, "
            "arrays, numbers, strings and None."
        )

    def _tensor(self, tensor: torch.Tensor, path: str) -> list[Any]:
        dtype = str(tensor.dtype).removeprefix("torch.")
        stored = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
        if dtype not in (*NATIVE, "bfloat16"):
            stored = stored.new_empty(stored.numel()).copy_(stored.flatten()).view(torch.uint8)
        return [self._keep(stored, path), dtype, list(tensor.shape)]

    def _array(self, array: np.ndarray, path: str) -> list[Any]:
        if array.dtype.name in NATIVE and array.dtype.isnative:
            plain = (
                array.flags.c_contiguous
                and array.flags.writeable
                and min(array.strides, default=0) > 0
            )
            stored = array if plain else array.copy()
        else:
            stored = np.frombuffer(array.tobytes(), np.uint8).copy()
        return [self._keep(torch.from_numpy(stored), path), array.dtype.str, list(array.shape)]

    def _keep(self, tensor: torch.Tensor, name: str) -> str:
        if (
            tensor.untyped_storage().data_ptr() in self._storages
        ):  # safetensors refuses tensors that share memory.
            tensor = tensor.clone()
        self._storages.add(tensor.untyped_storage().data_ptr())
        while name in self.tensors:  # The keys 1 and "1" spell the same path.
            name += "'"
        self.tensors[name] = tensor
        return name


def decode(tree: Any, tensors: Mapping[str, torch.Tensor]) -> Any:
    if isinstance(tree, list):
        return [decode(item, tensors) for item in tree]
    if not isinstance(tree, dict):
        return tree
    ((tag, content),) = tree.items()
    if tag == "dict":
        return {key: decode(item, tensors) for key, item in content}
    if tag == "tuple":
        return tuple(decode(content, tensors))
    if tag == "float":
        return float(content)
    name, dtype, shape = content
    flat = tensors[name].flatten()
    if tag == "tensor":
        dtype = getattr(torch, dtype)
        return (flat.view(dtype) if len(flat) else flat.to(dtype)).reshape(shape)
    array = (flat.numpy().view(dtype) if len(flat) else np.empty(0, dtype)).reshape(shape)
    return array if tag == "array" else array[()]
