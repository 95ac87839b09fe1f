"""Plays a plan: seats the actors, steps the env, and records the learners' rows."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring import fastpath
from sparring.envs import TERMINATED, Agents, Env, Result, Step
from sparring.envs.base.results import ResultColumns
from sparring.errors import SparringError
from sparring.experience import Recorder, Rollout
from sparring.nn.acting_tape import ActingTape
from sparring.nn.shortcut import quickest_form
from sparring.seeds import derive_seed
from sparring.specs import Actions, BehaviorSpec, State
from sparring.training.collection.actors import RandomActor
from sparring.training.collection.infos import InfoLog
from sparring.training.collection.plan import Episodes, Game, Harvest, Plan
from sparring.training.collection.plan_checks import MOST_FUTILE_ROUNDS, check_learners, why_futile
from sparring.training.collection.seating import Seating
from sparring.training.collection.slots import VACANT, Slots, scored_reward
from sparring.training.collection.unmoved import unmoved_episodes

# Interrupts, progress and opponent swaps are handled between rounds, so a round must not be long.
ROUND_STEPS = 128
# In place of an actor's index, for a random opening move.
OPENING = -2


class Collector:
    """Plays an env for any number of actors, and records the experience of those that learn.

    It gives each agent an actor when its episode begins, and keeps the agent's memory until that
    episode ends. In each step of the env, an actor is called once for all of its agents of one
    behavior. Episodes run on from one call of `collect` to the next.

    Example:
        This is the heart of the training loop, for one `OnlineTrainer`.

        ```python
        collector = Collector(env, seed=0)
        while trainer.progress < 1:
            harvest = collector.collect(trainer.plan())
            trainer.observe(harvest)
            trainer.update()
        ```

    Args:
        env: The env to play. It is reset at once. The caller closes it.
        seed: The seed of the env's episodes, of the actors' draws, and of the choice of matchups.

    Attributes:
        env: The env that is played.
        seed: The constructor's argument.
        step: What the env returned last. Its `deciding` agents are the next to act.
        tick: How many times the env has been stepped or reset.
    """

    step: Step
    _reset_seed: int | None  # That of the env's reset, until it is stepped.

    def __init__(self, env: Env, seed: int) -> None:
        self.env = env
        self.seed = seed
        self.rng = np.random.default_rng(derive_seed(seed, "acting"))
        self.tick = 0
        self.slots = Slots()
        self.seating = Seating(self.rng)
        self.recorders: dict[str, Recorder] = {}
        self._fast_path = fastpath.load()
        self._tape = ActingTape(self._fast_path)
        self._futile_rounds = 0  # In a row.
        self._infos = InfoLog()
        self._has_lives = getattr(env, "has_lives", False)
        self.restart()

    def collect(self, plan: Plan, steps: int = ROUND_STEPS) -> Harvest:
        """Play one round.

        The round ends early when a learner has the rows that it wants. It also ends when an agent
        asks for a decision whose behavior has no seat in the plan, so that the caller can add one.

        Args:
            plan: Who plays, and how many rows each learner wants.
            steps: The most steps of the env to take.

        Returns:
            What the round produced. A learner whose rows are not complete yet has no rollout in it,
                and its rows are kept for a later round.

        Raises:
            ValueError: The plan lacks an actor that is in the middle of an episode.
            SparringError: The plan can never be filled. A learner's actor has `choose` and the
                env has no `native_view`, or for 20 rounds in a row no learner or no deciding
                behavior has had a seat.
        """
        check_learners(plan, self.env)
        with self._tape.round():
            return self._play_round(plan, steps)

    def _play_round(self, plan: Plan, steps: int) -> Harvest:
        self._begin_round(plan)
        stats: dict[str, list[float]] = defaultdict(list)
        env_seconds = 0.0
        complete: list[str] = []
        for _ in range(steps):
            deciding = self.step.deciding
            all_have_seats = deciding.keys() <= plan.seats.keys()
            if not all_have_seats:
                break
            actions = {}
            for behavior, agents in deciding.items():
                actions[behavior] = self._decide(behavior, agents)
            if self.seating.openings:
                self.seating.count_opening_move(_deciding_arenas(self.step))

            start = time.perf_counter()
            self.step = self.env.step(actions)
            env_seconds += time.perf_counter() - start
            self.tick += 1
            self._reset_seed = None

            self._close_episodes_and_games(self.step)
            for tag, values in self.step.stats.items():
                stats[tag] += values
            complete = self._complete_learners()
            if complete or self._must_stop():
                break

        self._count_futile_round(plan)
        return Harvest(
            rollouts={name: self.cut(name) for name in complete},
            episodes={name: Episodes.join(parts) for name, parts in self._episodes.items()},
            decisions=dict(self._decisions),
            games=self._games,
            seated=frozenset(self.slots.seated() | self.seating.seated()),
            stats=dict(stats),
            info_stats=self._infos.take(),
            env_seconds=env_seconds,
        )

    def cut(self, name: str) -> Rollout:
        """Hand over the rows that a learner has gathered, whether or not they are complete.

        Args:
            name: A learner of the latest plan, which has made at least one decision.

        Returns:
            Its experience since its last rollout.
        """
        slots = self.slots
        awaits_outcome = slots.recorded & (slots.actor == self._actor_index[name])
        return self.recorders[name].cut(awaits_outcome)

    def restart(self) -> dict[str, Episodes]:
        """Drop the running episodes, and reset the env to start new ones.

        Returns:
            What the dropped episodes had come to, by the name of their actor.
        """
        dropped = {}
        for name in sorted(self.slots.seated()):
            dropped[name] = self.slots.vacate(self.slots.held_by(name))
        self.seating.clear()
        self._reset_seed = derive_seed(self.seed, "env", self.tick)
        self.step = self.env.reset(self._reset_seed)
        self.tick += 1
        return dropped

    def state_dict(self, with_env: bool = True) -> State:
        """Gather the state for a checkpoint.

        Args:
            with_env: Whether to include the env's running episodes, if the env can save them.

        Returns:
            All that it takes to go on playing, including the rows that are not in a rollout yet.
        """
        save_env = getattr(self.env, "state_dict", None) if with_env else None
        env_state = save_env() if save_env else None
        recorders = {}
        for name, recorder in self.recorders.items():
            recorders[name] = {"spec": recorder.spec.to_dict(), **recorder.state_dict()}
        return {
            "env": env_state,
            "tick": self.tick,
            "rng": self.rng.bit_generator.state,
            "slots": self.slots.state_dict(),
            "seating": self.seating.state_dict(),
            "recorders": recorders,
        }

    def load_state_dict(self, state: State) -> bool:
        """Go on from a saved state.

        Args:
            state: What `state_dict` returned.

        Returns:
            True if the running episodes were brought back, and False if new ones had to be started.
        """
        self.tick = state["tick"]
        self.rng.bit_generator.state = state["rng"]
        self.slots.load_state_dict(state["slots"])
        self.seating.load_state_dict(state["seating"])
        for name, saved in state["recorders"].items():
            self.recorders[name] = Recorder(BehaviorSpec.from_dict(saved["spec"]))
            self.recorders[name].load_state_dict(saved)

        env: Any = self.env  # Not every env has `load_state_dict`.
        step = None if state["env"] is None else env.load_state_dict(state["env"])
        if step is None:
            self.restart()
            return False
        self.step = step
        self._reset_seed = None
        return True

    def _must_stop(self) -> bool:
        """Whether to end the round after this step, though no learner has its rows."""
        return False

    def _begin_round(self, plan: Plan) -> None:
        self._plan = plan
        if plan.info_fields:
            self._request_info(plan)
        self._actors = [quickest_form(actor, self._fast_path) for actor in plan.actors.values()]
        self._actor_index = {name: index for index, name in enumerate(plan.actors)}
        # A `NativeActor` has no memory.
        memory_sizes = [getattr(actor, "memory_size", 0) for actor in self._actors]
        self.slots.set_actors(list(plan.actors), max(memory_sizes, default=0))
        # An exploring actor may keep more than its policy's memory, and only that is learned from.
        self._recorded_sizes = [
            getattr(actor, "recorded_memory_size", size)
            for actor, size in zip(self._actors, memory_sizes, strict=True)
        ]
        self.seating.set_plan(plan, self.env.sides, self.env.reports_results, self.tick)

        self._decisions: Counter[str] = Counter()
        self._episodes: dict[str, list[Episodes]] = defaultdict(list)
        self._games: list[Game] = []

    def _request_info(self, plan: Plan) -> None:
        is_new = self._infos.request(self.env, plan.info_fields)
        if is_new and self._reset_seed is not None:
            # The same episodes begin again, so that their first rows have the fields too.
            self.step = self.env.reset(self._reset_seed)

    def _count_futile_round(self, plan: Plan) -> None:
        has_played = bool(self._decisions)
        has_recorded = any(name in self._decisions for name in plan.rows)
        if has_recorded or (has_played and not plan.rows):
            self._futile_rounds = 0
            return
        cause = why_futile(plan, self.env, self.step.deciding.keys())
        self._futile_rounds = self._futile_rounds + 1 if cause else 0
        if self._futile_rounds >= MOST_FUTILE_ROUNDS:
            raise SparringError(cause)

    def _complete_learners(self) -> list[str]:
        """The learners that have all the rows that they want."""
        complete = []
        for name, rows in self._plan.rows.items():
            if name in self.recorders and self.recorders[name].transitions >= rows:
                complete.append(name)
        return complete

    def _decide(self, behavior: str, agents: Agents) -> Actions:
        """Get the actions of one behavior's deciding agents, as the env is to have them."""
        slots = self.slots
        slot = agents.slot
        actors = slots.actors_of(slot)
        slots.add_rewards(agents)
        slots.length[slot] += 1

        (unseated,) = (actors == VACANT).nonzero()
        if len(unseated):
            self._seat(behavior, agents, unseated)
            actors = slots.actor[slot]
        openings = self.seating.openings
        if openings:
            in_opening = [arena in openings for arena in agents.arena.tolist()]
            actors[in_opening] = OPENING

        present = _distinct(actors)
        if len(present) == 1:
            actions = self._act(behavior, present[0], agents)
        else:
            actions = self._act_in_parts(behavior, actors, present, agents)
        if not actions.continuous.size:
            return actions
        # A learner's rows keep the actions as drawn, since the log-probabilities are of those.
        return Actions(actions.continuous.clip(-1, 1), actions.discrete)

    def _seat(self, behavior: str, agents: Agents, rows: np.ndarray) -> None:
        """Give actors to `agents[rows]`, whose episodes begin."""
        slots = self.slots
        slot = agents.slot[rows]
        arenas = agents.arena[rows]
        teams = agents.team[rows]
        names = self.seating.actors_for(arenas.tolist(), behavior, teams.tolist(), self.tick)

        slots.actor[slot] = list(map(self._actor_index.__getitem__, names))
        slots.arena[slot] = arenas
        slots.group[slot] = agents.group[rows]
        slots.began_at[slot] = self.tick
        # What was paid before an agent's first decision counts in its episode's total, though no
        # action of its own earned it.
        slots.reward[slot] = scored_reward(agents)[rows]
        slots.group_reward[slot] = agents.group_reward[rows]

    def _act_in_parts(
        self, behavior: str, actors: np.ndarray, present: list[int], agents: Agents
    ) -> Actions:
        """Let each of the `present` actors act for its own agents. `actors` is `[agents]`."""
        spec = self.env.specs[behavior].actions
        continuous = np.empty((len(actors), spec.continuous), np.float32)
        discrete = np.empty((len(actors), len(spec.branches)), np.int64)
        for index in present:
            rows = np.flatnonzero(actors == index)
            part = self._act(behavior, index, agents[rows])
            continuous[rows] = part.continuous
            discrete[rows] = part.discrete
        return Actions(continuous, discrete)

    def _act(self, behavior: str, index: int, agents: Agents) -> Actions:
        """Let the actor at `index` act for these agents, and record that if it is a learner."""
        slots = self.slots
        slot = agents.slot
        if index == OPENING:
            slots.recorded[slot] = False
            random_actor = RandomActor(self.env.specs[behavior])
            actions, _, _ = random_actor.act(agents.obs, agents.mask, slots.memory[slot], self.rng)
            return actions

        name = slots.names[index]
        actor: Any = self._actors[index]
        self._decisions[name] += len(slot)
        if agents.info:
            self._infos.add(name, agents.info)

        if hasattr(actor, "choose"):  # It is a `NativeActor`.
            env: Any = self.env  # Not every env has `native_view`.
            views = [env.native_view(each) for each in slot.tolist()]
            actions = actor.choose(views, agents.mask, self.rng)
            log_prob = np.zeros(len(slot), np.float32)
            memory = slots.memory[slot, :0]
        else:
            memory = slots.memory[slot, : actor.memory_size]
            actions, log_prob, next_memory = actor.act(agents.obs, agents.mask, memory, self.rng)
            if actor.memory_size:
                slots.memory[slot, : actor.memory_size] = next_memory

        is_learner = name in self._plan.rows
        if is_learner:
            if name not in self.recorders:
                self.recorders[name] = Recorder(self.env.specs[behavior])
            decision = (actions, log_prob)
            memory = memory[:, : self._recorded_sizes[index]]
            self._recorder(name).add(agents, slots.recorded[slot], self.tick, memory, decision)
        slots.recorded[slot] = is_learner
        return actions

    def _recorder(self, name: str) -> Recorder:
        """A learner's recorder, which follows the present plan."""
        recorder = self.recorders[name]
        recorder.info_fields = self._plan.info_fields.get(name, ())
        return recorder

    def _close_episodes_and_games(self, step: Step) -> None:
        for ended in step.ended.values():
            actors = self.slots.actors_of(ended.slot)
            present = _distinct(actors)
            for index in present:
                # An agent that ends before its first decision has no actor, and no episode.
                if index != VACANT:
                    agents = ended if len(present) == 1 else ended[np.flatnonzero(actors == index)]
                    self._close_episodes(index, agents)
        self._close_games(step.results)

    def _close_games(self, results: Sequence[Result]) -> None:
        if type(results) is ResultColumns:
            is_done = not results.unmoved and self.seating.finish_unrated(results.arenas.tolist())
            if is_done:
                return
        for result in results:
            if result.unmoved:
                for name, episode in unmoved_episodes(result, self.seating, self.tick):
                    self._episodes[name].append(episode)
            game = self.seating.finish(result.arena, result.scores)
            if game is not None:
                self._games.append(game)

    def _close_episodes(self, index: int, agents: Agents) -> None:
        """Close the episodes of these agents, all of which the actor at `index` played."""
        slots = self.slots
        slot = agents.slot
        slots.add_rewards(agents)

        name = slots.names[index]
        is_learner = name in self._plan.rows
        if is_learner and name in self.recorders:
            memory = slots.memory[slot, : self._recorded_sizes[index]]
            self._recorder(name).add(agents, slots.recorded[slot], self.tick, memory)
        self._infos.add_final(name, agents.info)
        if self._has_lives:
            agents = self._end_lives(agents)
            slot = agents.slot
        self._episodes[name].append(slots.vacate(slot, agents.info.get("is_success")))
        if is_learner and not self.env.reports_results:
            self._infer_results(agents)

    def _end_lives(self, agents: Agents) -> Agents:
        """Let those agents whose games go on keep their scores, and return the others."""
        is_over = np.isin(agents.arena, [result.arena for result in self.step.results])
        self.slots.begin_life(agents.slot[~is_over])
        return agents[is_over]

    def _infer_results(self, agents: Agents) -> None:
        """Read games' results from the last rewards of a learner's agents that have ended.

        An agent without a group gives one result. A group gives one when its last member ends.
        """
        slots = self.slots
        # These are the groups that play on. Each group that gives a result joins them.
        skipped_groups = set(slots.group[slots.actor != VACANT].tolist())
        for row in np.flatnonzero(agents.status == TERMINATED):
            group = int(agents.group[row])
            if group != 0 and group in skipped_groups:
                continue
            skipped_groups.add(group)
            game = self.seating.infer_result(
                arena=int(agents.arena[row]),
                team=int(agents.team[row]),
                final_reward=agents.reward[row] + agents.group_reward[row],
                began_at=slots.began_at[agents.slot[row]],
            )
            if game is not None:
                self._games.append(game)


def _distinct(actors: np.ndarray) -> list[int]:
    """The different indices in ascending order. Usually there is only one."""
    if len(actors) and not np.count_nonzero(actors != actors[0]):
        return [int(actors[0])]
    return sorted(set(actors.tolist()))


def _deciding_arenas(step: Step) -> set[int]:
    arenas: set[int] = set()
    for agents in step.deciding.values():
        arenas.update(agents.arena.tolist())
    return arenas
