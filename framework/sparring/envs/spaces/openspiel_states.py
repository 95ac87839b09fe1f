"""Reads an OpenSpiel state or tensor for the codec. Importing this does not need OpenSpiel.

`trained` is always the `openspiel` entry of a spec's `native`: the game that the agent learned.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

# Two-player games in which each move fills one cell, with the plane that shows the empty cells.
_EMPTY_PLANES = {"tic_tac_toe": 0, "connect_four": 2}


def unpack_position(
    position: Any, mask: Any, native: Mapping[str, Any]
) -> tuple[dict[str, Any], Any]:
    """Return the tensor and the seat by the paths of their leaves, and the mask.

    Args:
        position: A state or a tensor, alone or in a pair with the player's number.
        mask: The legal actions. If it is None, those of a state are used.
        native: The agent's description of its spaces.

    Raises:
        ValueError: The position is of another game, or does not say which player is meant.
    """
    trained = native["openspiel"]
    leaves = native["observations"]

    player = None
    if isinstance(position, tuple) and len(position) == 2 and not np.isscalar(position[0]):
        position, player = position
        if player not in range(trained["players"]):
            raise ValueError(f"{trained['game']} has no player {player!r}")

    tensor = position
    if hasattr(position, "current_player"):
        state = as_in_training(position, trained)
        if player is None:
            player = state.current_player()
        if player < 0:
            raise ValueError(
                "no single player is to move. At a simultaneous move, pass (state, player)"
            )
        tensor = getattr(state, trained["tensor"] + "_tensor")(player)
        if mask is None:
            mask = state.legal_actions_mask(player)

    tensor = _reshaped(tensor, list(leaves[0]["shape"]), trained)
    seat_is_input = len(leaves) > 1
    if player is None and seat_is_input:
        player = _player_to_move(tensor, trained)
    return {"observation": tensor, "seat": player}, mask


def _reshaped(values: Any, shape: list[int], trained: Mapping[str, Any]) -> np.ndarray:
    """The tensor in `shape`. It may come flat, as OpenSpiel gives it."""
    tensor = np.asarray(values, np.float32)
    flat_shape = [np.prod(shape)]
    if list(tensor.shape) not in (shape, flat_shape):
        raise ValueError(
            f"the {trained['tensor']} tensor of {trained['game']} is {shape}, "
            f"not {list(tensor.shape)}"
        )
    return tensor.reshape(shape)


def _player_to_move(tensor: np.ndarray, trained: Mapping[str, Any]) -> int:
    """Tell whose turn it is by counting the filled cells, in the games where that works."""
    plane = _EMPTY_PLANES.get(trained["name"])
    if plane is None:
        raise ValueError(
            "this tensor does not show whose turn it is. Pass the state, or (tensor, player)"
        )
    filled_cells = int(np.count_nonzero(tensor[plane] == 0))
    return filled_cells % 2


def as_in_training(state: Any, trained: Mapping[str, Any]) -> Any:
    """The same position, in a game that shows it as the agent learned to see it."""
    game = state.get_game()
    if game.get_type().short_name != trained["name"]:
        raise ValueError(f"it is a state of {game}, not of {trained['game']}")

    view = trained["view"]
    if not view or view.items() <= game.get_parameters().items():
        return state

    import pyspiel

    game_with_view = pyspiel.load_game(trained["name"], game.get_parameters() | view)
    *_, last_state = replay_history(game_with_view, state.history())
    return last_state


def replay_history(game: Any, history: Sequence[int]) -> Iterator[Any]:
    """Yield a game's state at the start and after each move. It is one object, changed in place."""
    state = game.new_initial_state()
    yield state

    done = 0
    while done < len(history):
        if state.is_simultaneous_node():
            state.apply_actions(history[done : done + game.num_players()])
            done += game.num_players()
        else:
            state.apply_action(history[done])
            done += 1
        yield state
