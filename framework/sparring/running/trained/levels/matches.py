"""Plays several matches side by side.

A search takes about as long for one position as for dozens. So playing each seating of each match
in turn, as `play_match` does, would take several times as long.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from sparring.selfplay import Player, Tally
from sparring.training import Matchup, Plan
from sparring.training.collection.evaluation import MAX_EPISODE_STEPS, Waves

Pair: TypeAlias = tuple[int, int]  # Two keys of the players.


def play_matches(
    env: Any, players: Mapping[int, Player], pairs: Sequence[Pair], games: int, seed: int
) -> dict[Pair, Tally]:
    """The results of each pair's first player, in about `games` games.

    Each game draws a pair, one of the two to sit alone, and its team. The other takes the rest.
    """
    if not pairs:
        return {}
    actors: dict[str, Any] = {}
    for key, player in players.items():
        actors |= {f"{key}/{behavior}": actor for behavior, actor in player.items()}

    seatings = {}  # By the actors of the sides.
    teams = sorted({team for _, team in env.sides})
    for pair, home in itertools.product(pairs, teams):
        for alone, other in (pair, pair[::-1]):
            names = [f"{alone if team == home else other}/{name}" for name, team in env.sides]
            seatings[tuple(names)] = (pair, alone, home)
    matchups = [Matchup(dict(zip(env.sides, names, strict=True))) for names in seatings]
    waves = Waves(env, Plan(actors=actors, matchups=matchups), games * len(pairs), seed)
    waves.play_all(MAX_EPISODE_STEPS)

    tallies = dict.fromkeys(pairs, Tally(draws=waves.games_cut / len(pairs)))
    for game in waves.games:
        pair, alone, home = seatings[tuple(game.seats[side] for side in env.sides)]
        tally = Tally.of([game.scores], home)
        tallies[pair] += tally if alone == pair[0] else tally.flipped()
    return tallies
