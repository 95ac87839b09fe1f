"""Plays a batched game: asks its active agents, ends their episodes, and restarts its copies."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from sparring.envs.base.guards import all_finite, guarded
from sparring.envs.base.introspection import find_method
from sparring.envs.base.lockstep import LockstepEnv, end_status
from sparring.envs.base.roles import Role
from sparring.envs.base.rows import NativeRows
from sparring.envs.batched.game import BatchedGame, Outcome
from sparring.envs.batched.ledger import Ledger
from sparring.envs.batched.sights import Rows, Sights
from sparring.envs.batched.tensors import to_arrays
from sparring.envs.protocol import Agents, Result, Step
from sparring.envs.spaces.actions import batch_decoder_for
from sparring.envs.spaces.native import native_of
from sparring.errors import EnvError
from sparring.seeds import derive_seed
from sparring.specs import Actions, BehaviorSpec, State

# A game in which nobody is active for this many steps, in any copy, has forgotten to end.
MOST_IDLE_STEPS = 1000


class BatchedEnv(LockstepEnv):
    """An `Env` over a `BatchedGame`. A table `[copies, agents]` is by slot when flattened."""

    def __init__(
        self, game: BatchedGame, roles: Sequence[Role], specs: Mapping[str, BehaviorSpec]
    ) -> None:
        super().__init__(game.source, roles, specs, game.copies)
        self._game = game
        self._ledger = Ledger(roles, game.copies)
        self._idle_steps = 0  # In a row.

        # By behavior.
        self._sights = {}
        self._decoders = {}
        self._is_member = {}  # [slots]
        for behavior, spec in specs.items():
            is_member = [role.behavior == behavior for role in roles]
            self._sights[behavior] = Sights(game, spec, np.flatnonzero(is_member).tolist())
            self._decoders[behavior] = batch_decoder_for(native_of(spec)["action"])
            self._is_member[behavior] = np.tile(is_member, game.copies)

    def request_info(self, names: Collection[str]) -> None:
        super().request_info(names)
        for sights in self._sights.values():
            sights.request_info(names)

    def own_method(self, name: str) -> Callable[..., Any] | None:
        return find_method(self._env, name)

    def native_view(self, slot: int) -> Any:
        role = self.roles[slot % len(self.roles)]
        return self._sights[role.behavior].view(slot)

    def render(self, arena: int) -> Any:
        return to_arrays(guarded(lambda: self._env.render(arena)))

    # Playing.

    def _begin(self) -> Step:
        self._ledger = Ledger(self.roles, self.copies)
        self._idle_steps = 0
        if self._game.saves_itself:
            self._record.drop()
        self._restart(np.ones(self.copies, bool), slice(None))
        return Step({}, self._request_decisions())

    def _play(self, deciding: Mapping[str, Agents], chosen: Mapping[str, Actions]) -> Step:
        outcome = self._game.step(self._native_actions(deciding, chosen))
        self._check_rewards(outcome.rewards)
        ledger = self._ledger
        ledger.pay(outcome.rewards)
        for sights in self._sights.values():
            sights.read(outcome.observations, outcome.infos, slice(None))

        ending = (outcome.terminated | outcome.truncated) & ~ledger.is_out
        if not np.count_nonzero(ending):
            return Step({}, self._request_decisions())
        ended = self._end_agents(ending, outcome)
        results = self._end_games()
        return Step(ended, self._request_decisions(), results)

    def _native_actions(
        self, deciding: Mapping[str, Agents], chosen: Mapping[str, Actions]
    ) -> list[Any]:
        """Each agent's actions for all copies, with zeros for those in which it does not decide."""
        count = len(self.roles)
        actions: list[Any] = [None] * count
        for behavior, spec in self.specs.items():
            continuous = np.zeros((self.copies * count, spec.actions.continuous), np.float32)
            discrete = np.zeros((self.copies * count, len(spec.actions.branches)), np.int64)
            if behavior in deciding:
                continuous[deciding[behavior].slot] = chosen[behavior].continuous
                discrete[deciding[behavior].slot] = chosen[behavior].discrete
            for index in self._sights[behavior].members:
                own = Actions(continuous[index::count], discrete[index::count])
                actions[index] = self._decoders[behavior](own)
        return actions

    def _check_rewards(self, rewards: np.ndarray) -> None:
        """The rows check rewards too, but an agent that is out has none, and still has a score."""
        if not all_finite(rewards):
            slot = int(np.isfinite(rewards).argmin())
            raise EnvError(
                f"The reward of {self._slots.name(slot)} is {rewards.flat[slot]}, "
                "and must be finite."
            )

    def _end_agents(self, ending: np.ndarray, outcome: Outcome) -> dict[str, Agents]:
        ledger = self._ledger
        ledger.is_out |= ending
        ended = {}
        # An agent that never decided has no transition to close, and counts only in the Result.
        for behavior, slot in self._slots_by_behavior(ending & ledger.has_decided).items():
            status = end_status(outcome.terminated.take(slot))
            rows = self._ended_rows[behavior]
            observations = self._noted_observations(behavior, rows, slot)
            ended[behavior] = rows.take_batch(
                slot, observations, None, ledger.pending.ravel(), status
            )
        return ended

    def _end_games(self) -> Sequence[Result]:
        # NumPy reduces a short last axis row by row, which takes several times as long.
        is_over = np.logical_and.reduce(self._ledger.is_out.T.copy())
        (arenas,) = is_over.nonzero()
        if not len(arenas):
            return ()
        results = self._ledger.end_games(arenas)
        self._announce_restarts(arenas)
        self._restart(is_over, arenas)
        return results

    def _restart(self, mask: np.ndarray, rows: Rows) -> None:
        seed = derive_seed(self._seed, "batched", self._steps)
        observations, infos = self._game.reset(mask, seed)
        for sights in self._sights.values():
            sights.read(observations, infos, rows)

        has_mover = self._active()[rows].any(axis=1)
        if not has_mover.all():
            arena = np.flatnonzero(mask)[has_mover.argmin()]
            raise EnvError(f"Copy {arena} of the game has no active agent after a reset.")

    def _active(self) -> np.ndarray:
        first, *others = self._sights.values()
        active = first.active
        for sights in others:
            active = active | sights.active
        return active

    def _request_decisions(self) -> dict[str, Agents]:
        is_deciding = self._active() & ~self._ledger.is_out
        rewards = self._ledger.settle(is_deciding).ravel()
        deciding = {}
        for behavior, slot in self._slots_by_behavior(is_deciding).items():
            rows = self._deciding_rows[behavior]
            observations = self._noted_observations(behavior, rows, slot)
            masks = self._sights[behavior].masks()
            deciding[behavior] = rows.take_batch(slot, observations, masks, rewards)

        self._idle_steps = 0 if deciding else self._idle_steps + 1
        if self._idle_steps >= MOST_IDLE_STEPS:
            raise EnvError(
                f"No agent of the game has been active for {MOST_IDLE_STEPS:,} steps. A copy "
                "restarts only when `terminated` or `truncated` has been set for all its agents."
            )
        return deciding

    def _slots_by_behavior(self, table: np.ndarray) -> dict[str, np.ndarray]:
        """The slots in which the table is true. A behavior that has none is left out."""
        slots = {}
        for behavior, is_member in self._is_member.items():
            (slot,) = (table.ravel() & is_member).nonzero()
            if len(slot):
                slots[behavior] = slot
        return slots

    def _noted_observations(self, behavior: str, rows: NativeRows, slot: np.ndarray) -> Any:
        """Hand the infos of the agents `slot` to `rows`, and return the observations of all."""
        sights = self._sights[behavior]
        rows.infos.add_batch(slot, sights.infos())
        return sights.observations()

    # Resuming.

    def state_dict(self) -> State:
        """Return the game's own state if it has one, and else what it takes to play it again."""
        state = super().state_dict()
        if self._deciding is not None and self._game.saves_itself:
            state["game"] = self._game.state_dict()
            state["agents"] = [(role.name, role.behavior) for role in self.roles]
            state["ledger"] = self._ledger.state_dict()
            state["sights"] = {name: each.state_dict() for name, each in self._sights.items()}
        return state

    def _restore(self, state: State, saved: Mapping[str, Agents]) -> bool:
        if "game" not in state or not self._game.saves_itself:
            return super()._restore(state, saved)
        if list(map(tuple, state["agents"])) != [(role.name, role.behavior) for role in self.roles]:
            return False

        self.reset(state["seed"])
        self._steps = state["steps"]
        self._game.load_state_dict(state["game"])
        self._ledger.load_state_dict(state["ledger"])
        for behavior, sights in self._sights.items():
            sights.load_state_dict(state["sights"][behavior])
        return True
