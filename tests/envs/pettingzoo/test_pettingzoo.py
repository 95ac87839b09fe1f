import numpy as np
import pytest

from sparring.builtin.environments import AgentSettings
from sparring.config import Sampler
from sparring.envs import TERMINATED, TRUNCATED
from sparring.envs.base.roles import assign_roles
from sparring.errors import EnvError, TrainerConfigError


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
    paid = [
        list(direct.envs[0].step(dict.fromkeys(direct.envs[0].agents, 1))[1].values())
        for _ in range(3)
    ]
    assert step.ended["agent"].status.tolist() == [TRUNCATED] * 3
    assert step.results[0].scores == {0: pytest.approx(np.sum(paid) / 3)}


def test_simple_spread_is_one_group_whose_members_keep_their_own_rewards(make, act):
    env = make("pettingzoo", "mpe/simple_spread-v4")
    env.reset(0)
    agents = act(env, 0, 1, 2).deciding["agent"]
    assert (agents.team.tolist(), agents.group.tolist()) == ([0, 0, 0], [1, 1, 1])
    assert agents.reward == pytest.approx(list(env.envs[0].unwrapped.rewards.values()))
    assert agents.reward.all() and not agents.group_reward.any()


def test_mpe_takes_continuous_actions_from_0_to_1(make):
    action = (
        make("pettingzoo", "mpe/simple_spread-v4", args={"continuous_actions": True})
        .specs["agent"]
        .native["action"]
    )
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


def roles(names, **overrides):
    shapes = {
        name.rstrip("'"): name.count("'") for name in names.split()
    }  # A prime marks other spaces.
    given = {pattern: AgentSettings(**keys) for pattern, keys in overrides.items()}
    return " ".join(
        f"{role.behavior}:{role.team}:{role.group}" for role in assign_roles(shapes, given)
    )


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("player_1 player_2", "player:0:0 player:1:0"),
        ("black_0 white_0", "player:0:0 player:1:0"),
        ("red_0 red_1 blue_0 blue_1", "player:0:1 player:0:1 player:1:2 player:1:2"),
        ("agent_0 agent_1", "agent:0:1 agent:0:1"),
        ("0 1", "agent:0:1 agent:0:1"),
        ("agent_0 agent_1'", "agent_0:0:1 agent_1:0:1"),
        ("speaker_0 listener_0'", "speaker:0:1 listener:0:1"),
        ("alice bob", "alice:0:0 bob:1:0"),
        ("eve_0 bob_0 alice_0", "eve:0:0 bob:1:1 alice:1:1"),
    ],
)
def test_roles_follow_from_names_and_spaces(names, expected):
    assert roles(names) == expected


def test_later_patterns_win_and_groups_follow_the_teams():
    overrides = {
        "*": {"behavior": "bot", "team": 0},
        "agent_[23]": {"team": 1},
        "agent_3": {"group": 0},
    }
    assert (
        roles("agent_0 agent_1 agent_2 agent_3", **overrides) == "bot:0:1 bot:0:1 bot:1:0 bot:1:0"
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"dog*": {"team": 1}}, "matches no agent. It has: cat, mouse"),
        ({"*": {"behavior": "pet"}}, "cat and mouse cannot share"),
        ({"*": {"group": 1}}, "one group but on different teams"),
    ],
)
def test_impossible_roles_are_refused(overrides, message):
    with pytest.raises(TrainerConfigError, match=message):
        roles("cat mouse'", **overrides)
