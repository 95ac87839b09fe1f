import functools
import sys

import numpy as np
import pytest
import yaml

import sparring
from sparring import testing
from sparring.config import Sampler
from sparring.envs import TERMINATED, TRUNCATED
from sparring.errors import TrainerConfigError
from sparring.training import Collector, Plan, RandomActor

envpool = pytest.importorskip("envpool")


@pytest.mark.parametrize(
    "id", ["CartPole-v1", "Pendulum-v1", "Taxi-v3", "MiniGrid-Empty-5x5-v0", "Cleaner-v0"]
)
def test_a_task_keeps_the_contract_and_resumes(make, play, id):
    build = functools.partial(make, "envpool", id, 3, args={"max_episode_steps": 12})
    testing.check_env(build, steps=30)
    env = build()
    play(env, 30)
    assert build().load_state_dict(env.state_dict()) is not None


def test_the_seed_counts_and_the_threads_do_not(make, play):
    def seen(seed, threads):
        env = make("envpool", "CartPole-v1", 8, args={"num_threads": threads})
        return [step.deciding["agent"].obs[0].tolist() for step in play(env, 30, seed)]

    assert seen(0, threads=1) == seen(0, threads=3)
    starts = {tuple(row) for seed in (0, 1) for row in seen(seed, threads=1)[0]}
    assert len(starts) == 2 * 8


def test_a_time_limit_is_no_fall_and_no_filler_step_is_reported(make, play, act):
    steps = play(make("envpool", "CartPole-v1", 2, args={"max_episode_steps": 3}), 6)
    for step in steps[3::3]:
        assert step.ended["agent"].status.tolist() == [TRUNCATED, TRUNCATED]
        assert [result.scores for result in step.results] == [{0: 3}, {0: 3}]

    env = make("envpool", "CartPole-v1")
    step = env.reset(0)
    while not step.ended:
        step = act(env, 1)
    fallen = step.ended["agent"]
    assert fallen.status.tolist() == [TERMINATED]
    assert fallen.obs[0][0, 2] < -np.radians(12) < -0.05 <= step.deciding["agent"].obs[0][0, 2]
    assert fallen.info == {}


def test_a_mask_is_found_in_the_observation_and_in_the_info(make):
    for id in ("Game2048-v1", "Play2048-v1"):
        assert not make("envpool", id, 32).reset(0).deciding["agent"].mask.all()


def test_an_atari_agent_learns_from_clipped_lives_and_is_scored_by_whole_games(make):
    def first_game(**args):
        env = make("envpool", "SpaceInvaders-v5", args={"stack_num": 1, **args})
        collector = Collector(env, seed=0)
        actors = {"agent": RandomActor(env.specs["agent"])}
        plan = Plan(actors=actors, seats={"agent": "agent"}, rows={"agent": 10**6})
        while not (episodes := collector.collect(plan, steps=1).episodes.get("agent")):
            pass
        return episodes, collector.cut("agent"), collector.step.results

    episodes, rollout, (result,) = first_game(episodic_life=True, reward_clip=True)
    assert np.count_nonzero(rollout.terminated) == 3  # It has three lives.
    assert set(rollout.reward.tolist()) == {0, 1}
    assert episodes.length.tolist() == [len(rollout.transitions)]
    assert episodes.reward.tolist() == [result.scores[0]]
    assert result.scores[0] >= 5 * rollout.reward.sum()  # An invader is worth 5 or more.

    unclipped, *_ = first_game(episodic_life=True)
    assert unclipped.reward.tolist() == episodes.reward.tolist()


@pytest.mark.parametrize(
    ("id", "keys", "message"),
    [
        ("CartPool-v1", {}, "no task 'CartPool-v1'. Did you mean 'CartPole-v1'"),
        ("TicTacToe-v1", {}, "is for 2 players.*openspiel"),
        ("Sudoku-v0", {}, "over combinations of the choices"),
        ("CartPole-v1", {"workers": 2}, "takes no workers"),
        ("CartPole-v1", {"args": {"num_envs": 4}}, "args.num_envs: .*environment.copies"),
        ("CartPole-v1", {"args": {"batch_size": 1}}, "args.batch_size: .*asynchronous"),
        ("CartPole-v1", {"args": {"seed": 1}}, "args.seed: .*--seed"),
        ("CartPole-v1", {"args": {"max_steps": 1}}, "Did you mean 'max_episode_steps'"),
        ("CartPole-v1", {"args": {"max_episode_steps": "long"}}, "like its default, 500, not"),
        ("CartPole-v1", {"args": {"num_threads": -1}}, "num_threads: must be at least 1"),
    ],
)
def test_what_cannot_work_is_refused(make, id, keys, message):
    with pytest.raises(TrainerConfigError, match=message):
        make("envpool", id, **keys)


def test_parameters_are_refused(make):
    with pytest.raises(TrainerConfigError, match=r"gravity: .*\. Use environment.args"):
        make("envpool", "CartPole-v1").set_parameters({"gravity": Sampler()})


def test_without_the_package_the_extra_is_named(make, monkeypatch):
    monkeypatch.setitem(sys.modules, "envpool", None)
    with pytest.raises(TrainerConfigError, match=r"pip install .?sparring\[envpool\]"):
        make("envpool", "CartPole-v1")


def test_a_starter_trains_resumes_exactly_and_serves_every_command(command):
    config = yaml.safe_load(command("init", "envpool:CartPole-v1"))
    assert config["environment"] == {"type": "envpool", "id": "CartPole-v1", "copies": 32}
    constant = {f"{key}_schedule": "constant" for key in ("learning_rate", "beta", "epsilon")}
    config["behaviors"]["agent"]["hyperparameters"] = {"batch_size": 256, "buffer_size": 256}
    config["behaviors"]["agent"]["hyperparameters"] |= constant

    def train(run_id, steps, resume=False):
        overrides = {"stats_writers": []}
        run = sparring.train(
            config, run_id=run_id, seed=1, resume=resume, max_steps=steps, overrides=overrides
        )
        return [weights.tolist() for weights in run.trainers["agent"].policy.parameters()]

    train("broken", 1000)
    assert train("broken", 1500, resume=True) == train("unbroken", 1500)

    run = "results/broken"
    command("validate", f"{run}/configuration.yaml")
    command("evaluate", run, "--episodes", 4)
    command("record", run, "--episodes", 2, "--output", "pole.safetensors")
    assert "Game 1: return" in command("play", run, "--gif", "pole.gif")
    assert "Try --gif" in command("play", run, "--watch", status=2)
    assert sparring.load_agent(run).predict(np.zeros(4)) in (0, 1)
