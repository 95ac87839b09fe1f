"""The actions of a vectorized env since its reset, kept so that a resume can play them again.

The copies of a `VectorEnv` share one generator, so no episode can be replayed by itself.
"""

from collections.abc import Sequence

import numpy as np

from sparring.specs import Actions, ActionSpec

# The most numbers that are kept. Beyond that, a resumed run starts its episodes afresh.
MAX_VALUES = 2_000_000


class ActionRecord:
    """Rows of actions, packed as bytes."""

    def __init__(self, spec: ActionSpec) -> None:
        self._choice_dtype = np.min_scalar_type(max(spec.branches, default=0))
        self._continuous = bytearray()
        self._discrete = bytearray()
        self._values_seen = 0

    @property
    def overflowed(self) -> bool:
        """Whether more than `MAX_VALUES` numbers came, so that all were dropped."""
        return self._values_seen > MAX_VALUES

    def append(self, actions: Actions) -> None:
        """Add the rows of one step."""
        self._values_seen += actions.continuous.size + actions.discrete.size
        if self._values_seen > MAX_VALUES:
            self._continuous.clear()
            self._discrete.clear()
        else:
            self._continuous.extend(actions.continuous.tobytes())
            self._discrete.extend(actions.discrete.astype(self._choice_dtype).tobytes())

    def to_arrays(self) -> list[np.ndarray]:
        """Return the saved form: the continuous and the discrete actions, each as a flat array."""
        continuous = np.frombuffer(bytes(self._continuous), np.float32)
        discrete = np.frombuffer(bytes(self._discrete), self._choice_dtype)
        return [continuous.copy(), discrete.astype(np.int32)]


def actions_from_arrays(arrays: Sequence[np.ndarray], spec: ActionSpec) -> Actions:
    """Return all rows of the saved form as one batch."""
    continuous, discrete = arrays
    branches = len(spec.branches)
    rows = (len(continuous) + len(discrete)) // (spec.continuous + branches)
    return Actions(continuous.reshape(rows, spec.continuous), discrete.reshape(rows, branches))
