"""Calls a user's batched game, and reads its answers as lists by agent and as arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from sparring.envs.base.answers import is_info, reset_answer, step_answer
from sparring.envs.base.batch_answers import flag_column, reward_column
from sparring.envs.base.guards import guarded
from sparring.envs.base.introspection import takes_arguments
from sparring.envs.batched.tensors import device_in, is_tensor, map_parts, to_arrays, to_tensors
from sparring.envs.spaces.numbers import shown
from sparring.errors import EnvError, TrainerConfigError

ONLY_AGENT = "agent"  # The name of the agent in a game without `possible_agents`.
EVERYONE = "__all__"  # In a dict of flags, as in RLlib and JaxMARL.


class Outcome(NamedTuple):
    """What a step returned. The lists are by agent, and the arrays are `[copies, agents]`."""

    observations: list[Any]
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    infos: list[Mapping[str, Any]]


class BatchedGame:
    """The user's object, with one form for one agent and for several, and for NumPy and torch.

    Attributes:
        source: The object.
        copies: How many games it plays.
        names: The name of each agent.
        spaces: Each agent's observation space and action space, by its name.
        saves_itself: Whether it has `state_dict` and `load_state_dict`.

    Raises:
        TrainerConfigError: The object lacks a part of the contract.
    """

    def __init__(self, source: Any, env_id: str, copies: int) -> None:
        self.source = source
        self.copies = copies
        self._subject = f"environment.id: {env_id!r}"
        self._check_methods()
        self.saves_itself = hasattr(source, "state_dict") and hasattr(source, "load_state_dict")
        self._device = getattr(source, "device", None)  # None unless it takes tensors.

        self._has_dicts = hasattr(source, "possible_agents")
        self._agents = self._listed_agents() if self._has_dicts else [ONLY_AGENT]
        self._known_keys = set(self._agents)
        self.names = list(map(str, self._agents))
        self.spaces = {}
        for agent in self._agents:
            observation_space = self._space("observation_space", agent)
            self.spaces[str(agent)] = (observation_space, self._space("action_space", agent))

    def try_reset(self) -> list[Any]:
        """Reset all copies once, to see whether they are in torch. Return the observations."""
        mask = self._as_given(np.ones(self.copies, bool))
        try:
            answer = guarded(lambda: self.source.reset(mask=mask, seed=0))
        except EnvError as error:
            if self._device is None and "numpy.ndarray" in str(error):
                advice = "If it is written in torch, give it the attribute `device`, such as 'cpu'."
                raise EnvError(f"{error} {advice}") from error
            raise
        if self._device is None:
            self._device = device_in(reset_answer(answer)[0])
        if self.saves_itself:
            self.state_dict()  # A fault in it would otherwise show at the first checkpoint.
        observations, _ = self._read_reset(answer)
        return observations

    def reset(self, mask: np.ndarray, seed: int) -> tuple[list[Any], list[Mapping[str, Any]]]:
        """Restart the copies in `mask`, and return the observations and the infos."""
        return self._read_reset(self.source.reset(mask=self._as_given(mask.copy()), seed=seed))

    def step(self, actions: Sequence[Any]) -> Outcome:
        """Take each agent's actions for all copies."""
        given = dict(zip(self._agents, actions, strict=True)) if self._has_dicts else actions[0]
        answer = step_answer(self.source.step(self._as_given(given)))
        observations, rewards, terminated, truncated, infos = to_arrays(answer)
        return Outcome(
            self._read_observations(observations),
            self._read_rewards(rewards),
            self._read_flags("terminated", terminated),
            self._read_flags("truncated", truncated),
            self._read_infos(infos),
        )

    def state_dict(self) -> Any:
        """Return a copy of the game's own state, or raise EnvError."""
        return map_parts(_stored_copy, guarded(self.source.state_dict))

    def load_state_dict(self, state: Any) -> None:
        """Hand the game a copy of what `state_dict` returned."""
        guarded(self.source.load_state_dict, map_parts(_stored_copy, state))

    def giver(self, index: int) -> str:
        """The start of a message about one agent's values."""
        return f"For {self.names[index]!r}, the game" if self._has_dicts else "The game"

    def flags_of(self, field: str, value: Any, giver: str) -> np.ndarray:
        """Return the flags `[copies]`, for which one bool may stand."""
        if isinstance(value, bool | np.bool_) or getattr(value, "shape", None) == ():
            value = np.full(self.copies, value)
        return flag_column(field, value, self.copies, giver)

    # What is asked of the object once.

    def _check_methods(self) -> None:
        source = self.source
        if not callable(getattr(source, "step", None)):
            raise TrainerConfigError(
                f"{self._subject} gives a {type(source).__name__}, which has no step(actions)."
            )
        if not takes_arguments(getattr(source, "reset", None), "mask", "seed"):
            raise TrainerConfigError(
                f"{self._subject} must have the method reset(mask, seed), which restarts the "
                "copies in which `mask` is true."
            )
        if hasattr(source, "state_dict") != hasattr(source, "load_state_dict"):
            raise TrainerConfigError(
                f"{self._subject} must have both state_dict and load_state_dict, or neither."
            )

    def _listed_agents(self) -> list[Any]:
        agents = self.source.possible_agents
        is_list = isinstance(agents, list | tuple) and len(agents) > 0
        if not is_list or len(set(map(str, agents))) < len(agents):
            raise TrainerConfigError(
                f"{self._subject} must list different names in its possible_agents, "
                f"and has {shown(agents)}."
            )
        return list(agents)

    def _space(self, name: str, agent: Any) -> gymnasium.Space:
        space = getattr(self.source, name, None)
        if callable(space) and self._has_dicts:
            space = guarded(space, agent)
        if not isinstance(space, gymnasium.Space):
            method = ", or a method that gives one for an agent" if self._has_dicts else ""
            advice = "" if self._has_dicts else " A game of several agents lists possible_agents."
            raise TrainerConfigError(
                f"{self._subject} must have an {name} that is a Gymnasium space for one agent in "
                f"one copy{method}, and has {shown(space)}.{advice}"
            )
        return space

    # Its answers.

    def _as_given(self, arrays: Any) -> Any:
        return arrays if self._device is None else to_tensors(arrays, self._device)

    def _read_reset(self, answer: Any) -> tuple[list[Any], list[Mapping[str, Any]]]:
        observations, infos = to_arrays(reset_answer(answer))
        return self._read_observations(observations), self._read_infos(infos)

    def _by_agent(self, field: str, values: Any) -> list[Any]:
        """Each agent's entry, or None where it has none."""
        if not self._has_dicts:
            return [values]
        if not isinstance(values, dict):
            raise EnvError(f"The game's {field} must be a dict by agent, not {shown(values)}.")
        if not self._known_keys.issuperset(values):
            stranger = next(key for key in values if key not in self._known_keys)
            raise EnvError(
                f"The game names {shown(stranger)} in its {field}, "
                f"and its possible_agents are {shown(self._agents)}."
            )
        return list(map(values.get, self._agents))

    def _read_observations(self, observations: Any) -> list[Any]:
        by_agent = self._by_agent("observations", observations)
        for index, observation in enumerate(by_agent):
            if observation is None:
                raise EnvError(
                    f"{self.giver(index)} gave no observations. "
                    "It must give them at every call, even for an agent that is not active."
                )
        return by_agent

    def _read_rewards(self, rewards: Any) -> np.ndarray:
        table = np.zeros((self.copies, len(self._agents)))
        for index, value in enumerate(self._by_agent("rewards", rewards)):
            if value is not None or not self._has_dicts:
                table[:, index] = reward_column(value, self.copies, self.giver(index))
        return table

    def _read_flags(self, field: str, flags: Any) -> np.ndarray:
        table = np.zeros((self.copies, len(self._agents)), bool)
        for_everyone = flags
        if self._has_dicts and isinstance(flags, dict):
            for_everyone = flags.pop(EVERYONE, False)  # `to_arrays` has copied the dict.
            for index, value in enumerate(self._by_agent(field, flags)):
                if value is not None:
                    table[:, index] = self.flags_of(field, value, self.giver(index))
        if for_everyone is not False:
            table[self.flags_of(field, for_everyone, "The game")] = True
        return table

    def _read_infos(self, infos: Any) -> list[Mapping[str, Any]]:
        if is_info(infos) and not infos:
            return [{}] * len(self._agents)
        by_agent = self._by_agent("infos", infos)
        for index, info in enumerate(by_agent):
            if not is_info(info):
                raise EnvError(
                    f"{self.giver(index)} must give one dict as the info of all copies, "
                    f"and it gave {shown(info)}."
                )
        return [info or {} for info in by_agent]


def _stored_copy(part: Any) -> Any:
    """Copy a part of the game's state, which a checkpoint must be able to hold."""
    if is_tensor(part):
        return part.detach().clone()
    if isinstance(part, np.ndarray | np.generic) and part.dtype.kind in "biuf":
        return part.copy()
    if part is None or isinstance(part, int | float | str):
        return part
    raise EnvError(
        f"The game's state_dict holds a {type(part).__name__}, and may hold only arrays of "
        "numbers, tensors and plain data. For a generator, give rng.bit_generator.state, or in "
        "torch generator.get_state()."
    )
