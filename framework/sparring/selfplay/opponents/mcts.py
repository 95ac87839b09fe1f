"""The opponent `mcts:SIMULATIONS`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.envs.openspiel.plain_view import PlainView, is_compiled
from sparring.errors import InputError
from sparring.games.uct import EXPLORATION, uct_move
from sparring.specs import Actions, BehaviorSpec

ROLLOUTS_PER_LEAF = 1
MAX_MEMORY_MB = 1000


class MctsActor:
    """Monte Carlo tree search, with random rollouts and a solver.

    OpenSpiel's compiled games get its own bot. That crashes on a game written in Python, so those
    and plain classes get our equivalent.
    """

    def __init__(self, text: str, spec: BehaviorSpec) -> None:
        match = re.fullmatch(r"mcts:([0-9]{1,9})", text)
        self.simulations = int(match[1]) if match else 0
        if self.simulations < 2:  # The first simulation only visits the root.
            raise InputError(f"{text!r} needs a number of simulations, at least 2, as in mcts:100.")

        native = spec.native or {}
        self._is_plain = "game" in native
        if not self._is_plain and "openspiel" not in native:
            raise InputError(
                f"{text} plays only in an environment of the type game or openspiel, since other "
                "envs cannot be copied safely. `sparring new-game NAME` starts a plain class for "
                "your rules."
            )
        if self._is_plain and not native["game"]["perfect_information"]:
            raise InputError(
                f"{text} cannot play a game with hidden information, as it would peek."
            )

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        """Search for one move in each of `views`, which are games or OpenSpiel's states."""
        moves = self._plain_moves(views, rng) if self._is_plain else self._spiel_moves(views, rng)
        no_continuous = np.empty((len(views), 0), np.float32)
        return Actions(no_continuous, np.array(moves)[:, None])

    def _plain_moves(self, games: Sequence[Any], rng: np.random.Generator) -> list[int]:
        return [uct_move(game, self.simulations, rng) for game in games]

    def _spiel_moves(self, states: Sequence[Any], rng: np.random.Generator) -> list[int]:
        # At a simultaneous move, a view is the pair of a state and a player.
        first_state = states[0][0] if isinstance(states[0], tuple) else states[0]
        game = first_state.get_game()
        self._check_game(game)
        if not is_compiled(game):
            return self._plain_moves([PlainView(state) for state in states], rng)

        # Each call gets a new bot, so that `rng` is the only state and a resumed run repeats.
        bot = self._new_bot(game, rng)
        return [bot.step(state) for state in states]

    def _check_game(self, game: Any) -> None:
        kind = game.get_type()
        traits = (kind.dynamics.name, kind.information.name, kind.reward_model.name)
        if traits != ("SEQUENTIAL", "PERFECT_INFORMATION", "TERMINAL"):
            raise InputError(
                f"mcts:{self.simulations} cannot play {kind.short_name}. It needs a game in which "
                "players take turns, nothing is hidden, and rewards come at the end."
            )

    def _new_bot(self, game: Any, rng: np.random.Generator) -> Any:
        import pyspiel

        rollout_seed, search_seed = rng.integers(2**31, size=2).tolist()
        return pyspiel.MCTSBot(
            game,
            pyspiel.RandomRolloutEvaluator(ROLLOUTS_PER_LEAF, rollout_seed),
            uct_c=EXPLORATION,
            max_simulations=self.simulations,
            max_memory_mb=MAX_MEMORY_MB,
            solve=True,
            seed=search_seed,
            verbose=False,
        )
