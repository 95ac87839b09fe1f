"""Whole games for measuring, from which nobody learns."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from sparring.envs import Agents, Env
from sparring.errors import EnvError
from sparring.training.collection.actors import RandomActor
from sparring.training.collection.collector import Collector
from sparring.training.collection.plan import Episodes, Game, Harvest, Matchup, Plan
from sparring.training.collection.unmoved import unmoved_episodes

logger = logging.getLogger("sparring")

# This is longer than the time limit of any common env. Some envs have none, and in those a greedy
# policy may walk in circles.
MAX_EPISODE_STEPS = 10_000


def play(
    env: Env,
    plan: Plan,
    *,
    episodes: int,
    seed: int,
    max_steps: int = MAX_EPISODE_STEPS,
    counted: str | None = None,
) -> Harvest:
    """Play a number of whole games, without learning.

    The games are played in waves. Each wave resets the env and counts only the first game of each
    arena, so that short games are not favoured. In an env that reports no results, games cannot be
    told apart, and each agent's first episode counts as one.

    Args:
        env: Where to play. The caller closes it.
        plan: Who plays. A behavior that it gives no seat is played at random.
        episodes: How many games to play.
        seed: The seed of the env's episodes and of the actors' draws.
        max_steps: A game is cut after this many steps of the env, with a warning. Its episodes then
            count as they stand, and it has no result.
        counted: In an env that reports no results, count only the episodes of the actor with this
            name.

    Returns:
        A harvest with only `games`, and the `episodes` that the plan's actors played in them.

    Raises:
        EnvError: No agent that could be counted asked for a decision within `max_steps`.
    """
    waves = Waves(env, plan, episodes, seed, counted)
    waves.play_all(max_steps)
    if waves.games_cut:
        logger.warning(
            "%d episodes had not ended after %d steps, and count as they stood.",
            waves.games_cut,
            max_steps,
        )

    episodes_by_actor = {}
    for name, parts in waves.episodes.items():
        if name in plan.actors:
            episodes_by_actor[name] = Episodes.join(parts)
    return Harvest(episodes=episodes_by_actor, games=waves.games)


class Waves:
    """Plays the waves of `play`, and keeps the games and episodes that count.

    A game is known by its *key*. That is its arena, or in an env without results its agent's slot.
    """

    def __init__(
        self, env: Env, plan: Plan, games: int, seed: int, counted: str | None = None
    ) -> None:
        self.games_to_start = games
        self.games_cut = 0
        self.games: list[Game] = []
        self.episodes: dict[str, list[Episodes]] = defaultdict(list)
        self._env = env
        self._plan = plan
        self._counted = counted
        self._collector = Collector(env, seed)
        self._key_column = "arena" if env.reports_results else "slot"
        self._seat_every_behavior()

    def play_all(self, max_steps: int) -> None:
        """Play every game. If this is stopped, `games` holds those that had ended."""
        while self.games_to_start > 0:
            self._play_one(max_steps)

    def _play_one(self, max_steps: int) -> None:
        """Play until the games that count in this wave have ended, and then reset the env."""
        seen = self._count_dealt_games()  # The keys of all games that have begun in this wave.
        running: set[int] = set()  # The keys of those that count and have not ended.
        for step in range(max_steps):
            if len(self._env.specs) > self._behavior_count:
                self._seat_every_behavior()
            deciding = self._collector.step.deciding.values()
            plan = self._first_plan if step == 0 else self._later_plan
            harvest = self._collector.collect(plan, steps=1)

            # All arenas begin in the first step, but a single agent may begin in any.
            if step == 0 or not self._env.reports_results:
                begun = self._countable_keys(deciding, harvest) - seen
                admitted = sorted(begun)[: self.games_to_start]
                self.games_to_start -= len(admitted)
                seen.update(begun)
                running.update(admitted)

            self._keep_episodes(harvest.episodes, running)
            if self._env.reports_results:
                self._keep_games(harvest.games, running)
            running -= self._ended_keys(harvest)
            if seen and not running:
                break

        if not seen:
            raise EnvError(f"No agent to be scored asked for a decision in {max_steps:,} steps.")
        self.games_cut += len(running)
        dropped = self._collector.restart()
        self._keep_episodes(dropped, running)

    def _count_dealt_games(self) -> set[int]:
        """Count the first games that chance alone has ended at the reset. Return their arenas."""
        collector = self._collector
        arenas: set[int] = set()
        if collector.step.results:
            collector.collect(self._first_plan, steps=0)  # This gives the seating its plan.
        for result in collector.step.results:
            if result.arena in arenas or not self.games_to_start:
                continue
            arenas.add(result.arena)
            self.games_to_start -= 1
            for name, episode in unmoved_episodes(result, collector.seating, collector.tick):
                self.episodes[name].append(episode)
            if game := collector.seating.finish(result.arena, result.scores):
                self.games.append(game)
        return arenas

    def _seat_every_behavior(self) -> None:
        """Make the plans for a wave's first step and its later ones, with random actors added."""
        plan = self._plan
        actors = dict(plan.actors)
        random_seats = {}
        for behavior, spec in self._env.specs.items():
            name = f"(idle {behavior})"
            actors[name] = RandomActor(spec)
            random_seats[behavior] = name
        self._behavior_count = len(random_seats)

        # Only games with a matchup are reported, so there must be one.
        matchups = plan.matchups or [Matchup({})]
        seats = {**random_seats, **plan.seats}
        self._first_plan = Plan(actors=actors, seats=seats, matchups=matchups)
        if self._env.reports_results:
            # Games that begin after the first step do not count, and random play costs the least.
            self._later_plan = Plan(actors=actors, seats=random_seats)
        else:
            self._later_plan = self._first_plan

    def _countable_keys(self, deciding: Iterable[Agents], harvest: Harvest) -> set[int]:
        """The keys of the agents that decided in the step of `harvest`, if they may be counted."""
        keys: set[int] = set()
        for agents in deciding:
            keys.update(getattr(agents, self._key_column).tolist())
        if self._env.reports_results or self._counted is None:
            return keys

        # The counted actor holds its slots still, unless their episodes ended in that very step.
        counted_slots = set(self._collector.slots.held_by(self._counted).tolist())
        if self._counted in harvest.episodes:
            counted_slots.update(harvest.episodes[self._counted].slot.tolist())
        return keys & counted_slots

    def _ended_keys(self, harvest: Harvest) -> set[int]:
        if self._env.reports_results:
            return {game.arena for game in harvest.games}
        slots: set[int] = set()
        for episodes in harvest.episodes.values():
            slots.update(episodes.slot.tolist())
        return slots

    def _keep_games(self, games: Iterable[Game], arenas: set[int]) -> None:
        """Keep the first game of each of these arenas. Chance may end the next one at once."""
        waiting = set(arenas)
        for game in games:
            if game.arena in waiting:
                waiting.remove(game.arena)
                self.games.append(game)

    def _keep_episodes(self, by_actor: Mapping[str, Episodes], keys: set[int]) -> None:
        """Keep those of the episodes that belong to the games with these keys."""
        for name, episodes in by_actor.items():
            counts = np.isin(getattr(episodes, self._key_column), list(keys))
            _, first_of_slot = np.unique(episodes.slot, return_index=True)
            counts &= np.isin(np.arange(len(episodes)), first_of_slot)
            self.episodes[name].append(episodes[counts])
