"""A Gymnasium VectorEnv, which steps all its copies at once and restarts them in one of three ways."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from sparring.builtin.environments import GymnasiumSettings
from sparring.envs.base.arenas import same_agents
from sparring.envs.base.attributes import layers
from sparring.envs.base.guards import ActionCheck, guarded
from sparring.envs.base.roster import Role
from sparring.envs.base.rows import Rows, SlotLayout
from sparring.envs.base.wrapped import mask_method, mask_of
from sparring.envs.protocol import TERMINATED, TRUNCATED, Agents, Result, Step
from sparring.envs.spaces.actions import batch_decoder_for, flat_mask
from sparring.envs.spaces.codec import native_of
from sparring.envs.spaces.describe import check_overrides, describe
from sparring.errors import EnvError, TrainerConfigError
from sparring.seeds import derive_seed
from sparring.specs import Actions, State

if TYPE_CHECKING:
    from sparring.config import Sampler

BEHAVIOR = "agent"
# The copies share one generator, so a resume must play all actions since the reset. This many numbers are kept.
MAX_RECORD = 2_000_000


class VectorizedEnv:
    """A copy that the env restarts only in the next step sits that step out, so no filler step is ever reported."""

    reports_results = True
    roles = (Role(BEHAVIOR, BEHAVIOR),)
    sides = ((BEHAVIOR, 0),)

    def __init__(self, env: Any, settings: GymnasiumSettings, copies: int) -> None:
        self.envs = [env]
        self._env = env
        self.copies = copies
        try:
            self._mode = _autoreset_mode(env, settings.id, copies)
            spaces = env.single_observation_space, env.single_action_space
            spec = describe(
                *spaces, settings.observations, lambda: _row(guarded(self._reset_all, 0)[0], 0)
            )
            check_overrides(settings.observations, [spec])
            if any(leaf["type"] == "sequence" for leaf in native_of(spec)["observations"]):
                raise TrainerConfigError(
                    "environment.vectorized: a Sequence cannot be read as a batch. Remove the key."
                )
        except BaseException:
            self.close()
            raise
        self.specs = {BEHAVIOR: spec}
        self._spec = spec
        self._slots = SlotLayout(self.roles, copies)
        self._checked = ActionCheck(self.specs, self._slots)
        self._deciding, self._ended = Rows(spec, self._slots), Rows(spec, self._slots)
        self._decode = batch_decoder_for(native_of(spec)["action"])
        self._mask_method = mask_method(env)
        self._choice = np.min_scalar_type(
            max(spec.actions.branches, default=0)
        )  # As the record holds one.
        self._last_look: Callable[[int], None] | None = None
        self._last: Agents | None = None
        self._seed = 0
        self._record: tuple[bytearray, bytearray] | None = (
            None  # Continuous and discrete actions, row after row.
        )

    def reset(self, seed: int) -> Step:
        self._seed = int(seed)
        self._record = (bytearray(), bytearray())
        self._recorded = 0
        self._returns = np.zeros(self.copies)
        self._actions = Actions(
            np.zeros((self.copies, self._spec.actions.continuous), np.float32),
            np.zeros((self.copies, len(self._spec.actions.branches)), np.int64),
        )
        return Step({}, guarded(self._begin))

    def step(self, actions: Mapping[str, Actions]) -> Step:
        if self._last is None:
            raise EnvError("The environment must be reset before it is stepped.")
        chosen = self._checked(BEHAVIOR, self._last, actions)
        self._recorded += chosen.continuous.size + chosen.discrete.size
        if self._record is None or self._recorded > MAX_RECORD:
            self._record = None
        else:
            self._record[0].extend(chosen.continuous.tobytes())
            self._record[1].extend(chosen.discrete.astype(self._choice).tobytes())
        # A copy that sits out repeats its last action, which the env ignores.
        slot = self._last.slot
        self._actions.continuous[slot] = chosen.continuous
        self._actions.discrete[slot] = chosen.discrete
        return guarded(self._play, slot)

    def set_parameters(self, values: Mapping[str, "Sampler"]) -> None:
        if values:
            raise TrainerConfigError(
                f"environment_parameters.{next(iter(values))}: the copies of a vectorized env share their attributes, "
                "so no episode can have a value of its own. Remove environment.vectorized, or use environment.args."
            )

    def before_restart(self, look: Callable[[int], None]) -> None:
        self._last_look = look

    def native_view(self, slot: int) -> Any:
        return _row(self._observations, slot)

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
        if self._record is None or self._last is None:
            return {"version": 1, "actions": None}
        continuous, discrete = map(bytes, self._record)
        return {
            "version": 1,
            "seed": self._seed,
            "copies": self.copies,
            "actions": [
                np.frombuffer(continuous, np.float32).copy(),
                np.frombuffer(discrete, self._choice).astype(np.int32),
            ],
            "deciding": attrs.asdict(self._last, recurse=False),
        }

    def load_state_dict(self, state: State) -> Step | None:
        """Play everything since the saved reset again. After None, the caller must `reset`."""
        if state["version"] != 1 or state["actions"] is None or state["copies"] != self.copies:
            return None
        widths = self._spec.actions.continuous, len(self._spec.actions.branches)
        total = sum(map(len, state["actions"])) // sum(widths)
        continuous, discrete = (
            part.reshape(total, width) for part, width in zip(state["actions"], widths, strict=True)
        )
        saved = Agents(**{**state["deciding"], "obs": tuple(state["deciding"]["obs"])})
        step = self.reset(state["seed"])
        done = 0
        try:
            while done < total:
                rows = slice(done, done + len(step.deciding[BEHAVIOR]))
                step = self.step({BEHAVIOR: Actions(continuous[rows], discrete[rows])})
                done = rows.stop
        except (
            EnvError
        ):  # An env that ignores its seed can make the saved actions illegal, or too few.
            self._last = None
        if self._last is None or not same_agents(self._last, saved):
            self._last = None
            return None
        return Step({}, step.deciding)

    def _reset_all(self, seed: int) -> Any:
        return self._env.reset(seed=seed)

    def _begin(self) -> dict[str, Agents]:
        observations, info = self._reset_all(derive_seed(self._seed, "vector"))
        masks = self._masks(observations, info, np.zeros(self.copies, bool))
        return self._offer(
            np.arange(self.copies), observations, masks, np.zeros(self.copies, np.float32)
        )

    def _play(self, acted: np.ndarray) -> Step:
        observations, paid, terminated, truncated, info = self._env.step(
            self._decode(self._actions)
        )
        reward = np.zeros(self.copies)
        done = np.zeros(self.copies, bool)
        try:
            reward[acted] = np.asarray(paid)[acted]
            done[acted] = np.logical_or(terminated, truncated)[acted]
        except (IndexError, ValueError):
            raise EnvError(
                f"A vectorized env must give {self.copies} rewards and flags, one for each copy."
            ) from None
        self._returns += reward
        if not (finished := done.nonzero()[0].tolist()):
            masks = self._masks(observations, info, done)
            return Step(
                {},
                self._offer(np.arange(self.copies), observations, masks, reward.astype(np.float32)),
            )

        if self._mode == AutoresetMode.SAME_STEP and "final_obs" not in info:
            raise EnvError(
                'An env whose autoreset mode is SameStep must give info["final_obs"] when a copy ends.'
            )
        last = info["final_obs"] if self._mode == AutoresetMode.SAME_STEP else observations
        results = []
        for arena in finished:
            status = TERMINATED if terminated[arena] else TRUNCATED
            self._ended.add(arena, _row(last, arena), None, float(reward[arena]), status)
            results.append(Result(arena, {0: float(self._returns[arena])}))
            self._returns[arena] = reward[arena] = 0.0
            if self._last_look:
                self._last_look(arena)
        ended = {BEHAVIOR: self._ended.take()}
        slot, observations, masks = self._restart(done, observations, info)
        return Step(
            ended, self._offer(slot, observations, masks, reward.astype(np.float32)), results
        )

    def _restart(
        self, done: np.ndarray, observations: Any, info: Any
    ) -> tuple[np.ndarray, Any, np.ndarray | None]:
        """Who decides next, with the observations and masks of all copies."""
        everyone = np.arange(self.copies)
        nobody = np.zeros(self.copies, bool)
        if self._mode == AutoresetMode.SAME_STEP:
            return everyone, observations, self._masks(observations, info, nobody)
        if self._mode == AutoresetMode.NEXT_STEP:
            if not done.all():
                return everyone[~done], observations, self._masks(observations, info, done)
            observations, *_, info = self._env.step(
                self._decode(self._actions)
            )  # Nobody is left to decide.
            return everyone, observations, self._masks(observations, info, nobody)
        going_on = self._masks(observations, info, done)
        observations, info = self._env.reset(options={"reset_mask": done.copy()})
        begun = self._masks(observations, info, ~done)
        if going_on is None or begun is None:
            return everyone, observations, begun if going_on is None else going_on
        return everyone, observations, going_on & begun

    def _offer(
        self, slot: np.ndarray, observations: Any, masks: Any, reward: np.ndarray
    ) -> dict[str, Agents]:
        self._observations, self._last = (
            observations,
            self._deciding.take_batch(slot, observations, masks, reward),
        )
        return {BEHAVIOR: self._last}

    def _masks(self, observations: Any, info: Any, unasked: np.ndarray) -> np.ndarray | None:
        """[copies, choices]. Everything is allowed for the `unasked`, and for copies that gave no mask."""
        given = self._mask_method() if self._mask_method else mask_of(observations, info)
        actions = self._spec.actions
        if given is None or not actions.branches:
            return None
        if info and given is info.get("action_mask") and "_action_mask" in info:
            unasked = unasked | ~info["_action_mask"]
        if getattr(given, "shape", None) == (self.copies, actions.choices):
            return np.asarray(given, bool) | unasked[:, None]
        masks = np.ones((self.copies, actions.choices), bool)
        for arena in np.flatnonzero(~unasked).tolist():
            try:
                masks[arena] = flat_mask(
                    _row(given, arena), actions, native_of(self._spec)["action"]
                )
            except (ValueError, TypeError, IndexError) as error:
                raise EnvError(
                    f"The mask of {self._slots.name(arena)} does not fit its space: {error}."
                ) from error
        return masks


def _row(batch: Any, row: int) -> Any:
    """One copy's part of a batch, which is nested as one copy's value is."""
    if isinstance(batch, Mapping):
        return {key: _row(part, row) for key, part in batch.items()}
    return tuple(_row(part, row) for part in batch) if isinstance(batch, tuple) else batch[row]


def _autoreset_mode(env: Any, name: str, copies: int) -> AutoresetMode:
    if not isinstance(getattr(env, "single_observation_space", None), gymnasium.Space):
        raise TrainerConfigError(
            f"environment.vectorized: {name!r} gives a {type(env).__name__}, not a Gymnasium VectorEnv. Remove the key."
        )
    if env.num_envs != copies:
        raise TrainerConfigError(
            f"environment.id: {name!r} was called with num_envs={copies}, and made {env.num_envs}."
        )
    # SyncVectorEnv also writes its mode into the metadata of the env's class, where another instance may change it.
    own = (vars(layer).get("autoreset_mode") for layer in layers(env))
    try:
        return AutoresetMode(next(filter(None, own), None) or env.metadata["autoreset_mode"])
    except (AttributeError, KeyError, ValueError):
        raise TrainerConfigError(
            f"environment.vectorized: {name!r} does not say how it restarts a finished copy. "
            'Set its metadata["autoreset_mode"] to a gymnasium.vector.AutoresetMode.'
        ) from None
