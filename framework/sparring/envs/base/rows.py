"""Gathers the agents of one behavior, one by one, into the columns of `Agents`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.envs.base.infos import InfoRows
from sparring.envs.base.slots import SlotColumns, SlotLayout
from sparring.envs.base.watch import ValueWatch
from sparring.envs.protocol import Agents
from sparring.envs.spaces.masks import allows_no_action, flat_mask
from sparring.envs.spaces.native import native_of
from sparring.envs.spaces.numbers import LARGEST_FLOAT32
from sparring.envs.spaces.observations import ObservationBuffer, RawPart
from sparring.errors import EnvError
from sparring.specs import BehaviorSpec, Observations

# The square of a value beyond this is about to overflow a float32.
_HUGE = 1e18


class AgentRows(ABC):
    """A batch of agents in the making. A subclass says how observations and masks are kept.

    Attributes:
        count: How many rows have been added since the last `take`.
        infos: Takes the info of the row that is about to be added.
    """

    def __init__(self, spec: BehaviorSpec, slots: SlotLayout) -> None:
        self._spec = spec
        self._slots = slots
        self.count = 0
        self.infos = InfoRows()
        self._watch = ValueWatch()
        self._raw_parts: Sequence[RawPart] = ()  # For the watch, if the subclass has such.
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

        reward = np.array(rewards, np.float64)
        return self._take_agents(self._cached_columns, reward, self._cached_status)

    def clear(self) -> None:
        """Drop all rows."""
        self._clear_arrays()
        self.infos.clear()
        self._scalars = []
        self.count = 0

    def _take_agents(self, columns: SlotColumns, reward: np.ndarray, status: np.ndarray) -> Agents:
        slot = columns[0]
        obs, mask = self._take_arrays(slot)
        info = self.infos.take(len(slot))
        self.clear()

        if not _all_moderate(reward):
            self._report_extreme("The reward", slot, reward)
        for spec, part in zip(self._spec.observations, obs, strict=False):
            if part.itemsize > 1 and not _all_moderate(part):  # Bytes always are.
                field = "" if spec.name == "observation" else f" {spec.name!r}"
                self._report_extreme(f"The observation{field}", slot, part)
        if mask is not None:
            is_stuck = allows_no_action(mask, self._spec.actions)
            if np.count_nonzero(is_stuck):
                name = self._first_name(slot, is_stuck)
                raise EnvError(
                    f"The action mask of {name} allows no action, though it has to decide."
                )
        self._watch.see(self._raw_parts, reward)

        group_reward = np.zeros(len(slot), np.float32)  # These envs pay agents, never groups.
        reward = reward.astype(np.float32)
        return Agents(*columns, obs, mask, reward, group_reward, status, None, info)

    def _report_extreme(self, field: str, slot: np.ndarray, values: np.ndarray) -> None:
        """Raise for a value that is no float32, and warn of one that is merely huge."""
        rows = values.reshape(len(slot), -1)
        # To `argmax`, NaN is the largest of all.
        row, element = np.unravel_index(np.abs(rows).argmax(), rows.shape)
        value = float(rows[row, element])
        name = self._slots.name(slot[row])
        if not abs(value) <= LARGEST_FLOAT32:
            shown = "NaN" if np.isnan(value) else f"{value:g}"
            raise EnvError(f"{field} of {name} holds {shown}, and must be finite as a float32.")
        self._watch.warn(
            f"{field} is so large that learning may overflow.",
            f"It was {value:g} for {name}. Keep it far below {_HUGE:g} in size.",
        )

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
        self._raw_parts = self._observations.parts
        self._mask = np.ones((capacity, spec.actions.choices), bool)
        self._masked_rows = 0
        # Whether any decision so far came with a mask, and whether any came without.
        self._saw_mask = False
        self._saw_no_mask = False

    def add(self, slot: int, observation: Any, mask: Any, reward: float, status: int) -> None:
        try:
            self._observations.put(self.count, observation)
        except (ValueError, TypeError) as error:
            raise self._misfit_error(slot, error) from error
        if mask is not None and self._spec.actions.branches:
            self._mask[self.count] = self.read_mask(slot, mask)
            self._masked_rows += 1
        self._scalars += (slot, reward, status)
        self.count += 1

    def read_mask(self, slot: int, mask: Any) -> np.ndarray:
        """Return one agent's mask as `[choices]`, or raise EnvError."""
        try:
            return flat_mask(mask, self._spec.actions, self._action_node)
        except (ValueError, TypeError) as error:
            raise EnvError(f"For {self._slots.name(slot)}, {error}.") from error

    def take_batch(
        self,
        slot: np.ndarray,
        observations: Any,
        masks: np.ndarray | None,
        reward: np.ndarray,
        status: np.ndarray | None = None,
    ) -> Agents:
        """Return the agents `slot` from whole batches, in place of `add` and `take`.

        `observations`, `masks` and `reward` have a row for every slot of the env. `status` has one
        for each of these agents, and without it they are deciding.
        """
        try:
            self._observations.put_batch(observations, slot)
        except (ValueError, TypeError) as error:
            raise EnvError(
                f"The observations of the environment do not fit their space: {error}."
            ) from error
        self.count = len(slot)
        if masks is not None:
            self._mask[: self.count] = masks.take(slot, axis=0)
            self._masked_rows = self.count

        if status is None:
            status = np.zeros(len(slot), np.int8)  # 0 is DECIDING.
        return self._take_agents(self._slots.columns(slot), reward[slot], status)

    def _take_arrays(self, slot: np.ndarray) -> tuple[Observations, np.ndarray | None]:
        try:
            obs = self._observations.take(self.count)
        except ValueError as error:
            raise self._misfit_error(slot[self._first_misfit()], error) from error
        self._note_masks()
        mask = self._mask[: self.count].copy() if self._masked_rows else None
        return obs, mask

    def _clear_arrays(self) -> None:
        if self._masked_rows:
            self._mask[: self.count] = True
            self._masked_rows = 0

    def _note_masks(self) -> None:
        self._saw_mask |= self._masked_rows > 0
        self._saw_no_mask |= self._masked_rows < self.count
        if self._saw_mask and self._saw_no_mask:
            self._watch.warn(
                "The environment gives an action mask for some decisions, and none for others.",
                "Without one, every choice is allowed. Give a mask from both reset and step.",
            )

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


def _all_moderate(values: np.ndarray) -> bool:
    """Say whether the array is free of NaN, infinity and huge numbers."""
    # The sum of squares takes one call, and settles nearly every case.
    if np.vdot(values, values) < _HUGE**2:
        return True
    return bool(np.all(np.abs(values) < _HUGE))
