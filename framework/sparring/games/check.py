"""Plays a plain class at random, to find the faults that would spoil training or a search."""

import logging
import pickle
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from sparring.errors import EnvError, InputError
from sparring.games.faults import has_text
from sparring.games.lookalikes import Lookalikes
from sparring.games.rules import Playthrough, Rules
from sparring.games.sight import Sight, difference, look
from sparring.games.simulator import MOST_MOVES
from sparring.games.symmetry_check import count_proved

logger = logging.getLogger("sparring")

USUAL_GAMES = 100
USUAL_MOVES = 5000  # Unless a number of games is given, no further one begins after this many.
CLOSE_LOOKS = 10  # The first games are played again in several ways. Later ones only once.
DETOUR = 3  # The moves that are played in a copy, to see whether they reach the original.

GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
OUTSIDE_CHANCE = "Draw only from the rng that the constructor or play is given."


@attrs.frozen(kw_only=True)
class GameReport:
    """What random play has shown of a game that passed the check.

    Attributes:
        games: How many were played.
        mean_moves: Their mean length.
        mean_choices: The mean number of legal actions.
        mean_returns: Each player's mean result.
        has_chance: Whether any move drew from its generator.
        symmetries: How many the game has, apart from the one that changes nothing.
        unproved_symmetries: How many of those could not be tried, since no game began or went
            on as the image of another.
    """

    games: int
    mean_moves: float
    mean_choices: float
    mean_returns: list[float]
    has_chance: bool
    symmetries: int
    unproved_symmetries: int


def check_game(
    game_class: Callable[..., Any],
    args: Mapping[str, Any] | None = None,
    *,
    games: int | None = None,
) -> GameReport:
    """Check the rules of a game that is a plain class, by playing it at random.

    It finds an exception, an answer that breaks the contract, a game that never ends, chance from
    outside `rng`, a copy that shares or lacks state, and a wrong symmetry. It logs a warning if the
    class says that nothing is hidden, and the mover's observation does not settle its legal moves.

    Args:
        game_class: The class.
        args: Keyword arguments for its constructor.
        games: How many to play. By default it is 100, or fewer where they are long.

    Returns:
        What the games were like.

    Raises:
        InputError: The game has a fault. The message has the moves that lead to it.
    """
    name = getattr(game_class, "__name__", repr(game_class))
    try:
        return _check(Rules(game_class, args or {}, name), games)
    except EnvError as error:
        raise InputError(f"{name} fails the check of its rules. {error}") from error


def _check(rules: Rules, games: int | None) -> GameReport:
    symmetries = rules.symmetries()
    histories: list[list[Sight]] = []
    moves = 0
    has_chance = False
    lookalikes = Lookalikes(rules)
    for seed in range(games or USUAL_GAMES):
        if games is None and moves > USUAL_MOVES:
            break
        played, history = _play_at_random(rules, seed)
        histories.append(history)
        lookalikes.add(played, history)
        moves += len(played.moves)
        has_chance |= played.rng.bit_generator.state != rules.start(seed).rng.bit_generator.state
        if seed < CLOSE_LOOKS:
            _check_repeats(rules, played, history)
            _check_copies(rules, played, history)
            _check_display(rules, played)
    if not moves:
        played.fail("Every game is over at its start. returns must give None until the end.")

    if rules.perfect_information and lookalikes.warning:
        logger.warning("%s", lookalikes.warning)

    choices = sum(len(sight.legal_actions) for history in histories for sight in history)
    results = np.array([history[-1].returns for history in histories])
    return GameReport(
        games=len(histories),
        mean_moves=moves / len(histories),
        mean_choices=choices / moves,
        mean_returns=results.mean(0).tolist(),
        has_chance=has_chance,
        symmetries=len(symmetries),
        unproved_symmetries=len(symmetries) - count_proved(rules, symmetries),
    )


def _global_generators() -> tuple[Any, ...]:
    _, keys, place, *_ = np.random.get_state()
    return random.getstate(), np.asarray(keys).tobytes(), place


def _play_at_random(rules: Rules, seed: int) -> tuple[Playthrough, list[Sight]]:
    chooser = random.Random(seed)
    generators = _global_generators()
    game = rules.start(seed)
    attributes = getattr(game.game, "__dict__", {})
    own = {name: part for name, part in attributes.items() if isinstance(part, GENERATORS)}
    own_states = {name: pickle.dumps(part) for name, part in own.items()}
    history = [look(rules, game)]
    while history[-1].returns is None:
        if len(game.moves) == MOST_MOVES:
            game.fail(
                f"The game had not ended after {MOST_MOVES:,} random moves. Give it a rule that "
                "always ends it, such as a draw after some number of moves."
            )
        game.play(chooser.choice(history[-1].legal_actions))
        history.append(look(rules, game))
    if _global_generators() != generators:
        game.fail(f"The game drew from the module random or np.random. {OUTSIDE_CHANCE}")
    for name, part in own.items():
        if pickle.dumps(part) != own_states[name]:
            game.fail(
                f"The game drew from its own generator self.{name}. A search would copy that "
                f"with the game, and see what is to come. {OUTSIDE_CHANCE}"
            )
    return game, history


def _replay(rules: Rules, played: Playthrough) -> Iterator[Playthrough]:
    """Yield a new game with the same seed, at its start and after each of the same moves."""
    game = rules.start(played.seed)
    yield game
    for action in played.moves:
        game.play(action)
        yield game


def _check_repeats(rules: Rules, played: Playthrough, history: Sequence[Sight]) -> None:
    for game, expected in zip(_replay(rules, played), history, strict=True):
        if answer := difference(look(rules, game), expected):
            game.fail(
                f"With the same seed and the same moves, {answer} came out differently. Either "
                "chance comes from outside rng, or games share a list or an array, as they do one "
                f"that is made outside the constructor. {OUTSIDE_CHANCE}"
            )
    for game, expected in zip(_replay(rules, played), history, strict=True):
        look(rules, game)
        if answer := difference(look(rules, game), expected):
            game.fail(
                f"{answer} changed when the game was only looked at. Only play may change it."
            )


def _check_copies(rules: Rules, played: Playthrough, history: Sequence[Sight]) -> None:
    advice = "copy must copy every list, dict and array that play changes, also nested ones."
    if not hasattr(rules.example, "copy"):
        advice = (
            "Keep all that play changes in the game's own attributes, and not in its class's. "
            "If one array is a view of another, write a method copy that keeps it so."
        )

    def compare(game: Playthrough, expected: Sight, problem: str) -> None:
        if answer := difference(look(rules, game), expected):
            game.fail(f"{problem}: {answer} came out differently. {advice}")

    # The game goes on in a new copy after each move.
    for game, expected in zip(_replay(rules, played), history, strict=True):
        game.game = game.copy()
        compare(game, expected, "A copy does not play on as its original would")

    # The game goes on in the original, while copies of it are played.
    problem = "A copy shares state with its original, which changed when the copy was played"
    for game, expected in zip(_replay(rules, played), history, strict=True):
        compare(game, expected, problem)
        _play_a_copy(game)
        compare(game, expected, problem)


def _play_a_copy(game: Playthrough) -> None:
    chooser = random.Random(len(game.moves))
    twin = game.fork(seed=0)
    for _ in range(DETOUR):
        if twin.returns() is None:
            twin.play(chooser.choice(twin.legal_actions()))


def _check_display(rules: Rules, played: Playthrough) -> None:
    """Call what only a person's game would, so that it does not fail after the training."""
    for game in _replay(rules, played):
        if has_text(game.game):
            game.call(str, game.game)
        if hasattr(game.game, "picture") and played.seed == 0:
            game.picture()
        for player in range(rules.players):
            if rules.takes_a_seat("text"):
                game.text(player)
            if rules.takes_a_seat("picture") and played.seed == 0:
                game.picture(player)
        if game.returns() is None:
            for action in game.legal_actions():
                game.action_name(action)
