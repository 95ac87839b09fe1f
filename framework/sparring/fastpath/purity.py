"""Watching the Python that runs during a recording, to judge whether a replay may leave it out.

It may if it changes nothing outside of tensors, and for as long as all that it read stays the same.
`bytecode.py` finds assignments and calls with side effects. `guards.py` finds changed values.
"""

import contextlib
import functools
import gc
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Self

from sparring.fastpath import bytecode
from sparring.fastpath.guards import Guards, Snapshot, UnguardableError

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
        self._remainders: list[Callable[[], bool]] = []
        self._generator_states: list[object] = []
        self._noted_globals: set[tuple[int, str]] = set()
        self._receivers: dict[int, object] = {}  # The layers and optimizers in use, by their ids.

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
        if not self._guards.hold():
            self.refuse("it changes a list, a dict or another Python value")

    def still_applies(self) -> bool:
        """Whether the Python would now take the course that it took."""
        return all(test() for test in self._remainders) and self._guards.hold()

    def lasting_test(self) -> Callable[[], bool]:
        """A stricter test, which says whether the recording outlives any code that runs until then.

        It covers what trusted code reads too, such as a layer's settings and hooks.
        """
        if self._guards.has_columns:
            return lambda: False
        snapshot = Snapshot([*self._receivers.values(), *self._guards.weights.values()])
        return lambda: snapshot.holds() and self._guards.hold()

    def refuse(self, obstacle: str) -> None:
        """Note an obstacle. The first one is kept."""
        self.obstacle = self.obstacle or obstacle

    def note_remainder(self, count: Callable[[], int], divisor: int) -> None:
        """The code has used `count() % divisor`."""
        remainder = count() % divisor
        self._remainders.append(lambda: count() % divisor == remainder)

    @contextlib.contextmanager
    def feeding(self) -> Iterator[None]:
        """The code in this block runs again in each replay, and so may draw from a generator."""
        tracer = sys.gettrace()
        sys.settrace(None)
        self._check_generators()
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
                receiver = frame.f_locals["self"]
                self._receivers[id(receiver)] = receiver
            return
        reading = bytecode.read(code)
        try:
            if reading.obstacle:
                raise UnguardableError(reading.obstacle)
            self._watch_frame(frame, reading)
        except Exception as error:  # Nothing here may disturb the code that is being watched.
            self.refuse(f"{code.co_qualname} {error}")

    def _watch_frame(self, frame: FrameType, reading: bytecode.Reading) -> None:
        guards = self._guards
        guards.names |= reading.attributes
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
