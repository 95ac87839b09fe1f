"""Games for measuring, from which nobody learns."""

import logging
from collections import defaultdict

import numpy as np

from sparring.envs import Env
from sparring.errors import EnvError
from sparring.training.collection.actors import RandomActor
from sparring.training.collection.collector import Collector
from sparring.training.collection.plan import Episodes, Game, Harvest, Matchup, Plan

logger = logging.getLogger("sparring")

# Longer than the time limit of any common env; some envs have none, and a greedy policy may walk in circles.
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
    """Play `episodes` games, and return them with their agents' episodes.

    The env is reset for each wave, and only each arena's first game counts, so that short games are not favoured.
    A game that outlasts `max_steps` is cut: its episodes count as they stand, and it has no result. Where the env
    reports no results, each agent's first episode counts as a game, or only those that the actor `counted` plays.
    """
    collector = Collector(env, seed)
    unit = "arena" if env.reports_results else "slot"
    games: list[Game] = []
    finished: dict[str, list[Episodes]] = defaultdict(list)
    cut = known = 0
    while episodes > 0:
        met: set[int] = set()
        running: set[int] = set()
        for step in range(max_steps):
            if not known or known < len(env.specs):
                known = len(env.specs)
                ((opening, later)) = _with_idlers(env, plan)
            deciding = collector.step.deciding.values()
            harvest = collector.collect(later if step else opening, steps=1)
            if not (
                step and env.reports_results
            ):  # Without results, an agent may begin at any step.
                starters = {each for agents in deciding for each in getattr(agents, unit).tolist()}
                if not env.reports_results and counted is not None:
                    starters &= _played_by(counted, collector, harvest)
                joining = sorted(starters - met)[:episodes]
                met = met | starters
                running = running.union(joining)
                episodes = episodes - len(joining)
            for name, ended in harvest.episodes.items():
                finished[name].append(ended[np.isin(getattr(ended, unit), list(running))])
            if env.reports_results:
                games += [game for game in harvest.games if game.arena in running]
                running -= {game.arena for game in harvest.games}
            else:
                running -= {
                    slot for ended in harvest.episodes.values() for slot in ended.slot.tolist()
                }
            if met and not running:
                break
        if not met:
            raise EnvError(f"No agent to be scored asked for a decision in {max_steps:,} steps.")
        cut += len(running)
        for name, dropped in collector.restart().items():
            finished[name].append(dropped[np.isin(getattr(dropped, unit), list(running))])
    if cut:
        logger.warning(
            "%d episodes had not ended after %d steps, and count as they stood.", cut, max_steps
        )
    return Harvest(
        episodes={
            name: Episodes.join(parts) for name, parts in finished.items() if name in plan.actors
        },
        games=games,
    )


def _with_idlers(env: Env, plan: Plan) -> tuple[Plan, Plan]:
    """The plans for a wave's first step and for the later ones. Random players take the seats that `plan` leaves."""
    idlers = {behavior: f"(idle {behavior})" for behavior in env.specs}
    actors = {
        **plan.actors,
        **{name: RandomActor(env.specs[behavior]) for behavior, name in idlers.items()},
    }
    opening = Plan(
        actors=actors, seats={**idlers, **plan.seats}, matchups=plan.matchups or [Matchup({})]
    )
    # Once the counted games have their seats, any later game is played at random, which costs least.
    return opening, Plan(actors=actors, seats=idlers) if env.reports_results else opening


def _played_by(actor: str, collector: Collector, harvest: Harvest) -> set[int]:
    """The slots that `actor` holds, or held until this step."""
    held = np.flatnonzero(collector.slots.actor == collector.slots.names.index(actor)).tolist()
    return {*held, *(harvest.episodes[actor].slot.tolist() if actor in harvest.episodes else ())}
