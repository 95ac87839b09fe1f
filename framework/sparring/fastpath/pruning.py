"""Dropping from a recording what a replay need not run."""

import torch

from sparring.fastpath.kernel import Kernel, address, changes_inputs, draws_at_random

aten = torch.ops.aten
FILLS = {
    aten.ones_like.default,
    aten.zeros_like.default,
    aten.new_zeros.default,
    aten.new_empty.default,
}


def without_constants(kernels: list[Kernel]) -> list[Kernel]:
    """Drop the fills of tensors that nothing changes, and what is computed from those alone."""
    changed = {place for kernel in filter(changes_inputs, kernels) for place in kernel.inputs}
    constants: set[int] = set()

    def is_constant(kernel: Kernel) -> bool:
        if _has_effect(kernel) or changed.intersection(map(address, kernel.outputs)):
            return False
        return kernel.op in FILLS or constants.issuperset(kernel.inputs)

    kept = []
    for kernel in kernels:
        if is_constant(kernel):
            constants.update(map(address, kernel.outputs))
        else:
            kept.append(kernel)
    return kept


def without_unused(kernels: list[Kernel], wanted: set[int]) -> list[Kernel]:
    """Drop the kernels whose outputs nothing reads, and which have no other effect."""
    needed = set(wanted)
    kept = []
    for kernel in reversed(kernels):
        if _has_effect(kernel) or needed.intersection(map(address, kernel.outputs)):
            needed.update(kernel.inputs)
            kept.append(kernel)
    return kept[::-1]


def _has_effect(kernel: Kernel) -> bool:
    return changes_inputs(kernel) or draws_at_random(kernel)
