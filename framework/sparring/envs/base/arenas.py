"""What the built-in adapters share: rewards between decisions, results, and playing an episode again."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from sparring.envs.base.guards import guarded
from sparring.envs.base.journal import Moves, episode
from sparring.envs.base.journaled import JournaledEnv
from sparring.envs.base.roster import Role
from sparring.envs.base.rows import Rows
from sparring.envs.protocol import DECIDING, Agents, Result, Step
from sparring.envs.spaces.actions import decoder_for
from sparring.envs.spaces.codec import native_of
from sparring.errors import EnvError
from sparring.specs import BehaviorSpec, State


@attrs.frozen
class Share:
    """The arenas that one process plays, of an env's `copies`. Each keeps its number, seeds and slots."""

    arenas: range
    copies: int


class Arenas(JournaledEnv):
    """Copies of one game. A subclass plays them, and reports through `_pay`, `_ask`, `_end` and `_finish`."""

    _rows: ClassVar[type[Rows]] = Rows
    after_replayed_step: Callable[[], None] | None = (
        None  # Lets a worker show that a long replay is no hang.
    )

    def __init__(
        self, roles: Sequence[Role], specs: Mapping[str, BehaviorSpec], share: Share
    ) -> None:
        super().__init__(roles, specs, share.copies)
        self.share = share
        self._decoders = {
            name: decoder_for(native_of(spec)["action"]) for name, spec in specs.items()
        }
        self._deciding = {name: self._rows(spec, self._slots) for name, spec in specs.items()}
        self._ended = {name: self._rows(spec, self._slots) for name, spec in specs.items()}
        self._deciding_rows = [
            self._deciding[role.behavior] for role in roles
        ] * self.copies  # By slot.
        self._teams = {
            team: [i for i, role in enumerate(roles) if role.team == team] for _, team in self.sides
        }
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
        for arena in self.share.arenas:
            guarded(self._start, arena)
        return self._report()

    def before_restart(self, look: Callable[[int], None]) -> None:
        """Call `look(arena)` whenever a game has ended, while its last position can still be rendered."""
        self._last_look = look

    def _replay_all(self, state: State, saved: Mapping[str, Agents]) -> bool:
        try:
            return all(self._replay(arena, state["moves"], saved) for arena in self.share.arenas)
        except EnvError:  # An env that ignores its seed can make the saved actions illegal.
            return False

    def _replay(self, arena: int, moves: State, saved: Mapping[str, Agents]) -> bool:
        guarded(self._begin, arena)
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
            step = self.apply(move)
            if step.results:
                return False
            if self.after_replayed_step:
                self.after_replayed_step()
        wanted = {
            name: agents[agents.arena == arena]
            for name, agents in saved.items()
            if arena in agents.arena
        }
        return wanted.keys() == step.deciding.keys() and all(
            same_agents(agents, step.deciding[name]) for name, agents in wanted.items()
        )

    def _forget(self, seed: int) -> None:
        super()._forget(seed)
        self._results: list[Result] = []
        # By slot. Lists, since one element of an array costs three times as much to reach.
        self._playing = [False] * (
            self.copies * self._size
        )  # Has decided in this episode, and has not ended.
        self._owed, self._returns = [0.0] * len(self._playing), [0.0] * len(self._playing)
        for rows in (*self._deciding.values(), *self._ended.values()):
            rows.clear()

    def _start(self, arena: int) -> None:
        self._count_episode(arena)
        self._begin(arena)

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
        scores = {
            team: sum([returns[i] for i in members]) / len(members)
            for team, members in self._teams.items()
        }
        self._results.append(Result(arena, scores))
        self._returns[own] = self._owed[own] = [0.0] * self._size
        if self._last_look:
            self._last_look(arena)
        self._start(arena)

    def apply(self, moves: Moves) -> Step:
        slots: list[int] = []
        actions: list[Any] = []
        for behavior, (slot, chosen) in moves.items():
            slots += slot.tolist()
            actions += self._decoders[behavior](chosen)
        if len(moves) > 1:
            order = sorted(range(len(slots)), key=slots.__getitem__)
            slots = [slots[row] for row in order]
            actions = [actions[row] for row in order]
        guarded(self._play, slots, actions)
        return self._report()

    def _report(self) -> Step:
        ended = {name: rows.take() for name, rows in self._ended.items() if rows.count}
        self._last = {name: rows.take() for name, rows in self._deciding.items() if rows.count}
        results = self._results
        self._results = []
        return Step(ended, dict(self._last), results)


def same_agents(one: Agents, other: Agents) -> bool:
    columns = ([part.slot, part.mask, part.reward, *part.obs] for part in (one, other))
    return all(map(np.array_equal, *columns))
