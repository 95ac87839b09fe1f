"""Small games with known answers, and a search without a trained network."""

import numpy as np
import pytest

from sparring.config import load_config
from sparring.envs import EnvContext
from sparring.envs.game.adapter import make_env
from sparring.search.player import Budget, SearchPlayer


class Ignorant:
    """Finds all moves alike, and every position level."""

    def __init__(self, players):
        self.players = players

    def return_bounds(self):
        return -1, 1

    def judge(self, obs, mask):
        logits = np.zeros(mask.shape) - np.log(mask.sum(1, keepdims=True))
        return logits.astype(np.float32), np.zeros((len(mask), self.players), np.float32)


@pytest.fixture
def rules_of():
    """Give the simulator of a plain class, and an evaluator that knows nothing."""

    def rules_of(game_class, **args):
        config = load_config({"environment": {"type": "game", "id": "a:b", "args": args}})
        env = make_env(config.environment.settings, EnvContext(config=config), game_class)
        return env.simulator(), Ignorant(env.rules.players)

    return rules_of


@pytest.fixture
def searcher(rules_of):
    def searcher(game_class, simulations, **args):
        simulator, evaluator = rules_of(game_class, **args)
        return SearchPlayer(evaluator, simulator, Budget(simulations=simulations))

    return searcher


@pytest.fixture
def ignorant():
    return Ignorant
