"""What runs in each Ray actor: one Collector with its env."""

import contextlib
import copy
import os
import pickle
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import torch

from sparring.config import Sampler
from sparring.seeds import derive_seed
from sparring.specs import State
from sparring.training import CollectorContext, Harvest, Plan
from sparring_ray.plugin import MOST_ACTORS


class Yield(NamedTuple):
    harvest: Harvest  # Its rollouts hold all rows of the round, complete or not.
    tick: int
    description: State | None  # Of the env, if that has changed.


class Worker:
    def open(
        self, context: CollectorContext, index: int, tick: int, threads: int, directory: str
    ) -> State:
        """Build the env, and describe it. The constructor does not, since Ray would keep only the text of an error."""
        with contextlib.suppress(OSError):  # Modules and files that the config names may lie there.
            os.chdir(directory)
        torch.set_num_threads(threads)
        self.index = index
        self.players: dict[str, Any] = {}
        self.collector = context.open(index, self._own(context.samplers))
        torch.manual_seed(self.collector.seed)
        self.blank = copy.deepcopy(self.collector.state_dict(with_env=False))
        if tick:
            self.load_state_dict(None, tick)
        self.description = self._describe()
        return self.description | {"blank": self.blank}

    def collect(
        self,
        plan: Plan,
        seated: Sequence[str],
        kept: Sequence[str],
        changed: Sequence[str],
        *parcels: bytes,
    ) -> Yield:
        """Play `plan` with the players `seated`. `parcels` bring those that have `changed`."""
        self.players = {name: player for name, player in self.players.items() if name in kept}
        self.players |= {
            name: pickle.loads(parcel) for name, parcel in zip(changed, parcels, strict=True)
        }
        collector = self.collector
        harvest = collector.collect(
            attrs.evolve(plan, actors={name: self.players[name] for name in seated})
        )
        # Other actors' rows may complete the rollout, and none may stay here to be learned from an update late.
        rollouts = dict(harvest.rollouts)
        for name, recorder in collector.recorders.items():
            if name in plan.rows and recorder.transitions:
                rollouts[name] = collector.cut(name)
        known = self.description
        self.description = self._describe()
        news = None if self.description == known else self.description
        return Yield(
            self._renumbered(attrs.evolve(harvest, rollouts=rollouts)), collector.tick, news
        )

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None:
        self.collector.env.set_parameters(self._own(samplers))

    def restart(self) -> None:
        self.collector.restart()

    def state_dict(self) -> State:
        return self.collector.state_dict()

    def load_state_dict(self, state: State | None, tick: int) -> bool:
        """Without a state, begin new episodes at `tick`, so that they repeat nothing of an earlier actor's."""
        if state is None:
            rng = np.random.default_rng(derive_seed(self.collector.seed, "acting", tick))
            state = self.blank | {"tick": tick, "rng": rng.bit_generator.state}
        return self.collector.load_state_dict(copy.deepcopy(state))  # Ray's arrays are read-only.

    def close(self) -> None:
        self.collector.env.close()

    def _own(self, samplers: Mapping[str, Sampler]) -> dict[str, Sampler]:
        """With one seed, all actors would draw the same parameters."""
        return {
            name: attrs.evolve(one, seed=derive_seed(one.seed, self.index))
            for name, one in samplers.items()
        }

    def _describe(self) -> State:
        env = self.collector.env
        return {
            "specs": dict(env.specs),
            "sides": list(env.sides),
            "reports_results": env.reports_results,
            "aggregations": dict(getattr(env, "aggregations", None) or {}),
            "export_format": getattr(env, "export_format", None),
        }

    def _renumbered(self, harvest: Harvest) -> Harvest:
        """Slots, groups and arenas that no other actor has, however many there are."""

        def unique(number: Any) -> Any:
            return number * MOST_ACTORS + self.index

        return attrs.evolve(
            harvest,
            rollouts={
                name: attrs.evolve(
                    rows, slot=unique(rows.slot), group=unique(rows.group) * (rows.group != 0)
                )
                for name, rows in harvest.rollouts.items()
            },
            episodes={
                name: attrs.evolve(ended, slot=unique(ended.slot), arena=unique(ended.arena))
                for name, ended in harvest.episodes.items()
            },
            games=[attrs.evolve(game, arena=unique(game.arena)) for game in harvest.games],
        )
