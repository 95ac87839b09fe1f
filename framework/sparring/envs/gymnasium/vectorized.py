"""Adapts a Gymnasium `VectorEnv`, which steps all its copies with one call.

Such an env restarts a finished copy in one of three ways, its autoreset mode:

- `SAME_STEP`: at once. The last observation of the old episode is in `info["final_obs"]`.
- `NEXT_STEP`: in the next step, ignoring that copy's action. The copy sits that step out here, so
  that no filler step is ever reported.
- `DISABLED`: only when it is told to, which this adapter does at once.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from sparring.builtin.environments import CopiesSettings
from sparring.envs.base.answers import is_info, reset_answer, step_answer
from sparring.envs.base.batch_answers import flag_column, reward_column
from sparring.envs.base.chance import SpaceSeeder
from sparring.envs.base.guards import guarded
from sparring.envs.base.introspection import find_mask, find_mask_method, find_method
from sparring.envs.base.lockstep import LockstepEnv, close_if_possible, end_status
from sparring.envs.base.meter import Metering
from sparring.envs.base.own_rewards import own_rewards_for
from sparring.envs.base.results import ResultColumns
from sparring.envs.base.roles import Role
from sparring.envs.base.wrappers import warn_of_lost_statistics
from sparring.envs.gymnasium.env import BEHAVIOR, spaces_of
from sparring.envs.gymnasium.vector_meter import VectorMeter, local_copies
from sparring.envs.gymnasium.vector_setup import autoreset_mode, check_is_vector_env, describe_env
from sparring.envs.protocol import Agents, Result, Step
from sparring.envs.spaces.actions import batch_decoder_for
from sparring.envs.spaces.batches import row_of
from sparring.envs.spaces.masks import flat_masks
from sparring.envs.spaces.native import native_of
from sparring.envs.spaces.numbers import shown
from sparring.envs.spaces.observation_spaces import array_spaces
from sparring.errors import EnvError
from sparring.seeds import derive_seed
from sparring.specs import Actions


class VectorizedEnv(LockstepEnv):
    """An `Env` over one `VectorEnv`. Each copy has one agent, so its slot is its arena's number."""

    _parameter_advice = "Remove environment.vectorized, or use environment.args."

    # `_begin` sets these.
    _returns: np.ndarray  # [copies]
    _actions: Actions  # The latest action of every copy.
    _observations: Any  # The latest batch, as the env gave it.

    def __init__(self, env: Any, settings: CopiesSettings, copies: int, metering: Metering) -> None:
        try:
            check_is_vector_env(env, settings.id, copies)
            self._mode = autoreset_mode(env, settings.id)
            spec = describe_env(env, settings.observations)
            self._meter = guarded(VectorMeter, env, metering)
        except BaseException:
            close_if_possible(env)
            raise
        super().__init__(env, [Role(BEHAVIOR, BEHAVIOR)], {BEHAVIOR: spec}, copies)

        self._action_spec = spec.actions
        self._action_node = native_of(spec)["action"]
        self._decode = batch_decoder_for(self._action_node)
        self._mask_method = find_mask_method(env)
        self._own_rewards = own_rewards_for(self._meter.wrappers, copies, metering.scores)
        self._everyone = np.arange(copies)
        self._nobody = np.zeros(copies, bool)

        spaces = []
        for each in (env, *local_copies(env)):
            warn_of_lost_statistics(each)
            spaces += spaces_of(each)
        self._space_seeder = SpaceSeeder(array_spaces(spaces))

    def own_method(self, name: str) -> Callable[..., Any] | None:
        methods = [find_method(each, name) for each in (self._env, *local_copies(self._env))]
        return next(filter(None, methods), None)

    def native_view(self, slot: int) -> Any:
        return row_of(self._observations, slot)

    def render(self, arena: int) -> Any:
        frames = self._env.render()
        return None if frames is None else frames[arena]

    def _begin(self) -> Step:
        spec = self._action_spec
        self._returns = np.zeros(self.copies)
        self._actions = Actions(
            np.zeros((self.copies, spec.continuous), np.float32),
            np.zeros((self.copies, len(spec.branches)), np.int64),
        )
        if self._own_rewards:
            self._own_rewards.clear()

        seed = derive_seed(self._seed, "vector")
        self._space_seeder.seed(seed)
        observations, info = reset_answer(self._env.reset(seed=seed))
        self._meter.restart()
        return Step({}, self._ask_everyone(observations, info, np.zeros(self.copies)))

    def _play(self, deciding: Mapping[str, Agents], chosen: Mapping[str, Actions]) -> Step:
        acting = deciding[BEHAVIOR].slot
        self._keep_actions(acting, chosen[BEHAVIOR])
        observations, paid, terminated, truncated, info = self._step_env()
        reward = reward_column(paid, self.copies).astype(np.float64)
        terminated = flag_column("terminated", terminated, self.copies)
        done = terminated | flag_column("truncated", truncated, self.copies)

        if len(acting) < self.copies:  # What the env says about a copy that sat out does not count.
            sat_out = ~self._nobody
            sat_out[acting] = False
            reward[sat_out] = 0.0
            done[sat_out] = False
        if self._own_rewards:
            self._own_rewards.add(acting, self._unchanged_rewards(reward)[acting])
        self._returns += reward

        (finished,) = done.nonzero()
        if not len(finished):
            return Step({}, self._ask_everyone(observations, info, reward))

        ended = self._end_agents(finished, observations, info, reward, terminated)
        results = self._end_games(finished)
        reward[finished] = 0.0  # The first row of the next episode is not paid.
        return Step(ended, self._restart(done, observations, info, reward), results)

    def _keep_actions(self, acting: np.ndarray, chosen: Actions) -> None:
        """A copy that sits out repeats its last action, which the env ignores."""
        if len(acting) == self.copies:
            self._actions = chosen
            return
        if chosen.continuous.size:
            self._actions.continuous[acting] = chosen.continuous
        if chosen.discrete.size:
            self._actions.discrete[acting] = chosen.discrete

    def _unchanged_rewards(self, paid: np.ndarray) -> np.ndarray:
        """The env's own rewards `[copies]` in the step that has `paid` these."""
        return self._meter.take(paid)

    def _step_env(self) -> tuple[Any, Any, Any, Any, Any]:
        answer = step_answer(self._env.step(self._decode(self._actions)))
        if not is_info(answer[-1]):
            raise EnvError(
                "The info of a vectorized env must be one dict for all copies, "
                f"and is {shown(answer[-1])}."
            )
        return answer

    def _end_agents(
        self,
        slot: np.ndarray,
        observations: Any,
        info: Any,
        reward: np.ndarray,
        terminated: np.ndarray,
    ) -> dict[str, Agents]:
        """Return `Step.ended` for the agents `slot`, from batches over all copies."""
        rows = self._ended_rows[BEHAVIOR]
        if self._mode == AutoresetMode.SAME_STEP:
            observations = _final_observations(info)
            info = info.get("final_info")
        if info and isinstance(info, Mapping):
            rows.infos.add_batch(slot, info)

        status = end_status(terminated[slot])
        if self._mode != AutoresetMode.SAME_STEP or _holds_whole_batches(observations):
            ended = {BEHAVIOR: rows.take_batch(slot, observations, None, reward, status)}
        else:
            for arena, ending in zip(slot.tolist(), status.tolist(), strict=True):
                rows.add(arena, row_of(observations, arena), None, float(reward[arena]), ending)
            ended = {BEHAVIOR: rows.take()}

        if not self._own_rewards:
            return ended
        self._own_rewards.end_agent(slot)
        return self._own_rewards.with_ended(ended)

    def _end_games(self, arenas: np.ndarray) -> Sequence[Result]:
        scores = self._returns[arenas]
        self._returns[arenas] = 0.0
        if self._own_rewards:
            scores = self._own_rewards.end_games(arenas, scores)
        self._announce_restarts(arenas)
        return ResultColumns(arenas, (0,), scores[:, None])

    def _restart(
        self, done: np.ndarray, observations: Any, info: Any, reward: np.ndarray
    ) -> dict[str, Agents]:
        """Return `Step.deciding` after the copies `done` have ended."""
        if self._mode == AutoresetMode.SAME_STEP:
            return self._ask_everyone(observations, info, reward)

        if self._mode == AutoresetMode.NEXT_STEP:
            (running,) = (~done).nonzero()
            if len(running):
                self._note_infos(running, info)
                masks = self._masks(observations, info, ignored=done)
                return self._request_decisions(running, observations, masks, reward)
            # Nobody is left to decide, so the step that restarts them all is taken here.
            observations, *_, info = self._step_env()
            self._meter.restart()
            return self._ask_everyone(observations, info, reward)

        running_masks = self._masks(observations, info, ignored=done)
        self._note_infos(self._everyone, info)
        self._deciding_rows[BEHAVIOR].infos.drop(done)
        observations, info = reset_answer(self._env.reset(options={"reset_mask": done.copy()}))
        self._note_infos(self._everyone, info)
        masks = _intersect_masks(running_masks, self._masks(observations, info, ignored=~done))
        return self._request_decisions(self._everyone, observations, masks, reward)

    def _ask_everyone(self, observations: Any, info: Any, reward: np.ndarray) -> dict[str, Agents]:
        self._note_infos(self._everyone, info)
        masks = self._masks(observations, info, ignored=self._nobody)
        return self._request_decisions(self._everyone, observations, masks, reward)

    def _note_infos(self, slot: np.ndarray, info: Any) -> None:
        """Keep the infos of the copies `slot`, which are the next to decide."""
        if info:
            self._deciding_rows[BEHAVIOR].infos.add_batch(slot, info)

    def _request_decisions(
        self, slot: np.ndarray, observations: Any, masks: np.ndarray | None, reward: np.ndarray
    ) -> dict[str, Agents]:
        """Return `Step.deciding` for the agents `slot`, from batches over all copies."""
        rows = self._deciding_rows[BEHAVIOR]
        deciding = {BEHAVIOR: rows.take_batch(slot, observations, masks, reward)}
        if self._own_rewards:
            deciding = self._own_rewards.with_deciding(deciding)
        self._observations = observations
        return deciding

    def _masks(self, observations: Any, info: Any, ignored: np.ndarray) -> np.ndarray | None:
        """Return the masks `[copies, choices]`, or None if the env gives none.

        Everything is allowed for the copies that are `ignored`, and for those that gave no mask.
        """
        spec = self._action_spec
        given = self._mask_method() if self._mask_method else find_mask(observations, info)
        if given is None or not spec.branches:
            return None
        if info and given is info.get("action_mask") and "_action_mask" in info:
            # Under "_key", a VectorEnv says which copies gave "key".
            ignored = ignored | ~info["_action_mask"]
        if _holds_whole_batches(given):
            # After a fault, the loop below says in which copy it is, unless that one is ignored.
            with contextlib.suppress(ValueError):
                return flat_masks(given, self.copies, spec, self._action_node) | ignored[:, None]

        masks = np.ones((self.copies, spec.choices), bool)
        for arena in np.flatnonzero(~ignored).tolist():
            try:
                own_mask = row_of(given, arena)
            except (TypeError, IndexError):
                raise EnvError(
                    f"A vectorized env must give {self.copies} action masks, one for each copy, "
                    f"and it gave {shown(given)}."
                ) from None
            masks[arena] = self._deciding_rows[BEHAVIOR].read_mask(arena, own_mask)
        return masks


def _final_observations(info: Any) -> Any:
    """A batch whose rows for the finished copies are the last of their episodes."""
    if not info or "final_obs" not in info:
        raise EnvError(
            'An env whose autoreset mode is SameStep must give info["final_obs"] when a copy ends.'
        )
    return info["final_obs"]


def _holds_whole_batches(value: Any) -> bool:
    """Whether all parts are arrays of numbers. Gymnasium's own envs may give one object a copy."""
    if isinstance(value, Mapping):
        return all(map(_holds_whole_batches, value.values()))
    if isinstance(value, tuple):
        return all(map(_holds_whole_batches, value))
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _intersect_masks(one: np.ndarray | None, other: np.ndarray | None) -> np.ndarray | None:
    """What both masks allow. None allows everything."""
    if one is None:
        return other
    if other is None:
        return one
    return one & other
