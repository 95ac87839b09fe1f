"""Measuring one run: its games at full strength, those at each level, and how good it is."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from sparring.config.stored_place import is_run
from sparring.running.trained.levels.calibration import (
    COPIES,
    Habits,
    games_of_a_match,
    observe_habits,
)
from sparring.running.trained.levels.level import FULL_STRENGTH, LEVELS, SIMULATIONS, Level
from sparring.running.trained.levels.matches import Pair, play_matches
from sparring.running.trained.levels.record import levels_of
from sparring.running.trained.levels.stored_game import StoredGame
from sparring.seeds import derive_seed
from sparring.selfplay import Tally, read_standings
from sparring.tools.balance.comparison import rules_of
from sparring.tools.balance.findings import details_of, results_of
from sparring.tools.balance.games import SelfPlay

logger = logging.getLogger("sparring")

VERSION = 1
# Without a number of games, full strength is played until the first of these is reached.
SECONDS = 50
MOST_GAMES = 10_000
SEARCHED_COPIES = 512  # A step of few games costs a search nearly as much as one of many.
PROBED_GAMES = 64  # Of random play, to see whether the game has chance.
SIDE_SHARE = 0.4  # Of a calibration's games, for each figure on the levels that needs a search.
LEAST_MATCH_GAMES = 20
RANDOM = 0  # The level below the first.


def measure_balance(game: StoredGame, games: int | None, seed: int) -> dict[str, Any]:
    """What `sparring balance --json` prints for one run.

    Args:
        game: The run.
        games: How many to play at full strength, and at most at any level. None goes by the clock.
        seed: Picks the games.

    Raises:
        InputError: The game has only one team.
    """
    game.require_rivals("A balance")
    levels = levels_of(game)
    logger.info("Playing %s against itself at full strength.", game.source)
    played = play_at_full_strength(game, games, seed)
    results = results_of(played, game.teams, game.mixes)

    with game.for_many_games(COPIES) as env:
        ladder = _Ladder(game, env, levels, games or MOST_GAMES, seed)
        logger.info("Playing each level against itself.")
        rungs = [ladder.self_play(number) for number in (RANDOM, *LEVELS[:-1])]
        rungs.append({"level": FULL_STRENGTH, **results})
        logger.info("Playing the levels against one another.")
        matches = ladder.matches(
            [*((level, level - 1) for level in LEVELS), (FULL_STRENGTH, RANDOM)]
        )
    for level in LEVELS:
        rungs[level]["against_weaker"] = matches[level, level - 1]
    return {
        "version": VERSION,
        "run": str(game.source),
        "rules": rules_of(game.config),
        "stakes_vary": ladder.habits.stakes_vary,
        **results,
        **details_of(played, game.teams),
        "levels": rungs,
        "player": {**_describe_player(game), "against_random": matches[FULL_STRENGTH, RANDOM]},
    }


def play_at_full_strength(game: StoredGame, games: int | None, seed: int) -> SelfPlay:
    """Self-play, in which the openings are varied unless chance or mixing makes games differ."""
    random_player = game.random_player()
    level = game.candidates[0]
    copies = SEARCHED_COPIES if game.searches else COPIES
    with game.for_many_games(min(copies, games or copies)) as env:
        probe = SelfPlay(env, random_player, random_player, derive_seed(seed, "probe"))
        probe.play(PROBED_GAMES)
        opener = game.player(level, is_opening=not probe.has_chance)
        played = SelfPlay(env, game.player(level), opener, derive_seed(seed, "full strength"))
        played.play(games or MOST_GAMES, None if games else SECONDS)
    return played


class _Ladder:
    """Plays the games of the levels, and of `RANDOM`."""

    def __init__(
        self, game: StoredGame, env: Any, levels: Mapping[int, Level], most_games: int, seed: int
    ) -> None:
        self._game = game
        self._env = env
        self._players = {number: game.player(level) for number, level in levels.items()}
        self._players[RANDOM] = game.random_player()
        self._searching = {number for number, level in levels.items() if level.search_share}
        self._most_games = most_games
        self._seed = seed
        self.habits: Habits = observe_habits(env, game.player(Level(temperature=1.0)))

    def self_play(self, level: int) -> dict[str, Any]:
        player = self._players[level]
        played = SelfPlay(self._env, player, player, derive_seed(self._seed, "level", level))
        played.play(self._games(searches=level in self._searching))
        # A level draws its moves, so its games vary by themselves.
        return {"level": level or "random", **results_of(played, self._game.teams, mixes=True)}

    def matches(self, pairs: Sequence[Pair]) -> dict[Pair, dict[str, Any]]:
        tallies: dict[Pair, Tally] = {}
        for searches in (False, True):
            alike = [pair for pair in pairs if (pair[0] in self._searching) == searches]
            games = max(LEAST_MATCH_GAMES, self._games(searches))
            seed = derive_seed(self._seed, "matches", searches)
            tallies |= play_matches(self._env, self._players, alike, games, seed)
        return {pair: _describe_tally(tally) for pair, tally in tallies.items()}

    def _games(self, searches: bool) -> int:
        share = SIDE_SHARE if searches else 1
        return min(self._most_games, round(share * games_of_a_match(self.habits, searches)))


def _describe_player(game: StoredGame) -> dict[str, Any]:
    """How it plays, and what the run itself last measured of its network."""
    standings = read_standings(game.source) if is_run(game.source) else None
    last = standings.history[-1] if standings else None
    anchors = {}
    for anchor, by_team in (last.anchors if last else {}).items():
        anchors[anchor] = _describe_tally(sum(by_team.values(), Tally()))
    return {
        "steps": sum(saved.steps for saved in game.saved.values()),
        "simulations": SIMULATIONS if game.searches else 0,
        "mixes": game.mixes and not game.searches,
        "anchors": anchors,
        "exploitability": last.exploitability if last else None,
    }


def _describe_tally(tally: Tally) -> dict[str, Any]:
    low, high = tally.interval()
    figures = {"score": tally.score, "score_low": low, "score_high": high, "margin": tally.margin}
    return {"games": tally.games, **figures}
