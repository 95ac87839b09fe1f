"""Copies of what a batched game's agents see, so that the game may write to its arrays again."""

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from sparring.envs.base.infos import InfoColumns, InfoRows
from sparring.envs.base.introspection import find_mask
from sparring.envs.batched.game import BatchedGame
from sparring.envs.spaces.batches import row_of
from sparring.envs.spaces.masks import flat_masks
from sparring.envs.spaces.native import Leaf, native_of
from sparring.envs.spaces.numbers import real_array
from sparring.envs.spaces.observations import follow_path
from sparring.errors import EnvError
from sparring.specs import BehaviorSpec, State

# Which copies an answer counts for: their numbers after a restart, and else a slice of all.
Rows: TypeAlias = np.ndarray | slice

_RULE_KEYS = ("active", "action_mask")  # The fields of an info that are no statistics.


class Sights:
    """The latest observations, masks and infos of one behavior's agents.

    Every table is `[copies, agents, ...]`, with a column for each agent of the game. Flattened, it
    therefore has a row for each slot.

    Attributes:
        members: Which of the game's agents have this behavior.
        active: `[copies, agents]` bool. Which of those the game wants an action from.
    """

    def __init__(self, game: BatchedGame, spec: BehaviorSpec, members: Sequence[int]) -> None:
        self.members = members
        self._game = game
        self._spec = spec
        self._native = native_of(spec)
        self._size = (game.copies, len(game.names))
        self.active = np.zeros(self._size, bool)

        # One for each leaf. Any dtype can take the place of bool.
        leaves = self._native["observations"]
        self._parts = [np.zeros((*self._size, *leaf["shape"]), bool) for leaf in leaves]
        self._masks: np.ndarray | None = None
        self._infos: InfoColumns = {}
        self._info_reader = InfoRows()
        self._everyone = np.arange(game.copies)
        self._was_given: dict[tuple[int, str], bool] = {}  # By agent and field.

    def request_info(self, names: Collection[str]) -> None:
        """Keep these fields of the infos from now on, even if they are arrays."""
        self._info_reader.requested = names

    def read(
        self, observations: Sequence[Any], infos: Sequence[Mapping[str, Any]], rows: Rows
    ) -> None:
        """Take those rows of an answer, which is by agent. Raise EnvError if it does not fit."""
        if isinstance(rows, slice):
            self._infos = {}
        for table in self._infos.values():
            table[rows] = np.nan

        for index in self.members:
            info = infos[index]
            self._read_observation(index, observations[index], rows)
            self._read_mask(index, find_mask(observations[index], info), rows)
            self._read_active(index, info.get("active"), rows)
            if info:
                self._read_statistics(index, info, rows)

    def observations(self) -> Any:
        """Return a batch with a row for each slot, nested as one observation is."""
        paths = [leaf["path"] for leaf in self._native["observations"]]
        return _nested(paths, list(map(_by_slot, self._parts)))

    def masks(self) -> np.ndarray | None:
        """Return `[slots, choices]`, or None if the game gives no masks."""
        return None if self._masks is None else _by_slot(self._masks)

    def infos(self) -> InfoColumns:
        """Return `[slots, ...]` for each field, with NaN for an agent that lacks it."""
        return {name: _by_slot(table) for name, table in self._infos.items()}

    def view(self, slot: int) -> Any:
        """Return one agent's observation, as `Agent.predict` takes it."""
        view = row_of(self.observations(), slot)
        if self._native["mask"] and self._masks is not None:
            view["action_mask"] = _by_slot(self._masks)[slot]
        return copy.deepcopy(view)

    def state_dict(self) -> State:
        """Return what `view` needs. The next step replaces everything else."""
        return copy.deepcopy({"parts": self._parts, "masks": self._masks})

    def load_state_dict(self, state: State) -> None:
        """Take copies of what `state_dict` returned."""
        self._parts = copy.deepcopy(list(state["parts"]))
        self._masks = copy.deepcopy(state["masks"])

    def _read_observation(self, index: int, observation: Any, rows: Rows) -> None:
        for number, leaf in enumerate(self._native["observations"]):
            try:
                values = self._leaf_values(leaf, self._spec.observations[number].name, observation)
            except ValueError as error:
                raise EnvError(
                    f"{self._game.giver(index)} gave observations that do not fit their space: "
                    f"{error}."
                ) from error
            table = self._parts[number]
            if table.dtype != values.dtype:
                table = table.astype(np.promote_types(table.dtype, values.dtype), copy=False)
                self._parts[number] = table
            table[rows, index] = values[rows]

    def _leaf_values(self, leaf: Leaf, name: str, observation: Any) -> np.ndarray:
        values = real_array(follow_path(observation, leaf["path"]), repr(name))
        copies = self._game.copies
        wanted = (copies, *leaf["shape"])
        if values.shape == wanted:
            return values
        is_one_number = values.shape[:1] == (copies,) and values.size == np.prod(wanted) == copies
        if not is_one_number:
            raise ValueError(
                f"{name!r} has the shape {list(values.shape)}, and with {copies} copies it must "
                f"have {list(wanted)}"
            )
        return values.reshape(wanted)

    def _read_mask(self, index: int, given: Any, rows: Rows) -> None:
        actions = self._spec.actions
        if not actions.branches or not self._is_given(index, "action_mask", given):
            return
        try:
            masks = flat_masks(given, self._game.copies, actions, self._native["action"])
        except (ValueError, TypeError) as error:
            raise EnvError(f"For {self._game.names[index]!r}, {error}.") from error
        if self._masks is None:
            self._masks = np.ones((*self._size, actions.choices), bool)
        self._masks[rows, index] = masks[rows]

    def _read_active(self, index: int, given: Any, rows: Rows) -> None:
        if self._is_given(index, "active", given):
            flags = self._game.flags_of("active", given, self._game.giver(index))
            self.active[rows, index] = flags[rows]
        else:
            self.active[rows, index] = True

    def _is_given(self, index: int, field: str, value: Any) -> bool:
        """A field that `reset` forgets would otherwise allow everything in the first move."""
        is_given = value is not None
        if self._was_given.setdefault((index, field), is_given) != is_given:
            raise EnvError(
                f"{self._game.giver(index)} gives `{field}` from some calls, and not from others. "
                "Give it from every reset and every step."
            )
        return is_given

    def _read_statistics(self, index: int, info: Mapping[str, Any], rows: Rows) -> None:
        statistics = {key: value for key, value in info.items() if key not in _RULE_KEYS}
        self._info_reader.add_batch(self._everyone, statistics)
        for name, column in self._info_reader.take(self._game.copies).items():
            if name not in self._infos:
                self._infos[name] = np.full((*self._size, *column.shape[1:]), np.nan)
            self._infos[name][rows, index] = column[rows]


def _by_slot(table: np.ndarray) -> np.ndarray:
    copies, agents, *rest = table.shape
    return table.reshape(copies * agents, *rest)


def _nested(paths: Sequence[Sequence[Any]], arrays: Sequence[np.ndarray]) -> Any:
    """Put each array at its path. Numbers from 0 on are the places in a tuple."""
    if not paths[0]:
        return arrays[0]
    parts = {}
    for key in dict.fromkeys(path[0] for path in paths):
        inside = [number for number, path in enumerate(paths) if path[0] == key]
        inner_paths = [paths[number][1:] for number in inside]
        parts[key] = _nested(inner_paths, [arrays[number] for number in inside])
    is_tuple = list(parts) == list(range(len(parts)))
    return tuple(parts.values()) if is_tuple else parts
