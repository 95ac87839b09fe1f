"""What a game calls its moves."""

from typing import Any

from sparring.envs.base.introspection import find_method
from sparring.specs import BehaviorSpec


def move_names(env: Any, spec: BehaviorSpec, slot: int, choices: list[int]) -> list[str]:
    """The names of some legal choices of the agent in `slot`, which is about to decide."""
    arena, seat = divmod(slot, len(env.roles))
    if hasattr(env, "rules"):
        return [env.games[arena].action_name(choice) for choice in choices]
    if "openspiel" in (spec.native or {}):
        state = openspiel_state(env, slot)
        return [state.action_to_string(seat, choice) for choice in choices]

    # Without a name, a move is called as the env numbers it, which need not be from 0.
    start = (spec.native or {}).get("action", {}).get("start", 0)
    games = getattr(env, "envs", [None])
    game = games[arena] if len(games) > 1 else games[0]  # One object may play all copies.
    name_of = find_method(game, "action_name")
    return [str(name_of(choice + start) if name_of else choice + start) for choice in choices]


def openspiel_state(env: Any, slot: int) -> Any:
    """A copy of the state of the game that this slot is in."""
    # At a simultaneous move, a view is the pair of a state and a player.
    view = env.native_view(slot)
    return view[0] if isinstance(view, tuple) else view
