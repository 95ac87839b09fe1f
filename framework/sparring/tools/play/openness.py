"""Whether a person may be shown the whole game.

A mistake either way is not equally bad: a secret that is shown spoils the game. So an env that does
not say counts as open only if play shows no sign of a secret.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.envs import Step
from sparring.envs.base.introspection import metadata_of
from sparring.running.environment import rules_hide_nothing
from sparring.running.trained.levels.players import as_actions
from sparring.tools.play.seats import legal_choices, single_agents

SEEDS = 6
MOST_MOVES = 60  # Of the game that is looked at.
TRIED_POSITIONS = 16
TRIED_MOVES = 8  # In each.


def hides_nothing(env: Any) -> bool:
    """Whether the players take turns and all know the same. It may play in the env's one copy."""
    if (by_its_rules := rules_hide_nothing(env)) is not None:
        return by_its_rules
    if not hasattr(env, "envs"):
        return False
    declared = metadata_of(env.envs[0]).get("perfect_information")
    return _seems_open(env) if declared is None else bool(declared)


def _seems_open(env: Any) -> bool:
    """No two move at once, chance deals nothing, and the next player can tell all moves apart."""
    actions = [spec.actions for spec in env.specs.values()]
    if any(each.continuous or len(each.branches) != 1 for each in actions):
        return False

    rng = np.random.default_rng(0)
    moves: list[int] = []
    choices = []
    step = env.reset(0)
    views = [_view(step)]
    while len(moves) < MOST_MOVES and not step.results:
        deciding = single_agents(step.deciding)
        if len(deciding) != 1:
            return False
        choices.append(rng.permutation(legal_choices(env, *deciding[0])).tolist())
        moves.append(choices[-1][0])
        step = _step(env, step, moves[-1])
        views.append(_view(step))

    if not all(_repeats(env, seed, moves, views) for seed in range(1, SEEDS)):
        return False
    places = range(len(moves))[:TRIED_POSITIONS]
    return all(_are_told_apart(env, moves[:place], choices[place]) for place in places)


def _repeats(env: Any, seed: int, moves: Sequence[int], views: Sequence[object]) -> bool:
    step = env.reset(seed)
    for move, view in zip(moves, views, strict=False):
        if _view(step) != view:
            return False
        step = _step(env, step, move)
    return _view(step) == views[-1]


def _are_told_apart(env: Any, before: Sequence[int], choices: Sequence[int]) -> bool:
    """Whether each choice leaves the next other player with a view of its own."""
    views = []
    for choice in choices[:TRIED_MOVES]:
        step = env.reset(0)
        for move in before:
            step = _step(env, step, move)
        mover = _mover(step)
        step = _step(env, step, choice)
        # Whoever moves again goes on with its first legal move.
        for _ in range(MOST_MOVES):
            if step.results or _mover(step) != mover or len(env.roles) == 1:
                break
            step = _step(env, step, legal_choices(env, *single_agents(step.deciding)[0])[0])
        if not step.results:
            views.append(_view(step))
    return len(set(views)) == len(views)


def _step(env: Any, step: Step, move: int) -> Step:
    rows = {name: np.full(len(agents), move) for name, agents in step.deciding.items()}
    return env.step({name: as_actions(moves) for name, moves in rows.items()})


def _mover(step: Step) -> int | None:
    if not step.deciding:  # In a batched game, all agents may sit a step out.
        return None
    return int(next(iter(step.deciding.values())).slot[0])


def _view(step: Step) -> object:
    if step.results:
        return tuple(step.results[0].scores.values())
    if not step.deciding:
        return None
    agents = next(iter(step.deciding.values()))
    columns = (agents.slot, *agents.obs, agents.mask)
    return tuple(column.tobytes() for column in columns if column is not None)
