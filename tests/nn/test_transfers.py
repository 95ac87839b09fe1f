import torch

from sparring.nn.transfers import _packed, _unpacked


def test_tensors_of_any_dtype_and_layout_survive_packing():
    tensors = [
        torch.tensor([True, False, True]),
        torch.arange(6).view(2, 3).T,
        torch.empty(4, 0),
        torch.arange(6.0).view(1, 6)[:, 2],
        torch.arange(5, dtype=torch.uint8),
    ]
    packed = _packed(tensors)
    assert len(packed) == 8 + 48 + 0 + 8 + 8  # Each is padded to a multiple of 8 bytes.
    for unpacked, tensor in zip(_unpacked(packed, tensors), tensors, strict=True):
        assert unpacked.dtype == tensor.dtype
        assert torch.equal(unpacked, tensor)
