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
from sparring.experience import Rollout
from sparring.seeds import derive_seed
from sparring.specs import State
from sparring.training import CollectorContext, Episodes, Harvest, Plan
from sparring_ray.plugin import MOST_ACTORS


class RoundResult(NamedTuple):
    """What one actor sends back from a round.

    Attributes:
        harvest: What it played. The rollouts hold all rows of the round, complete or not.
        tick: Its Collector's count of env steps.
        description: The description of its env if that has changed, or else None.
    """

    harvest: Harvest
    tick: int
    description: State | None


class RolloutWorker:
    """Plays one actor's share of each round.

    It is set up by `open` and not by a constructor, since of a constructor's error Ray would keep
    only the text.
    """

    def open(
        self, context: CollectorContext, index: int, tick: int, threads: int, directory: str
    ) -> State:
        """Build the env.

        Args:
            context: What builds the Collector.
            index: The actor's number, from which its seeds are derived.
            tick: Where its count of env steps starts. A replacement goes on from the lost actor's.
            threads: The number of torch threads.
            directory: The learner's working directory.

        Returns:
            The env's description, with the state of a Collector that has no episodes under
            `empty_state`.
        """
        # Modules and files that the config names may lie there, if this machine has the directory.
        with contextlib.suppress(OSError):
            os.chdir(directory)
        torch.set_num_threads(threads)

        self.index = index
        self.players: dict[str, Any] = {}
        self.collector = context.open(index, self._reseeded(context.samplers))
        torch.manual_seed(self.collector.seed)

        self.empty_state = copy.deepcopy(self.collector.state_dict(with_env=False))
        if tick:
            self.load_state_dict(None, tick)
        self.description = self._describe_env()
        return self.description | {"empty_state": self.empty_state}

    def collect(
        self,
        plan: Plan,
        seated: Sequence[str],
        kept: Sequence[str],
        changed: Sequence[str],
        *pickles: bytes,
    ) -> RoundResult:
        """Play one round.

        Args:
            plan: The round's plan without its players, and with this actor's share of the rows.
            seated: The names of the plan's players.
            kept: The names of all players that may be needed again. The others are dropped.
            changed: The names of the players of which this actor lacks the latest version.
            *pickles: Those players, in the same order. Ray fetches an object from its store only
                if it is an argument of its own.

        Returns:
            All that was played.
        """
        self.players = {name: player for name, player in self.players.items() if name in kept}
        for name, pickled in zip(changed, pickles, strict=True):
            self.players[name] = pickle.loads(pickled)

        players = {name: self.players[name] for name in seated}
        harvest = self.collector.collect(attrs.evolve(plan, actors=players))

        # Incomplete rollouts are sent too. Other actors' rows may complete them, and a row that
        # stayed here would be learned from an update late.
        rollouts = dict(harvest.rollouts)
        for name, recorder in self.collector.recorders.items():
            if name in plan.rows and recorder.transitions:
                rollouts[name] = self.collector.cut(name)
        harvest = self._renumber(attrs.evolve(harvest, rollouts=rollouts))
        return RoundResult(harvest, self.collector.tick, self._changed_description())

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None:
        """Give the env the environment parameters of a new lesson."""
        self.collector.env.set_parameters(self._reseeded(samplers))

    def restart(self) -> None:
        """Drop the running episodes, and begin new ones."""
        self.collector.restart()

    def state_dict(self) -> State:
        """The Collector's state, with its running episodes."""
        return self.collector.state_dict()

    def load_state_dict(self, state: State | None, tick: int) -> bool:
        """Resume, and return whether the running episodes were brought back.

        Without a state, new episodes begin at `tick`, so that they repeat nothing that an earlier
        actor has played.
        """
        if state is None:
            rng = np.random.default_rng(derive_seed(self.collector.seed, "acting", tick))
            state = self.empty_state | {"tick": tick, "rng": rng.bit_generator.state}
        return self.collector.load_state_dict(copy.deepcopy(state))  # Ray's arrays are read-only.

    def close(self) -> None:
        """Close the env."""
        self.collector.env.close()

    def _reseeded(self, samplers: Mapping[str, Sampler]) -> dict[str, Sampler]:
        """With one seed, all actors would draw the same parameters."""
        return {
            name: attrs.evolve(sampler, seed=derive_seed(sampler.seed, self.index))
            for name, sampler in samplers.items()
        }

    def _describe_env(self) -> State:
        """What the learner needs to know of an env that it does not hold."""
        env = self.collector.env
        return {
            "specs": dict(env.specs),
            "sides": list(env.sides),
            "reports_results": env.reports_results,
            "aggregations": dict(getattr(env, "aggregations", None) or {}),
            "export_format": getattr(env, "export_format", None),
        }

    def _changed_description(self) -> State | None:
        earlier = self.description
        self.description = self._describe_env()
        return None if self.description == earlier else self.description

    def _renumber(self, harvest: Harvest) -> Harvest:
        """Give slots, groups and arenas numbers that no other actor has, however many there are."""
        rollouts = {name: self._renumber_rows(rows) for name, rows in harvest.rollouts.items()}
        episodes = {name: self._renumber_episodes(each) for name, each in harvest.episodes.items()}
        games = [attrs.evolve(game, arena=self._unique(game.arena)) for game in harvest.games]
        return attrs.evolve(harvest, rollouts=rollouts, episodes=episodes, games=games)

    def _renumber_rows(self, rollout: Rollout) -> Rollout:
        has_group = rollout.group != 0  # The group 0 means none, and stays 0.
        group = self._unique(rollout.group) * has_group
        return attrs.evolve(rollout, slot=self._unique(rollout.slot), group=group)

    def _renumber_episodes(self, episodes: Episodes) -> Episodes:
        slot = self._unique(episodes.slot)
        arena = self._unique(episodes.arena)
        return attrs.evolve(episodes, slot=slot, arena=arena)

    def _unique(self, number: Any) -> Any:
        """Turn this actor's own number, or an array of them, into one for the whole run."""
        return number * MOST_ACTORS + self.index
