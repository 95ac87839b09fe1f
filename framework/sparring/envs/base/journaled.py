"""Each copy's running episode as a seed, parameters and actions, wherever the copies are played."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from sparring.envs.base.guards import ActionCheck
from sparring.envs.base.journal import Journal, Moves
from sparring.envs.base.roster import Role
from sparring.envs.base.rows import SlotLayout
from sparring.envs.protocol import Agents, Step
from sparring.errors import EnvError
from sparring.seeds import derive_seed
from sparring.specs import Actions, BehaviorSpec, Side, State

if TYPE_CHECKING:
    from sparring.config import Sampler


class JournaledEnv(ABC):
    """An Env that resumes by replay. Its state does not tell whether this process or others played the copies."""

    reports_results = True
    _parameters: list[dict[str, float]]  # By arena: the values that its running episode began with.
    _last: Mapping[str, Agents]  # Who is deciding.

    def __init__(
        self, roles: Sequence[Role], specs: Mapping[str, BehaviorSpec], copies: int
    ) -> None:
        self.roles = roles
        self.specs = specs
        self.copies = copies
        self.sides: Sequence[Side] = list(
            dict.fromkeys((role.behavior, role.team) for role in roles)
        )
        self._size = len(roles)
        self._slots = SlotLayout(roles, copies)
        self._checked = ActionCheck(specs, self._slots)
        self._samplers: Mapping[str, Sampler] = {}

    @abstractmethod
    def reset(self, seed: int) -> Step:
        """`_forget`, then `_count_episode` and begin one in every arena."""

    @abstractmethod
    def apply(self, moves: Moves) -> Step:
        """Play actions that are known to be legal, with `_count_episode` for each game that restarts."""

    @abstractmethod
    def _replay_all(self, state: State, saved: Mapping[str, Agents]) -> bool:
        """Play the episodes of `state` again. Returns whether that led to the `saved` agents."""

    def step(self, actions: Mapping[str, Actions]) -> Step:
        if not self._last:
            raise EnvError("The environment must be reset before it is stepped.")
        moves = {
            name: (agents.slot, self._checked(name, agents, actions))
            for name, agents in self._last.items()
        }
        self._journal.write(moves)
        return self.apply(moves)

    def set_parameters(self, values: Mapping[str, "Sampler"]) -> None:
        self._samplers = {**self._samplers, **values}

    def state_dict(self) -> State:
        return {
            "version": 1,
            "seed": self._seed,
            "episodes": list(self._episodes),
            "parameters": list(self._parameters),
            "moves": self._journal.state_dict(self._size),
            "deciding": {
                name: attrs.asdict(agents, recurse=False) for name, agents in self._last.items()
            },
        }

    def load_state_dict(self, state: State) -> Step | None:
        """Play the saved episodes again. After None, the caller must `reset`."""
        if state["version"] != 1 or state["moves"] is None or len(state["episodes"]) != self.copies:
            return None
        saved = {
            name: Agents(**{**row, "obs": tuple(row["obs"])})
            for name, row in state["deciding"].items()
        }
        self._forget(state["seed"])
        self._episodes = list(state["episodes"])
        self._parameters = list(state["parameters"])
        if not self._replay_all(state, saved):
            self._last = {}
            return None
        self._journal.load_state_dict(state["moves"], self._size)
        self._last = saved
        return Step({}, saved)

    def _forget(self, seed: int) -> None:
        self._seed = int(seed)
        self._episodes = [-1] * self.copies
        self._parameters = [{}] * self.copies
        self._journal = Journal(self.copies)
        self._last = {}

    def _episode_seed(self, arena: int) -> int:
        return derive_seed(self._seed, "episode", arena, self._episodes[arena])

    def _count_episode(self, arena: int) -> None:
        self._episodes[arena] += 1
        self._journal.starts[arena] = self._journal.now
        if self._samplers:
            self._parameters[arena] = {name: self._draw(name, arena) for name in self._samplers}

    def _draw(self, name: str, arena: int) -> float:
        sampler = self._samplers[name]
        seed = derive_seed(
            self._seed if sampler.seed == -1 else sampler.seed, name, arena, self._episodes[arena]
        )
        return float(sampler.draw(np.random.default_rng(seed)))
