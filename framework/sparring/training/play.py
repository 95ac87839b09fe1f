"""Games for measuring, from which nobody learns."""

import logging
from collections import defaultdict

import numpy as np

from sparring.envs import Env
from sparring.training.actors import RandomActor
from sparring.training.collector import Collector
from sparring.training.plan import Episodes, Game, Harvest, Matchup, Plan

logger = logging.getLogger("sparring")

# Longer than the time limit of any common env; some envs have none, and a greedy policy may walk in circles.
MAX_EPISODE_STEPS = 10_000


def play(env: Env, plan: Plan, *, episodes: int, seed: int, max_steps: int = MAX_EPISODE_STEPS) -> Harvest:
    """Play `episodes` games, and return them with their agents' episodes.

    The env is reset for each wave, and only each arena's first game counts, so that short games are not favoured.
    A game that outlasts `max_steps` is cut: its episodes count as they stand, and it has no result. Where the env
    reports no results, each agent's first episode counts as a game.
    """
    collector = Collector(env, seed)
    idlers = {behavior: f"(idle {behavior})" for behavior in env.specs}
    actors = {**plan.actors, **{name: RandomActor(env.specs[behavior]) for behavior, name in idlers.items()}}
    opening = Plan(actors=actors, seats={**idlers, **plan.seats}, matchups=plan.matchups or [Matchup({})])
    # Once the counted games have their seats, any later game is played at random, which costs least.
    later = Plan(actors=actors, seats=idlers) if env.reports_results else opening
    unit = "arena" if env.reports_results else "slot"
    games: list[Game] = []
    finished: dict[str, list[Episodes]] = defaultdict(list)
    cut = 0
    while episodes > 0:
        starters = {each for agents in collector.step.deciding.values() for each in getattr(agents, unit).tolist()}
        running = set(sorted(starters)[:episodes])
        episodes -= len(running)
        for step in range(max_steps):
            harvest = collector.collect(later if step else opening, steps=1)
            for name, ended in harvest.episodes.items():
                finished[name].append(ended[np.isin(getattr(ended, unit), list(running))])
            if env.reports_results:
                games += [game for game in harvest.games if game.arena in running]
                running -= {game.arena for game in harvest.games}
            else:
                running -= {slot for ended in harvest.episodes.values() for slot in ended.slot.tolist()}
            if not running:
                break
        cut += len(running)
        for name, dropped in collector.restart().items():
            finished[name].append(dropped[np.isin(getattr(dropped, unit), list(running))])
    if cut:
        logger.warning("%d episodes had not ended after %d steps, and count as they stood.", cut, max_steps)
    return Harvest(
        episodes={name: Episodes.join(parts) for name, parts in finished.items() if name in plan.actors}, games=games
    )
