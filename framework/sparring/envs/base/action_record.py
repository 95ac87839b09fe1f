"""The actions of a `LockstepEnv` since its reset, kept so that a resume can play them again."""

from collections.abc import Mapping, Sequence

import numpy as np

from sparring.specs import Actions, BehaviorSpec

# The most numbers that are kept. Beyond that, a resumed run starts its episodes afresh.
MAX_VALUES = 2_000_000


class ActionRecord:
    """Each behavior's rows of actions, packed as bytes."""

    def __init__(self, specs: Mapping[str, BehaviorSpec]) -> None:
        self._specs = {name: spec.actions for name, spec in specs.items()}
        sizes = [size for spec in self._specs.values() for size in spec.branches]
        self._choice_dtype = np.min_scalar_type(max(sizes, default=0))
        self._continuous = {name: bytearray() for name in specs}
        self._discrete = {name: bytearray() for name in specs}
        self._values_seen = 0
        self._is_dropped = False

    def append(self, chosen: Mapping[str, Actions]) -> None:
        """Add the rows of one step."""
        if self._is_dropped:
            return
        for name, actions in chosen.items():
            self._values_seen += actions.continuous.size + actions.discrete.size
            self._continuous[name].extend(actions.continuous.tobytes())
            self._discrete[name].extend(actions.discrete.astype(self._choice_dtype).tobytes())
        if self._values_seen > MAX_VALUES:
            self.drop()

    def drop(self) -> None:
        """Forget all rows, and keep no further ones."""
        self._is_dropped = True
        self._continuous.clear()
        self._discrete.clear()

    def to_arrays(self) -> dict[str, list[np.ndarray]] | None:
        """Return each behavior's continuous and discrete actions, flat. None once dropped."""
        if self._is_dropped:
            return None
        saved = {}
        for name in self._specs:
            continuous = np.frombuffer(bytes(self._continuous[name]), np.float32)
            discrete = np.frombuffer(bytes(self._discrete[name]), self._choice_dtype)
            saved[name] = [continuous.copy(), discrete.astype(np.int32)]
        return saved

    def from_arrays(self, saved: Mapping[str, Sequence[np.ndarray]]) -> dict[str, Actions]:
        """Return all rows of what `to_arrays` gave, as one batch for each behavior."""
        batches = {}
        for name, (continuous, discrete) in saved.items():
            width = self._specs[name].continuous
            branches = len(self._specs[name].branches)
            rows = (len(continuous) + len(discrete)) // (width + branches)
            batches[name] = Actions(
                continuous.reshape(rows, width), discrete.reshape(rows, branches)
            )
        return batches
