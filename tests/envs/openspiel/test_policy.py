import types

import pyspiel
import pytest
from open_spiel.python.algorithms import exploitability

from sparring.envs import codec_for
from sparring.envs.openspiel import as_policy
from sparring.errors import InputError


class Uniform:
    """An agent that plays at random, and notes the histories that it is shown."""

    def __init__(self, spec, memory_size=0):
        self.spec = spec
        self.policy = types.SimpleNamespace(memory_size=memory_size)
        self.seen = []

    def reset(self):
        self.seen = []

    def predict(self, observation):
        self.seen.append(observation[0].history())

    def probabilities(self, observation):
        mask = codec_for(self.spec).encode(observation)[1][0]
        return mask / mask.sum()


def test_a_uniform_agent_is_as_exploitable_as_theory_says(make):
    env = make("openspiel", "kuhn_poker")
    policy = as_policy(Uniform(env.specs["player"]), env.game)
    assert exploitability.exploitability(env.game, policy) == pytest.approx(0.45833, abs=1e-5)


def test_an_agent_with_memory_first_sees_its_own_earlier_decisions(make):
    env = make("openspiel", "tic_tac_toe")
    agent = Uniform(env.specs["player"], memory_size=8)
    state = env.game.new_initial_state().child(0).child(1).child(2).child(3)
    as_policy(agent, env.game).action_probabilities(state)
    assert agent.seen == [[], [0, 1]]


def test_a_policy_for_another_game_is_refused(make):
    agent = Uniform(make("openspiel", "kuhn_poker").specs["player"])
    with pytest.raises(InputError, match="trained on kuhn_poker"):
        as_policy(agent, pyspiel.load_game("leduc_poker"))
