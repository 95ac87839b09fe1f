"""Plays a plan: seats actors, steps the env, and records the learners' rows."""

import time
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from sparring import fastpath
from sparring.envs import TERMINATED, Agents, Env, Step
from sparring.experience import Recorder, Rollout
from sparring.nn.shortcut import quickest_form
from sparring.seeds import derive_seed
from sparring.specs import Actions, BehaviorSpec, State
from sparring.training.collection.actors import RandomActor
from sparring.training.collection.plan import Episodes, Game, Harvest, Plan
from sparring.training.collection.seating import Seating
from sparring.training.collection.slots import VACANT, Slots

# Signals, progress and opponent swaps are handled between rounds, so a round must not be long.
ROUND_STEPS = 128
# In place of an actor's index, for a move of a random opening.
OPENING = -2


class Collector:
    """Owns the agents' slots and memories, and makes one forward pass for each actor in each step."""

    def __init__(self, env: Env, seed: int) -> None:
        self.env = env
        self.seed = seed
        self.rng = np.random.default_rng(derive_seed(seed, "acting"))
        self.tick = 0
        self.slots = Slots()
        self.seating = Seating(self.rng)
        self.recorders: dict[str, Recorder] = {}
        self._fast_path = fastpath.load()
        self.restart()

    def restart(self) -> dict[str, Episodes]:
        """Drop the running episodes and start new ones. Returns what the dropped ones had come to, by actor."""
        slots = self.slots
        dropped = {
            name: slots.vacate(np.flatnonzero(slots.actor == slots.names.index(name)))
            for name in sorted(slots.seated())
        }
        self.seating.clear()
        self.step = self.env.reset(derive_seed(self.seed, "env", self.tick))
        self.tick += 1
        return dropped

    def collect(self, plan: Plan, steps: int = ROUND_STEPS) -> Harvest:
        """Play until a learner has its rows, a behavior appears that the plan lacks, or `steps` are done."""
        self._plan = plan
        self._actors = [quickest_form(actor, self._fast_path) for actor in plan.actors.values()]
        self._index = {name: index for index, name in enumerate(plan.actors)}
        self._decisions: Counter[str] = Counter()
        self._episodes: dict[str, list[Episodes]] = defaultdict(list)
        self._games: list[Game | None] = []
        stats: dict[str, list[float]] = defaultdict(list)
        self.slots.rename(
            list(plan.actors), max((getattr(a, "memory_size", 0) for a in self._actors), default=0)
        )
        self.seating.follow(plan, self.env.sides, self.env.reports_results, self.tick)

        complete: list[str] = []
        env_seconds = 0.0
        for _ in range(steps):
            if complete or not self.step.deciding.keys() <= plan.seats.keys():
                break
            deciding = self.step.deciding
            actions = {
                behavior: self._decide(behavior, agents) for behavior, agents in deciding.items()
            }
            if self.seating.openings:
                self.seating.count_opening_move(
                    {a for agents in deciding.values() for a in agents.arena.tolist()}
                )
            start = time.perf_counter()
            self.step = self.env.step(actions)
            env_seconds += time.perf_counter() - start
            self.tick += 1
            self._finish(self.step)
            for tag, values in self.step.stats.items():
                stats[tag] += values
            complete = [
                name
                for name, rows in plan.rows.items()
                if name in self.recorders and self.recorders[name].transitions >= rows
            ]

        in_lineups = {
            name for lineup in self.seating.lineups.values() for name in lineup.seats.values()
        }
        return Harvest(
            rollouts={name: self.cut(name) for name in complete},
            episodes={name: Episodes.join(parts) for name, parts in self._episodes.items()},
            decisions=dict(self._decisions),
            games=[game for game in self._games if game is not None],
            seated=frozenset(self.slots.seated() | in_lineups),
            stats=dict(stats),
            env_seconds=env_seconds,
        )

    def cut(self, name: str) -> Rollout:
        """Hand over the rows that a learner of the last plan has gathered."""
        return self.recorders[name].cut(
            self.slots.recorded & (self.slots.actor == self._index[name])
        )

    def _decide(self, behavior: str, agents: Agents) -> Actions:
        slots = self.slots
        slot = agents.slot
        actors = slots.actors_of(slot)
        slots.reward[slot] += agents.reward
        slots.group_reward[slot] += agents.group_reward
        slots.length[slot] += 1
        present = set(actors.tolist())
        if VACANT in present:
            self._seat(behavior, agents, np.flatnonzero(actors == VACANT))
            actors = slots.actor[slot]
            present = set(actors.tolist())
        if openings := self.seating.openings:
            actors[[arena in openings for arena in agents.arena.tolist()]] = OPENING
            present = set(actors.tolist())

        if len(present) == 1:
            actions = self._act(behavior, present.pop(), agents)
        else:
            spec = self.env.specs[behavior].actions
            actions = Actions(
                np.empty((len(slot), spec.continuous), np.float32),
                np.empty((len(slot), len(spec.branches)), np.int64),
            )
            for actor in sorted(present):
                rows = np.flatnonzero(actors == actor)
                part = self._act(behavior, actor, agents[rows])
                actions.continuous[rows] = part.continuous
                actions.discrete[rows] = part.discrete
        return (
            Actions(actions.continuous.clip(-1, 1), actions.discrete)
            if actions.continuous.size
            else actions
        )

    def _seat(self, behavior: str, agents: Agents, rows: np.ndarray) -> None:
        """Give these agents, whose episodes begin, their actors."""
        slots = self.slots
        slot = agents.slot[rows]
        arenas = agents.arena[rows]
        slots.actor[slot] = [
            self._index[self.seating.actor_for(arena, (behavior, team), self.tick)]
            for arena, team in zip(arenas.tolist(), agents.team[rows].tolist(), strict=True)
        ]
        slots.arena[slot] = arenas
        slots.group[slot] = agents.group[rows]
        slots.began_at[slot] = self.tick
        # What was paid before an agent's first decision counts in its return, though no action of its earned it.
        slots.reward[slot] = agents.reward[rows]
        slots.group_reward[slot] = agents.group_reward[rows]

    def _act(self, behavior: str, index: int, agents: Agents) -> Actions:
        slots = self.slots
        slot = agents.slot
        if index == OPENING:
            slots.recorded[slot] = False
            return RandomActor(self.env.specs[behavior]).act(
                agents.obs, agents.mask, slots.memory[slot], self.rng
            )[0]
        name = slots.names[index]
        actor: Any = self._actors[index]
        self._decisions[name] += len(slot)
        if hasattr(actor, "choose"):
            env: Any = self.env
            return actor.choose(
                [env.native_view(each) for each in slot.tolist()], agents.mask, self.rng
            )
        memory = slots.memory[slot, : actor.memory_size]
        actions, log_prob, next_memory = actor.act(agents.obs, agents.mask, memory, self.rng)
        if actor.memory_size:
            slots.memory[slot, : actor.memory_size] = next_memory
        learns = name in self._plan.rows
        if learns:
            if name not in self.recorders:
                self.recorders[name] = Recorder(self.env.specs[behavior])
            self.recorders[name].add(
                agents, slots.recorded[slot], self.tick, memory, (actions, log_prob)
            )
        slots.recorded[slot] = learns
        return actions

    def _finish(self, step: Step) -> None:
        """Close the episodes and games that ended in this step."""
        slots = self.slots
        for ended in step.ended.values():
            actors = slots.actors_of(ended.slot)
            present = set(actors.tolist())
            for index in sorted(present - {VACANT}):  # An agent may end before its first decision.
                agents = ended if len(present) == 1 else ended[np.flatnonzero(actors == index)]
                name = slots.names[index]
                slot = agents.slot
                slots.reward[slot] += agents.reward
                slots.group_reward[slot] += agents.group_reward
                if name in self._plan.rows and name in self.recorders:
                    memory = slots.memory[slot, : getattr(self._actors[index], "memory_size", 0)]
                    self.recorders[name].add(agents, slots.recorded[slot], self.tick, memory)
                self._episodes[name].append(slots.vacate(slot))
                if not self.env.reports_results and name in self._plan.rows:
                    self._judge(agents)
        self._games += [self.seating.finish(result.arena, result.scores) for result in step.results]

    def _judge(self, agents: Agents) -> None:
        """Read results from the last rewards of a learner's agents: once for a group, when its last member ends."""
        slots = self.slots
        done_with = set(
            slots.group[slots.actor != VACANT].tolist()
        )  # Groups that play on, or have been judged.
        for row in np.flatnonzero(agents.status == TERMINATED):
            group = int(agents.group[row])
            if group == 0 or group not in done_with:
                done_with.add(group)
                reward = agents.reward[row] + agents.group_reward[row]
                began_at = slots.began_at[agents.slot[row]]
                self._games.append(
                    self.seating.judge(
                        int(agents.arena[row]), int(agents.team[row]), reward, began_at
                    )
                )

    def state_dict(self, with_env: bool = True) -> State:
        save_env = getattr(self.env, "state_dict", None) if with_env else None
        return {
            "env": save_env() if save_env else None,
            "tick": self.tick,
            "rng": self.rng.bit_generator.state,
            "slots": self.slots.state_dict(),
            "seating": self.seating.state_dict(),
            "recorders": {
                name: {"spec": recorder.spec.to_dict(), **recorder.state_dict()}
                for name, recorder in self.recorders.items()
            },
        }

    def load_state_dict(self, state: State) -> bool:
        """Returns False if the running episodes could not be brought back, and new ones were started."""
        self.tick = state["tick"]
        self.rng.bit_generator.state = state["rng"]
        self.slots.load_state_dict(state["slots"])
        self.seating.load_state_dict(state["seating"])
        for name, saved in state["recorders"].items():
            self.recorders[name] = Recorder(BehaviorSpec.from_dict(saved["spec"]))
            self.recorders[name].load_state_dict(saved)
        env: Any = self.env
        step = None if state["env"] is None else env.load_state_dict(state["env"])
        if step is None:
            self.restart()
            return False
        self.step = step
        return True
