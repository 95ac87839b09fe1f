"""Saves each copy's running episode as a seed, parameters and actions, and resumes it by replay."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from sparring.config import Sampler
from sparring.envs.base.draws import draw_parameter
from sparring.envs.base.guards import ActionChecker
from sparring.envs.base.journal import Journal, Moves
from sparring.envs.base.roles import Role
from sparring.envs.base.saved_agents import agents_from_state, agents_to_state
from sparring.envs.base.slots import SlotLayout
from sparring.envs.protocol import Agents, Step
from sparring.errors import EnvError
from sparring.seeds import derive_seed
from sparring.specs import Actions, BehaviorSpec, Side, State

_STATE_VERSION = 1


class JournaledEnv(ABC):
    """The part of an `Env` that is the same wherever the copies are played.

    It checks and records the actions, and gives each episode its seed and parameters. `ArenaEnv`
    plays the copies in this process and `WorkerPool` in others. Both save the same state.

    Attributes:
        roles: The agents of one game.
        specs: The spec of each behavior.
        copies: How many copies of the game the whole env has.
        sides: Each behavior paired with each team that it plays for.
    """

    reports_results = True

    # `_clear` sets these.
    _seed: int
    _episodes: list[int]  # By arena: the number of its running episode.
    _parameters: list[dict[str, float]]  # By arena: the values that this episode began with.
    _journal: Journal
    _deciding: Mapping[str, Agents]  # The agents that the next actions are for.

    def __init__(
        self,
        roles: Sequence[Role],
        specs: Mapping[str, BehaviorSpec],
        copies: int,
        training_seed: int,
    ) -> None:
        self.roles = roles
        self.specs = specs
        self.copies = copies
        sides = [(role.behavior, role.team) for role in roles]
        self.sides: Sequence[Side] = list(dict.fromkeys(sides))

        self._agents_per_arena = len(roles)
        self._slots = SlotLayout(roles, copies)
        self._checker = ActionChecker(specs, self._slots)
        self._samplers: Mapping[str, Sampler] = {}
        self._training_seed = training_seed  # That of the run's first reset.
        self._draws_follow_resets = True  # A run from a release in which they did not goes on so.

    @abstractmethod
    def reset(self, seed: int) -> Step:
        """Call `_clear`. Then, in every arena, call `_next_episode` and begin that episode."""

    @abstractmethod
    def apply(self, moves: Moves) -> Step:
        """Play actions that are known to be legal. Call `_next_episode` where a game restarts."""

    @abstractmethod
    def _replay_all(self, state: State, saved: Mapping[str, Agents]) -> bool:
        """Play the episodes of `state` again, and say whether that led to the `saved` agents."""

    def step(self, actions: Mapping[str, Actions]) -> Step:
        """Check the actions, record them, and play them."""
        if not self._deciding:
            raise EnvError("The environment must be reset before it is stepped.")
        moves = {}
        for behavior, agents in self._deciding.items():
            moves[behavior] = (agents.slot, self._checker.check(behavior, agents, actions))
        self._journal.write(moves)
        return self.apply(moves)

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        """Draw these parameters for each later episode. Others keep their samplers."""
        self._samplers = {**self._samplers, **values}

    def state_dict(self) -> State:
        """Return what it takes to play the running episodes again, and to check the outcome."""
        return {
            "version": _STATE_VERSION,
            "seed": self._seed,
            "episodes": list(self._episodes),
            "parameters": list(self._parameters),
            "draws_follow_resets": self._draws_follow_resets,
            "moves": self._journal.state_dict(),
            "deciding": {name: agents_to_state(agents) for name, agents in self._deciding.items()},
        }

    def load_state_dict(self, state: State) -> Step | None:
        """Play the saved episodes again. If that fails, return None: the caller must `reset`."""
        if state["version"] != _STATE_VERSION or state["moves"] is None:
            return None
        if len(state["episodes"]) != self.copies:
            return None

        saved = {name: agents_from_state(columns) for name, columns in state["deciding"].items()}
        self._clear(state["seed"])
        self._episodes = list(state["episodes"])
        self._parameters = list(state["parameters"])
        self._draws_follow_resets = state.get("draws_follow_resets", False)
        if not self._replay_all(state, saved):
            self._deciding = {}
            return None

        self._journal.load_state_dict(state["moves"])
        self._deciding = saved
        return Step(ended={}, deciding=saved)

    def _clear(self, seed: int) -> None:
        """Drop all episodes. Later ones are drawn from `seed`."""
        self._seed = int(seed)
        self._episodes = [-1] * self.copies
        self._parameters = [{}] * self.copies
        self._journal = Journal(self.copies, self._agents_per_arena)
        self._deciding = {}

    def _next_episode(self, arena: int) -> None:
        """Count a new episode in the arena, and draw its parameters."""
        self._episodes[arena] += 1
        self._journal.starts[arena] = self._journal.now
        if self._samplers:
            self._parameters[arena] = {name: self._draw(name, arena) for name in self._samplers}

    def _episode_seed(self, arena: int) -> int:
        return derive_seed(self._seed, "episode", arena, self._episodes[arena])

    def _draw(self, name: str, arena: int) -> float:
        """One parameter's value for the arena's running episode."""
        episode = (name, arena, self._episodes[arena])
        follows_reset = self._draws_follow_resets and self._seed != self._training_seed
        return draw_parameter(self._samplers[name], episode, self._seed, follows_reset)
