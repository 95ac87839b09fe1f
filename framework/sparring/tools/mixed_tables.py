"""A tournament's games among more than two teams, in which different entrants share a table."""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing

import attrs
import numpy as np

from sparring.envs import Env
from sparring.seeds import derive_seed
from sparring.selfplay import Player, Tally
from sparring.selfplay.measuring.match import copies_for
from sparring.selfplay.measuring.placings import Placings
from sparring.training import Matchup, Plan, play

logger = logging.getLogger("sparring")

MOST_ORDERS = 24  # All that there are, for up to five entrants in four seats.
DRAWN_ORDERS = 1000


def fair_tables(entrants: int, seats: int, most_orders: int, seed: int) -> list[tuple[int, ...]]:
    """Tables, as the entrant's number in each seat, that give everyone each seat equally often.

    A table has as many different entrants as it can. Each *order* is played once with every entrant
    in its first seat. Where there are too many orders to play them all, they are drawn.
    """
    rng = np.random.default_rng(seed)
    orders: dict[tuple[int, ...], None] = {}
    for _ in range(DRAWN_ORDERS):
        order = rng.permutation(np.resize(rng.permutation(entrants), seats))
        orders[tuple((order - order[0]) % entrants)] = None
    return [
        tuple(int(entrant + shift) % entrants for entrant in order)
        for order in itertools.islice(orders, most_orders)
        for shift in range(entrants)
    ]


class MixedTables:
    """Plays fair tables, and counts their finishing orders.

    Attributes:
        teams: The game's teams.
        placings: How each player finished, by its name and then by its team.
        duels: For each pair of names, in their order, how often the first finished ahead.
        finished: Whether all tables were played. Only then are the seats balanced.
    """

    def __init__(
        self, make_env: Callable[[int], Env], teams: list[int], players: Mapping[str, Player]
    ) -> None:
        self.teams = teams
        self.placings = {name: dict.fromkeys(teams, Placings()) for name in players}
        self.duels: dict[tuple[str, str], Tally] = defaultdict(Tally)
        self.finished = False
        self._make_env = make_env
        self._players = players

    def play(self, games: int, seed: int, opening_moves: int) -> None:
        """Give each player `games` games, rounded up so that every table has as many."""
        names = sorted(self._players)
        seats = len(self.teams)
        most_orders = min(MOST_ORDERS, math.ceil(games / seats))
        tables = fair_tables(len(names), seats, most_orders, derive_seed(seed, "orders"))
        each = math.ceil(games * len(names) / (seats * len(tables)))
        logger.info("Mixed tables: %d seatings, of %d games each", len(tables), each)

        with closing(self._make_env(copies_for(each))) as env:
            env.reset(seed)
            for number, table in enumerate(tables):
                seated = {team: names[place] for team, place in zip(self.teams, table, strict=True)}
                plan = self._plan(env, seated, opening_moves)
                harvest = play(env, plan, episodes=each, seed=derive_seed(seed, "table", number))
                scores = [game.scores for game in harvest.games]
                cut_games = [dict.fromkeys(self.teams, 0.0)] * (each - len(scores))
                self._count(seated, scores + cut_games)
        self.finished = True

    def _plan(self, env: Env, seated: Mapping[int, str], opening_moves: int) -> Plan:
        actors = {}
        seats = {}
        for behavior, team in env.sides:
            label = f"{seated[team]}/{behavior}"
            actors[label] = self._players[seated[team]][behavior]
            seats[behavior, team] = label
        return Plan(actors=actors, matchups=[Matchup(seats, opening_moves=opening_moves)])

    def _count(self, seated: Mapping[int, str], games: list[Mapping[int, float]]) -> None:
        for team, name in seated.items():
            self.placings[name][team] += Placings.of(games, team)

        # A finishing order is broken into pairs, and a player's pairs count as one game together.
        weight = 1 / (len(seated) - 1)
        for ours, theirs in itertools.permutations(seated, 2):
            if seated[ours] < seated[theirs]:
                pairs = [{ours: scores[ours], theirs: scores[theirs]} for scores in games]
                counts = attrs.astuple(Tally.of(pairs, ours))
                self.duels[seated[ours], seated[theirs]] += Tally(*np.multiply(counts, weight))
