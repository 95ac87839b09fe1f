"""Reads the object of a plain class for the codec."""

from typing import Any

import numpy as np

from sparring.games.simulator import mask_of
from sparring.specs import BehaviorSpec


def unpack_game(position: Any, mask: Any, spec: BehaviorSpec) -> tuple[dict[str, Any], Any]:
    """Return the mover's view and seat by the paths of their leaves, and the mask.

    Args:
        position: The game, or what its `observe` gave, alone or in a pair with the player's number.
        mask: The legal actions. If it is None, those of a game are used.
        spec: What the agent learned.

    Raises:
        ValueError: The game is over or is another one, or an array does not say whose view it is.
    """
    if hasattr(position, "observe"):
        _check_fit(position, spec)
        if mask is None:
            mask = mask_of([position.legal_actions()], spec.actions.choices)[0]
        return {"observation": position.observe(position.player), "seat": position.player}, mask

    player = None
    if isinstance(position, tuple) and len(position) == 2 and not np.isscalar(position[0]):
        position, player = position
    if player is None and len(spec.observations) > 1:
        raise ValueError("this array does not show whose turn it is. Pass the game itself")
    return {"observation": position, "seat": player}, mask


def _check_fit(game: Any, spec: BehaviorSpec) -> None:
    assert spec.native is not None
    trained = (spec.native["game"]["players"], spec.actions.choices)
    found = (getattr(game, "num_players", None), getattr(game, "num_actions", None))
    if found != trained:
        raise ValueError(
            f"the game has {found[0]} players and {found[1]} actions, "
            f"and the agent learned one with {trained[0]} and {trained[1]}"
        )
    if game.returns() is not None:
        raise ValueError("the game is over, so nobody is to move")
