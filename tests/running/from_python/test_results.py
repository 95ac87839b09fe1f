import json
import math

import gymnasium
import numpy as np
import pytest

import sparring
from sparring.errors import InputError
from sparring.running.trained.scores import evaluation_of
from sparring.testing import Discrete, Goals, Hybrid, Memory, Target
from sparring.training import Episodes


def episodes(rewards):
    count = len(rewards)
    zeros = np.zeros(count)
    return Episodes(zeros, zeros, zeros, np.array(rewards, float), zeros, np.ones(count, int))


@pytest.mark.parametrize(("count", "t"), [(2, 12.706), (10, 2.262), (1000, 1.962)])
def test_the_interval_is_students(count, t):
    # Half are -1 and half are 1, so the standard error is 1 / sqrt(count - 1).
    low, high = evaluation_of(episodes([-1, 1] * (count // 2)), 0, count).interval
    assert -low == high == pytest.approx(t / math.sqrt(count - 1), rel=1e-3)


def test_one_episode_gives_no_bound():
    assert evaluation_of(episodes([3]), 0, 1).interval == (-math.inf, math.inf)


def test_evaluate_agrees_with_the_command(small, command):
    run = small(env="sparring.testing:Target", environment={"args": {"dimensions": 1}})
    evaluation = sparring.evaluate(run, episodes=40)
    printed = json.loads(command("evaluate", run.path, "--episodes", 40, "--json"))["agent"]
    successes = [episode.success for episode in evaluation.episodes]

    assert 0 < evaluation.success_rate == sum(successes) / 40 == printed["success_rate"] < 1
    assert evaluation.mean_reward == printed["mean_reward"]
    assert "success rate" in command("evaluate", run.path)


def test_without_is_success_there_is_no_rate(small, counter):
    assert sparring.evaluate(small(env=counter), episodes=1).success_rate is None


def test_another_env_gets_neither_the_args_nor_the_wrappers_of_an_id(small, counter):
    wrapper = {"id": "TimeLimit", "args": {"max_episode_steps": 2}}
    keys = {"args": {"length": 3}, "wrappers": [wrapper]}
    run = small(env="sparring.testing:Discrete", environment=keys)
    assert sparring.evaluate(run).mean_length == 2
    assert sparring.evaluate(run, env=lambda: Discrete(length=9)).mean_length == 9


def test_an_env_with_other_spaces_is_refused(small):
    run = small(env="Pendulum-v1")
    with pytest.raises(InputError, match=r"observations are float32 \[4\], and the agent's"):
        sparring.evaluate(run, env="CartPole-v1")
    one = np.ones(1, np.float32)
    rescaled = gymnasium.wrappers.RescaleAction(gymnasium.make("Pendulum-v1"), -one, one)
    with pytest.raises(InputError, match="other bounds"):
        sparring.evaluate(run, env=rescaled)
    with pytest.raises(InputError, match="at least 1"):
        sparring.evaluate(run, episodes=0)
    with pytest.raises(InputError, match=r"event\.save"):
        sparring.evaluate(run.trainers["agent"])


def test_metrics_are_columns_that_pandas_takes(small, counter):
    pandas = pytest.importorskip("pandas")
    run = small({"evaluation": {"interval": 128}}, env=counter)
    table = pandas.DataFrame(sparring.load_metrics(run))
    assert table["step"].tolist() == [64, 128, 192, 256, 320]
    assert set(table["trainer"]) == {"agent"}
    assert table["Evaluation/Mean Reward"].fillna(0).tolist() == [0, 4, 0, 4, 0]
    with pytest.raises(InputError, match="include jsonl"):
        sparring.load_metrics("results")


@pytest.mark.parametrize(
    "make", [Discrete, Hybrid, Goals, Target, lambda: gymnasium.make("Taxi-v4")]
)
def test_a_batch_gets_the_actions_of_its_rows(small, make):
    agent = sparring.load_agent(small(env=make))
    envs = gymnasium.vector.SyncVectorEnv([make] * 5)
    observations, infos = envs.reset(seed=0)
    rows = [make().reset(seed=seed) for seed in range(5)]

    from_vector = agent.predict_batch(observations, infos)
    from_lists = agent.predict_batch(*map(list, zip(*rows, strict=True)))
    singles = [agent.predict(*row) for row in rows]
    assert envs.action_space.contains(from_vector)
    for batch in (from_vector, from_lists):
        split = gymnasium.vector.utils.iterate(envs.action_space, batch)
        flat = [gymnasium.spaces.flatten(envs.single_action_space, each) for each in split]
        wanted = [gymnasium.spaces.flatten(envs.single_action_space, each) for each in singles]
        np.testing.assert_allclose(flat, wanted, atol=1e-6)


def test_each_row_of_a_batch_has_its_own_memory(small):
    memory = {"network_settings": {"memory": {"memory_size": 8, "sequence_length": 4}}}
    agent = sparring.load_agent(small(memory, env="Pendulum-v1"))
    batch = np.ones((2, 3), np.float32)
    first = agent.predict_batch(batch)
    second = agent.predict_batch(batch, episode_starts=[True, False])
    assert second[0] == first[0] != second[1]
    with pytest.raises(InputError, match="remembers 2 rows"):
        agent.predict_batch(np.ones((3, 3)))


@pytest.mark.parametrize("batch", [[], 3.0, np.zeros((2, 9)), np.full((2, 3), np.nan)])
def test_a_batch_that_does_not_fit_is_refused(small, batch):
    agent = sparring.load_agent(small(env=Memory))
    with pytest.raises(InputError, match="batch"):
        agent.predict_batch(batch)
