"""What the built-in adapters share: seeds, rewards between decisions, checked actions, and resume by replay."""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs
import numpy as np

from sparring.envs.actions import decoder_for
from sparring.envs.codec import native_of
from sparring.envs.journal import Journal, Moves, episode
from sparring.envs.protocol import DECIDING, Agents, Result, Step
from sparring.envs.roster import Role
from sparring.envs.rows import Rows, Slots, finite
from sparring.errors import EnvError, SparringError
from sparring.seeds import derive_seed
from sparring.specs import Actions, BehaviorSpec, Side, State

if TYPE_CHECKING:
    from sparring.config import Sampler


class Arenas(ABC):
    """Copies of one game. A subclass plays them, and reports through `_pay`, `_ask`, `_end` and `_finish`."""

    reports_results = True
    _parameters: list[dict[str, float]]  # By arena: the values that its running episode began with.
    _last: Mapping[str, Agents]  # Who is deciding.
    _rows: ClassVar[type[Rows]] = Rows

    def __init__(self, roles: Sequence[Role], specs: Mapping[str, BehaviorSpec], copies: int) -> None:
        self.roles, self.specs, self.copies = roles, specs, copies
        self.sides: Sequence[Side] = list(dict.fromkeys((role.behavior, role.team) for role in roles))
        self._size = len(roles)
        self._slots = Slots(roles, copies)
        self._decoders = {name: decoder_for(native_of(spec)["action"]) for name, spec in specs.items()}
        self._branches = {name: np.array(spec.actions.branches, np.uint64) for name, spec in specs.items()}
        self._offsets = {name: (sizes.cumsum() - sizes).astype(np.int64) for name, sizes in self._branches.items()}
        self._deciding = {name: self._rows(spec, self._slots) for name, spec in specs.items()}
        self._ended = {name: self._rows(spec, self._slots) for name, spec in specs.items()}
        self._deciding_rows = [self._deciding[role.behavior] for role in roles] * copies  # By slot.
        self._teams = {team: [i for i, role in enumerate(roles) if role.team == team] for _, team in self.sides}
        self._samplers: Mapping[str, Sampler] = {}
        self._last_look: Callable[[int], None] | None = None
        self._forget(0)

    @abstractmethod
    def _begin(self, arena: int) -> None:
        """Start an episode from `_episode_seed(arena)` and `_parameters[arena]`, and play until someone decides."""

    @abstractmethod
    def _play(self, slots: list[int], actions: list[Any]) -> None:
        """Apply native actions, which come grouped by arena, and play each arena until someone decides."""

    def reset(self, seed: int) -> Step:
        self._forget(seed)
        for arena in range(self.copies):
            _guarded(self._start, arena)
        return self._report()

    def step(self, actions: Mapping[str, Actions]) -> Step:
        if not self._last:
            raise EnvError("The environment must be reset before it is stepped.")
        moves = {name: (agents.slot, self._checked(name, agents, actions)) for name, agents in self._last.items()}
        self._journal.write(moves)
        return self._apply(moves)

    def set_parameters(self, values: Mapping[str, "Sampler"]) -> None:
        self._samplers = {**self._samplers, **values}

    def before_restart(self, look: Callable[[int], None]) -> None:
        """Call `look(arena)` whenever a game has ended, while its last position can still be rendered."""
        self._last_look = look

    def state_dict(self) -> State:
        return {
            "version": 1,
            "seed": self._seed,
            "episodes": list(self._episodes),
            "parameters": list(self._parameters),
            "moves": self._journal.state_dict(self._size),
            "deciding": {name: attrs.asdict(agents, recurse=False) for name, agents in self._last.items()},
        }

    def load_state_dict(self, state: State) -> Step | None:
        """Play the saved episodes again. After None, the caller must `reset`."""
        if state["version"] != 1 or state["moves"] is None or len(state["episodes"]) != self.copies:
            return None
        saved = {name: Agents(**{**row, "obs": tuple(row["obs"])}) for name, row in state["deciding"].items()}
        self._forget(state["seed"])
        self._episodes, self._parameters = list(state["episodes"]), list(state["parameters"])
        try:
            replayed = all(self._replay(arena, state["moves"], saved) for arena in range(self.copies))
        except EnvError:  # An env that ignores its seed can make the saved actions illegal.
            replayed = False
        if not replayed:
            self._last = {}
            return None
        self._journal.load_state_dict(state["moves"], self._size)
        self._last = saved
        return Step({}, saved)

    def _replay(self, arena: int, moves: State, saved: Mapping[str, Agents]) -> bool:
        _guarded(self._begin, arena)
        step = self._report()
        for move in episode(moves, arena, self._size):
            same_turn = move.keys() == step.deciding.keys() and all(
                np.array_equal(slot, step.deciding[name].slot) for name, (slot, _) in move.items()
            )
            if not same_turn:
                return False
            actions = {name: part for name, (_, part) in move.items()}
            for name, agents in step.deciding.items():
                self._checked(name, agents, actions)
            step = self._apply(move)
            if step.results:
                return False
        wanted = {name: agents[agents.arena == arena] for name, agents in saved.items() if arena in agents.arena}
        return wanted.keys() == step.deciding.keys() and all(
            _same(agents, step.deciding[name]) for name, agents in wanted.items()
        )

    def _forget(self, seed: int) -> None:
        self._seed = int(seed)
        self._episodes = [-1] * self.copies
        self._parameters = [{}] * self.copies
        self._journal = Journal(self.copies)
        self._last = {}
        self._results: list[Result] = []
        # By slot. Lists, since one element of an array costs three times as much to reach.
        self._playing = [False] * (self.copies * self._size)  # Has decided in this episode, and has not ended.
        self._owed, self._returns = [0.0] * len(self._playing), [0.0] * len(self._playing)
        for rows in (*self._deciding.values(), *self._ended.values()):
            rows.clear()

    def _episode_seed(self, arena: int) -> int:
        return derive_seed(self._seed, "episode", arena, self._episodes[arena])

    def _start(self, arena: int) -> None:
        self._episodes[arena] += 1
        self._journal.starts[arena] = self._journal.now
        if self._samplers:
            self._parameters[arena] = {name: self._draw(name, arena) for name in self._samplers}
        self._begin(arena)

    def _draw(self, name: str, arena: int) -> float:
        sampler = self._samplers[name]
        seed = derive_seed(self._seed if sampler.seed == -1 else sampler.seed, name, arena, self._episodes[arena])
        return float(sampler.draw(np.random.default_rng(seed)))

    def _pay(self, slot: int, reward: float) -> None:
        self._owed[slot] += reward
        self._returns[slot] += reward

    def _ask(self, slot: int, observation: Any, mask: Any) -> None:
        if self._playing[slot]:
            self._deciding_rows[slot].add(slot, observation, mask, self._owed[slot], DECIDING)
            self._owed[slot] = 0.0
        else:  # What came before its first decision waits for the next row, so that transitions add up to the return.
            self._deciding_rows[slot].add(slot, observation, mask, 0.0, DECIDING)
            self._playing[slot] = True

    def _end(self, slot: int, observation: Any, status: int) -> None:
        """An agent that never decided has no transition to close, and counts only in the Result."""
        if self._playing[slot]:
            rows = self._ended[self.roles[slot % self._size].behavior]
            rows.add(slot, observation, None, self._owed[slot], status)
            self._playing[slot] = False
        self._owed[slot] = 0.0

    def _finish(self, arena: int) -> None:
        """All agents have ended. A team's score is the mean return of its members."""
        own = slice(arena * self._size, (arena + 1) * self._size)
        returns = self._returns[own]
        scores = {team: sum([returns[i] for i in members]) / len(members) for team, members in self._teams.items()}
        self._results.append(Result(arena, scores))
        self._returns[own] = self._owed[own] = [0.0] * self._size
        if self._last_look:
            self._last_look(arena)
        self._start(arena)

    def _checked(self, behavior: str, agents: Agents, actions: Mapping[str, Actions]) -> Actions:
        """A copy of the behavior's actions, once they are known to be legal."""
        if behavior not in actions:
            raise EnvError(f"No actions came for the behavior {behavior!r}, whose agents have to decide.")
        continuous = np.array(actions[behavior].continuous, np.float32)
        discrete = np.array(actions[behavior].discrete, np.int64)
        branches, count = self._branches[behavior], len(agents.slot)
        wanted = (count, self.specs[behavior].actions.continuous), (count, len(branches))
        if (continuous.shape, discrete.shape) != wanted:
            raise EnvError(f"The actions of {behavior!r} have shapes {continuous.shape, discrete.shape}, not {wanted}.")
        if continuous.size and not finite(continuous):
            row = np.isfinite(continuous).all(axis=1).argmin()
            raise EnvError(f"The action of {self._slots.name(agents.slot[row])} is NaN or infinite.")
        if discrete.size:
            legal = discrete.view(np.uint64) < branches  # As unsigned, a negative number is too large.
            if agents.mask is not None and np.count_nonzero(legal) == legal.size:
                legal = agents.mask[np.arange(count)[:, None], discrete + self._offsets[behavior]]
            if np.count_nonzero(legal) < legal.size:
                row = legal.all(axis=1).argmin()
                raise EnvError(
                    f"The action {discrete[row].tolist()} of {self._slots.name(agents.slot[row])} is illegal."
                )
        return Actions(continuous, discrete)

    def _apply(self, moves: Moves) -> Step:
        slots: list[int] = []
        actions: list[Any] = []
        for behavior, (slot, chosen) in moves.items():
            slots += slot.tolist()
            actions += self._decoders[behavior](chosen)
        if len(moves) > 1:
            order = sorted(range(len(slots)), key=slots.__getitem__)
            slots, actions = [slots[row] for row in order], [actions[row] for row in order]
        _guarded(self._play, slots, actions)
        return self._report()

    def _report(self) -> Step:
        ended = {name: rows.take() for name, rows in self._ended.items() if rows.count}
        self._last = {name: rows.take() for name, rows in self._deciding.items() if rows.count}
        results, self._results = self._results, []
        return Step(ended, dict(self._last), results)


def _same(one: Agents, other: Agents) -> bool:
    columns = ([part.slot, part.mask, part.reward, *part.obs] for part in (one, other))
    return all(map(np.array_equal, *columns))


def _guarded(call: Callable[..., None], *arguments: Any) -> None:
    try:
        call(*arguments)
    except SparringError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise EnvError(
            f"The environment crashed with {type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})."
        ) from error
