import numpy as np
import pytest

from sparring.envs import TERMINATED, TRUNCATED, Actions, ActionSpec
from sparring.errors import EnvError


def choose(*choices):
    """The actions of agents that have one branch."""
    return Actions(np.zeros((len(choices), 0), np.float32), np.array(choices).reshape(-1, 1))


def script(*steps, key="A?team=0", **plan):
    """A plan in which one behavior reports these lists of agents, step by step."""
    return {"script": [{"agents": {key: agents}} for agents in steps], **plan}


def test_an_id_may_end_and_decide_in_one_message_in_either_order(build):
    again = [{"id": 7, "obs": [2]}, {"id": 7, "obs": [9], "reward": 1.5, "end": "final"}]
    env = build.env(script([{"id": 7}, {"id": 8}], [*again, {"id": 8, "end": "time"}]))
    slots = env.reset(0).deciding["A"].slot.tolist()
    step = env.step({"A": choose(0, 1)})
    ended = step.ended["A"]
    deciding = step.deciding["A"]
    assert ended.slot.tolist() == slots
    assert ended.status.tolist() == [TERMINATED, TRUNCATED]
    assert ended.reward[0] == 1.5
    assert ended.obs[0][0, 0] == 9
    assert deciding.slot.tolist() == slots[:1]
    assert deciding.obs[0].tolist() == [[2]]


def test_an_agent_ends_in_the_team_and_the_group_of_its_last_decision(build):
    env = build.env(script([{"group": 4}], [{"group": 5}], [{"end": "final"}], key="A?team=2"))
    env.reset(0)
    env.step({"A": choose(0)})
    ended = env.step({"A": choose(0)}).ended["A"]
    assert ended.team.tolist() == [2]
    assert ended.group.tolist() == [5]


def test_the_largest_finite_rewards_are_not_taken_for_infinity(build):
    largest = float(np.finfo(np.float32).max)
    env = build.env(script([{"id": n, "reward": largest, "group_reward": largest} for n in (0, 1)]))
    assert env.reset(0).deciding["A"].reward.tolist() == [largest, largest]


def test_an_end_without_a_decision_is_dropped_and_still_answered(build):
    env = build.env(script([{"id": 1}], [{"id": 2, "end": "final"}], [{"id": 1, "reward": 3}]))
    env.reset(0)
    step = env.step({"A": choose(0)})
    assert not step.ended
    assert not step.deciding
    assert env.step({}).deciding["A"].reward.tolist() == [3]
    assert build.heard()[0][-1]["actions"] == {}


def test_a_reset_forgets_the_running_episodes(build):
    env = build.env(script([{"id": 1}], [{"id": 1, "end": "final"}, {"id": 1}]))
    env.reset(0)
    assert not env.reset(1).ended


def test_slots_are_reused_when_agents_come_and_go(build):
    steps = [[{"id": n - 1, "end": "final"}, {"id": n}, {"id": 0}] for n in range(2, 20)]
    env = build.env(script([{"id": 1}, {"id": 0}], *steps))
    env.reset(0)
    for _ in steps:
        step = env.step({"A": choose(0, 0)})
        assert step.deciding["A"].slot.tolist() == [0, 1]


def test_actions_go_back_to_each_player_and_team_in_order(build):
    agents = {
        "A?team=0": [{"id": 5, "group": 1}, {"id": 1}],
        "Idle?team=0": [],
        "A?team=3": [{"id": 2, "group": 2}],
    }
    plan = {"script": [{"agents": agents}], "actions": {"continuous": 1, "branches": [6]}}
    env = build.env(plan, env_settings={"num_envs": 2, "num_areas": 4})
    deciding = env.reset(10).deciding["A"]
    assert deciding.arena.tolist() == [0, 0, 0, 1, 1, 1]
    assert deciding.team.tolist() == [0, 0, 3] * 2
    assert len(set(deciding.slot)) == 6
    assert deciding.group[[1, 4]].tolist() == [0, 0]
    assert len(set(deciding.group[[0, 2, 3, 5]]) - {0}) == 4
    assert env.sides == [("A", 0), ("A", 3)]

    rows = np.arange(6)[:, None]
    env.step({"A": Actions(np.float32(rows / 8), rows)})
    first, second = build.heard()
    assert [(log[0]["seed"], log[0]["areas"]) for log in (first, second)] == [(10, 4), (11, 4)]
    sent = {}
    for key, actions in second[-1]["actions"].items():
        sent[key] = [(action["continuous"], action["discrete"]) for action in actions]
    assert sent == {"A?team=0": [([3 / 8], [3]), ([4 / 8], [4])], "A?team=3": [([5 / 8], [5])]}


def test_true_on_the_wire_forbids_and_an_empty_mask_allows_all(build):
    agents = [{"id": 0, "forbidden": [1, 0, 0, 0, 1]}, {"id": 1}]
    env = build.env(script(agents, actions={"branches": [2, 3]}))
    mask = env.reset(0).deciding["A"].mask
    assert mask.tolist() == [[False, True, True, True, False], [True] * 5]


@pytest.mark.parametrize(
    ("actions", "spec", "action"),
    [
        ({"branches": [3]}, ActionSpec(0, [3]), choose(2)),
        (
            {"continuous": 1},
            ActionSpec(1),
            Actions(np.array([[2.0]], np.float32), np.zeros((1, 0), int)),
        ),
    ],
)
def test_a_player_before_hybrid_actions_uses_the_old_fields(build, actions, spec, action):
    env = build.env(script([{}], key="Plain", version="1.0.0", actions={**actions, "old": True}))
    env.reset(0)
    env.step({"Plain": action})
    assert env.specs["Plain"].actions == spec
    assert env.sides == [("Plain", 0)]
    assert build.heard()[0][-1]["actions"]["Plain"][0]["old"] == [2.0]


def test_a_step_may_exceed_four_mebibytes(build):
    env = build.env(script([{"sensors": [{"zeros": 2_000_000}]}]))
    assert env.reset(0).deciding["A"].obs[0].shape == (1, 2_000_000)


@pytest.mark.parametrize(
    ("agents", "message"),
    [
        (
            [{"id": 1}, {"id": 4, "obs": [float("nan")]}],
            r"agent 4 of 'A': the observation 'sensor' holds NaN .* \[0\]",
        ),
        ([{"obs": [1, 2]}], "has 2 values, and its shape calls for 1"),
        ([{"sensors": []}], "has 0 observations, and its behavior has 1"),
        ([{"reward": float("inf")}], "reward is NaN or infinite"),
        (
            [{"id": 1}, {"id": 2, "reward": float("inf"), "group_reward": float("-inf")}],
            "agent 2 of 'A': its reward is NaN or infinite",
        ),
        ([{"forbidden": [1, 1]}], "forbids every choice"),
        ([{"forbidden": [1]}], "1 flags for 2 choices"),
        ([{"id": 3}, {"id": 3}], "two decisions at once"),
    ],
)
def test_a_malformed_agent_is_named_with_the_end_of_the_log(build, agents, message):
    env = build.env(script([{}], agents))
    env.reset(0)
    with_log = f"(?s)Unity player 0 .*{message}.*Fake player [0-9]+ is starting"
    with pytest.raises(EnvError, match=with_log):
        env.step({"A": choose(0)})


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (script([{}], undescribed=True), "never described"),
        (script([{}], key="A?team=red"), "not a number"),
        (script([{}], actions={"branches": []}), "0 continuous actions and the branches"),
        (
            {"script": [{"agents": {"A?team=0": [{}], "A?team=1": [{"obs": [1, 2]}]}}]},
            "differ in their sensors",
        ),
        ({"script": [{"agents": {}, "side": "00ff"}]}, "side channel record is cut short"),
    ],
)
def test_a_malformed_behavior_is_named(build, plan, message):
    with pytest.raises(EnvError, match=message):
        build.env(plan).reset(0)
