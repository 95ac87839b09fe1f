"""The Python state that recorded code can reach, as tests that say whether it is still the same."""

import collections
import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import attrs
import numpy as np
from torch import Tensor, nn

# What a function of these does is either seen as a kernel, or follows from its arguments.
PURE_PACKAGES = {"torch", "numpy", "math", "builtins", "collections", "itertools", "_operator"}
PURE_PACKAGES |= {"_functools"}
LEAVES = (Tensor, str, bytes, int, float, complex, np.generic, range, type(None))
SEQUENCES = (list, tuple, set, frozenset, collections.deque)
# These are judged when they are called.
METHODS = (FunctionType, classmethod, staticmethod, property, functools.cached_property)
# A larger array is a column, which `Batch.take` reads anew for each replay.
MOST_ARRAY_BYTES = 1024
# Beyond this many objects, checking them would cost more than a replay saves.
MOST_OBJECTS = 2000

_MISSING = object()


@attrs.frozen
class _Frozen:
    """Settings are frozen as this class is, and so need no test."""


class UnguardableError(Exception):
    """The code reaches something whose effects or changes cannot be seen."""


class Guards:
    """Notes what can be reached from some objects by some attribute names.

    Attributes:
        names: The attributes to follow. Add to it before a call to `watch`.
        generators: The NumPy generators that were reached.
        weights: The parameters that were reached.
        has_columns: Whether an array was reached that is too large for its content to be noted.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        # Most of what is noted is an entry of a namespace. Side by side, they are quick to check.
        self._holders: list[Mapping[str, Any]] = []
        self._keys: list[str] = []
        self._values: list[object] = []
        self._tests: list[Callable[[], bool]] = []  # For all else.
        self.generators: list[np.random.Generator] = []
        self.weights: dict[int, Tensor] = {}
        self.has_columns = False
        # By id: the object, which so keeps that id, and the names that it has been asked for.
        self._seen: dict[int, tuple[object, set[str]]] = {}
        self._followed: dict[int, list[object]] = collections.defaultdict(list)

    def hold(self) -> bool:
        """Whether everything is as it was when it was noted."""
        entries = map(operator.getitem, self._holders, self._keys)
        try:
            entries_hold = all(map(operator.is_, entries, self._values))
        except KeyError:
            return False
        return entries_hold and all(map(operator.call, self._tests))

    def watch(self, roots: Iterable[object]) -> None:
        """Note all that the roots lead to, or raise UnguardableError."""
        waiting = list(roots)
        while waiting:
            value = waiting.pop()
            if isinstance(value, nn.Parameter):
                self.weights[id(value)] = value
            if isinstance(value, LEAVES):
                continue
            if id(value) not in self._seen:
                if len(self._seen) >= MOST_OBJECTS:
                    raise UnguardableError(f"reaches more than {MOST_OBJECTS:,} Python objects")
                self._seen[id(value)] = (value, set())
                self._followed[id(value)] += self._contents(value)
            elif self._seen[id(value)][1] == self.names:
                continue
            asked = self._seen[id(value)][1]
            self._followed[id(value)] += self._attributes(value, self.names - asked)
            asked |= self.names
            waiting += self._followed[id(value)]

    def watch_entry(self, holder: Mapping[str, Any], name: str) -> object:
        """Note one entry of a namespace, and return its value."""
        self._holders.append(holder)
        self._keys.append(name)
        self._values.append(holder[name])
        return holder[name]

    def _contents(self, value: Any) -> list[object]:
        """Note and return what a value holds, other than by an attribute's name."""
        if isinstance(value, dict):
            return self._watch_items(lambda: [*value, *value.values()])
        if isinstance(value, SEQUENCES):
            return list(value) if type(value) is tuple else self._watch_items(lambda: list(value))
        if isinstance(value, nn.ModuleList | nn.ModuleDict | nn.Sequential):
            return list(value.children())
        if isinstance(value, FunctionType):
            cells = value.__closure__ or ()
            return self._watch_items(lambda: list(map(_content, cells))) if cells else []
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]

        if isinstance(value, np.random.Generator):
            self.generators.append(value)
        elif isinstance(value, np.ndarray) and value.nbytes <= MOST_ARRAY_BYTES:
            content = value.tobytes()
            self._tests.append(lambda: value.tobytes() == content)
        elif isinstance(value, np.ndarray):
            self.has_columns = True
        elif isinstance(value, Iterator):
            raise UnguardableError(f"uses an iterator, {type(value).__name__}")
        elif isinstance(value, ModuleType) and value.__name__ == "numpy.random":
            raise UnguardableError("uses numpy.random")
        elif inspect.isroutine(value):
            _require_pure(value)
        return []

    def _watch_items(self, items: Callable[[], list[object]]) -> list[object]:
        noted = items()
        self._tests.append(lambda: _are_same(items(), noted))
        return noted

    def _attributes(self, value: Any, names: set[str]) -> list[object]:
        """Note and return those of a value's attributes, without running any of its code."""
        if isinstance(value, ModuleType) and _is_pure(value.__name__):
            return [np.random] if value is np and "random" in names else []
        if isinstance(value, np.ndarray | np.random.Generator) or type(value) in (dict, *SEQUENCES):
            return []

        namespaces = [vars(value)] if type(value).__dictoffset__ else []
        if isinstance(value, nn.Module):
            namespaces += [value._parameters, value._buffers, value._modules]
        found = []
        for namespace in namespaces:
            found += [self.watch_entry(namespace, name) for name in names & namespace.keys()]

        for owner in value.__mro__ if isinstance(value, type) else type(value).__mro__:
            if _is_pure(owner.__module__):
                continue
            for name in names & vars(owner).keys():
                member = vars(owner)[name]
                if isinstance(member, MemberDescriptorType) and not isinstance(value, type):
                    found.append(self._watch_slot(value, name))
                elif not isinstance(member, METHODS):
                    found.append(self.watch_entry(vars(owner), name))
        return found

    def _watch_slot(self, holder: object, name: str) -> object:
        value = getattr(holder, name, _MISSING)
        if type(holder).__setattr__ is not _Frozen.__setattr__:
            self._tests.append(lambda: getattr(holder, name, _MISSING) is value)
        return value


class Snapshot:
    """All attributes of some objects, and where their tensors lie. It is slower than `Guards`."""

    def __init__(self, objects: Iterable[object]) -> None:
        self._objects = list(objects)
        self._values = self._present_values()
        self._tensors = [value for value in self._values if isinstance(value, Tensor)]
        self._places = self._present_places()

    def holds(self) -> bool:
        """Whether everything is as it was."""
        return (
            _are_same(self._present_values(), self._values)
            and self._present_places() == self._places
        )

    def _present_values(self) -> list[object]:
        values: list[object] = []
        for each in self._objects:
            for value in [each] if isinstance(each, Tensor) else vars(each).values():
                values.append(value)
                if isinstance(value, dict):
                    values += value.values()
                elif isinstance(value, list):
                    values += value
        return values

    def _present_places(self) -> list[tuple[int, bool]]:
        return [(tensor.data_ptr(), tensor.requires_grad) for tensor in self._tensors]


def _are_same(one: list[object], other: list[object]) -> bool:
    return len(one) == len(other) and all(map(operator.is_, one, other))


def _content(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return _MISSING


def _is_pure(module: str) -> bool:
    return module.partition(".")[0] in PURE_PACKAGES and not module.startswith("numpy.random")


def _require_pure(routine: Any) -> None:
    """A compiled function cannot be read, so it is judged by where it comes from."""
    bound_to = getattr(routine, "__self__", None)
    owner = getattr(routine, "__objclass__", type(bound_to))
    if not _is_pure(getattr(routine, "__module__", None) or owner.__module__):
        raise UnguardableError(f"uses {getattr(routine, '__qualname__', routine)}")
