"""Many Collectors that look like one: each round is shared among them, and merged in a fixed order."""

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
from sparring.training import CollectorContext, Episodes, Harvest, Plan
from sparring_ray.connection import connected
from sparring_ray.crew import Crew, Member
from sparring_ray.parcels import Depot
from sparring_ray.plugin import CollectorSettings

logger = logging.getLogger("sparring")

STATE_VERSION = 1


class RemoteEnvs:
    """The actors' envs, as far as a run deals with its env outside of rounds."""

    reports_results: bool
    export_format: str | None

    def __init__(self, crew: Crew, cleanup: contextlib.ExitStack) -> None:
        self.specs: dict[str, BehaviorSpec] = {}
        self.sides: list[Side] = []
        self.aggregations: dict[str, str] = {}
        self._crew = crew
        self._cleanup = cleanup

    def hear(self, description: State) -> None:
        """Each env may announce its behaviors at another time."""
        self.specs |= description["specs"]
        self.sides += [side for side in description["sides"] if side not in self.sides]
        self.aggregations |= description["aggregations"]
        self.reports_results = description["reports_results"]
        self.export_format = description["export_format"]

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        self._crew.set_parameters(values)

    def close(self) -> None:
        self._cleanup.close()


class RayCollector:
    def __init__(self, settings: CollectorSettings, context: CollectorContext) -> None:
        with contextlib.ExitStack() as stack:
            stack.enter_context(
                connected(settings.address, math.ceil(settings.actors * settings.cpus))
            )
            self._crew = stack.enter_context(contextlib.closing(Crew(settings, context)))
            descriptions = self._crew.start()
            self.env = RemoteEnvs(self._crew, stack.pop_all())
        for description in descriptions:
            self.env.hear(description)
        self._blank: State = descriptions[0]["blank"]
        self._depot = Depot()
        self._held: dict[str, list[Rollout]] = defaultdict(
            list
        )  # By learner, until there are as many as it wants.

    def collect(self, plan: Plan) -> Harvest:
        for description in self._crew.muster():
            self.env.hear(description)
        if not (ready := self._crew.ready):
            return Harvest()
        self._depot.stock(plan.actors)
        parcels = self._depot.parcels
        sent: list[int] = []
        shares = {
            name: max(1, math.ceil(self._lacking(name, rows) / len(ready)))
            for name, rows in plan.rows.items()
        }
        order = attrs.evolve(plan, actors={}, rows=shares)

        def arguments(member: Member) -> list[Any]:
            changed = [
                name for name in plan.actors if member.versions.get(name) != parcels[name].version
            ]
            member.versions = {
                name: version for name, version in member.versions.items() if name in parcels
            }
            member.versions |= {name: parcels[name].version for name in changed}
            sent.extend(parcels[name].size for name in changed)
            return [
                order,
                list(plan.actors),
                list(parcels),
                changed,
                *(parcels[name].content for name in changed),
            ]

        parts = []
        for member, (harvest, tick, description) in self._crew.ask("collect", arguments).items():
            member.tick = tick
            member.rounds = member.rounds + 1
            if description is not None:
                self.env.hear(description)
            for name, rollout in harvest.rollouts.items():
                self._held[name].append(rollout)
            parts.append(harvest)
        complete = [
            name
            for name, rows in plan.rows.items()
            if self._held[name] and self._lacking(name, rows) <= 0
        ]
        received = sum(_size(rollout) for part in parts for rollout in part.rollouts.values())
        traffic = {
            "Ray/Actors": len(parts),
            "Ray/Policy Bytes": sum(sent),
            "Ray/Rollout Bytes": received,
        }
        return _merged(
            parts, {name: Rollout.join(self._held.pop(name)) for name in complete}, traffic
        )

    def restart(self) -> None:
        self._crew.ask("restart")

    def state_dict(self, with_env: bool = True) -> State:
        states = self._crew.ask("state_dict") if with_env else {}
        held = {
            name: attrs.asdict(Rollout.join(parts), recurse=False)
            for name, parts in self._held.items()
            if parts
        }
        own = {
            "version": STATE_VERSION,
            "actors": [states.get(member) for member in self._crew.members],
            "held": held,
        }
        # Around it lies the state of a Collector without episodes, so that the run can be resumed without Ray.
        return self._blank | {
            "tick": 1 + max(member.tick for member in self._crew.members),
            "ray": own,
        }

    def load_state_dict(self, state: State) -> bool:
        """Returns False if any running episodes could not be brought back."""
        own = state.get("ray", {"version": STATE_VERSION, "actors": [], "held": {}})
        if own["version"] > STATE_VERSION:
            raise CheckpointError(
                "This run was saved by a newer sparring-ray. Upgrade it to resume the run."
            )
        self._held = defaultdict(
            list, {name: [Rollout(**columns)] for name, columns in own["held"].items()}
        )
        members = self._crew.members
        saved = dict(enumerate(own["actors"]))
        for member in members:
            member.tick = (saved.get(member.index) or state)["tick"]
        exact = self._crew.ask(
            "load_state_dict", lambda member: [saved.get(member.index), member.tick]
        )
        restarted = [str(member.index) for member in members if not exact.get(member)]
        if len(saved) != len(members):
            logger.info(
                "The run was saved with %d Ray actors, and goes on with %d.",
                len(saved),
                len(members),
            )
        if 0 < len(restarted) < len(members):
            logger.info("Only these Ray actors start new episodes: %s.", ", ".join(restarted))
        return not restarted and len(saved) == len(members)

    def _lacking(self, learner: str, rows: int) -> int:
        return rows - sum(len(part.transitions) for part in self._held[learner])


def _size(rollout: Rollout) -> int:
    columns = [*rollout.obs, *attrs.astuple(rollout, recurse=False)]
    return sum(getattr(column, "nbytes", 0) for column in columns)


def _merged(
    parts: Sequence[Harvest], rollouts: Mapping[str, Rollout], traffic: Mapping[str, float]
) -> Harvest:
    episodes: dict[str, list[Episodes]] = defaultdict(list)
    stats: dict[str, list[float]] = defaultdict(
        list, {tag: [value] for tag, value in traffic.items()}
    )
    decisions: Counter[str] = Counter()
    for part in parts:
        decisions.update(part.decisions)
        for name, ended in part.episodes.items():
            episodes[name].append(ended)
        for tag, values in part.stats.items():
            stats[tag] += values
    return Harvest(
        rollouts=rollouts,
        episodes={name: Episodes.join(ended) for name, ended in episodes.items()},
        decisions=dict(decisions),
        games=[game for part in parts for game in part.games],
        seated=frozenset(name for part in parts for name in part.seated),
        stats=dict(stats),
        env_seconds=max(
            (part.env_seconds for part in parts), default=0.0
        ),  # A round waits for its slowest actor.
    )
