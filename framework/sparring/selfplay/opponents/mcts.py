"""The opponent `mcts:SIMULATIONS`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.errors import InputError
from sparring.specs import Actions, BehaviorSpec

ROLLOUTS_PER_LEAF = 1
EXPLORATION = 2.0  # The constant c of UCT.
MAX_MEMORY_MB = 1000


class MctsActor:
    """OpenSpiel's Monte Carlo tree search, with random rollouts and its solver on."""

    def __init__(self, text: str, spec: BehaviorSpec) -> None:
        match = re.fullmatch(r"mcts:([0-9]{1,9})", text)
        self.simulations = int(match[1]) if match else 0
        if self.simulations < 2:  # The first simulation only visits the root.
            raise InputError(f"{text!r} needs a number of simulations, at least 2, as in mcts:100.")
        if "openspiel" not in (spec.native or {}):
            raise InputError(f"{text} plays only in an environment of the type openspiel.")

    def choose(
        self, views: Sequence[Any], mask: np.ndarray | None, rng: np.random.Generator
    ) -> Actions:
        """Search for one move in each of the OpenSpiel states `views`."""
        # At a simultaneous move, a view is the pair of a state and a player.
        first_state = views[0][0] if isinstance(views[0], tuple) else views[0]
        game = first_state.get_game()
        self._check_game(game)

        # Each call gets a new bot, so that `rng` is the only state and a resumed run repeats.
        bot = self._new_bot(game, rng)
        moves = np.array([[bot.step(state)] for state in views])
        no_continuous = np.empty((len(views), 0), np.float32)
        return Actions(no_continuous, moves)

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
