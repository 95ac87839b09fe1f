"""Gathers the players of turn-based games into a batch, with as little work per row as can be."""

from typing import Any

import numpy as np

from sparring.envs.base.rows import AgentRows
from sparring.envs.base.slots import SlotLayout
from sparring.envs.spaces.native import native_of
from sparring.envs.spaces.observations import convert_leaf
from sparring.errors import EnvError
from sparring.games.simulator import mask_of
from sparring.specs import BehaviorSpec, Observations


class TensorRows(AgentRows):
    """Takes a flat float32 tensor as the observation, and a list of legal actions as the mask."""

    def __init__(self, spec: BehaviorSpec, slots: SlotLayout) -> None:
        super().__init__(spec, slots)
        self._leaf = native_of(spec)["observations"][0]
        self._one_hot_seats = np.eye(len(slots.roles), dtype=np.float32)
        self._tensor_size = int(np.prod(self._leaf["shape"]))
        self._tensors = bytearray()
        self._legal_actions: list[list[int]] = []

    def add(self, slot: int, observation: Any, mask: Any, reward: float, status: int) -> None:
        if observation.size != self._tensor_size:
            raise EnvError(
                f"The tensor of {self._slots.name(slot)} has {observation.size} numbers, "
                f"and earlier ones had {self._tensor_size}."
            )
        self._tensors += observation.tobytes()
        self._legal_actions.append(mask)
        self._scalars += (slot, reward, status)
        self.count += 1

    def _take_arrays(self, slot: np.ndarray) -> tuple[Observations, np.ndarray | None]:
        specs = self._spec.observations
        tensors = np.frombuffer(self._tensors, np.float32).reshape(self.count, *self._leaf["shape"])
        if "axes" in self._leaf:
            tensors = convert_leaf(self._leaf, tensors)
        obs: Observations = (tensors.reshape(self.count, *specs[0].shape),)
        if len(specs) > 1:  # The seat is an input.
            players = slot % len(self._one_hot_seats)
            obs += (self._one_hot_seats[players],)

        if self._legal_actions[0] is None:  # These rows are of players that have ended.
            return obs, None
        choices = self._spec.actions.choices
        mask = mask_of(self._legal_actions, choices, lambda row: self._slots.name(slot[row]))
        return obs, mask

    def _clear_arrays(self) -> None:
        # The last batch is a view of the old bytes, so they cannot be cleared in place.
        self._tensors = bytearray()
        self._legal_actions = []
