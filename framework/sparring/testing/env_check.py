"""Plays an Env at random, and holds each Step against the protocol."""

import contextlib
import copy
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from sparring.envs import DECIDING, TERMINATED, TRUNCATED, Actions, Agents, BehaviorSpec, Env, Step
from sparring.testing.contracts import ContractError, require

# The columns of `Agents` that hold one number for each agent.
_COLUMN_DTYPES = {
    "slot": "int64",
    "arena": "int64",
    "team": "int64",
    "group": "int64",
    "reward": "float32",
    "group_reward": "float32",
    "status": "int8",
}


class _Placement(NamedTuple):
    """What must stay the same for a slot until its episode ends."""

    behavior: str
    arena: int
    team: int
    group: int


def check_env(env: Env | Callable[[], Env], *, steps: int = 100, repeatable: bool = True) -> None:
    """Play an env at random, and check that it keeps the `Env` protocol.

    Args:
        env: The env, or a function that makes one. Given a function, this also checks resuming,
            and closes the envs that it made.
        steps: How many steps to play at a time.
        repeatable: Whether the env follows its seed. If False, neither repeating a game nor
            resuming one is checked.

    Raises:
        ContractError: The env breaks a contract. The message names the first that was found.
    """
    is_instance = hasattr(env, "step") and not isinstance(env, type)
    if is_instance:
        _check_play(env, steps, repeatable)
        return

    assert callable(env)
    with contextlib.closing(env()) as played:
        last = _check_play(played, steps, repeatable)
        if repeatable and hasattr(played, "state_dict"):
            with contextlib.closing(env()) as fresh:
                _check_resume(played, fresh, last, steps)


def random_actions(
    specs: Mapping[str, BehaviorSpec], step: Step, rng: np.random.Generator
) -> dict[str, Actions]:
    """Draw a uniformly random legal action for each deciding agent, by behavior."""
    actions = {}
    for name, agents in step.deciding.items():
        spec = specs[name].actions
        count = len(agents)

        # Each legal choice gets a random weight above 0, and the heaviest in a branch is taken.
        weights = 1 + rng.random((count, spec.choices))
        if agents.mask is not None:
            weights = weights * agents.mask
        discrete = np.zeros((count, len(spec.branches)), np.int64)
        for column, branch in enumerate(_split_branches(weights, spec.branches)):
            discrete[:, column] = branch.argmax(axis=1)

        continuous = rng.uniform(-1, 1, (count, spec.continuous)).astype(np.float32)
        actions[name] = Actions(continuous, discrete)
    return actions


def _split_branches(choices: np.ndarray, sizes: tuple[int, ...]) -> list[np.ndarray]:
    """From `[agents, choices]` to one array `[agents, size]` for each branch."""
    return np.split(choices, np.cumsum(sizes), axis=1)[:-1]


def _check_play(env: Any, steps: int, repeatable: bool) -> Step:
    """Check all but resuming, and return the Step at which the env is left."""
    for name in ("reset", "step", "set_parameters", "close"):
        require(
            callable(getattr(env, name, None)),
            f"An Env has a method {name}; {type(env).__name__} does not.",
        )
    first = _play(env, steps)
    _check_specs(env.specs)
    if not repeatable:
        return first[-1]

    again = _play(env, steps)
    require(
        all(map(_equal, first, again)),
        "The same seed and the same actions must give the same Steps.",
    )
    return again[-1]


def _check_specs(specs: Mapping[str, BehaviorSpec]) -> None:
    for name, spec in specs.items():
        try:
            json.dumps(spec.to_dict(), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ContractError(
                f"The spec of {name!r} must be plain JSON data, to be saved: {error}."
            ) from error


def _play(env: Any, count: int) -> list[Step]:
    """Reset the env and play `count` steps, always from the same seeds. Check every Step."""
    rng = np.random.default_rng(0)
    step = _checked_reset(env)
    running: dict[int, _Placement] = {}
    steps = []
    copies = []
    for number in range(count + 1):
        if number > 0:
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


def _checked_reset(env: Any) -> Step:
    step = env.reset(1)
    require(isinstance(step, Step), f"reset must return a Step, not a {type(step).__name__}.")
    for name in ("specs", "sides", "reports_results"):
        require(hasattr(env, name), f"An Env has a property {name}; {type(env).__name__} does not.")
    require(
        not step.ended and not step.results,
        "reset must not report the dropped episodes as ended.",
    )
    return step


def _check_step(env: Env, step: Step, running: dict[int, _Placement]) -> None:
    """Check one Step, and update `running`, which holds the slots that are in an episode."""
    require(isinstance(step, Step), f"step must return a Step, not a {type(step).__name__}.")

    # The ended come first, since their slots may be deciding again in a new episode.
    ended_slots = _check_agents(env, step.ended, (TERMINATED, TRUNCATED), running)
    for slot in ended_slots:
        del running[slot]
    busy_arenas = {place.arena for place in running.values()}
    _check_results(env, step, busy_arenas)
    _check_finished_games(env, step, busy_arenas)

    _check_agents(env, step.deciding, (DECIDING,), running)
    grouped = [place for place in running.values() if place.group]
    groups = {place.group for place in grouped}
    placed_groups = {(place.group, place.arena, place.team) for place in grouped}
    require(len(placed_groups) == len(groups), "A group must lie within one arena and one team.")


def _check_agents(
    env: Env,
    by_behavior: Mapping[str, Agents],
    statuses: tuple[int, ...],
    running: dict[int, _Placement],
) -> set[int]:
    """Check a Step's ended or deciding agents, add new ones to `running`, and return the slots."""
    slots = set()
    for name, agents in by_behavior.items():
        require(name in env.specs, f"The behavior {name!r} is missing from specs.")
        _check_columns(name, agents, env.specs[name])
        require(
            np.isin(agents.status, statuses).all(),
            "Agents are in `deciding` if and only if that is their status.",
        )

        rows = np.stack([agents.slot, agents.arena, agents.team, agents.group], axis=1)
        for slot, arena, team, group in rows.tolist():
            require(
                slot >= 0 and slot not in slots,
                f"Slots are unique in the whole env and not negative: {slot}.",
            )
            side = (name, team)
            require(side in env.sides, f"{side} is missing from sides.")
            place = _Placement(name, arena, team, group)
            first_place = running.setdefault(slot, place)
            require(
                place == first_place,
                f"Slot {slot} must keep its behavior, arena, team and group until it ends.",
            )
            slots.add(slot)
    return slots


def _check_results(env: Env, step: Step, busy_arenas: set[int]) -> None:
    """`busy_arenas` are those in which an agent's episode goes on."""
    for result in step.results:
        require(env.reports_results, "An Env that gives Results must set reports_results.")
        require(
            result.arena not in busy_arenas,
            f"Arena {result.arena} has a Result, so all its agents must have ended.",
        )
        teams = {team for _, team in env.sides}
        require(
            result.scores and set(result.scores) <= teams,
            f"A Result's scores are by team, not by {list(result.scores)}.",
        )
        scores = list(result.scores.values())
        require(np.isfinite(scores).all(), "A Result's scores must be finite.")


def _check_finished_games(env: Env, step: Step, busy_arenas: set[int]) -> None:
    """In an env with one side, an arena whose agents all end and start again needs a Result."""
    if not env.reports_results or len(env.sides) != 1 or getattr(env, "has_lives", False):
        return
    deciding_slots = []
    for agents in step.deciding.values():
        deciding_slots += agents.slot.tolist()

    restarted_arenas = set()
    for agents in step.ended.values():
        restarts = np.isin(agents.slot, deciding_slots)
        restarted_arenas.update(agents.arena[restarts].tolist())

    reported_arenas = {result.arena for result in step.results}
    missing = restarted_arenas - busy_arenas - reported_arenas
    require(not missing, f"A finished game needs a Result, and arenas {sorted(missing)} gave none.")


def _check_columns(name: str, agents: Agents, spec: BehaviorSpec) -> None:
    count = len(agents)
    require(count, f"The behavior {name!r} has no agents in this Step, so it must be left out.")
    require(
        len(agents.obs) == len(spec.observations),
        f"{name}: obs needs one array for each ObservationSpec.",
    )

    for column, dtype in _COLUMN_DTYPES.items():
        _check_array(f"{name}: {column}", getattr(agents, column), (count,), dtype)
    if agents.own_reward is not None:
        _check_array(f"{name}: own_reward", agents.own_reward, (count,), "float32")
    for observation, array in zip(spec.observations, agents.obs, strict=True):
        what = f"{name}: the observation {observation.name!r}"
        _check_array(what, array, (count, *observation.shape), observation.dtype)
    if agents.mask is None:
        return

    _check_array(f"{name}: mask", agents.mask, (count, spec.actions.choices), "bool")
    deciding_masks = agents.mask[agents.status == DECIDING]
    for branch in _split_branches(deciding_masks, spec.actions.branches):
        require(
            branch.any(axis=1).all(),
            f"{name}: a deciding agent's mask must allow a choice in each branch.",
        )


def _check_array(what: str, array: Any, shape: tuple[int, ...], dtype: str) -> None:
    wanted = f"{dtype} {shape}"
    if isinstance(array, np.ndarray):
        found = f"{array.dtype} {array.shape}"
    else:
        found = f"a {type(array).__name__}"
    require(found == wanted, f"{what} must be an array of {wanted}, not {found}.")
    require(np.isfinite(array).all(), f"{what} must be finite.")


def _check_resume(env: Any, fresh: Any, last: Step, steps: int) -> None:
    """Load the state of `env`, which stands at `last`, into `fresh`, and play both on."""
    fresh.reset(2)
    resumed = fresh.load_state_dict(copy.deepcopy(env.state_dict()))
    if resumed is None:  # An env may say that it cannot resume.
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
    """Compare nested attrs objects, mappings, sequences and arrays by value."""
    if attrs.has(type(one)):
        # An info may hold the time of day.
        names = [field.name for field in attrs.fields(type(one)) if field.name != "info"]
        return all(_equal(getattr(one, name), getattr(other, name)) for name in names)
    if isinstance(one, Mapping):
        return one.keys() == other.keys() and all(_equal(one[key], other[key]) for key in one)
    if isinstance(one, Sequence) and not isinstance(one, str):
        return len(one) == len(other) and all(map(_equal, one, other))
    return np.array_equal(one, other)
