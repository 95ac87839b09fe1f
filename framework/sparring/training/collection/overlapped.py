"""Plays the next round in a thread, while the trainers learn from the last one."""

import contextlib
import logging
from collections.abc import Iterator
from concurrent.futures import wait

import attrs
import torch

from sparring.envs import Env
from sparring.errors import CheckpointError
from sparring.experience import Rollout
from sparring.specs import State
from sparring.training.collection.actor_copies import copied_actors, counts_of, require_same_counts
from sparring.training.collection.collector import Collector
from sparring.training.collection.plan import Episodes, Harvest, Plan
from sparring.training.threads import helper_thread

logger = logging.getLogger("sparring")

STATE_VERSION = 1
LAST_STEP_SECONDS = 10  # After a fault or an interrupt, an env may be hung.
# Only one round is played during an update, so it should be long enough to fill a rollout.
ROUND_STEPS = 1024


class OverlappedCollector(Collector):
    """Hands over each round one call late, so the policy that played it is one update old.

    That lag is the same whichever thread is faster, so a run still repeats exactly. The env is in
    use by the thread only within `playing_ahead`.
    """

    def __init__(self, env: Env, seed: int) -> None:
        super().__init__(env, seed)
        self._ahead: Harvest | None = None  # Played, and not handed over yet.
        # One lasting thread, since a process that an env starts may end with the thread that did.
        self._thread = helper_thread("sparring-play")
        self._is_abandoned = False

    def collect(self, plan: Plan, steps: int = ROUND_STEPS) -> Harvest:
        """The round that was played ahead, or else one that is played now."""
        harvest = self._ahead
        self._ahead = None
        if harvest is not None:
            return harvest
        generator_state = torch.get_rng_state()
        harvest = super().collect(plan, steps)
        if not torch.equal(generator_state, torch.get_rng_state()):
            logger.warning(
                "collector: the policy or the env draws from torch's global generator. If learning "
                "does too, an overlapped run does not repeat exactly."
            )
        return harvest

    def forget_episodes_ahead(self) -> None:
        """They were played under a lesson that is over, and must not count toward the next."""
        if self._ahead is not None:
            self._ahead = attrs.evolve(self._ahead, episodes={})

    @contextlib.contextmanager
    def playing_ahead(self, plan: Plan) -> Iterator[None]:
        """Play a round with copies of the plan's actors during the block, and then wait for it."""
        frozen_plan = attrs.evolve(plan, actors=copied_actors(plan))
        counts = counts_of(frozen_plan.actors)
        playing = self._thread.submit(super().collect, frozen_plan, ROUND_STEPS)
        try:
            yield
            # Only the wait for the env counts as its time, and the session sees that itself.
            self._ahead = attrs.evolve(playing.result(), env_seconds=0.0)
            require_same_counts(counts, frozen_plan.actors)
        finally:
            self._is_abandoned = True
            if wait([playing], LAST_STEP_SECONDS).done:
                self._is_abandoned = False

    def state_dict(self, with_env: bool = True) -> State:
        """What a `Collector` saves, and the round that was played ahead."""
        state = super().state_dict(with_env)
        if self._ahead is not None:
            state["ahead"] = _harvest_to_state(self._ahead)
        return state

    def load_state_dict(self, state: State) -> bool:
        """Go on from the state of this collector, or of a plain one."""
        self._ahead = _harvest_from_state(state["ahead"]) if "ahead" in state else None
        return super().load_state_dict(state)

    def _must_stop(self) -> bool:
        return self._is_abandoned


def _harvest_to_state(harvest: Harvest) -> State:
    """Without matchups there are no games, and nobody asks who is seated."""

    def columns_of(parts: State) -> State:
        return {name: attrs.asdict(part, recurse=False) for name, part in parts.items()}

    return {
        "version": STATE_VERSION,
        "rollouts": columns_of(dict(harvest.rollouts)),
        "episodes": columns_of(dict(harvest.episodes)),
        "decisions": harvest.decisions,
        "stats": harvest.stats,
        "info_stats": harvest.info_stats,
    }


def _harvest_from_state(state: State) -> Harvest:
    if state["version"] > STATE_VERSION:
        raise CheckpointError("This run was saved by a newer Sparring. Upgrade to resume it.")
    return Harvest(
        rollouts={name: Rollout(**columns) for name, columns in state["rollouts"].items()},
        episodes={name: Episodes(**columns) for name, columns in state["episodes"].items()},
        decisions=state["decisions"],
        stats=state["stats"],
        info_stats=state["info_stats"],
    )
