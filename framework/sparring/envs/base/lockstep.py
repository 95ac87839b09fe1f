"""The base of the adapters for one env object that steps all its copies with one call."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from sparring.config import Sampler
from sparring.envs.base.action_record import ActionRecord
from sparring.envs.base.guards import ActionChecker, guarded
from sparring.envs.base.replay_progress import ReplayProgress
from sparring.envs.base.roles import Role
from sparring.envs.base.rows import NativeRows
from sparring.envs.base.saved_agents import agents_from_state, agents_to_state, same_agents
from sparring.envs.base.slots import SlotLayout
from sparring.envs.protocol import TERMINATED, TRUNCATED, Agents, Step
from sparring.errors import EnvError, TrainerConfigError
from sparring.specs import Actions, BehaviorSpec, State

_STATE_VERSION = 2
_END_STATUS = np.array([TRUNCATED, TERMINATED], np.int8)


class LockstepEnv(ABC):
    """Checks the actions, and keeps them for a resume. A subclass plays in `_begin` and `_play`.

    The copies share one generator, so a resume plays everything since the reset again.

    Attributes:
        envs: The env object in a list, as `WrappedEnv` has its own. Empty once closed.
        copies: How many copies it steps.
        roles: The agents of one copy.
        specs: The spec of each behavior.
        sides: Each behavior with each team that it plays for.
    """

    reports_results = True
    # What to do about `environment_parameters`.
    _parameter_advice: ClassVar[str] = "Use environment.args."

    def __init__(
        self, env: Any, roles: Sequence[Role], specs: Mapping[str, BehaviorSpec], copies: int
    ) -> None:
        self.envs = [env]
        self.copies = copies
        self.roles = tuple(roles)
        self.specs = dict(specs)
        self.sides = tuple(dict.fromkeys((role.behavior, role.team) for role in roles))

        self._env = env
        self._slots = SlotLayout(roles, copies)
        self._checker = ActionChecker(specs, self._slots)
        self._deciding_rows = {name: NativeRows(spec, self._slots) for name, spec in specs.items()}
        self._ended_rows = {name: NativeRows(spec, self._slots) for name, spec in specs.items()}

        self._seed = 0
        self._steps = 0  # Since the reset.
        self._record = ActionRecord(specs)
        self._deciding: Mapping[str, Agents] | None = None  # Who the next actions are for.
        self._before_restart: Callable[[int], None] | None = None

    @abstractmethod
    def _begin(self) -> Step:
        """Start a game in every copy. All that follows must come from `_seed` and the actions."""

    @abstractmethod
    def _play(self, deciding: Mapping[str, Agents], chosen: Mapping[str, Actions]) -> Step:
        """Step the env with the legal actions of these agents, and restart the games that end."""

    def reset(self, seed: int) -> Step:
        self._seed = int(seed)
        self._steps = 0
        self._record = ActionRecord(self.specs)
        step = guarded(self._begin)
        self._deciding = dict(step.deciding)
        return step

    def step(self, actions: Mapping[str, Actions]) -> Step:
        deciding = self._deciding
        if deciding is None:
            raise EnvError("The environment must be reset before it is stepped.")
        chosen = {}
        for behavior, agents in deciding.items():
            chosen[behavior] = self._checker.check(behavior, agents, actions)
        self._record.append(chosen)
        self._steps += 1

        step = guarded(self._play, deciding, chosen)
        self._deciding = dict(step.deciding)
        return step

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        if values:
            name = next(iter(values))
            raise TrainerConfigError(
                f"environment_parameters.{name}: copies that are stepped with one call share their "
                f"attributes, so no episode can have a value of its own. {self._parameter_advice}"
            )

    def request_info(self, names: Collection[str]) -> None:
        for rows in (*self._deciding_rows.values(), *self._ended_rows.values()):
            rows.infos.requested = names

    def before_restart(self, callback: Callable[[int], None]) -> None:
        """Call `callback(arena)` when a game has ended, before this adapter restarts it."""
        self._before_restart = callback

    def close(self) -> None:
        envs = self.envs
        self.envs = []
        for env in envs:
            close_if_possible(env)

    def state_dict(self) -> State:
        """Return what it takes to play everything since the reset again."""
        if self._deciding is None:
            return {"version": _STATE_VERSION, "actions": None}
        return {
            "version": _STATE_VERSION,
            "seed": self._seed,
            "steps": self._steps,
            "copies": self.copies,
            "actions": self._record.to_arrays(),
            "deciding": {name: agents_to_state(each) for name, each in self._deciding.items()},
        }

    def load_state_dict(self, state: State) -> Step | None:
        """Bring the running games back. If that fails, return None: the caller must `reset`."""
        if state["version"] == 1 and state["actions"] is not None:
            state = self._from_first_version(state)
        if state["version"] != _STATE_VERSION or state.get("copies") != self.copies:
            return None

        saved = {name: agents_from_state(each) for name, each in state["deciding"].items()}
        if not self._restore(state, saved):
            self._deciding = None
            return None
        self._deciding = dict(saved)
        return Step(ended={}, deciding=saved)

    def _announce_restarts(self, arenas: np.ndarray) -> None:
        if self._before_restart:
            for arena in arenas.tolist():
                self._before_restart(arena)

    def _restore(self, state: State, saved: Mapping[str, Agents]) -> bool:
        """Play the saved actions again, and say whether they lead to the `saved` agents."""
        if state["actions"] is None or state["actions"].keys() != self.specs.keys():
            return False
        deciding = self.reset(state["seed"]).deciding
        try:
            deciding = self._replay(deciding, state)
        except EnvError:
            # An env that ignores its seed can make the saved actions illegal, or too few.
            return False
        if deciding.keys() != saved.keys():
            return False
        return all(same_agents(deciding[name], saved[name]) for name in saved)

    def _replay(self, deciding: Mapping[str, Agents], state: State) -> Mapping[str, Agents]:
        """Return the agents that decide after all the saved actions."""
        actions = self._record.from_arrays(state["actions"])
        total = sum(len(each.discrete) for each in actions.values())
        progress = ReplayProgress(total)
        played = dict.fromkeys(actions, 0)  # Rows.
        # Both are counted, since a step may have no actions, and version 1 has no count of steps.
        while sum(played.values()) < total or self._steps < state["steps"]:
            chosen = {}
            for name, agents in deciding.items():
                rows = slice(played[name], played[name] + len(agents))
                chosen[name] = Actions(actions[name].continuous[rows], actions[name].discrete[rows])
                played[name] = rows.stop
                progress.advance(len(agents))
            deciding = self.step(chosen).deciding
        return deciding

    def _from_first_version(self, state: State) -> State:
        """Version 1 was for one behavior, and did not name it."""
        behavior = self.roles[0].behavior
        by_behavior = {key: {behavior: state[key]} for key in ("actions", "deciding")}
        return {**state, **by_behavior, "version": _STATE_VERSION, "steps": 0}


def end_status(terminated: np.ndarray) -> np.ndarray:
    """Return the status of agents that have ended. If both flags are set, termination wins."""
    return _END_STATUS.take(terminated)


def close_if_possible(env: Any) -> None:
    """Close an env object, which need not have such a method."""
    if hasattr(env, "close"):
        env.close()
