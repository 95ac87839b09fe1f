"""The contract between an algorithm and the loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeAlias

import attrs
import numpy as np
import torch
from torch import nn

from sparring.config import TrainerSettings
from sparring.envs import Env
from sparring.errors import TrainerConfigError
from sparring.nn import Policy
from sparring.registry import Registry
from sparring.specs import BehaviorSpec, State
from sparring.training.collection.plan import Harvest, Plan
from sparring.training.ranks import ALONE, Ranks

if TYPE_CHECKING:
    from sparring.training.imitation.cloning import Cloning

# By TensorBoard tag. A tensor has one element.
Metrics: TypeAlias = Mapping[str, float | torch.Tensor]


@attrs.frozen(kw_only=True)
class TrainerContext:
    """The one argument of a trainer's constructor."""

    name: str
    behavior: str  # Equal to `name`, unless several trainers learn one behavior.
    settings: TrainerSettings
    spec: BehaviorSpec | None  # None for a trainer without an environment.
    seed: int  # This trainer's own.
    device: torch.device
    registry: Registry
    folder: Path  # This trainer's own; it may not exist yet.
    make_env: Callable[
        [int], Env
    ]  # Builds that many further copies of the run's env, apart from training.
    ranks: Ranks = ALONE  # The processes that learn together, under torchrun.


class Checkpointed:
    """Saves the attributes named in `checkpointed`: objects with `state_dict`, NumPy generators, or plain data."""

    checkpointed: tuple[str, ...] = ()

    def _saved_names(self) -> tuple[str, ...]:
        return self.checkpointed

    def state_dict(self) -> State:
        state = {}
        for name in self._saved_names():
            part = getattr(self, name)
            if isinstance(part, np.random.Generator):
                part = part.bit_generator.state
            state[name] = part.state_dict() if hasattr(part, "state_dict") else part
        return state

    def load_state_dict(self, state: State) -> None:
        for name in self._saved_names():
            part = getattr(self, name)
            if isinstance(part, np.random.Generator):
                part.bit_generator.state = state[name]
            elif hasattr(part, "load_state_dict"):
                part.load_state_dict(state[name])
            else:
                setattr(self, name, state[name])


class Trainer(Checkpointed, ABC):
    """Something that learns in bounded pieces of work.

    Its state is `steps`, `rng`, `network` and whatever `checkpointed` names. That must be everything that the next
    update depends on, and may change only in rounds in which `steps` does.
    """

    network: nn.Module  # What is averaged, exported and warm-started.
    data_parallel: ClassVar[bool] = False  # Whether `update` divides its batches among `ranks`.

    def __init__(self, context: TrainerContext) -> None:
        self.context = context
        self.name = context.name
        self.settings = context.settings
        self.device = context.device
        self.ranks = context.ranks
        self.rng = np.random.default_rng(context.seed)
        self.steps = 0

    @property
    def progress(self) -> float:
        """How much of `max_steps` is done, from 0 to 1."""
        return min(1.0, self.steps / self.settings.max_steps)

    @abstractmethod
    def update(self) -> Metrics:
        """Do one bounded piece of work. The metrics are averaged over each summary period."""

    def readings(self) -> Metrics:
        """Values of which only the latest counts, such as a rating. Read after every update, so keep it cheap."""
        return {}

    def evaluate(self) -> Metrics:
        """Score the network on held-out data; the first metric, higher being better, picks the best checkpoint.

        Online trainers are scored by playing instead.
        """
        raise TrainerConfigError(
            f"The trainer type {self.settings.trainer_type!r} has no evaluation of its own."
        )

    def data_digest(self) -> str:
        """A hash of the examples that a dataset trainer learns from and holds out. If it changes, a resume is refused.

        A run asks before it touches a file, and at every save. `load_trainer` does not, so data may be read lazily.
        """
        return ""

    def weights_loaded(self) -> None:
        """Called after a warm start has replaced the weights of `network`: bring any copies of them up to date."""

    def _saved_names(self) -> tuple[str, ...]:
        return ("steps", "rng", "network", *self.checkpointed)


class OnlineTrainer(Trainer):
    """A trainer that learns from play. Each round calls `plan`, then `observe`, then `update`."""

    cloning: "Cloning | None" = (
        None  # A trainer that supports `behavioral_cloning` sets this, and calls its `update`.
    )

    def __init__(self, context: TrainerContext) -> None:
        super().__init__(context)
        if context.spec is None:
            raise TrainerConfigError(
                f"{context.name}: {context.settings.trainer_type} needs an environment."
            )
        self.spec = context.spec
        self.policy = self.make_policy(self.spec, self.settings).to(self.device)
        self.network = nn.ModuleDict(
            {"policy": self.policy}
        )  # Add further modules with `add_module`.

    @classmethod
    def make_policy(cls, spec: BehaviorSpec, settings: TrainerSettings) -> Policy:
        """Build the policy alone, as loading an agent, a fixed opponent or an export does."""
        return Policy(spec, settings.network_settings)

    @abstractmethod
    def plan(self) -> Plan:
        """Say who plays next. Most trainers return `self.solo_plan(rows)`."""

    @abstractmethod
    def observe(self, harvest: Harvest) -> None:
        """Take `harvest.rollouts.get(self.name)`, if there is one, and add its transitions to `steps`."""

    def solo_plan(self, rows: int) -> Plan:
        """The policy plays every agent of its behavior, until it has `rows` transitions."""
        remaining = self.steps < self.settings.max_steps
        return Plan(
            actors={self.name: self.policy},
            seats={self.context.behavior: self.name},
            rows={self.name: min(rows, self.settings.max_steps)} if remaining else {},
        )

    def state_dict(self) -> State:
        return super().state_dict() | (
            {} if self.cloning is None else {"cloning": self.cloning.state_dict()}
        )

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        if (
            self.cloning is not None and "cloning" in state
        ):  # A resumed run may take up cloning, or give it up.
            self.cloning.load_state_dict(state["cloning"])
