import numpy as np
import pytest

from sparring.config import Sampler
from sparring.envs import TERMINATED, TRUNCATED
from sparring.errors import EnvError


@pytest.mark.parametrize(
    ("type", "id"),
    [
        ("pettingzoo", "classic/tictactoe-v3"),
        ("pettingzoo", "tictactoe_v3"),
        ("openspiel", "tic_tac_toe"),
    ],
)
def test_the_loser_is_paid_on_the_winners_move(make, act, type, id):
    env = make(type, id)
    rewards = {0: [], 1: []}
    env.reset(0)
    steps = [act(env, move) for move in (0, 3, 1, 4, 2)]
    for step in steps[1:]:  # The first step only brings the second player's first decision.
        agents = (step.ended or step.deciding)["player"]
        for team, reward in zip(agents.team, agents.reward, strict=True):
            rewards[team].append(reward)
    assert rewards == {0: [0, 0, 1], 1: [0, -1]}
    assert steps[-1].ended["player"].status.tolist() == [TERMINATED] * 2
    assert [result.scores for result in steps[-1].results] == [{0: 1, 1: -1}]


def test_an_illegal_move_is_an_error_and_not_a_loss(make, act):
    env = make("pettingzoo", "classic/tictactoe-v3")
    env.reset(0)
    assert act(env, 4).deciding["player"].mask.tolist() == [[cell != 4 for cell in range(9)]]
    with pytest.raises(EnvError, match=r"'player_2' in copy 0 .* is illegal"):
        act(env, 4)


def test_simple_tag_is_two_behaviors_on_two_teams(make):
    env = make("pettingzoo", "mpe/simple_tag-v4", 2)
    deciding = env.reset(0).deciding
    assert env.sides == [("adversary", 0), ("agent", 1)]
    assert [agents.obs[0].shape for agents in deciding.values()] == [(6, 16), (2, 14)]
    assert [agents.group.tolist() for agents in deciding.values()] == [[1, 1, 1, 2, 2, 2], [0, 0]]


@pytest.mark.parametrize(("api", "steps"), [("parallel", 3), ("aec", 9)])
def test_a_time_limit_truncates_and_both_apis_pay_the_same(make, act, api, steps):
    env = make("pettingzoo", "mpe/simple_spread-v4", api=api, args={"max_cycles": 3})
    env.reset(0)
    for _ in range(steps):
        step = act(env, *[1] * (9 // steps))
    direct = make("pettingzoo", "mpe/simple_spread-v4", args={"max_cycles": 3})
    direct.reset(0)
    game = direct.envs[0]
    paid = []
    for _ in range(3):
        _, rewards, *_ = game.step(dict.fromkeys(game.agents, 1))
        paid += rewards.values()
    assert step.ended["agent"].status.tolist() == [TRUNCATED] * 3
    assert step.results[0].scores == {0: pytest.approx(np.sum(paid) / 3)}


def test_simple_spread_is_one_group_whose_members_keep_their_own_rewards(make, act):
    env = make("pettingzoo", "mpe/simple_spread-v4")
    env.reset(0)
    agents = act(env, 0, 1, 2).deciding["agent"]
    assert (agents.team.tolist(), agents.group.tolist()) == ([0, 0, 0], [1, 1, 1])
    assert agents.reward == pytest.approx(list(env.envs[0].unwrapped.rewards.values()))
    assert agents.reward.all()
    assert not agents.group_reward.any()


def test_mpe_takes_continuous_actions_from_0_to_1(make):
    env = make("pettingzoo", "mpe/simple_spread-v4", args={"continuous_actions": True})
    action = env.specs["agent"].native["action"]
    assert (action["low"], action["high"]) == ([0] * 5, [1] * 5)


def test_a_parameter_reaches_an_env_through_its_wrappers(make, act):
    env = make("pettingzoo", "mpe/simple_spread-v4")
    env.set_parameters({"max_cycles": Sampler(value=2.0), "world.damping": Sampler(value=0.5)})
    env.reset(0)
    assert [len(act(env, 0, 0, 0).results) for _ in range(2)] == [0, 1]
    assert env.envs[0].unwrapped.world.damping == 0.5


def test_self_play_makes_rivals_of_agents_that_differ_only_by_number(make):
    env = make("pettingzoo", "sparring.testing:Teams", behaviors={"agent": {"self_play": {}}})
    assert env.sides == [("agent", 0), ("agent", 1)]
