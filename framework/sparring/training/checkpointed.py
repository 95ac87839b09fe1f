"""Saving and loading an object by naming the attributes that make up its state."""

import numpy as np

from sparring.specs import State


class Checkpointed:
    """Gives a subclass `state_dict` and `load_state_dict`.

    Attributes:
        checkpointed: The names of the attributes to save. Each may be an object with a
            `state_dict`, a NumPy generator, a tensor, an array or plain data.
    """

    checkpointed: tuple[str, ...] = ()

    def state_dict(self) -> State:
        """Gather the state for a checkpoint.

        Returns:
            The state of each saved attribute, by its name. Tensors and arrays are not copied.
        """
        state = {}
        for name in self._saved_names():
            part = getattr(self, name)
            if isinstance(part, np.random.Generator):
                state[name] = part.bit_generator.state
            elif hasattr(part, "state_dict"):
                state[name] = part.state_dict()
            else:
                state[name] = part
        return state

    def load_state_dict(self, state: State) -> None:
        """Go on from a saved state.

        Args:
            state: What `state_dict` returned. Generators and objects with a `load_state_dict` are
                changed in place, and all other saved attributes are replaced.
        """
        for name in self._saved_names():
            part = getattr(self, name)
            if isinstance(part, np.random.Generator):
                part.bit_generator.state = state[name]
            elif hasattr(part, "load_state_dict"):
                part.load_state_dict(state[name])
            else:
                setattr(self, name, state[name])

    def _saved_names(self) -> tuple[str, ...]:
        """A base class adds its own attributes here, and leaves `checkpointed` to subclasses."""
        return self.checkpointed
