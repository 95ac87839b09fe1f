"""Gathers the agents of one behavior, one by one, into the columns of a Step."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from sparring.envs.base.roster import Role
from sparring.envs.protocol import Agents
from sparring.envs.spaces.actions import flat_mask, stuck
from sparring.envs.spaces.codec import native_of
from sparring.envs.spaces.observations import ObservationBuffer
from sparring.errors import EnvError
from sparring.specs import BehaviorSpec, Observations

Columns: TypeAlias = tuple[
    np.ndarray, np.ndarray, np.ndarray, np.ndarray
]  # Slot, arena, team and group.


def finite(values: np.ndarray) -> bool:
    return (
        np.count_nonzero(np.isfinite(values)) == values.size
    )  # On a small array, `all` takes three times as long.


class SlotLayout:
    """What is fixed about each slot. The slot of a game's agent i is `arena * len(roles) + i`."""

    def __init__(self, roles: Sequence[Role], copies: int) -> None:
        self.roles = roles
        self.arena = np.repeat(np.arange(copies), len(roles))
        self.team = np.tile([role.team for role in roles], copies)
        groups = np.tile([role.group for role in roles], copies)
        self.group = np.where(groups > 0, self.arena * groups.max() + groups, 0)

    def columns(self, slot: np.ndarray) -> Columns:
        return slot, self.arena[slot], self.team[slot], self.group[slot]

    def name(self, slot: int) -> str:
        arena, index = divmod(int(slot), len(self.roles))
        return f"{self.roles[index].name!r} in copy {arena} of the environment"


class Rows:
    """`add` copies what it is given, so the env may reuse its arrays. `take` checks the batch and starts a new one."""

    _layout: tuple[list[float], list[float]] | None = (
        None  # The slots and statuses of the last batch.
    )

    def __init__(self, spec: BehaviorSpec, slots: SlotLayout) -> None:
        self.spec = spec
        self.slots = slots
        self.count = 0
        native = native_of(spec)
        self._action = native["action"]
        self._buffer = ObservationBuffer(
            spec.observations, native["observations"], len(slots.arena)
        )
        self._mask = np.ones((len(slots.arena), spec.actions.choices), bool)
        self._masked = False
        self._numbers: list[float] = []  # Slot, reward and status of each row.

    def add(self, slot: int, observation: Any, mask: Any, reward: float, status: int) -> None:
        try:
            self._buffer.put(self.count, observation)
            if mask is not None and self.spec.actions.branches:
                self._mask[self.count] = flat_mask(mask, self.spec.actions, self._action)
                self._masked = True
        except (ValueError, TypeError) as error:
            raise EnvError(
                f"The observation of {self.slots.name(slot)} does not fit its space: {error}."
            ) from error
        self._numbers += (slot, reward, status)
        self.count += 1

    def take(self) -> Agents:
        numbers = self._numbers
        if (
            layout := (numbers[0::3], numbers[2::3])
        ) != self._layout:  # In most envs, the same agents step after step.
            self._columns = self.slots.columns(np.array(layout[0], np.int64))
            self._layout = layout
            self._status = np.array(layout[1], np.int8)
        return self._agents(self._columns, np.array(numbers[1::3], np.float32), self._status)

    def take_batch(
        self, slot: np.ndarray, observations: Any, masks: np.ndarray | None, reward: np.ndarray
    ) -> Agents:
        """In place of `add` and `take`: the deciding agents `slot`, from batches that have a row for every slot."""
        try:
            self._buffer.put_batch(observations, slot)
        except (ValueError, TypeError) as error:
            raise EnvError(
                f"The observations of the environment do not fit their space: {error}."
            ) from error
        self.count = len(slot)
        if masks is not None:
            self._mask[: self.count] = masks[slot]
            self._masked = True
        return self._agents(self.slots.columns(slot), reward[slot], np.zeros(len(slot), np.int8))

    def _agents(self, columns: Columns, reward: np.ndarray, status: np.ndarray) -> Agents:
        slot = columns[0]
        obs, mask = self._arrays(slot)
        self.clear()
        if not finite(reward):
            self._blame(slot, ~np.isfinite(reward), "The reward of {} is NaN or infinite.")
        for part in obs:
            if part.itemsize > 1 and not finite(part):
                faulty = ~np.isfinite(part).reshape(len(slot), -1).all(axis=1)
                self._blame(slot, faulty, "The observation of {} holds NaN or infinity.")
        if mask is not None and np.count_nonzero(faulty := stuck(mask, self.spec.actions)):
            self._blame(
                slot, faulty, "The action mask of {} allows no action, though it has to decide."
            )
        # These envs pay agents, never groups.
        return Agents(*columns, obs, mask, reward, np.zeros(len(slot), np.float32), status)

    def clear(self) -> None:
        if self._masked:
            self._mask[: self.count] = True
        self._numbers = []
        self.count = 0
        self._masked = False

    def _arrays(self, slot: np.ndarray) -> tuple[Observations, np.ndarray | None]:
        try:
            obs = self._buffer.take(self.count)
        except ValueError as error:
            name = self.slots.name(slot[self._first_misfit()])
            raise EnvError(f"The observation of {name} does not fit its space: {error}.") from error
        return obs, self._mask[: self.count].copy() if self._masked else None

    def _first_misfit(self) -> int:
        for row in range(self.count):
            try:
                self._buffer.take(row + 1)
            except ValueError:
                break
        return row

    def _blame(self, slot: np.ndarray, faulty: Any, message: str) -> None:
        raise EnvError(message.format(self.slots.name(slot[faulty.argmax()])))
