"""The state of layers and optimizers, which torch's own code reads where no guard sees it."""

import itertools
import operator
from typing import Any

from torch import Tensor


class Snapshot:
    """Every attribute of some objects, one level into dicts and lists, and where tensors lie."""

    def __init__(self) -> None:
        self._noted: dict[int, object] = {}
        # Most of a module's dicts are for hooks and empty, and `any` goes through those quickly.
        self._empty: list[Any] = []
        self._filled: list[Any] = []  # Lists, and live views of dicts' values.
        self._values: list[object] = []
        self._tensors: list[Tensor] = []
        self._places: list[tuple[int, bool, int]] = []

    def add(self, owner: object) -> None:
        """Note an object or a tensor as it is now, unless it has been noted already."""
        if id(owner) in self._noted:
            return
        self._noted[id(owner)] = owner
        if isinstance(owner, Tensor):
            self._tensors.append(owner)
            self._places.append(_place(owner))
            return
        attributes = vars(owner)
        inner = [each for each in attributes.values() if isinstance(each, dict | list)]
        self._empty += [each for each in inner if not each]
        for container in filter(None, [attributes, *inner]):
            values = container.values() if isinstance(container, dict) else container
            self._filled.append(values)
            self._values += values
            for value in values:
                if isinstance(value, Tensor):
                    self.add(value)

    def is_unchanged(self) -> bool:
        """Whether everything is as it was when it was noted."""
        values = list(itertools.chain.from_iterable(self._filled))
        return (
            not any(self._empty)
            and are_same(values, self._values)
            and list(map(_place, self._tensors)) == self._places
        )


def are_same(one: list[object], other: list[object]) -> bool:
    """Whether two lists hold the very same objects."""
    return len(one) == len(other) and all(map(operator.is_, one, other))


def _place(tensor: Tensor) -> tuple[int, bool, int]:
    return tensor.data_ptr(), tensor.requires_grad, len(tensor._backward_hooks or ())
