"""The seats of an env of one copy, in which an agent's slot is its seat."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring.envs import Agents
from sparring.envs.base.roles import Role
from sparring.errors import InputError
from sparring.specs import Actions, NativeActor


def single_agents(by_behavior: Mapping[str, Agents]) -> list[tuple[str, Agents]]:
    """Split batches of agents into batches of one, each with its behavior."""
    singles = []
    for behavior, agents in by_behavior.items():
        for row in range(len(agents)):
            singles.append((behavior, agents[np.array([row])]))
    return singles


def find_seat(text: str, seat_names: list[str]) -> int:
    """The seat that `--seat` names."""
    by_number = {str(seat): seat for seat in range(len(seat_names))}
    by_name = {name: seat for seat, name in enumerate(seat_names)}
    seats = by_number | by_name
    if text not in seats:
        listed = ", ".join(f"{seat} ({name})" for seat, name in enumerate(seat_names))
        raise InputError(f"--seat {text}: this game has the seats {listed}.")
    return seats[text]


def behavior_of_each_seat(env: Any) -> list[str]:
    """The names are those of `env.specs`."""
    if len(env.specs) > 1:
        return [role.behavior for role in env.roles]
    # The config may have renamed an only behavior, while the roles keep the env's own name for it.
    return list(env.specs) * len(env.roles)


def legal_choices(env: Any, behavior: str, agent: Agents) -> list[int]:
    """Those of one agent that is to move."""
    if agent.mask is None:
        return list(range(env.specs[behavior].actions.choices))
    return np.flatnonzero(agent.mask[0]).tolist()


def ask_actor(
    actor: Any, env: Any, agent: Agents, memories: dict[int, np.ndarray], rng: np.random.Generator
) -> Actions:
    """The move of one agent. Its entry in `memories`, which are by seat, is replaced."""
    seat = int(agent.slot[0])
    if isinstance(actor, NativeActor):
        return actor.choose([env.native_view(seat)], agent.mask, rng)
    memory = memories.get(seat, np.zeros((1, actor.memory_size), np.float32))
    actions, _, memories[seat] = actor.act(agent.obs, agent.mask, memory, rng)
    return actions


def join_moves(
    deciding: Sequence[tuple[str, Agents]], moves: Sequence[Actions]
) -> dict[str, Actions]:
    """What the env takes, from a move for each of the `single_agents`."""
    by_behavior = defaultdict(list)
    for (behavior, _), move in zip(deciding, moves, strict=True):
        by_behavior[behavior].append(move)
    return {behavior: _join_actions(rows) for behavior, rows in by_behavior.items()}


def verdict(scores: Mapping[int, float], team: int) -> str:
    """How a game ended for the person in this team."""
    if len(scores) == 1:
        return "The game is over."
    best_other = max(score for other, score in scores.items() if other != team)
    if scores[team] > best_other:
        return "You win."
    if scores[team] < best_other:
        return "You lose."
    return "A draw." if min(scores.values()) == best_other else "You share the win."


def describe_scores(scores: Mapping[int, float], roles: Sequence[Role]) -> str:
    """Each team's score, with the names of its members."""
    if len(scores) == 1:
        (score,) = scores.values()
        return f"return {score:.4g}"

    parts = []
    for team, score in scores.items():
        members = [role.name for role in roles if role.team == team]
        parts.append(f"{' + '.join(members)} {score:z.4g}")
    return ", ".join(parts)


def _join_actions(rows: list[Actions]) -> Actions:
    continuous = np.concatenate([row.continuous for row in rows])
    discrete = np.concatenate([row.discrete for row in rows])
    return Actions(continuous.clip(-1, 1), discrete)
