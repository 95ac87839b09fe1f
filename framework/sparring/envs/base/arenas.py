"""Plays copies of a game in this process. An arena is one copy."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from sparring.envs.base.answers import AnswerReader
from sparring.envs.base.guards import guarded
from sparring.envs.base.journal import Moves, episode_lengths, episode_moves
from sparring.envs.base.journaled import JournaledEnv
from sparring.envs.base.own_rewards import OwnRewards
from sparring.envs.base.replay_progress import ReplayProgress
from sparring.envs.base.roles import Role
from sparring.envs.base.rows import AgentRows, NativeRows
from sparring.envs.base.saved_agents import same_agents
from sparring.envs.protocol import DECIDING, Agents, Result, Step
from sparring.envs.spaces.actions import decoder_for
from sparring.envs.spaces.native import native_of
from sparring.errors import EnvError
from sparring.specs import BehaviorSpec, Side, State


@attrs.frozen
class Shard:
    """The part of an env that one process plays. Without workers, that is all of it.

    Attributes:
        arenas: The arenas of this process. Each keeps the number, seeds and slots that it has in
            the whole env.
        copies: How many arenas the whole env has.
        training_seed: The seed with which the run first resets its env.
    """

    arenas: range
    copies: int
    training_seed: int


class ArenaEnv(JournaledEnv):
    """The base of the adapters. It sums rewards between decisions, restarts games and scores them.

    A subclass plays the games in `_begin` and `_play`, and reports what happens with four calls:

    - `_add_reward` when an agent is paid.
    - `_request_decision` when an agent has to act.
    - `_end_agent` when an agent's episode is over.
    - `_end_game` when that is so for all agents of an arena.

    Attributes:
        shard: The arenas that this process plays.
        after_replayed_step: Called after each step of a replay. A worker sets it, to show that a
            long replay is no hang.
    """

    _rows_class: ClassVar[type[AgentRows]] = NativeRows

    # `_clear` sets these. Those by slot are lists, since one element of an array costs three times
    # as much to reach.
    _results: list[Result]  # The games that have finished in this step.
    _playing: list[bool]  # By slot: whether it has decided in this episode, and has not ended.
    _has_played: list[bool]  # By slot: whether it has ended an episode in this game.
    _pending_rewards: list[float]  # By slot: the sum since its last row.
    _returns: list[float]  # By slot: the sum since its game began.

    def __init__(
        self, roles: Sequence[Role], specs: Mapping[str, BehaviorSpec], shard: Shard
    ) -> None:
        super().__init__(roles, specs, shard.copies, shard.training_seed)
        self.shard = shard
        self._read = AnswerReader(self._slots)
        self._own_rewards: OwnRewards | None = None  # Set where wrappers may change the rewards.
        self.after_replayed_step: Callable[[], None] | None = None
        self._before_restart: Callable[[int], None] | None = None
        self._requested_info: Collection[str] = ()

        # By behavior.
        self._decoders = {}
        self._deciding_rows = {}
        self._ended_rows = {}
        for behavior, spec in specs.items():
            self._decoders[behavior] = decoder_for(native_of(spec)["action"])
            self._deciding_rows[behavior] = self._rows_class(spec, self._slots)
            self._ended_rows[behavior] = self._rows_class(spec, self._slots)
        rows_by_role = [self._deciding_rows[role.behavior] for role in roles]
        self._deciding_rows_by_slot = rows_by_role * self.copies

        self._team_members: dict[int, list[int]] = {}  # Indices into `roles`.
        for index, role in enumerate(roles):
            self._team_members.setdefault(role.team, []).append(index)

        self._clear(seed=0)

    # What a subclass implements.

    @abstractmethod
    def _begin(self, arena: int) -> None:
        """Start an episode, and play until someone decides.

        The episode must follow from `_episode_seed(arena)` and `_parameters[arena]` alone.
        """

    @abstractmethod
    def _play(self, slots: list[int], actions: list[Any]) -> None:
        """Apply native actions, which come grouped by arena, and play until someone decides."""

    def _took_part(self, slot: int) -> bool:
        """Say whether an agent that never decided was in the game that has just ended."""
        return True

    # What a subclass calls.

    def _add_reward(self, slot: int, reward: float) -> None:
        self._pending_rewards[slot] += reward
        self._returns[slot] += reward

    def _request_decision(self, slot: int, observation: Any, mask: Any, info: Any = None) -> None:
        rows = self._deciding_rows_by_slot[slot]
        if info:
            rows.infos.add(rows.count, info)
        if self._playing[slot]:
            rows.add(slot, observation, mask, self._pending_rewards[slot], DECIDING)
            self._pending_rewards[slot] = 0.0
        else:
            # A first decision closes no transition. Rewards from before it wait for the next row,
            # so that the transitions add up to the return.
            rows.add(slot, observation, mask, 0.0, DECIDING)
            self._playing[slot] = True

    def _end_agent(self, slot: int, observation: Any, status: int, info: Any = None) -> None:
        # An agent that never decided has no transition to close, and counts only in the Result.
        if self._playing[slot]:
            behavior = self.roles[slot % self._agents_per_arena].behavior
            rows = self._ended_rows[behavior]
            if isinstance(info, Mapping):
                rows.infos.add(rows.count, info)
            rows.add(slot, observation, None, self._pending_rewards[slot], status)
            self._playing[slot] = False
            self._has_played[slot] = True
            if self._own_rewards:
                self._own_rewards.end_agent(slot)
        self._pending_rewards[slot] = 0.0

    def _returns_info(self, returns: Sequence[float]) -> dict[str, Any] | None:
        """The last info of a game's players, if a trainer has asked for everyone's result."""
        return {"returns": returns} if "returns" in self._requested_info else None

    def _end_game(self, arena: int) -> None:
        """Score each team by the mean return of its members, and start the next game."""
        size = self._agents_per_arena
        slots = slice(arena * size, (arena + 1) * size)
        returns = self._returns[slots]
        if self._own_rewards:
            returns = self._own_rewards.end_game(slots, returns)
        scores = {}
        for team, members in self._team_members.items():
            scores[team] = sum([returns[index] for index in members]) / len(members)
        self._results.append(Result(arena, scores, self._unmoved(slots, returns)))

        self._has_played[slots] = [False] * size
        zeros = [0.0] * size
        self._returns[slots] = zeros
        self._pending_rewards[slots] = zeros
        if self._before_restart:
            self._before_restart(arena)
        self._start_episode(arena)

    def _unmoved(self, slots: slice, returns: list[float]) -> dict[int, tuple[Side, float]]:
        """`Result.unmoved` for the game that has ended in these slots."""
        unmoved = {}
        for index, has_played in enumerate(self._has_played[slots]):
            slot = slots.start + index
            if not has_played and (returns[index] or self._took_part(slot)):
                role = self.roles[index]
                unmoved[slot] = ((role.behavior, role.team), returns[index])
        return unmoved

    # Stepping.

    def reset(self, seed: int) -> Step:
        self._clear(seed)
        for arena in self.shard.arenas:
            guarded(self._start_episode, arena)
        return self._take_step()

    def apply(self, moves: Moves) -> Step:
        slots: list[int] = []
        actions: list[Any] = []
        for behavior, (slot, chosen) in moves.items():
            slots += slot.tolist()
            actions += self._decoders[behavior](chosen)

        if len(moves) > 1:  # The moves are grouped by behavior, and `_play` takes them by arena.
            order = sorted(range(len(slots)), key=slots.__getitem__)
            slots = [slots[row] for row in order]
            actions = [actions[row] for row in order]

        guarded(self._play, slots, actions)
        return self._take_step()

    def request_info(self, names: Collection[str]) -> None:
        """Keep these fields of the infos from now on, even if they are arrays."""
        self._requested_info = names
        for rows in (*self._deciding_rows.values(), *self._ended_rows.values()):
            rows.infos.requested = names

    def before_restart(self, callback: Callable[[int], None]) -> None:
        """Call `callback(arena)` when a game has ended, while its last position can be rendered."""
        self._before_restart = callback

    def _clear(self, seed: int) -> None:
        super()._clear(seed)
        slot_count = self.copies * self._agents_per_arena
        self._results = []
        self._playing = [False] * slot_count
        self._has_played = [False] * slot_count
        self._pending_rewards = [0.0] * slot_count
        self._returns = [0.0] * slot_count
        for rows in (*self._deciding_rows.values(), *self._ended_rows.values()):
            rows.clear()
        if self._own_rewards:
            self._own_rewards.clear()

    def _start_episode(self, arena: int) -> None:
        self._next_episode(arena)
        self._begin(arena)

    def _take_step(self) -> Step:
        """Hand over everything that the subclass has reported since the last call."""
        ended = {name: rows.take() for name, rows in self._ended_rows.items() if rows.count}
        deciding = {name: rows.take() for name, rows in self._deciding_rows.items() if rows.count}
        if self._own_rewards:
            ended = self._own_rewards.with_ended(ended)
            deciding = self._own_rewards.with_deciding(deciding)
        self._deciding = dict(deciding)
        results = self._results
        self._results = []
        return Step(ended, deciding, results)

    # Resuming.

    def _replay_all(self, state: State, saved: Mapping[str, Agents]) -> bool:
        arenas = self.shard.arenas
        journal = state["moves"]
        lengths = episode_lengths(journal, self.copies, self._agents_per_arena)
        progress = ReplayProgress(int(lengths[arenas].sum()))
        try:
            return all(self._replay(arena, journal, saved, progress) for arena in arenas)
        except EnvError:  # An env that ignores its seed can make the saved actions illegal.
            return False

    def _replay(
        self, arena: int, journal: State, saved: Mapping[str, Agents], progress: ReplayProgress
    ) -> bool:
        """Play one arena's episode again, and say whether it went as it had before."""
        guarded(self._begin, arena)
        step = self._take_step()
        for moves in episode_moves(journal, arena, self._agents_per_arena):
            if not _same_turn(moves, step.deciding):
                return False
            actions = {name: chosen for name, (_, chosen) in moves.items()}
            for name, agents in step.deciding.items():
                self._checker.check(name, agents, actions)

            step = self.apply(moves)
            if step.results:  # The saved episode was still running.
                return False
            progress.advance(1)
            if self.after_replayed_step:
                self.after_replayed_step()

        expected = select_arenas(saved, range(arena, arena + 1))
        if expected.keys() != step.deciding.keys():
            return False
        return all(same_agents(expected[name], step.deciding[name]) for name in expected)


def select_arenas(by_behavior: Mapping[str, Agents], arenas: range) -> dict[str, Agents]:
    """Return the agents that are in these arenas. A behavior that has none is left out."""
    selected = {}
    for behavior, agents in by_behavior.items():
        inside = (agents.arena >= arenas.start) & (agents.arena < arenas.stop)
        if inside.any():
            selected[behavior] = agents[inside]
    return selected


def _same_turn(moves: Moves, deciding: Mapping[str, Agents]) -> bool:
    """Whether the agents that made these moves are those that are deciding."""
    if moves.keys() != deciding.keys():
        return False
    return all(np.array_equal(slot, deciding[name].slot) for name, (slot, _) in moves.items())
