"""Many Collectors that look like one. Each round is shared among them, and merged in one order."""

import contextlib
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from sparring.config import Sampler
from sparring.envs import BehaviorSpec
from sparring.errors import CheckpointError
from sparring.experience import Rollout
from sparring.specs import Side, State
from sparring.training import CollectorContext, Episodes, Game, Harvest, Plan
from sparring_ray.actor_pool import ManagedActor, RayActorPool
from sparring_ray.connection import connected
from sparring_ray.player_store import PlayerStore
from sparring_ray.plugin import CollectorSettings
from sparring_ray.worker import RoundResult

logger = logging.getLogger("sparring")

STATE_VERSION = 1


class RemoteEnvs:
    """Stands in for the actors' envs, as far as a run deals with its env outside of rounds.

    Args:
        pool: The actors that hold the envs.
        cleanup: What ends the actors and the connection to Ray.
    """

    reports_results: bool
    export_format: str | None

    def __init__(self, pool: RayActorPool, cleanup: contextlib.ExitStack) -> None:
        self.specs: dict[str, BehaviorSpec] = {}
        self.sides: list[Side] = []
        self.aggregations: dict[str, str] = {}
        self._pool = pool
        self._cleanup = cleanup

    def add_description(self, description: State) -> None:
        """Take in what an actor says of its env. Each may announce a behavior at another time."""
        self.specs |= description["specs"]
        self.sides += [side for side in description["sides"] if side not in self.sides]
        self.aggregations |= description["aggregations"]
        self.reports_results = description["reports_results"]
        self.export_format = description["export_format"]

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        """Give new environment parameters to every env."""
        self._pool.set_parameters(values)

    def close(self) -> None:
        """End the actors, and leave Ray if this run joined or started it."""
        self._cleanup.close()


class RayCollector:
    """Collects experience in Ray actors, behind the interface of one `Collector`.

    Args:
        settings: The config's `collector` section.
        context: What each actor builds its Collector from.

    Attributes:
        env: Stands in for the actors' envs. Closing it ends the actors.

    Raises:
        TrainerConfigError: Ray cannot be joined, or an actor cannot build the configured env.
        SparringError: The actors do not start for another reason, or not in time.
    """

    def __init__(self, settings: CollectorSettings, context: CollectorContext) -> None:
        with contextlib.ExitStack() as stack:
            cpus = math.ceil(settings.actors * settings.cpus)
            stack.enter_context(connected(settings.address, cpus))
            self._pool = RayActorPool(settings, context)
            stack.callback(self._pool.close)
            descriptions = self._pool.start()
            # Once all have started, cleaning up is left to whoever closes the env.
            self.env = RemoteEnvs(self._pool, stack.pop_all())

        for description in descriptions:
            self.env.add_description(description)
        self._empty_state: State = descriptions[0]["empty_state"]
        self._store = PlayerStore()
        # Each learner's rows wait here until there are as many as it wants.
        self._held: dict[str, list[Rollout]] = defaultdict(list)

    def collect(self, plan: Plan) -> Harvest:
        """Have all ready actors play one round.

        Args:
            plan: Who plays, and how many rows each learner wants.

        Returns:
            What all of them played, with a rollout for each learner whose rows are complete. It is
            empty while no actor is ready.

        Raises:
            TrainerConfigError: A player cannot be pickled, or an actor met a fault in the config.
            EnvError: An actor was lost too often, or none has been left for the timeout.
        """
        for description in self._pool.admit_replacements():
            self.env.add_description(description)
        if not self._pool.ready:
            return Harvest()

        results, policy_bytes = self._play_round(plan)
        for actor, result in results.items():
            self._receive(actor, result)

        parts = [result.harvest for result in results.values()]
        traffic = {
            "Ray/Actors": len(parts),
            "Ray/Policy Bytes": policy_bytes,
            "Ray/Rollout Bytes": sum(map(_rollout_bytes, parts)),
        }
        return _merge(parts, self._take_complete_rollouts(plan.rows), traffic)

    def restart(self) -> None:
        """Drop the running episodes of all actors, and begin new ones."""
        self._pool.call_all("restart")

    def state_dict(self, with_env: bool = True) -> State:
        """Gather the state for a checkpoint.

        Args:
            with_env: Whether to include the actors' running episodes.

        Returns:
            The state of a Collector without episodes, so that the run can be resumed without Ray,
            and the actors' states and the waiting rows under the key `ray`.
        """
        actors = self._pool.actors
        actor_states = self._pool.call_all("state_dict") if with_env else {}
        held = {}
        for name, parts in self._held.items():
            if parts:
                held[name] = attrs.asdict(Rollout.join(parts), recurse=False)

        ray_state = {
            "version": STATE_VERSION,
            "actors": [actor_states.get(actor) for actor in actors],
            "held": held,
        }
        tick = 1 + max(actor.tick for actor in actors)
        return self._empty_state | {"tick": tick, "ray": ray_state}

    def load_state_dict(self, state: State) -> bool:
        """Resume from a checkpoint, which may have had another number of actors, or no Ray.

        Args:
            state: What `state_dict` returned, or a plain Collector's state.

        Returns:
            False if any running episodes could not be brought back.

        Raises:
            CheckpointError: A newer version of this plugin saved the state.
        """
        ray_state = state.get("ray", {"version": STATE_VERSION, "actors": [], "held": {}})
        if ray_state["version"] > STATE_VERSION:
            raise CheckpointError(
                "This run was saved by a newer sparring-ray. Upgrade it to resume the run."
            )
        self._held = defaultdict(list)
        for name, columns in ray_state["held"].items():
            self._held[name].append(Rollout(**columns))

        actors = self._pool.actors
        saved = dict(enumerate(ray_state["actors"]))
        for actor in actors:
            # An actor without a state of its own starts at the run's tick, which is past them all.
            actor_state = saved.get(actor.index) or state
            actor.tick = actor_state["tick"]
        restored = self._pool.call_all(
            "load_state_dict", lambda actor: [saved.get(actor.index), actor.tick]
        )

        same_count = len(saved) == len(actors)
        if not same_count:
            message = "The run was saved with %d Ray actors, and goes on with %d."
            logger.info(message, len(saved), len(actors))
        restarted = [str(actor.index) for actor in actors if not restored.get(actor)]
        if 0 < len(restarted) < len(actors):
            logger.info("Only these Ray actors start new episodes: %s.", ", ".join(restarted))
        return same_count and not restarted

    def _play_round(self, plan: Plan) -> tuple[dict[ManagedActor, RoundResult], int]:
        """Return the result of each actor that answered, and the bytes of players sent to all."""
        self._store.update(plan.actors)
        stored = self._store.players
        seated = list(plan.actors)
        ready = self._pool.ready

        shares = {}
        for name, rows in plan.rows.items():
            shares[name] = max(1, math.ceil(self._missing_rows(name, rows) / len(ready)))
        actor_plan = attrs.evolve(plan, actors={}, rows=shares)

        arguments: dict[ManagedActor, list[Any]] = {}
        policy_bytes = 0
        for actor in ready:
            changed = self._update_versions(actor, seated)
            references = [stored[name].reference for name in changed]
            arguments[actor] = [actor_plan, seated, list(stored), changed, *references]
            policy_bytes += sum(stored[name].size for name in changed)
        return self._pool.call_all("collect", lambda actor: arguments[actor]), policy_bytes

    def _update_versions(self, actor: ManagedActor, seated: Sequence[str]) -> list[str]:
        """Return the seated players that `actor` must be sent, and note what it will then hold."""
        stored = self._store.players
        held = {name: version for name, version in actor.versions.items() if name in stored}
        changed = [name for name in seated if held.get(name) != stored[name].version]
        actor.versions = held | {name: stored[name].version for name in changed}
        return changed

    def _receive(self, actor: ManagedActor, result: RoundResult) -> None:
        actor.tick = result.tick
        actor.rounds += 1
        if result.description is not None:
            self.env.add_description(result.description)
        for name, rollout in result.harvest.rollouts.items():
            self._held[name].append(rollout)

    def _take_complete_rollouts(self, wanted_rows: Mapping[str, int]) -> dict[str, Rollout]:
        rollouts = {}
        for name, rows in wanted_rows.items():
            if self._held[name] and self._missing_rows(name, rows) <= 0:
                rollouts[name] = Rollout.join(self._held.pop(name))
        return rollouts

    def _missing_rows(self, learner: str, wanted: int) -> int:
        return wanted - sum(len(part.transitions) for part in self._held[learner])


def _rollout_bytes(harvest: Harvest) -> int:
    total = 0
    for rollout in harvest.rollouts.values():
        columns = [*rollout.obs, *rollout.columns.values()]
        columns += [*attrs.astuple(rollout, recurse=False)]
        total += sum(getattr(column, "nbytes", 0) for column in columns)
    return total


def _merge(
    parts: Sequence[Harvest], rollouts: Mapping[str, Rollout], traffic: Mapping[str, float]
) -> Harvest:
    """Join the actors' harvests, with `rollouts` in place of theirs and `traffic` as statistics."""
    episodes: dict[str, list[Episodes]] = defaultdict(list)
    decisions: Counter[str] = Counter()
    games: list[Game] = []
    seated: set[str] = set()
    stats: dict[str, list[float]] = {tag: [value] for tag, value in traffic.items()}
    info_stats: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for part in parts:
        for name, ended in part.episodes.items():
            episodes[name].append(ended)
        decisions.update(part.decisions)
        games += part.games
        seated |= part.seated
        for tag, values in part.stats.items():
            stats.setdefault(tag, []).extend(values)
        for name, by_tag in part.info_stats.items():
            for tag, values in by_tag.items():
                info_stats[name].setdefault(tag, []).extend(values)

    # A round waits for its slowest actor.
    env_seconds = max((part.env_seconds for part in parts), default=0.0)
    return Harvest(
        rollouts=rollouts,
        episodes={name: Episodes.join(ended) for name, ended in episodes.items()},
        decisions=dict(decisions),
        games=games,
        seated=frozenset(seated),
        stats=stats,
        info_stats=dict(info_stats),
        env_seconds=env_seconds,
    )
