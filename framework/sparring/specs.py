"""What an agent sees and does, and what it takes to play."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

import attrs
import numpy as np

# Nested dicts, lists and tuples of tensors, arrays, numbers, strings and None.
State: TypeAlias = dict[str, Any]
# One array [agents, *shape] for each ObservationSpec.
Observations: TypeAlias = tuple[np.ndarray, ...]
# A behavior and the team that it plays for.
Side: TypeAlias = tuple[str, int]


@attrs.frozen
class ObservationSpec:
    """One input. Images are [channels, height, width]; entities are [capacity, features], padded with zero rows."""

    name: str
    shape: tuple[int, ...] = attrs.field(converter=tuple)
    kind: Literal["vector", "image", "entities"] = "vector"
    dtype: Literal["float32", "uint8"] = "float32"
    scale: float = 1.0  # The network multiplies by this, so that bytes can stay bytes in buffers.
    goal: bool = False


@attrs.frozen
class ActionSpec:
    """`continuous` numbers in [-1, 1], and one choice from each of the discrete `branches`."""

    continuous: int = 0
    branches: tuple[int, ...] = attrs.field(default=(), converter=tuple)

    @property
    def choices(self) -> int:
        """The width of an action mask: all branches side by side."""
        return sum(self.branches)


def _as_tuple(observations: Iterable[ObservationSpec]) -> tuple[ObservationSpec, ...]:
    return tuple(observations)


@attrs.frozen
class BehaviorSpec:
    """What all agents of one behavior have in common."""

    observations: tuple[ObservationSpec, ...] = attrs.field(converter=_as_tuple)
    actions: ActionSpec
    # Plain data from which the env's own spaces can be rebuilt: key order, offsets and bounds.
    native: Mapping[str, Any] | None = attrs.field(default=None, hash=False)

    def to_dict(self) -> State:
        return attrs.asdict(self)

    @classmethod
    def from_dict(cls, data: State) -> "BehaviorSpec":
        observations = tuple(ObservationSpec(**entry) for entry in data["observations"])
        return cls(observations, ActionSpec(**data["actions"]), data["native"])


@attrs.frozen(eq=False)
class Actions:
    """The actions of several agents. A part that the behavior lacks has width 0."""

    continuous: np.ndarray  # [agents, continuous] float32
    discrete: np.ndarray  # [agents, branches] int64


class Actor(Protocol):
    """Whatever can take a seat. It keeps nothing about an agent: memory goes in and comes out."""

    memory_size: int

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        """Return the actions, their log-probabilities [agents] and the next memory [agents, memory_size]."""


@runtime_checkable
class NativeActor(Protocol):
    """A player that looks at the env's own objects, as a search bot does, instead of at arrays."""

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        """Act for each of `views`, which come from the env's `native_view`."""


class Agent(Protocol):
    """A trained player, used one observation at a time."""

    def predict(self, observation: Any, *, mask: Any = None, deterministic: bool = True) -> Any:
        """Take an observation as the env gives it and return an action as the env takes it."""

    def reset(self) -> None:
        """Forget the episode so far."""
