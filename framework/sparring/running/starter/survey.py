"""Playing an env at random, to learn what kind of task it is.

The steps are seeded and their number is fixed, so all but the timing is the same in every survey.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from itertools import compress

import attrs
import numpy as np

from sparring.config import RunConfig
from sparring.envs import DECIDING, Env, EnvContext
from sparring.errors import EnvError
from sparring.experience import Rollout
from sparring.nn.vision import is_board
from sparring.registry import Registry
from sparring.running.environment import build_env
from sparring.running.starter.histories import Histories, study_histories
from sparring.specs import Actions, Actor, BehaviorSpec, Observations, ObservationSpec
from sparring.training import Collector, Plan, RandomActor

COPIES = 4
STEPS = 1000  # Of each copy. Few envs have a longer time limit.
STEPS_WITH_LARGE_OBSERVATIONS = 250
LARGE_OBSERVATION = 4096  # Numbers.
SEED = 0

HOLD_CHANCE = 0.9  # That a `_PersistentActor` repeats its action.
RARE = 1 / 500  # An event is rare if no more than this share of the steps has it.
FEW_VALUES = 8  # A feature with no more different values holds a code, and not a measurement.


@attrs.frozen(kw_only=True)
class BehaviorSurvey:
    """What random play shows of one behavior.

    Attributes:
        spec: What its agents see and do.
        steps: How many steps they took.
        episodes: How many episodes ended.
        largest_reward: The size of the largest reward.
        ends_early: Whether episodes often end before their time limit.
        has_feedback: Whether rewards or endings often tell one state from another. They do not if
            the reward is nearly always the same or follows from the action alone, and if nearly no
            episode ends before its time limit.
        has_only_flags: Whether its vectors and boards hold nothing but -1, 0 and 1.
        reach_of_persistence: How many times as widely the measurements among its observations
            spread when actions are held for a while. It is 1 where that was not tried.
        needs_group_credit: Whether its agents' groups are paid, or lose members before they end.
        histories: What its episodes are like. They are studied only with rivals, and no pictures.
    """

    spec: BehaviorSpec
    steps: int
    episodes: int
    largest_reward: float
    ends_early: bool
    has_feedback: bool
    has_only_flags: bool
    reach_of_persistence: float
    needs_group_credit: bool
    histories: Histories | None = None


@attrs.frozen(kw_only=True)
class Survey:
    """What random play shows of an env.

    Attributes:
        behaviors: What it shows of each behavior, by name.
        teams: How many there are.
        step_seconds: The env's time for one decision of one agent. Only this varies by machine.
    """

    behaviors: dict[str, BehaviorSurvey]
    teams: int
    step_seconds: float

    @property
    def has_rivals(self) -> bool:
        return self.teams > 1


def survey_env(config: RunConfig, registry: Registry) -> Survey:
    """Build the config's env, and play it at random."""
    assert config.environment is not None
    env = build_env(config.environment, EnvContext(config=config, copies=COPIES), registry)
    with contextlib.closing(env):
        rollouts, step_seconds = _play(env, RandomActor)
        teams = len({team for _, team in env.sides})
        has_rivals = teams > 1
        is_stuck = not has_rivals and not all(map(_has_feedback, rollouts.values()))
        persistent_rollouts = _play(env, _PersistentActor)[0] if is_stuck else {}
        specs = dict(env.specs)

    behaviors = {}
    for name, spec in specs.items():
        behaviors[name] = _summarize(spec, rollouts.get(name), persistent_rollouts.get(name))
        if has_rivals and name in rollouts and not any(map(is_picture, spec.observations)):
            histories = study_histories(rollouts[name])
            behaviors[name] = attrs.evolve(behaviors[name], histories=histories)
    return Survey(behaviors=behaviors, teams=teams, step_seconds=step_seconds)


def _play(
    env: Env, make_actor: Callable[[BehaviorSpec], Actor]
) -> tuple[dict[str, Rollout], float]:
    """Each behavior's experience, and the env's seconds for one decision."""
    collector = Collector(env, SEED)
    is_large = any(map(_has_large_observations, env.specs.values()))
    step_times = []
    decisions = 0
    for _ in range(STEPS_WITH_LARGE_OBSERVATIONS if is_large else STEPS):
        # An env may announce a behavior at any step. No rollout is ever to be complete.
        plan = Plan(
            actors={name: make_actor(spec) for name, spec in env.specs.items()},
            seats={name: name for name in env.specs},
            rows=dict.fromkeys(env.specs, 2**62),
        )
        harvest = collector.collect(plan, steps=1)
        step_times.append(harvest.env_seconds)
        decisions += sum(harvest.decisions.values())
    if not decisions:
        raise EnvError(f"No agent asked for a decision in {len(step_times):,} steps.")

    # The first steps may include compiling or loading, which a long run pays only once.
    mean_time = float(np.mean(step_times[len(step_times) // 10 :]))
    rollouts = {name: collector.cut(name) for name in collector.recorders}
    played = {name: rollout for name, rollout in rollouts.items() if len(rollout.transitions)}
    return played, mean_time * len(step_times) / decisions


def _has_large_observations(spec: BehaviorSpec) -> bool:
    return sum(math.prod(part.shape) for part in spec.observations) > LARGE_OBSERVATION


class _PersistentActor:
    """Plays at random, but holds each action for about ten steps. Its memory is that action."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self._random = RandomActor(spec)
        self._continuous = spec.actions.continuous
        self.memory_size = spec.actions.continuous + len(spec.actions.branches)

    def act(
        self,
        obs: Observations,
        mask: np.ndarray | None,
        memory: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Actions, np.ndarray, np.ndarray]:
        fresh, log_prob, _ = self._random.act(obs, mask, memory, rng)
        holds = rng.random((len(memory), 1)) < HOLD_CHANCE
        if mask is not None:
            holds &= mask.all(1, keepdims=True)  # The held choice may no longer be allowed.
        held = np.where(holds, memory, np.hstack([fresh.continuous, fresh.discrete]))
        continuous, discrete = np.hsplit(held, [self._continuous])
        return Actions(continuous.astype(np.float32), discrete.astype(np.int64)), log_prob, held


def _summarize(
    spec: BehaviorSpec, rollout: Rollout | None, persistent: Rollout | None
) -> BehaviorSurvey:
    if rollout is None:  # Its turn never came, so assume nothing.
        return BehaviorSurvey(
            spec=spec,
            steps=0,
            episodes=0,
            largest_reward=0.0,
            ends_early=False,
            has_feedback=True,
            has_only_flags=False,
            reach_of_persistence=1.0,
            needs_group_credit=False,
        )
    inputs = _normalizable_inputs(spec, rollout)
    return BehaviorSurvey(
        spec=spec,
        steps=len(rollout.transitions),
        episodes=int(np.count_nonzero(rollout.status != DECIDING)),
        largest_reward=float(np.abs(_rewards(rollout)).max()),
        ends_early=_ends_early(rollout),
        has_feedback=_has_feedback(rollout),
        has_only_flags=all(np.isin(part, (-1, 0, 1)).all() for part in inputs),
        reach_of_persistence=_reach(spec, rollout, persistent) if persistent else 1.0,
        needs_group_credit=_needs_group_credit(rollout),
    )


def _rewards(rollout: Rollout) -> np.ndarray:
    """`[transitions]`."""
    return (rollout.reward + rollout.group_reward)[rollout.transitions].astype(np.float64)


def _ends_early(rollout: Rollout) -> bool:
    return bool(rollout.terminated[rollout.transitions].mean() > RARE)


def _has_feedback(rollout: Rollout) -> bool:
    if _ends_early(rollout):
        return True
    terminated = rollout.terminated[rollout.transitions]
    rewards = _rewards(rollout)[~terminated]
    if np.mean(rewards != np.median(rewards)) <= RARE:
        return False

    # A charge for effort is a function of the action, which a least-squares fit explains in full.
    rows = rollout.transitions[~terminated]
    continuous = rollout.continuous[rows]
    columns = [np.ones(len(rows)), continuous**2, np.abs(continuous)]
    columns += [choices[:, None] == np.unique(choices) for choices in rollout.discrete[rows].T]
    features = np.column_stack(columns)
    weights = np.linalg.lstsq(features, rewards, rcond=None)[0]
    unexplained = rewards - features @ weights
    return bool(unexplained.std() > 0.01 * rewards.std())


def _normalizable_inputs(spec: BehaviorSpec, rollout: Rollout) -> Iterator[np.ndarray]:
    """The vectors and the boards, each as `[rows, features]`."""
    for part, values in zip(spec.observations, rollout.obs, strict=True):
        if part.kind != "entities" and not is_picture(part):
            yield part.scale * values.reshape(len(values), -1)


def _reach(spec: BehaviorSpec, usual: Rollout, persistent: Rollout) -> float:
    """The median ratio of the measurements' deviations, or 1 if there is no measurement."""
    ratios = []
    inputs = [_normalizable_inputs(spec, rollout) for rollout in (usual, persistent)]
    for usual_part, persistent_part in zip(*inputs, strict=True):
        for before, after in zip(usual_part.T, persistent_part.T, strict=True):
            if len(np.unique(before)) > FEW_VALUES:
                ratios.append(after.std(dtype=np.float64) / before.std(dtype=np.float64))
    return float(np.median(ratios)) if ratios else 1.0


def _needs_group_credit(rollout: Rollout) -> bool:
    if rollout.group_reward.any():
        return True
    # A member has left early if, at the moment of its end, a mate is in the middle of an episode.
    moments = list(zip(rollout.group.tolist(), rollout.tick.tolist(), strict=True))
    has_ended = (rollout.status != DECIDING) & (rollout.group != 0)
    plays_on = (rollout.status == DECIDING) & (rollout.position > 0)
    return not set(compress(moments, has_ended)).isdisjoint(compress(moments, plays_on))


def is_picture(part: ObservationSpec) -> bool:
    """Whether an observation is an image that is too large to be a board."""
    return part.kind == "image" and not is_board(part)
