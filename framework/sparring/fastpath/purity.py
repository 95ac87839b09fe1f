"""Watching the Python that runs during a recording, to judge whether a replay may leave it out.

It may if it changes nothing outside of tensors, and for as long as all that it read stays the same.
`bytecode.py` finds assignments and calls with side effects. `guards.py` finds changed values.
"""

import contextlib
import functools
import gc
import sys
from collections.abc import Callable, Iterator
from types import FrameType, FunctionType
from typing import Self

from sparring.fastpath import bytecode
from sparring.fastpath.guards import Guards, UnguardableError

# Their Python is known to depend on nothing but its arguments, its settings and what is `fed`.
TRUSTED = (
    "torch.",
    "numpy.",
    "contextlib.",
    "functools.",
    "typing.",
    "abc.",
    "enum.",
    "collections.",
    "namedtuple_",
    "importlib.",
    "_frozen_importlib",
    "sparring.fastpath.",
    "sparring.nn.",
    "sparring.training.batch.",
    "sparring.training.losses.",
    "sparring.training.optimizer.",
    "sparring.training.ranks.",
    "sparring.training.residence.",
    "sparring.training.tape.",
    "sparring.training.td_targets.",
)
# Where the methods of layers and optimizers are entered, whose attributes trusted code reads.
LONG_LIVED = {"torch.nn.modules.module", "sparring.training.optimizer"}
MOST_NESTED = 32  # Variables of a fed function. It bounds a function that refers to itself.
STATEFUL = ("torch.optim.", "torch.utils.tensorboard.", "numpy.random.")


class PurityWatch:
    """Sees each Python function that is called in its `with` block.

    Args:
        root: The function that the block calls, whose closure is watched too.

    Attributes:
        obstacle: Why the Python must run every time, or None.
    """

    def __init__(self, root: object) -> None:
        self.obstacle: str | None = None
        self._root = root
        self._guards = Guards()
        self._remainders: list[tuple[Callable[[], int], int, int]] = []
        self._generator_states: list[object] = []
        self._noted_globals: set[tuple[int, str]] = set()
        self._has_changed_layers = False
        self._uses_remainders_value = False  # And not only whether it is 0.

    def __enter__(self) -> Self:
        # A collection would run other code's finalizers, which would be taken for the step's own.
        self._was_collecting = gc.isenabled()
        gc.disable()
        self._outer_tracer = sys.gettrace()
        sys.settrace(self._see_call)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._outer_tracer)
        if self._was_collecting:
            gc.enable()
        self._check_generators()
        if not self._guards.values_are_unchanged():
            self.refuse("it changes a list, a dict, or a variable that is fed")
        # torch's own code may have, as `train()` does. The next step may find nothing to change.
        self._has_changed_layers = not self._guards.snapshot.is_unchanged()

    def is_unchanged(self) -> bool:
        """Whether all that the Python read is as it was, so that it would do the same again."""
        if self._has_changed_layers:
            return False
        return self._guards.values_are_unchanged() and self._guards.snapshot.is_unchanged()

    def is_due(self) -> bool:
        """Whether it is this recording's turn, where a step goes by a remainder."""
        key = int if self._uses_remainders_value else bool
        for count, divisor, remainder in self._remainders:
            if key(count() % divisor) != key(remainder):
                return False
        return True

    def outlives_its_data(self) -> bool:
        """Whether the recording still holds after more experience may have come."""
        return not self._guards.has_columns and self.is_unchanged()

    def refuse(self, obstacle: str) -> None:
        """Note an obstacle. The first one is kept."""
        self.obstacle = self.obstacle or obstacle

    def note_remainder(self, count: Callable[[], int], divisor: int) -> None:
        """The code has used `count() % divisor`."""
        remainder = count() % divisor
        self._remainders.append((count, divisor, remainder))

    @contextlib.contextmanager
    def feeding(self, make: object) -> Iterator[None]:
        """`make` runs in this block and again in each replay, and so may draw from a generator."""
        tracer = sys.gettrace()
        sys.settrace(None)
        self._check_generators()
        # A replay calls it once the step's variables, such as a loop's, have their last values.
        functions = [make]
        for function in functions:
            if isinstance(function, FunctionType) and len(functions) < MOST_NESTED:
                functions += self._guards.watch_closure(function)
        try:
            yield
        finally:
            self._generator_states = self._present_states()
            sys.settrace(tracer)

    def _see_call(self, frame: FrameType, event: str, argument: object) -> None:
        if self.obstacle:
            return
        code = frame.f_code
        module = frame.f_globals.get("__name__")
        if _is_trusted(module):
            if code.co_name == "__array__":
                self.refuse("it hands a tensor to NumPy")
            elif module in LONG_LIVED and code.co_varnames[:1] == ("self",):
                self._note_layer(frame)
            return
        reading = bytecode.read(code)
        try:
            if reading.obstacle:
                raise UnguardableError(reading.obstacle)
            self._watch_frame(frame, reading)
        except Exception as error:  # Nothing here may disturb the code that is being watched.
            self.refuse(f"{code.co_qualname} {error}")

    def _note_layer(self, frame: FrameType) -> None:
        # While a module is being built or copied, it has no state worth noting yet.
        layer = frame.f_locals.get("self")
        if layer is not None and frame.f_code.co_name not in ("__init__", "__setstate__"):
            self._guards.snapshot.add(layer)

    def _watch_frame(self, frame: FrameType, reading: bytecode.Reading) -> None:
        guards = self._guards
        guards.names |= reading.attributes
        self._uses_remainders_value |= reading.uses_remainders_value
        roots = [self._root]
        for name, value in frame.f_locals.items():
            is_new_object = name == "self" and frame.f_code.co_name in bytecode.CONSTRUCTORS
            # A comprehension is called with an iterator of its own.
            if not is_new_object and name != ".0":
                roots.append(value)
        for name in reading.globals & frame.f_globals.keys():
            if (id(frame.f_globals), name) not in self._noted_globals:
                self._noted_globals.add((id(frame.f_globals), name))
                guards.watch_entry(frame.f_globals, name)
            roots.append(frame.f_globals[name])
        guards.watch(roots)
        self._generator_states += self._present_states()[len(self._generator_states) :]

    def _present_states(self) -> list[object]:
        return [str(rng.bit_generator.state) for rng in self._guards.generators]

    def _check_generators(self) -> None:
        if self._present_states() != self._generator_states:
            self.refuse("it draws from a NumPy generator outside of `Batch.feed`")


@functools.cache
def _is_trusted(module: str | None) -> bool:
    dotted = f"{module}."
    return dotted.startswith(TRUSTED) and not dotted.startswith(STATEFUL)
