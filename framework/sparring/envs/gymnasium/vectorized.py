"""Adapts a Gymnasium `VectorEnv`, which steps all its copies with one call.

Such an env restarts a finished copy in one of three ways, its autoreset mode:

- `SAME_STEP`: at once. The last observation of the old episode is in `info["final_obs"]`.
- `NEXT_STEP`: in the next step, ignoring that copy's action. The copy sits that step out here, so
  that no filler step is ever reported.
- `DISABLED`: only when it is told to, which this adapter does at once.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from sparring.builtin.environments import GymnasiumSettings
from sparring.config import Sampler
from sparring.envs.base.answers import is_info, reset_answer, step_answer
from sparring.envs.base.chance import SpaceSeeder
from sparring.envs.base.guards import ActionChecker, guarded
from sparring.envs.base.introspection import find_mask, find_mask_method, find_method
from sparring.envs.base.meter import Metering
from sparring.envs.base.own_rewards import own_rewards_for
from sparring.envs.base.replay_progress import ReplayProgress
from sparring.envs.base.roles import Role
from sparring.envs.base.rows import NativeRows
from sparring.envs.base.saved_agents import agents_from_state, agents_to_state, same_agents
from sparring.envs.base.slots import SlotLayout
from sparring.envs.base.wrappers import warn_of_lost_statistics
from sparring.envs.gymnasium.action_record import ActionRecord, actions_from_arrays
from sparring.envs.gymnasium.env import BEHAVIOR, spaces_of
from sparring.envs.gymnasium.vector_answers import flag_column, reward_column
from sparring.envs.gymnasium.vector_meter import VectorMeter, local_copies
from sparring.envs.gymnasium.vector_setup import autoreset_mode, check_is_vector_env, describe_env
from sparring.envs.protocol import TERMINATED, TRUNCATED, Agents, Result, Step
from sparring.envs.spaces.actions import batch_decoder_for
from sparring.envs.spaces.batches import row_of
from sparring.envs.spaces.masks import is_binary
from sparring.envs.spaces.native import native_of
from sparring.envs.spaces.numbers import shown
from sparring.envs.spaces.observation_spaces import array_spaces
from sparring.errors import EnvError, TrainerConfigError
from sparring.seeds import derive_seed
from sparring.specs import Actions, State

_STATE_VERSION = 1


class VectorizedEnv:
    """An `Env` over one `VectorEnv`. Each copy has one agent, so its slot is its arena's number.

    Attributes:
        envs: The `VectorEnv` in a list, as `WrappedEnv` has its env objects. Empty once closed.
        copies: How many copies it steps.
        specs: The spec of the only behavior.
    """

    reports_results = True
    roles = (Role(BEHAVIOR, BEHAVIOR),)
    sides = ((BEHAVIOR, 0),)

    # `reset` sets these.
    _returns: np.ndarray  # [copies]
    _actions: Actions  # The latest action of every copy.
    _observations: Any  # The latest batch, as the env gave it.

    def __init__(
        self, env: Any, settings: GymnasiumSettings, copies: int, metering: Metering
    ) -> None:
        self.envs = [env]
        self.copies = copies
        self._env = env
        try:
            check_is_vector_env(env, settings.id, copies)
            self._mode = autoreset_mode(env, settings.id)
            spec = describe_env(env, settings.observations)
            self._meter = guarded(VectorMeter, env, metering)
        except BaseException:
            self.close()
            raise

        self.specs = {BEHAVIOR: spec}
        self._action_spec = spec.actions
        self._decode = batch_decoder_for(native_of(spec)["action"])
        self._mask_method = find_mask_method(env)
        self._own_rewards = own_rewards_for(self._meter.wrappers, copies, metering.scores)

        spaces = []
        for each in (env, *local_copies(env)):
            warn_of_lost_statistics(each)
            spaces += spaces_of(each)
        self._space_seeder = SpaceSeeder(array_spaces(spaces))

        self._slots = SlotLayout(self.roles, copies)
        self._checker = ActionChecker(self.specs, self._slots)
        self._deciding_rows = NativeRows(spec, self._slots)
        self._ended_rows = NativeRows(spec, self._slots)

        self._seed = 0
        self._record = ActionRecord(spec.actions)
        self._deciding: Agents | None = None  # The agents that the next actions are for.
        self._before_restart: Callable[[int], None] | None = None

    def reset(self, seed: int) -> Step:
        spec = self._action_spec
        self._seed = int(seed)
        self._record = ActionRecord(spec)
        self._returns = np.zeros(self.copies)
        self._actions = Actions(
            np.zeros((self.copies, spec.continuous), np.float32),
            np.zeros((self.copies, len(spec.branches)), np.int64),
        )
        if self._own_rewards:
            self._own_rewards.clear()
        return guarded(self._begin)

    def step(self, actions: Mapping[str, Actions]) -> Step:
        if self._deciding is None:
            raise EnvError("The environment must be reset before it is stepped.")
        chosen = self._checker.check(BEHAVIOR, self._deciding, actions)
        self._record.append(chosen)

        # A copy that sits out repeats its last action, which the env ignores.
        acting = self._deciding.slot
        self._actions.continuous[acting] = chosen.continuous
        self._actions.discrete[acting] = chosen.discrete
        return guarded(self._play, acting)

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        if values:
            name = next(iter(values))
            raise TrainerConfigError(
                f"environment_parameters.{name}: the copies of a vectorized env share their "
                "attributes, so no episode can have a value of its own. "
                "Remove environment.vectorized, or use environment.args."
            )

    def request_info(self, names: Collection[str]) -> None:
        self._deciding_rows.infos.requested = names
        self._ended_rows.infos.requested = names

    def own_method(self, name: str) -> Callable[..., Any] | None:
        methods = [find_method(each, name) for each in (self._env, *local_copies(self._env))]
        return next(filter(None, methods), None)

    def before_restart(self, callback: Callable[[int], None]) -> None:
        """Call `callback(arena)` when a game has ended, before this adapter restarts it."""
        self._before_restart = callback

    def native_view(self, slot: int) -> Any:
        return row_of(self._observations, slot)

    def render(self, arena: int) -> Any:
        frames = self._env.render()
        return None if frames is None else frames[arena]

    def close(self) -> None:
        envs = self.envs
        self.envs = []
        for env in envs:
            if hasattr(env, "close"):
                env.close()

    def state_dict(self) -> State:
        """Return what it takes to play everything since the reset again."""
        if self._deciding is None or self._record.overflowed:
            return {"version": _STATE_VERSION, "actions": None}
        return {
            "version": _STATE_VERSION,
            "seed": self._seed,
            "copies": self.copies,
            "actions": self._record.to_arrays(),
            "deciding": agents_to_state(self._deciding),
        }

    def load_state_dict(self, state: State) -> Step | None:
        """Play the saved actions again. If that fails, return None: the caller must `reset`."""
        if state["version"] != _STATE_VERSION or state["actions"] is None:
            return None
        if state["copies"] != self.copies:
            return None

        actions = actions_from_arrays(state["actions"], self._action_spec)
        saved = agents_from_state(state["deciding"])
        replayed = self._replay(state["seed"], actions)
        if replayed is None or not same_agents(replayed, saved):
            self._deciding = None
            return None
        return Step(ended={}, deciding={BEHAVIOR: saved})

    def _replay(self, seed: int, actions: Actions) -> Agents | None:
        """Return the agents that decide after all those actions, or None if they do not fit."""
        deciding = self.reset(seed).deciding[BEHAVIOR]
        played = 0
        progress = ReplayProgress(len(actions.discrete))
        while played < len(actions.discrete):
            rows = slice(played, played + len(deciding))
            chosen = Actions(actions.continuous[rows], actions.discrete[rows])
            try:
                deciding = self.step({BEHAVIOR: chosen}).deciding[BEHAVIOR]
            except EnvError:
                # An env that ignores its seed can make the saved actions illegal, or too few.
                return None
            progress.advance(rows.stop - played)
            played = rows.stop
        return deciding

    def _begin(self) -> Step:
        seed = derive_seed(self._seed, "vector")
        self._space_seeder.seed(seed)
        observations, info = reset_answer(self._env.reset(seed=seed))
        self._meter.restart()
        masks = self._masks(observations, info, ignored=np.zeros(self.copies, bool))
        everyone = np.arange(self.copies)
        self._note_infos(everyone, info)
        deciding = self._request_decisions(everyone, observations, masks, np.zeros(self.copies))
        return Step({}, deciding)

    def _play(self, acting: np.ndarray) -> Step:
        observations, paid, terminated, truncated, info = self._step_env()
        paid = reward_column(paid, self.copies)
        terminated = flag_column("terminated", terminated, self.copies)
        truncated = flag_column("truncated", truncated, self.copies)

        # What the env says about a copy that sat out does not count.
        reward = np.zeros(self.copies)
        done = np.zeros(self.copies, bool)
        reward[acting] = paid[acting]
        done[acting] = (terminated | truncated)[acting]
        if self._own_rewards:
            self._own_rewards.add(acting, self._meter.take(reward)[acting])
        self._returns += reward

        finished = done.nonzero()[0].tolist()
        if not finished:
            masks = self._masks(observations, info, ignored=done)
            everyone = np.arange(self.copies)
            self._note_infos(everyone, info)
            return Step({}, self._request_decisions(everyone, observations, masks, reward))

        final_observations = self._final_observations(observations, info)
        results = self._end_games(finished, final_observations, reward, terminated)
        self._note_final_infos(finished, info)
        ended = {BEHAVIOR: self._ended_rows.take()}
        if self._own_rewards:
            ended = self._own_rewards.with_ended(ended)
        slot, observations, masks = self._restart(done, observations, info)
        return Step(ended, self._request_decisions(slot, observations, masks, reward), results)

    def _step_env(self) -> tuple[Any, Any, Any, Any, Any]:
        answer = step_answer(self._env.step(self._decode(self._actions)))
        if not is_info(answer[-1]):
            raise EnvError(
                "The info of a vectorized env must be one dict for all copies, "
                f"and is {shown(answer[-1])}."
            )
        return answer

    def _final_observations(self, observations: Any, info: Any) -> Any:
        """A batch whose rows for the finished copies are the last of their episodes."""
        if self._mode != AutoresetMode.SAME_STEP:
            return observations
        if not info or "final_obs" not in info:
            raise EnvError(
                "An env whose autoreset mode is SameStep "
                'must give info["final_obs"] when a copy ends.'
            )
        return info["final_obs"]

    def _note_infos(self, slot: np.ndarray, info: Any) -> None:
        """Keep the infos of the copies `slot`, which are the next to decide."""
        if info:
            self._deciding_rows.infos.add_batch(slot, info)

    def _note_final_infos(self, finished: list[int], info: Any) -> None:
        if info and self._mode == AutoresetMode.SAME_STEP:
            info = info.get("final_info")
        if isinstance(info, Mapping):
            self._ended_rows.infos.add_batch(np.array(finished), info)

    def _end_games(
        self, arenas: list[int], observations: Any, reward: np.ndarray, terminated: Any
    ) -> list[Result]:
        """Add each arena's last row, and clear its `reward` for the first row of the next game."""
        results = []
        for arena in arenas:
            status = TERMINATED if terminated[arena] else TRUNCATED
            observation = row_of(observations, arena)
            self._ended_rows.add(arena, observation, None, float(reward[arena]), status)
            score = float(self._returns[arena])
            if self._own_rewards:
                self._own_rewards.end_agent(arena)
                (score,) = self._own_rewards.end_game(slice(arena, arena + 1), [score])
            results.append(Result(arena, {0: score}))

            self._returns[arena] = 0.0
            reward[arena] = 0.0
            if self._before_restart:
                self._before_restart(arena)
        return results

    def _restart(
        self, done: np.ndarray, observations: Any, info: Any
    ) -> tuple[np.ndarray, Any, np.ndarray | None]:
        """Return the slots that decide next, with the observations and masks of all copies."""
        everyone = np.arange(self.copies)
        nobody = np.zeros(self.copies, bool)
        if self._mode == AutoresetMode.SAME_STEP:
            self._note_infos(everyone, info)
            return everyone, observations, self._masks(observations, info, ignored=nobody)

        if self._mode == AutoresetMode.NEXT_STEP:
            if not done.all():
                self._note_infos(everyone[~done], info)
                return everyone[~done], observations, self._masks(observations, info, ignored=done)
            # Nobody is left to decide, so the step that restarts them all is taken here.
            observations, *_, info = self._step_env()
            self._meter.restart()
            self._note_infos(everyone, info)
            return everyone, observations, self._masks(observations, info, ignored=nobody)

        running_masks = self._masks(observations, info, ignored=done)
        self._note_infos(everyone, info)
        self._deciding_rows.infos.drop(everyone[done])
        observations, info = reset_answer(self._env.reset(options={"reset_mask": done.copy()}))
        self._note_infos(everyone, info)
        restarted_masks = self._masks(observations, info, ignored=~done)
        return everyone, observations, _intersect_masks(running_masks, restarted_masks)

    def _request_decisions(
        self, slot: np.ndarray, observations: Any, masks: np.ndarray | None, reward: np.ndarray
    ) -> dict[str, Agents]:
        """Return `Step.deciding` for the agents `slot`, from batches over all copies."""
        deciding = {BEHAVIOR: self._deciding_rows.take_batch(slot, observations, masks, reward)}
        if self._own_rewards:
            deciding = self._own_rewards.with_deciding(deciding)
        self._deciding = deciding[BEHAVIOR]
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
        is_flat = isinstance(given, np.ndarray) and given.shape == (self.copies, spec.choices)
        if is_flat and given.dtype.kind in "biuf" and is_binary(given):
            return given.astype(bool) | ignored[:, None]

        masks = np.ones((self.copies, spec.choices), bool)
        for arena in np.flatnonzero(~ignored).tolist():
            try:
                own_mask = row_of(given, arena)
            except (TypeError, IndexError):
                raise EnvError(
                    f"A vectorized env must give {self.copies} action masks, one for each copy, "
                    f"and it gave {shown(given)}."
                ) from None
            masks[arena] = self._deciding_rows.read_mask(arena, own_mask)
        return masks


def _intersect_masks(one: np.ndarray | None, other: np.ndarray | None) -> np.ndarray | None:
    """What both masks allow. None allows everything."""
    if one is None:
        return other
    if other is None:
        return one
    return one & other
