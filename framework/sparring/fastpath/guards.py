"""The Python state that recorded code can reach, as tests that say whether it is still the same."""

import collections
import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import (
    CellType,
    FunctionType,
    GeneratorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

import attrs
import numpy as np
from torch import Tensor, nn

from sparring.fastpath.snapshot import Snapshot, are_same

# What a function of these does is either seen as a kernel, or follows from its arguments.
PURE_PACKAGES = {"torch", "numpy", "math", "builtins", "collections", "itertools", "_operator"}
PURE_PACKAGES |= {"_functools"}
LEAVES = (Tensor, str, bytes, int, float, complex, np.generic, range, type(None))
SEQUENCES = (list, tuple, set, frozenset, collections.deque)
# These are judged when they are called.
METHODS = (FunctionType, classmethod, staticmethod, property, functools.cached_property)
# Comparing a larger array would cost too much. It is taken for a column, which a replay reads anew.
MOST_VECTOR_BYTES = 2**20
MOST_TABLE_BYTES = 2**16
# Beyond this many objects, checking them would cost more than a replay saves.
MOST_OBJECTS = 2000

_MISSING = object()


@attrs.frozen
class _Frozen:
    """Settings are frozen as this class is, and so need no test."""


class UnguardableError(Exception):
    """The code reaches something whose effects or changes cannot be seen."""


class _Reached(NamedTuple):
    value: object  # Holding it keeps its id from being reused.
    asked: set[str]  # The attributes that have been looked for.
    leads_to: list[object]


class Guards:
    """Notes what can be reached from some objects by some attribute names.

    Attributes:
        names: The attributes to follow. Add to it before a call to `watch`.
        generators: The NumPy generators that were reached.
        snapshot: The parameters that were reached, and whatever else the caller adds.
        has_columns: Whether an array was reached that is too large for its content to be noted.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.generators: list[np.random.Generator] = []
        self.snapshot = Snapshot()
        self.has_columns = False
        self._reached: dict[int, _Reached] = {}
        # Most of what is noted is an entry of a namespace. Side by side, they are quick to check.
        self._holders: list[Mapping[str, Any]] = []
        self._keys: list[str] = []
        self._values: list[object] = []
        self._tests: list[Callable[[], bool]] = []  # For all else.

    def values_are_unchanged(self) -> bool:
        """Whether all but the `snapshot` is as it was when it was noted."""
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
                self.snapshot.add(value)
            if isinstance(value, LEAVES):
                continue
            reached = self._reached.get(id(value))
            if reached is None:
                if len(self._reached) >= MOST_OBJECTS:
                    raise UnguardableError(f"reaches more than {MOST_OBJECTS:,} Python objects")
                reached = _Reached(value, set(), self._contents(value))
                self._reached[id(value)] = reached
            elif reached.asked == self.names:
                continue
            reached.leads_to.extend(self._attributes(value, self.names - reached.asked))
            reached.asked.update(self.names)
            waiting += reached.leads_to

    def watch_entry(self, holder: Mapping[str, Any], name: str) -> object:
        """Note one entry of a namespace, and return its value."""
        self._holders.append(holder)
        self._keys.append(name)
        self._values.append(holder[name])
        return holder[name]

    def watch_closure(self, function: FunctionType) -> list[object]:
        """Note and return the variables that a function takes from those around it."""
        cells = function.__closure__ or ()
        return self._watch_items(lambda: list(map(_content, cells))) if cells else []

    def _contents(self, value: Any) -> list[object]:
        """Note and return what a value holds, other than by an attribute's name."""
        if isinstance(value, dict):
            return self._watch_items(lambda: [*value, *value.values()])
        if isinstance(value, SEQUENCES):
            return list(value) if type(value) is tuple else self._watch_items(lambda: list(value))
        if isinstance(value, nn.ModuleList | nn.ModuleDict | nn.Sequential):
            self.snapshot.add(value)
            return list(value.children())
        if isinstance(value, FunctionType):
            return self.watch_closure(value)
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]

        if isinstance(value, np.random.Generator):
            self.generators.append(value)
        elif isinstance(value, np.ndarray):
            self._watch_array(value)
        elif isinstance(value, Iterator) and not _lists_a_modules_parts(value):
            raise UnguardableError(f"uses an iterator, {type(value).__name__}")
        elif isinstance(value, ModuleType) and value.__name__ == "numpy.random":
            raise UnguardableError("uses numpy.random")
        elif inspect.isroutine(value):
            _require_pure(value)
        return []

    def _watch_items(self, items: Callable[[], list[object]]) -> list[object]:
        noted = items()
        self._tests.append(lambda: are_same(items(), noted))
        return list(noted)

    def _watch_array(self, array: np.ndarray) -> None:
        if array.nbytes > (MOST_VECTOR_BYTES if array.ndim == 1 else MOST_TABLE_BYTES):
            self.has_columns = True
            return
        content = array.tobytes()
        self._tests.append(lambda: array.tobytes() == content)

    def _attributes(self, value: Any, names: set[str]) -> list[object]:
        """Note and return those of a value's attributes, without running any of its code."""
        if isinstance(value, ModuleType) and _is_pure(value.__name__):
            return [np.random] if value is np and "random" in names else []
        if isinstance(value, np.ndarray | np.random.Generator) or type(value) in (dict, *SEQUENCES):
            return []

        own = [vars(value)] if type(value).__dictoffset__ and not isinstance(value, type) else []
        if isinstance(value, nn.Module):
            own += [value._parameters, value._buffers, value._modules]
        classes = value.__mro__ if isinstance(value, type) else type(value).__mro__
        namespaces = [*own, *(vars(each) for each in classes if not _is_pure(each.__module__))]

        found = []
        for namespace in namespaces:
            for name in names & namespace.keys():
                member = namespace[name]
                if isinstance(member, MemberDescriptorType) and not isinstance(value, type):
                    found.append(self._watch_slot(value, name))
                    continue
                self.watch_entry(namespace, name)
                is_of_class = isinstance(namespace, MappingProxyType)
                if not (is_of_class and isinstance(member, METHODS)):
                    found.append(member)
        self._watch_for_overrides(namespaces, names)
        return found

    def _watch_for_overrides(self, namespaces: list[Any], names: set[str]) -> None:
        """What comes from a class may later be set on the object, or on a subclass."""
        inherited: set[str] = set()
        for namespace in reversed(namespaces):
            if absent := inherited - namespace.keys():
                self._tests.append(functools.partial(namespace.keys().isdisjoint, absent))
            for name in names & namespace.keys():
                if not isinstance(namespace[name], functools.cached_property):  # It sets itself.
                    inherited.add(name)

    def _watch_slot(self, holder: object, name: str) -> object:
        value = getattr(holder, name, _MISSING)
        if type(holder).__setattr__ is not _Frozen.__setattr__:
            self._tests.append(lambda: getattr(holder, name, _MISSING) is value)
        return value


def _content(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return _MISSING


def _lists_a_modules_parts(iterator: object) -> bool:
    """Whether it is what a call such as `parameters()` has just returned."""
    if not isinstance(iterator, GeneratorType):
        return False
    is_new = inspect.getgeneratorstate(iterator) == inspect.GEN_CREATED
    return is_new and iterator.__qualname__.startswith("Module.")


def _is_pure(module: str) -> bool:
    return module.partition(".")[0] in PURE_PACKAGES and not module.startswith("numpy.random")


def _require_pure(routine: Any) -> None:
    """A compiled function cannot be read, so it is judged by where it comes from."""
    bound_to = getattr(routine, "__self__", None)
    owner = getattr(routine, "__objclass__", type(bound_to))
    if not _is_pure(getattr(routine, "__module__", None) or owner.__module__):
        raise UnguardableError(f"uses {getattr(routine, '__qualname__', routine)}")
