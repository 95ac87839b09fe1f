"""Turning a State into a JSON tree and a flat set of tensors, and back.

None, booleans, integers, finite floats, strings and lists stand for themselves in the tree. Every
other value is an object with one key, which says what it is:

    {"float": "inf"}
    {"tuple": [item, ...]}
    {"dict": [[key, item], ...]}
    {"tensor": [name, dtype, shape]}, and likewise "array" and "scalar" for NumPy's types
"""

import math
import re
import sys
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from sparring.errors import SparringError

# What every release of safetensors can hold. Other dtypes are stored as their bytes.
_INTEGER_DTYPES = ("uint8", "int8", "int16", "int32", "int64")
_NUMPY_DTYPES = ("bool", *_INTEGER_DTYPES, "float16", "float32", "float64")
_TORCH_DTYPES = (*_NUMPY_DTYPES, "bfloat16")
# NumPy's codes for booleans, numbers and strings, whose bytes are all there is to them.
_STORABLE_KINDS = "biufcSU"
_STORABLE_DTYPE = re.compile(f"[<>|][{_STORABLE_KINDS}][0-9]+")  # As in "<f4".
_QUANTIZED_PREFIXES = ("qint", "quint")


class Encoder:
    """Builds the tree, and gathers the tensors that it names.

    Attributes:
        tensors: The tensors and arrays that were met so far, by their names in the tree.
    """

    def __init__(self) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self._storages: set[int] = set()  # The addresses of those tensors' memory.

    def encode(self, value: Any, path: str) -> Any:
        """Return the tree for one value.

        Args:
            value: A state, or a part of one.
            path: The keys that lead to it, joined by slashes. Tensors are named by their paths.

        Raises:
            SparringError: The value holds something that cannot be stored.
        """
        kind = type(value)  # The exact type, since a subclass would come back as something else.
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind in (list, tuple):
            items = [self.encode(item, f"{path}/{index}") for index, item in enumerate(value)]
            return items if kind is list else {"tuple": items}
        if kind in (dict, OrderedDict):
            return {"dict": self._encode_dict(value, path)}
        if isinstance(value, torch.Tensor) and is_dense(value):
            return {"tensor": self._encode_tensor(value, path)}
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _STORABLE_KINDS:
            tag = "array" if isinstance(value, np.ndarray) else "scalar"
            return {tag: self._encode_array(np.asarray(value), path)}

        what = f"{kind.__name__} of {value.dtype}" if hasattr(value, "dtype") else kind.__name__
        raise SparringError(
            f"Cannot store {path}: its type is {what}. A state holds only dicts, lists, tuples, "
            "dense tensors, arrays, numbers, strings and None."
        )

    def _encode_dict(self, mapping: Mapping[Any, Any], path: str) -> list[Any]:
        """A list of pairs, because the keys of a JSON object cannot be integers."""
        for key in mapping:
            if type(key) not in (str, int):
                raise SparringError(
                    f"Cannot store {path}: its key {key!r} is neither a str nor an int."
                )
        return [[key, self.encode(item, f"{path}/{key}")] for key, item in mapping.items()]

    def _encode_tensor(self, tensor: torch.Tensor, path: str) -> list[Any]:
        dtype = str(tensor.dtype).removeprefix("torch.")
        stored = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
        if dtype not in _TORCH_DTYPES:
            flat_copy = stored.new_empty(stored.numel()).copy_(stored.flatten())
            stored = flat_copy.view(torch.uint8)
        return [self._add_tensor(stored, path), dtype, list(tensor.shape)]

    def _encode_array(self, array: np.ndarray, path: str) -> list[Any]:
        if array.dtype.name not in _NUMPY_DTYPES or not array.dtype.isnative:
            stored = np.frombuffer(array.tobytes(), np.uint8).copy()
        elif _torch_can_share(array):
            stored = array
        else:
            stored = array.copy()
        name = self._add_tensor(torch.from_numpy(stored), path)
        return [name, array.dtype.str, list(array.shape)]

    def _add_tensor(self, tensor: torch.Tensor, name: str) -> str:
        """Keep a tensor, and return the name that it got."""
        # safetensors refuses tensors that share memory.
        if tensor.untyped_storage().data_ptr() in self._storages:
            tensor = tensor.clone()
        self._storages.add(tensor.untyped_storage().data_ptr())

        while name in self.tensors:  # The keys 1 and "1" spell the same path.
            name += "'"
        self.tensors[name] = tensor
        return name


def decode(tree: Any, tensors: Mapping[str, torch.Tensor]) -> Any:
    """Rebuild the value that an `Encoder` turned into this tree and these tensors.

    A tree that no `Encoder` made raises one of Python's own errors, such as `ValueError`.
    """
    if isinstance(tree, list):
        return [decode(item, tensors) for item in tree]
    if not isinstance(tree, dict):
        return tree

    match list(tree.items()):
        case [("dict", list(pairs))]:
            return {key: decode(item, tensors) for key, item in pairs}
        case [("tuple", list(items))]:
            return tuple(decode(items, tensors))
        case [("float", str(text))]:
            return float(text)
        case [("tensor", [name, dtype, list(shape)])]:
            return _decode_tensor(tensors[name].flatten(), dtype, shape)
        case [("array", [name, dtype, list(shape)])]:
            return _decode_array(tensors[name].flatten(), dtype, shape)
        case [("scalar", [name, dtype, []])]:
            return _decode_array(tensors[name].flatten(), dtype, [])[()]
    raise ValueError("The tree has an object of no known form.")


def _decode_tensor(flat: torch.Tensor, dtype_name: str, shape: list[int]) -> torch.Tensor:
    dtype = vars(torch)[dtype_name]  # `getattr` would import the submodule of that name.
    if not isinstance(dtype, torch.dtype) or dtype_name.startswith(_QUANTIZED_PREFIXES):
        raise ValueError(f"{dtype_name} is not the dtype of a dense tensor.")
    if len(flat) == 0:
        # An empty tensor cannot always be viewed as another dtype, so one element stands in.
        return torch.zeros(dtype.itemsize, dtype=torch.uint8).view(dtype)[:0].reshape(shape)
    return flat.view(dtype).reshape(shape)


def _decode_array(flat: torch.Tensor, dtype: str, shape: list[int]) -> np.ndarray:
    # NumPy's own syntax also has objects and records.
    if not _STORABLE_DTYPE.fullmatch(dtype):
        raise ValueError(f"{dtype} is not the dtype of a plain array.")
    array = flat.numpy().view(dtype) if len(flat) else np.empty(0, dtype)
    if array.dtype.kind == "U":
        code_points = array.view(f"{array.dtype.byteorder}u4")
        if code_points.max(initial=0) > sys.maxunicode:
            raise ValueError("An array of text holds a number that is no character.")
    return array.reshape(shape)


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether a tensor is an ordinary one: neither sparse nor quantised."""
    return tensor.layout == torch.strided and not tensor.is_quantized


def _torch_can_share(array: np.ndarray) -> bool:
    """Whether `torch.from_numpy` takes this array as it is, and gives a contiguous tensor."""
    strides_are_positive = min(array.strides, default=0) > 0
    return array.flags.c_contiguous and array.flags.writeable and strides_are_positive
