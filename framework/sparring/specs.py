"""What an agent sees and does, and the interfaces of whatever plays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

import attrs
import numpy as np

State: TypeAlias = dict[str, Any]
"""What can be stored: nested dicts, lists and tuples of tensors, arrays, numbers, text and None."""

Observations: TypeAlias = tuple[np.ndarray, ...]
"""One array `[agents, *shape]` for each `ObservationSpec` of a behavior."""

Side: TypeAlias = tuple[str, int]
"""A behavior's name, and the team that it plays for."""


@attrs.frozen
class ObservationSpec:
    """One input of an agent.

    Attributes:
        name: What configs and messages call it.
        shape: The shape for one agent. An image is `[channels, height, width]`, and an entity
            list is `[capacity, features]`, padded with rows of zeros.
        kind: `vector`, `image` or `entities`. It decides which encoder reads the input.
        dtype: How the values are stored: `float32` or `uint8`.
        scale: What the network multiplies the values by, so that bytes can stay bytes in buffers.
        goal: Whether it is a goal, which can generate the weights of later layers.
    """

    name: str
    shape: tuple[int, ...] = attrs.field(converter=tuple)
    kind: Literal["vector", "image", "entities"] = "vector"
    dtype: Literal["float32", "uint8"] = "float32"
    scale: float = 1.0
    goal: bool = False


def shares_frames(shape: Sequence[int]) -> bool:
    """Whether a replay stores equal channels of such an observation once.

    It takes several channels, and ones large enough to be worth a Python object each.
    """
    return len(shape) == 3 and shape[0] > 1 and shape[1] * shape[2] >= 1024


@attrs.frozen
class ActionSpec:
    """What an agent does at each decision. It may have both parts.

    Attributes:
        continuous: How many numbers it gives, each from -1 to 1.
        branches: The number of choices in each discrete branch. It picks one from every branch.
    """

    continuous: int = 0
    branches: tuple[int, ...] = attrs.field(default=(), converter=tuple)

    @property
    def choices(self) -> int:
        """The width of an action mask, which has all branches side by side."""
        return sum(self.branches)


# Unlike `tuple` itself as a converter, this tells type checkers what the constructor takes.
def _as_tuple(observations: Iterable[ObservationSpec]) -> tuple[ObservationSpec, ...]:
    return tuple(observations)


@attrs.frozen
class BehaviorSpec:
    """What all agents of one behavior see and do.

    Attributes:
        observations: Their inputs, in the order in which the arrays come.
        actions: Their actions.
        native: Plain data from which the env's own spaces can be rebuilt: the order of keys,
            offsets and bounds. None if the env has no spaces of its own.
        players: How many players the game has, if the env offers a `Simulator` of it.
    """

    observations: tuple[ObservationSpec, ...] = attrs.field(converter=_as_tuple)
    actions: ActionSpec
    native: Mapping[str, Any] | None = attrs.field(default=None, hash=False)
    players: int | None = attrs.field(default=None, eq=False)

    def to_dict(self) -> State:
        """Describe this spec in a form that can be stored.

        Returns:
            Plain data, which `from_dict` reads.
        """
        data = attrs.asdict(self)
        if self.players is None:
            del data["players"]
        return data

    @classmethod
    def from_dict(cls, data: State) -> "BehaviorSpec":
        """Rebuild a stored spec.

        Args:
            data: What `to_dict` returned.

        Returns:
            The spec that it describes.
        """
        observations = tuple(ObservationSpec(**entry) for entry in data["observations"])
        actions = ActionSpec(**data["actions"])
        return cls(observations, actions, data["native"], data.get("players"))


@attrs.frozen(eq=False)
class Actions:
    """The actions of several agents. A part that the behavior lacks has width 0.

    Attributes:
        continuous: `[agents, continuous]`, float32.
        discrete: `[agents, branches]`, int64. Choices are counted from 0 within each branch.
        columns: Whatever else the actor wants recorded with these decisions, such as a search's
            visit counts, as arrays `[agents, ...]` by name. A learner finds them in
            `Rollout.columns`.
    """

    continuous: np.ndarray
    discrete: np.ndarray
    columns: Mapping[str, np.ndarray] = attrs.field(factory=dict)


class Actor(Protocol):
    """Whatever can play a side: a policy, a random player or a search.

    It keeps nothing about any agent. An agent's memory goes in with each call and comes out again.

    Attributes:
        memory_size: The width of one agent's memory. It is 0 for an actor without memory.
    """

    memory_size: int

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        """Decide for several agents of one behavior.

        Args:
            obs: One array `[agents, *shape]` for each of the behavior's observations.
            mask: `[agents, choices]`, True where a choice is allowed. None allows all.
            memory: `[agents, memory_size]`. It is zero at the start of an episode.
            rng: The generator for whatever is drawn at random.

        Returns:
            The actions, their log-probabilities `[agents]`, and the next memory
                `[agents, memory_size]`.
        """


@runtime_checkable
class NativeActor(Protocol):
    """A player that looks at the env's own objects instead of at arrays, as a search bot does."""

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        """Decide for several agents of one behavior.

        Args:
            views: One object for each agent, from the env's `native_view`.
            mask: `[agents, choices]`, True where a choice is allowed. None allows all.
            rng: The generator for whatever is drawn at random.

        Returns:
            The actions, in the order of `views`.
        """


class Agent(Protocol):
    """A trained player that takes one observation at a time. `load_agent` returns one."""

    def predict(
        self,
        observation: Any,
        info: Mapping[str, Any] | None = None,
        *,
        mask: Any = None,
        deterministic: bool | None = None,
    ) -> Any:
        """Choose an action. An agent with memory remembers the observation until `reset`.

        Args:
            observation: One observation, as the env gives it.
            info: The `info` that came with it. Its `action_mask` is used, if it has one.
            mask: Which discrete choices are allowed, if neither of those says so. An agent that was
                trained with masks warns once if it gets none.
            deterministic: Whether to take the likeliest action, instead of drawing one. With None
                it does, unless the behavior was trained with `stochastic: true`.

        Returns:
            One action, as the env takes it.
        """

    def reset(self) -> None:
        """Forget the episode so far. Call it when a new one begins."""
