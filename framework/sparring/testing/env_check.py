"""Plays an Env at random and holds each Step against the protocol."""

import copy
import json
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

from sparring.envs import DECIDING, TERMINATED, TRUNCATED, Actions, Agents, BehaviorSpec, Env, Step
from sparring.testing.contracts import ContractError, require

_COLUMNS = {
    "slot": "int64",
    "arena": "int64",
    "team": "int64",
    "group": "int64",
    "reward": "float32",
    "group_reward": "float32",
    "status": "int8",
}


def check_env(env: Env | Callable[[], Env], *, steps: int = 100, repeatable: bool = True) -> None:
    """Raise ContractError at the first contract that `env` breaks.

    Given a function that makes the env, this also checks resuming, and closes what it made. `repeatable=False` is
    for an env that cannot follow a seed.
    """
    if hasattr(env, "step") and not isinstance(env, type):
        _check_play(env, steps, repeatable)
        return
    assert callable(env)
    first = env()
    try:
        last = _check_play(first, steps, repeatable)
        if repeatable and hasattr(first, "state_dict"):
            second = env()
            try:
                _check_resume(first, second, last, steps)
            finally:
                second.close()
    finally:
        first.close()


def random_actions(
    specs: Mapping[str, BehaviorSpec], step: Step, rng: np.random.Generator
) -> dict[str, Actions]:
    """A uniformly random legal action for each deciding agent."""
    actions = {}
    for name, agents in step.deciding.items():
        spec = specs[name].actions
        weights = (1 + rng.random((len(agents), spec.choices))) * (
            True if agents.mask is None else agents.mask
        )
        discrete = np.zeros((len(agents), len(spec.branches)), np.int64)
        for column, branch in enumerate(_branches(weights, spec.branches)):
            discrete[:, column] = branch.argmax(axis=1)
        actions[name] = Actions(
            rng.uniform(-1, 1, (len(agents), spec.continuous)).astype(np.float32), discrete
        )
    return actions


def _branches(choices: np.ndarray, sizes: tuple[int, ...]) -> list[np.ndarray]:
    return np.split(choices, np.cumsum(sizes), axis=1)[:-1]


def _check_play(env: Any, steps: int, repeatable: bool) -> Step:
    for name in ("reset", "step", "set_parameters", "close"):
        require(
            callable(getattr(env, name, None)),
            f"An Env has a method {name}; {type(env).__name__} does not.",
        )
    first = _play(env, steps)
    for name, spec in env.specs.items():
        try:
            json.dumps(spec.to_dict(), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ContractError(
                f"The spec of {name!r} must be plain JSON data, to be saved: {error}."
            ) from error
    if not repeatable:
        return first[-1]
    again = _play(env, steps)
    require(
        all(map(_equal, first, again)),
        "The same seed and the same actions must give the same Steps.",
    )
    return again[-1]


def _play(env: Any, count: int) -> list[Step]:
    rng = np.random.default_rng(0)
    running = dict[int, tuple]()
    step = env.reset(1)
    require(isinstance(step, Step), f"reset must return a Step, not a {type(step).__name__}.")
    for name in ("specs", "sides", "reports_results"):
        require(hasattr(env, name), f"An Env has a property {name}; {type(env).__name__} does not.")
    require(
        not step.ended and not step.results, "reset must not report the dropped episodes as ended."
    )
    steps = []
    copies = []
    for number in range(count + 1):
        if number:
            step = env.step(random_actions(env.specs, step, rng))
        try:
            _check_step(env, step, running)
        except ContractError as error:
            raise ContractError(f"{error} (after {number} steps)") from None
        steps.append(step)
        copies.append(copy.deepcopy(step))
    require(
        all(map(_equal, steps, copies)),
        "An Env must not write to the arrays of a Step that it has returned.",
    )
    return steps


def _check_step(env: Env, step: Step, running: dict[int, tuple]) -> None:
    """`running` holds the behavior, arena, team and group of each slot that is in an episode."""
    require(isinstance(step, Step), f"step must return a Step, not a {type(step).__name__}.")
    for part, statuses in ((step.ended, (TERMINATED, TRUNCATED)), (step.deciding, (DECIDING,))):
        seen = set()
        for name, agents in part.items():
            require(name in env.specs, f"The behavior {name!r} is missing from specs.")
            _check_columns(name, agents, env.specs[name])
            require(
                np.isin(agents.status, statuses).all(),
                "Agents are in `deciding` if and only if that is their status.",
            )
            for slot, *place in np.stack(
                [agents.slot, agents.arena, agents.team, agents.group], axis=1
            ).tolist():
                require(
                    slot >= 0 and slot not in seen,
                    f"Slots are unique in the whole env and not negative: {slot}.",
                )
                require((name, place[1]) in env.sides, f"{(name, place[1])} is missing from sides.")
                require(
                    running.setdefault(slot, (name, *place)) == (name, *place),
                    f"Slot {slot} must keep its behavior, arena, team and group until it ends.",
                )
                seen.add(slot)
        if part is step.ended:
            for slot in seen:
                del running[slot]
            _check_results(env, step, {arena for _, arena, _, _ in running.values()})
    groups = {(group, arena, team) for _, arena, team, group in running.values() if group}
    require(
        len(groups) == len({group for group, _, _ in groups}),
        "A group must lie within one arena and one team.",
    )


def _check_results(env: Env, step: Step, busy: set[int]) -> None:
    for result in step.results:
        require(env.reports_results, "An Env that gives Results must set reports_results.")
        require(
            result.arena not in busy,
            f"Arena {result.arena} has a Result, so all its agents must have ended.",
        )
        require(
            result.scores and set(result.scores) <= {team for _, team in env.sides},
            f"A Result's scores are by team, not by {list(result.scores)}.",
        )
        require(
            np.isfinite(list(result.scores.values())).all(), "A Result's scores must be finite."
        )
    if env.reports_results and len(env.sides) == 1:
        restarted = {slot for agents in step.deciding.values() for slot in agents.slot.tolist()}
        again = {
            arena
            for part in step.ended.values()
            for arena in part.arena[np.isin(part.slot, list(restarted))].tolist()
        }
        silent = again - busy - {result.arena for result in step.results}
        require(
            not silent, f"A finished game needs a Result, and arenas {sorted(silent)} gave none."
        )


def _check_columns(name: str, agents: Agents, spec: BehaviorSpec) -> None:
    count = len(agents)
    require(count, f"The behavior {name!r} has no agents in this Step, so it must be left out.")
    require(
        len(agents.obs) == len(spec.observations),
        f"{name}: obs needs one array for each ObservationSpec.",
    )
    columns: list[tuple] = [
        (key, getattr(agents, key), (count,), dtype) for key, dtype in _COLUMNS.items()
    ]
    for part, array in zip(spec.observations, agents.obs, strict=True):
        columns.append((f"the observation {part.name!r}", array, (count, *part.shape), part.dtype))
    if agents.mask is not None:
        columns.append(("mask", agents.mask, (count, spec.actions.choices), "bool"))
    for key, array, shape, dtype in columns:
        found = (
            f"{array.dtype} {array.shape}"
            if isinstance(array, np.ndarray)
            else f"a {type(array).__name__}"
        )
        require(
            found == f"{dtype} {shape}",
            f"{name}: {key} must be an array of {dtype} {shape}, not {found}.",
        )
        require(np.isfinite(array).all(), f"{name}: {key} must be finite.")
    if agents.mask is not None:
        for branch in _branches(agents.mask[agents.status == DECIDING], spec.actions.branches):
            require(
                branch.any(axis=1).all(),
                f"{name}: a deciding agent's mask must allow a choice in each branch.",
            )


def _check_resume(env: Any, fresh: Any, last: Step, steps: int) -> None:
    fresh.reset(2)
    resumed = fresh.load_state_dict(copy.deepcopy(env.state_dict()))
    if resumed is None:  # It may say that it cannot.
        return
    require(
        _equal(resumed, Step({}, last.deciding)),
        "load_state_dict must return the agents that were deciding.",
    )
    rng = np.random.default_rng(1)
    for _ in range(steps):
        actions = random_actions(env.specs, last, rng)
        last = env.step(actions)
        require(
            _equal(last, fresh.step(actions)),
            "After load_state_dict, an Env must go on as the saved one does.",
        )


def _equal(one: Any, other: Any) -> bool:
    if attrs.has(type(one)):
        return _equal(attrs.astuple(one, recurse=False), attrs.astuple(other, recurse=False))
    if isinstance(one, Mapping):
        return one.keys() == other.keys() and all(_equal(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_equal, one, other))
    return np.array_equal(one, other)
