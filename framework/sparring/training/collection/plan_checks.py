"""Refusing a plan that can never be filled, which would otherwise be played for ever."""

import math
from collections.abc import Collection

from sparring.envs import Env
from sparring.errors import SparringError
from sparring.training.collection.plan import Matchup, Plan

# A caller may seat a behavior or a learner a little late, so this many rounds in a row may fail.
MOST_FUTILE_ROUNDS = 20


def check_learners(plan: Plan, env: Env) -> None:
    """Raise a `SparringError` if a learner could not get its rows however long it played."""
    for name, rows in plan.rows.items():
        if not math.isfinite(rows):
            raise SparringError(f"The plan asks {rows} rows for {name}. Ask for a whole number.")
        if hasattr(plan.actors.get(name), "choose") and not hasattr(env, "native_view"):
            raise SparringError(
                f"The plan asks rows for {name}, whose actor has `choose`, and this environment "
                "has no objects of its own to show it. Give the learner an actor with `act`."
            )


def why_futile(plan: Plan, env: Env, deciding: Collection[str]) -> str | None:
    """Say why no learner of the plan can get a row, or return None if one may yet.

    `deciding` names the behaviors whose agents wait for an action.
    """
    unseated = sorted(set(deciding) - plan.seats.keys())
    if unseated:
        return (
            f"The plan can never be filled, since its `seats` name no actor for the behavior "
            f"{unseated[0]!r}, whose agents have to decide. Give every behavior a seat."
        )
    seated = _seated_actors(plan, env)
    if not plan.rows or not seated.isdisjoint(plan.rows):
        return None
    return (
        f"The plan can never be filled, since it asks rows for {' and '.join(plan.rows)}, and "
        f"seats only {' and '.join(sorted(seated))}. Name a learner in `seats` or in a matchup, "
        f"for one of the environment's behaviors: {', '.join(env.specs)}."
    )


def _seated_actors(plan: Plan, env: Env) -> set[str]:
    """The names of the actors that a new game may seat."""
    drawn = [each for each in plan.matchups if each.weight > 0] or [Matchup({})]
    seated = set()
    for matchup in drawn:
        for side in env.sides:
            behavior, _ = side
            if name := matchup.seats.get(side) or plan.seats.get(behavior):
                seated.add(name)
        if not env.reports_results:  # Such an env may yet announce any side.
            seated.update(matchup.seats.values(), plan.seats.values())
    return seated
