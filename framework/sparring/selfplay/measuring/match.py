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

MAX_COPIES = 64

# Someone who can take any side of a game: an actor for each behavior.
Player: TypeAlias = Mapping[str, Actor | NativeActor]


def copies_for(games_per_team: int) -> int:
    """How many copies of an env to play a match on, so that few of them stand idle."""
    games_per_copy = math.ceil(games_per_team / MAX_COPIES)
    return math.ceil(games_per_team / games_per_copy)


def play_match(
    env: Env, player: Player, opponent: Player, *, games: int, seed: int, opening_moves: int = 0
) -> dict[int, Tally]:
    """Let `player` take each team in turn, and `opponent` all the others.

    Args:
        env: Where to play. It is reset.
        player: The player whose results are returned.
        opponent: The other player.
        games: How many to play in all. It is rounded up, so that every team gets as many.
        seed: Picks the games and the players' random numbers.
        opening_moves: Up to this many random moves open each game.

    Returns:
        The results of `player`, by its team. Their total is `sum(tallies.values(), Tally())`.

    Raises:
        InputError: The env has only one team, or does not say who won.
    """
    env.reset(seed)
    teams = sorted({team for _, team in env.sides})
    if not env.reports_results or len(teams) < 2:
        raise InputError(
            "A match needs an environment that has two or more teams and reports who won each game."
        )
    actors = {f"player/{behavior}": actor for behavior, actor in player.items()}
    actors |= {f"opponent/{behavior}": actor for behavior, actor in opponent.items()}
    games_per_team = math.ceil(games / len(teams))

    tallies = {}
    for home in teams:
        seats = {}
        for behavior, team in env.sides:
            owner = "player" if team == home else "opponent"
            seats[behavior, team] = f"{owner}/{behavior}"
        plan = Plan(actors=actors, matchups=[Matchup(seats, opening_moves=opening_moves)])
        harvest = play(env, plan, episodes=games_per_team, seed=derive_seed(seed, "team", home))
        tallies[home] = Tally.of((game.scores for game in harvest.games), home)
    return tallies
