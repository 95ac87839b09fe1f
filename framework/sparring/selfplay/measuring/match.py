"""A match between two players, with the seats balanced."""

import math
from collections.abc import Mapping
from typing import TypeAlias

from sparring.envs import Env
from sparring.errors import InputError
from sparring.seeds import derive_seed
from sparring.selfplay.measuring.table import Tally
from sparring.specs import Actor, NativeActor
from sparring.training import Matchup, Plan, play

# Someone who can take any side of a game: an actor for each behavior.
Player: TypeAlias = Mapping[str, Actor | NativeActor]


def play_match(
    env: Env, player: Player, opponent: Player, *, games: int, seed: int, opening_moves: int = 0
) -> dict[int, Tally]:
    """Let `player` take each team in turn, and `opponent` all others. Returns `player`'s Tally by team.

    `games` is rounded up so that every team gets as many. The total is `sum(tallies.values(), Tally())`.
    """
    env.reset(seed)
    teams = sorted({team for _, team in env.sides})
    if not env.reports_results or len(teams) < 2:
        raise InputError(
            "A match needs an environment that has two or more teams and reports who won each game."
        )
    actors = {f"player/{behavior}": actor for behavior, actor in player.items()}
    actors |= {f"opponent/{behavior}": actor for behavior, actor in opponent.items()}
    tallies = {}
    for home in teams:
        seats = {
            side: f"{'player' if side[1] == home else 'opponent'}/{side[0]}" for side in env.sides
        }
        plan = Plan(actors=actors, matchups=[Matchup(seats, opening_moves=opening_moves)])
        harvest = play(
            env, plan, episodes=math.ceil(games / len(teams)), seed=derive_seed(seed, "team", home)
        )
        tallies[home] = Tally.of((game.scores for game in harvest.games), home)
    return tallies
