"""Gathers the agents of one behavior, one by one, into the columns of `Agents`."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from sparring.envs.base.guards import all_finite
from sparring.envs.base.slots import SlotColumns, SlotLayout
from sparring.envs.protocol import Agents
from sparring.envs.spaces.actions import allows_no_action, flat_mask
from sparring.envs.spaces.native import native_of
from sparring.envs.spaces.observations import ObservationBuffer
from sparring.errors import EnvError
from sparring.specs import BehaviorSpec, Observations


class AgentRows(ABC):
    """A batch of agents in the making. A subclass says how observations and masks are kept.

    Attributes:
        count: How many rows have been added since the last `take`.
    """

    def __init__(self, spec: BehaviorSpec, slots: SlotLayout) -> None:
        self._spec = spec
        self._slots = slots
        self.count = 0
        # The slot, the reward and the status of each row, one row after the other.
        self._scalars: list[float] = []
        # The slots and statuses of the last batch. In most envs they are the same at every step,
        # and the arrays that were made from them are then used again.
        self._cache_key: tuple[list[float], list[float]] | None = None

    @abstractmethod
    def add(self, slot: int, observation: Any, mask: Any, reward: float, status: int) -> None:
        """Add one agent: copy its observation and mask, extend `_scalars`, and raise `count`.

        The copy lets the env use its own arrays again.
        """

    @abstractmethod
    def _take_arrays(self, slot: np.ndarray) -> tuple[Observations, np.ndarray | None]:
        """Return the observations and masks of all rows, in arrays that nothing writes again."""

    @abstractmethod
    def _clear_arrays(self) -> None:
        """Drop the observations and masks."""

    def take(self) -> Agents:
        """Return the batch, and start a new one.

        Raises:
            EnvError: A reward, an observation or a mask is faulty.
        """
        slots = self._scalars[0::3]
        rewards = self._scalars[1::3]
        statuses = self._scalars[2::3]

        cache_key = (slots, statuses)
        if cache_key != self._cache_key:
            self._cache_key = cache_key
            self._cached_columns = self._slots.columns(np.array(slots, np.int64))
            self._cached_status = np.array(statuses, np.int8)

        reward = np.array(rewards, np.float32)
        return self._take_agents(self._cached_columns, reward, self._cached_status)

    def clear(self) -> None:
        """Drop all rows."""
        self._clear_arrays()
        self._scalars = []
        self.count = 0

    def _take_agents(self, columns: SlotColumns, reward: np.ndarray, status: np.ndarray) -> Agents:
        slot = columns[0]
        obs, mask = self._take_arrays(slot)
        self.clear()

        if not all_finite(reward):
            name = self._first_name(slot, ~np.isfinite(reward))
            raise EnvError(f"The reward of {name} is NaN or infinite.")
        for part in obs:
            if part.itemsize > 1 and not all_finite(part):  # Bytes are always finite.
                is_finite = np.isfinite(part).reshape(len(slot), -1).all(axis=1)
                name = self._first_name(slot, ~is_finite)
                raise EnvError(f"The observation of {name} holds NaN or infinity.")
        if mask is not None:
            is_stuck = allows_no_action(mask, self._spec.actions)
            if np.count_nonzero(is_stuck):
                name = self._first_name(slot, is_stuck)
                raise EnvError(
                    f"The action mask of {name} allows no action, though it has to decide."
                )

        group_reward = np.zeros(len(slot), np.float32)  # These envs pay agents, never groups.
        return Agents(*columns, obs, mask, reward, group_reward, status)

    def _first_name(self, slot: np.ndarray, is_faulty: Any) -> str:
        return self._slots.name(slot[is_faulty.argmax()])


class NativeRows(AgentRows):
    """Takes observations and masks as the env gives them, and reads them by the spec's `native`."""

    def __init__(self, spec: BehaviorSpec, slots: SlotLayout) -> None:
        super().__init__(spec, slots)
        native = native_of(spec)
        capacity = len(slots.arena)
        self._action_node = native["action"]
        self._observations = ObservationBuffer(spec.observations, native["observations"], capacity)
        self._mask = np.ones((capacity, spec.actions.choices), bool)
        self._has_mask = False

    def add(self, slot: int, observation: Any, mask: Any, reward: float, status: int) -> None:
        try:
            self._observations.put(self.count, observation)
            if mask is not None and self._spec.actions.branches:
                self._mask[self.count] = flat_mask(mask, self._spec.actions, self._action_node)
                self._has_mask = True
        except (ValueError, TypeError) as error:
            raise self._misfit_error(slot, error) from error
        self._scalars += (slot, reward, status)
        self.count += 1

    def take_batch(
        self, slot: np.ndarray, observations: Any, masks: np.ndarray | None, reward: np.ndarray
    ) -> Agents:
        """Return the deciding agents `slot` from whole batches, in place of `add` and `take`.

        `observations`, `masks` and `reward` have a row for every slot of the env.
        """
        try:
            self._observations.put_batch(observations, slot)
        except (ValueError, TypeError) as error:
            raise EnvError(
                f"The observations of the environment do not fit their space: {error}."
            ) from error
        self.count = len(slot)
        if masks is not None:
            self._mask[: self.count] = masks[slot]
            self._has_mask = True

        status = np.zeros(len(slot), np.int8)  # 0 is DECIDING.
        return self._take_agents(self._slots.columns(slot), reward[slot], status)

    def _take_arrays(self, slot: np.ndarray) -> tuple[Observations, np.ndarray | None]:
        try:
            obs = self._observations.take(self.count)
        except ValueError as error:
            raise self._misfit_error(slot[self._first_misfit()], error) from error
        mask = self._mask[: self.count].copy() if self._has_mask else None
        return obs, mask

    def _clear_arrays(self) -> None:
        if self._has_mask:
            self._mask[: self.count] = True
            self._has_mask = False

    def _first_misfit(self) -> int:
        """The row that made the conversion of the whole batch fail."""
        for row in range(self.count):
            try:
                self._observations.take(row + 1)
            except ValueError:
                break
        return row

    def _misfit_error(self, slot: int, cause: Exception) -> EnvError:
        name = self._slots.name(slot)
        return EnvError(f"The observation of {name} does not fit its space: {cause}.")
