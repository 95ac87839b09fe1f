"""Replaying the kernels of `Policy.act`, for the policies that `Shortcut` does not know."""

import contextlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.fastpath import FastPath, Recorded, fed
from sparring.nn.precision import full_precision

# A recording costs about as much as this many replays save.
FEWEST_CALLS = 24

Decide = Callable[[list[Tensor]], Sequence[Tensor]]


class _RecordedDecision(NamedTuple):
    inputs: list[np.ndarray]  # A replay reads these, which are replaced before each.
    outputs: list[np.ndarray]  # It writes these.
    replay: Callable[[], None]
    code: Recorded


class ActingTape:
    """Serves one collector. It replays the kinds of call that were frequent in the last round."""

    def __init__(self, fast_path: FastPath | None) -> None:
        self.replays = 0  # How many calls have been replayed so far.
        self._fast_path = fast_path
        self._calls: Counter[Hashable] = Counter()
        self._frequent: set[Hashable] = set()
        self._refused: set[type] = set()
        self._recordings: dict[Hashable, _RecordedDecision] = {}

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_recordings": {}}  # They are bound to this process's tensors.

    @contextlib.contextmanager
    def round(self) -> Iterator[None]:
        """Let the policies that act within the block find this tape in `present_tape`."""
        self._frequent = {kind for kind, calls in self._calls.items() if calls >= FEWEST_CALLS}
        self._calls.clear()
        # Anything may have been done to a policy since the last round.
        self._recordings = {
            kind: recorded
            for kind, recorded in self._recordings.items()
            if kind in self._frequent and recorded.code.outlives_its_data()
        }
        token = present_tape.set(self if self._fast_path else None)
        try:
            yield
        finally:
            present_tape.reset(token)

    def run(
        self, policy: nn.Module, variant: Hashable, decide: Decide, arrays: list[np.ndarray]
    ) -> list[np.ndarray] | None:
        """What `decide` gives for these arrays, or None if the caller is to compute that itself.

        `variant` stands for all else that `decide` depends on, other than the policy's own code.
        """
        kind = (id(policy), variant, *((array.shape, array.dtype) for array in arrays))
        self._calls[kind] += 1
        if kind not in self._frequent or type(policy) in self._refused:
            return None
        recorded = self._recordings.get(kind)
        if recorded is None:
            return self._record(kind, policy, decide, arrays)
        if not recorded.code.is_unchanged():
            self._refused.add(type(policy))
            return None
        recorded.inputs[:] = arrays
        recorded.replay()
        self.replays += 1
        return [output.copy() for output in recorded.outputs]

    def _record(
        self, kind: Hashable, policy: nn.Module, decide: Decide, arrays: list[np.ndarray]
    ) -> list[np.ndarray] | None:
        assert self._fast_path is not None
        if self._fast_path.has_hooks(policy) or _has_inference_tensors(policy):
            self._frequent.discard(kind)
            return None
        inputs = list(arrays)

        def feed(index: int) -> Tensor:
            return torch.from_numpy(fed(lambda: inputs[index].copy()))

        # In inference mode, a recording would see some kernels only as wholes that it cannot bind.
        with torch.inference_mode(False), torch.no_grad(), full_precision():
            recorded = self._fast_path.record(
                lambda: decide(list(map(feed, range(len(inputs))))), root=policy
            )
        outputs = [result.detach().numpy() for result in recorded.results]
        if recorded.replay is None:
            self._refused.add(type(policy))
        else:
            self._recordings[kind] = _RecordedDecision(inputs, outputs, recorded.replay, recorded)
        return [output.copy() for output in outputs]


def _has_inference_tensors(policy: nn.Module) -> bool:
    """A policy that made some while it acted could not change them in a recording."""
    held = [value for module in policy.modules() for value in vars(module).values()]
    tensors = [value for value in (*held, *policy.buffers()) if isinstance(value, Tensor)]
    return any(tensor.is_inference() for tensor in tensors)


present_tape: ContextVar[ActingTape | None] = ContextVar("acting_tape", default=None)
