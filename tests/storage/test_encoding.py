"""Files whose checksum is right, but whose tree no `Encoder` made."""

import hashlib
import json

import pytest
import safetensors.torch
import torch

from sparring.errors import CheckpointError
from sparring.storage import read_state

TENSORS = {"four": torch.full((4,), 255, dtype=torch.uint8), "none": torch.zeros(0)}


def read_tree(folder, tree):
    entry = {"sha256": "0" * 64, "version": 1, "kind": "test", "state": {"dict": [["x", tree]]}}
    data = safetensors.torch.save(TENSORS, {"sparring": json.dumps(entry)})
    checksum = hashlib.sha256(data).hexdigest()
    (folder / "file").write_bytes(data.replace(b"0" * 64, checksum.encode(), 1))
    return read_state(folder / "file", "test")["x"]


def test_four_bytes_of_ones_are_minus_one(tmp_path):
    assert read_tree(tmp_path, {"scalar": ["four", "<i4", []]}) == -1


@pytest.mark.filterwarnings("error")
def test_an_empty_tensor_of_an_experimental_dtype_draws_no_warning(tmp_path):
    tensor = read_tree(tmp_path, {"tensor": ["none", "complex32", [0, 3]]})
    assert (tensor.dtype, tensor.shape) == (torch.complex32, (0, 3))


@pytest.mark.parametrize(
    "tree",
    [
        {"unknown": ["four", "|u1", [4]]},
        {"float": 10**400},
        {"tuple": "text"},
        {"tensor": ["four", "uint8", [5]]},
        {"tensor": ["four", "float64", [1]]},
        {"tensor": ["four", "qint8", [4]]},
        {"tensor": ["none", "nn", [0]]},
        {"tensor": ["none", "float32", [0, 10**30]]},
        {"array": ["none", "O", [0]]},
        {"array": ["none", "(,", [0]]},
        {"scalar": ["four", "|u1", [4]]},
        {"scalar": ["four", "<U1", []]},  # No character has the number 2**32 - 1.
    ],
    ids=lambda tree: str(tree)[:40],
)
def test_a_tree_of_another_form_is_damage(tmp_path, tree):
    with pytest.raises(CheckpointError, match="file is damaged"):
        read_tree(tmp_path, tree)
