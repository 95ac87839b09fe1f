"""One observation in, one action out, for a policy that is used without its env.

`BehaviorSpec.native` is plain JSON data, with these keys:

- `version`: 1.
- `observations`: one leaf for each ObservationSpec, in the same order. A leaf has a `path` (the keys and indices that
  lead to its raw value), that value's `shape`, and a `type`. What it gives is reshaped to its ObservationSpec.
  - `box`: the value, transposed to `axes` if they are given.
  - `one_hot`: for each element i, a one-hot vector of `sizes[i]` for `value - starts[i]`, side by side.
  - `sequence`: a row for each entity: its `features` (leaves) side by side, then a 1. Zero rows pad it to `shape`.
    If `stacked`, each feature comes as one array over all entities.
- `mask`: the path of the action mask, if it is part of the observation; otherwise None.
- `action`: a node, with a `type`. Nodes that are not containers read Actions from their `column` on.
  - `box`: continuous columns, with -1 mapped to `low` and 1 to `high` (flat lists); `shape`, `dtype`.
  - `discrete`: one discrete column plus `start`, as an int.
  - `multi_discrete`: discrete columns plus `starts` (a flat list); `shape`, `dtype`. MultiBinary is one too.
  - `tuple` of `parts`, and `dict` of `keys` and `parts`.
- `openspiel`, for those games alone: the `game` string, its short `name`, `players`, `tensor` (`information_state` or
  `observation`), and `view`, the game's parameters that change that tensor and not the rules. The leaves' paths are
  `observation`, for the tensor, and `seat`, for the player's number where it is an input.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sparring.envs.spaces.actions import decoder_for, flat_mask, stuck
from sparring.envs.spaces.observations import ObservationBuffer, follow
from sparring.errors import CheckpointError, InputError
from sparring.specs import Actions, BehaviorSpec, Observations

NATIVE_VERSION = 1
# Two-player games in which each move fills one cell, with the plane that shows the empty cells.
_EMPTY_PLANES = {"tic_tac_toe": 0, "connect_four": 2}


class Codec:
    """Translates between an env's own values and a batch of one."""

    def __init__(self, spec: BehaviorSpec, native: Mapping[str, Any]) -> None:
        self.spec = spec
        self._native = native
        self._decode = decoder_for(native["action"])

    def encode(self, observation: Any, mask: Any = None) -> tuple[Observations, np.ndarray | None]:
        """The arrays [1, ...] for one observation, and its mask [1, choices]. `mask` beats one in the observation."""
        buffer = ObservationBuffer(self.spec.observations, self._native["observations"], 1)
        try:
            observation, mask = self._unpack(observation, mask)
            buffer.put(0, observation)
            obs = buffer.take(1)
            if mask is not None:
                mask = flat_mask(mask, self.spec.actions, self._native["action"]).astype(bool)[None]
        except (ValueError, TypeError) as error:
            raise InputError(f"The observation does not fit this agent: {error}.") from error
        if not all(np.isfinite(part).all() for part in obs):
            raise InputError("The observation holds NaN or infinity.")
        if mask is None or not mask.size:
            return obs, None
        if stuck(mask, self.spec.actions)[0]:
            raise InputError("The action mask allows no action. Is it this agent's turn?")
        return obs, mask

    def decode(self, actions: Actions) -> Any:
        """The first row of `actions`, as the env takes it."""
        return self._decode(actions)[0]

    def _unpack(self, observation: Any, mask: Any) -> tuple[Any, Any]:
        """What the leaves' paths start from, and the mask."""
        path = self._native["mask"]
        if path is None:
            return observation, mask
        paths = [list(leaf["path"]) for leaf in self._native["observations"]]
        if not isinstance(observation, Mapping) and paths == [["observation"]]:
            return {"observation": observation}, mask  # A PettingZoo board, taken out of its dict.
        return observation, follow(observation, path) if mask is None else mask


class _ArrayCodec(Codec):
    """For envs that describe no spaces: an array, or a list with one for each ObservationSpec."""

    def _unpack(self, observation: Any, mask: Any) -> tuple[Any, Any]:
        specs = self.spec.observations
        listed = isinstance(observation, list | tuple) and len(observation) == len(specs)
        if len(specs) == 1 and not (listed and np.shape(observation[0]) == specs[0].shape):
            return [observation], mask
        if not listed:
            raise ValueError(
                f"it must be a list of arrays with the shapes {[list(spec.shape) for spec in specs]}"
            )
        return observation, mask


class _OpenSpielCodec(Codec):
    """Takes a state or a tensor, alone or paired with the player's number."""

    def _unpack(self, observation: Any, mask: Any) -> tuple[Any, Any]:
        game = self._native["openspiel"]
        player = None
        if (
            isinstance(observation, tuple)
            and len(observation) == 2
            and not np.isscalar(observation[0])
        ):
            observation, player = observation
            if player not in range(game["players"]):
                raise ValueError(f"{game['game']} has no player {player!r}")
        if hasattr(observation, "current_player"):
            state = _as_in_training(observation, game)
            player = state.current_player() if player is None else player
            if player < 0:
                raise ValueError(
                    "no single player is to move. At a simultaneous move, pass (state, player)"
                )
            observation = getattr(state, game["tensor"] + "_tensor")(player)
            mask = state.legal_actions_mask(player) if mask is None else mask
        shape = list(self._native["observations"][0]["shape"])
        tensor = np.asarray(observation, np.float32)
        if list(tensor.shape) not in (shape, [np.prod(shape)]):
            raise ValueError(
                f"the {game['tensor']} tensor of {game['game']} is {shape}, not {list(tensor.shape)}"
            )
        tensor = tensor.reshape(shape)
        if player is None and len(self.spec.observations) > 1:
            plane = _EMPTY_PLANES.get(game["name"])
            if plane is None:
                raise ValueError(
                    "this tensor does not show whose turn it is. Pass the state, or (tensor, player)"
                )
            player = np.count_nonzero(tensor[plane] == 0) % 2
        return {"observation": tensor, "seat": player}, mask


def _as_in_training(state: Any, trained: Mapping[str, Any]) -> Any:
    """The same position in a game that shows it as the agent learned to see it."""
    game = state.get_game()
    if game.get_type().short_name != trained["name"]:
        raise ValueError(f"it is a state of {game}, not of {trained['game']}")
    if not trained["view"] or trained["view"].items() <= game.get_parameters().items():
        return state
    import pyspiel

    *_, state = replay(
        pyspiel.load_game(trained["name"], game.get_parameters() | trained["view"]), state.history()
    )
    return state


def replay(game: Any, history: Sequence[int]) -> Iterator[Any]:
    """One state of an OpenSpiel game, at the start and after each move of `history`."""
    state = game.new_initial_state()
    done = 0
    yield state
    while done < len(history):
        if state.is_simultaneous_node():
            state.apply_actions(history[done : done + game.num_players()])
            done += game.num_players()
        else:
            state.apply_action(history[done])
            done += 1
        yield state


def codec_for(spec: BehaviorSpec) -> Codec:
    """The codec of a behavior, from its spec alone."""
    if spec.native is None:
        return _ArrayCodec(spec, native_of(spec))
    if spec.native.get("version") != NATIVE_VERSION:
        raise CheckpointError(
            f"This agent describes its spaces in format {spec.native.get('version')}, and this version of Sparring "
            f"reads format {NATIVE_VERSION}. Upgrade Sparring."
        )
    return (_OpenSpielCodec if "openspiel" in spec.native else Codec)(spec, spec.native)


def native_of(spec: BehaviorSpec) -> Mapping[str, Any]:
    """`spec.native`. For a spec without one: a list of arrays in, and an array or (continuous, discrete) out."""
    if spec.native is not None:
        return spec.native
    size = spec.actions.continuous
    count = len(spec.actions.branches)
    box = {
        "type": "box",
        "column": 0,
        "shape": [size],
        "dtype": "float32",
        "low": [-1] * size,
        "high": [1] * size,
    }
    branches = {
        "type": "multi_discrete",
        "column": 0,
        "shape": [count],
        "dtype": "int64",
        "starts": [0] * count,
    }
    return {
        "version": NATIVE_VERSION,
        "observations": [
            {"type": "box", "path": [index], "shape": list(part.shape)}
            for index, part in enumerate(spec.observations)
        ],
        "mask": None,
        "action": {"type": "tuple", "parts": [box, branches]}
        if size and count
        else box
        if size
        else branches,
    }
