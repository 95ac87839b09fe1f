import functools
import threading

import gymnasium
import numpy as np
import pytest

import sparring
from sparring.errors import InputError, TrainerConfigError
from sparring.testing import Discrete, Duel

REWARD = "Environment/Cumulative Reward"


def test_without_a_config_the_starter_trains_a_behavior_named_agent(counter):
    run = sparring.train(env=counter, max_steps=100, seed=1)
    settings = run.trainers["agent"].settings
    assert (settings.max_steps, settings.summary_freq) == (100, 100 // 25)
    assert settings.hyperparameters.buffer_size == 4096  # The starter's, and not the default.
    assert sparring.evaluate(run, episodes=3).mean_reward == 4


@pytest.mark.parametrize("env", ["openspiel:tic_tac_toe", Duel], ids=["id", "class"])
def test_a_game_gets_self_play_under_that_name_too(env):
    quick = {"behaviors.agent.self_play.measure_games": 0}
    run = sparring.train(env=env, max_steps=100, seed=1, overrides=quick)
    assert isinstance(run.trainers["agent"], sparring.GhostTrainer)


def test_runs_without_a_config_are_numbered_and_the_newest_is_resumed(counter):
    paths = [sparring.train(env=counter, max_steps=50).path.name for _ in range(2)]
    resumed = sparring.train(env=counter, max_steps=200, resume=True)
    assert [*paths, resumed.path.name] == ["run-1", "run-2", "run-2"]
    assert resumed.trainers["agent"].steps >= 200


def test_a_run_given_an_id_resumes_and_is_scored_without_it(command):
    sparring.train(env="CartPole-v1", max_steps=50, run_id="pole")
    assert sparring.train(run_id="pole", resume=True, max_steps=200).trainers["agent"].steps >= 200
    assert "mean reward" in command("evaluate", "results/pole", "--episodes", 2)


def test_a_closure_plays_alike_in_workers(small, counter, weights):
    pay = 2.5
    runs = [
        small(env=lambda: counter(pay), environment={"workers": count}, run_id=str(count))
        for count in (0, 2)
    ]
    assert runs[1].metrics["agent"][REWARD] == 4 * pay
    assert weights(runs[0], "agent") == weights(runs[1], "agent")


def test_a_function_gets_the_args_of_the_config(small, counter):
    run = small(env=counter, environment={"args": {"pay": 3}})
    assert run.metrics["agent"][REWARD] == 12


@pytest.mark.parametrize("hand_over", [lambda env: env, lambda env: lambda: env])
def test_an_object_is_stepped_itself_and_left_open(small, counter, hand_over):
    env = counter()
    run = small(env=hand_over(env))
    assert env.steps_taken == run.trainers["agent"].steps == 320
    assert sparring.evaluate(run, env=env, episodes=2).mean_reward == 4
    assert not env.is_closed


def test_an_object_is_copied_with_its_changes_where_more_are_needed(small, counter):
    env = counter()
    env.pay = 2.0
    run = small({"evaluation": {"interval": 64}}, env=env, environment={"copies": 4})
    assert run.metrics["agent"][REWARD] == run.metrics["agent"]["Evaluation/Mean Reward"] == 8


def test_an_object_that_cannot_be_copied_trains_alone_and_is_refused_for_more(small, counter):
    env = counter()
    env.lock = threading.Lock()
    assert small(env=env).trainers["agent"].steps == 320
    with pytest.raises(TrainerConfigError, match=r"cannot be copied.*Pass a function"):
        small({"evaluation": {"interval": 64}}, env=env, run_id="more")


def test_an_object_whose_copy_forgets_its_changes_is_refused(small, counter):
    class Forgetful(counter, gymnasium.utils.EzPickle):
        def __init__(self):
            counter.__init__(self)
            gymnasium.utils.EzPickle.__init__(self)

    env = Forgetful()
    env.length = 7
    with pytest.raises(TrainerConfigError, match="plays differently"):
        small(env=env, environment={"copies": 2})


@pytest.mark.parametrize("form", ["object", "function", "function of num_envs"])
def test_a_vector_env_trains_resumes_and_is_scored(small, counter, form):
    def make(num_envs):
        return gymnasium.vector.SyncVectorEnv([counter] * num_envs)

    envs = {"object": make(3), "function": lambda: make(3), "function of num_envs": make}
    small({"evaluation": {"interval": 64, "episodes": 5}}, env=envs[form])
    run = small({"max_steps": 500}, env=envs[form], resume=True)
    evaluation = sparring.evaluate(run.path, env=envs[form], episodes=7)
    assert [episode.reward for episode in evaluation.episodes] == [4] * 7


def test_a_resume_with_the_env_is_exact(small, weights):
    make = functools.partial(gymnasium.make, "CartPole-v1")
    whole = small(env=make, run_id="whole")
    small(env=make, callbacks=[lambda event: event.stop()])
    assert weights(small(env=make, resume=True), "agent") == weights(whole, "agent")


def test_whatever_needs_the_env_says_so_when_it_is_not_given(small, counter, command, files):
    run = small(env=counter)
    before = files(run.path)
    attempts = [
        lambda: sparring.train(run_id="ppo", resume=True),
        lambda: small(resume=True),
        lambda: small(resume=True, env="CartPole-v1"),
        lambda: sparring.evaluate(run.path),
    ]
    for attempt in attempts:
        with pytest.raises(InputError, match="Give the env again"):
            attempt()
    assert "Give the env again" in command("evaluate", run.path, status=2)
    assert files(run.path) == before
    assert sparring.load_agent(run.path).predict(np.zeros(1)) in (0, 1)


class VecEnv:
    step_wait = env_method = step = None


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (42, "env is an object of the type int. Expected an id"),
        ([Discrete], "the type list"),
        (lambda: None, "env returns None"),
        (lambda: Discrete, "env returns an object of the type type"),
        (lambda size: Discrete(), "missing 1 required positional argument: 'size'"),
        (VecEnv(), "VecEnv of Stable-Baselines3"),
        ("NoSuchEnv-v0", "NoSuchEnv"),
    ],
)
def test_what_is_no_env_gets_one_message(env, message, tmp_path):
    with pytest.raises(InputError, match=message):
        sparring.train(env=env)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a config, or a run to resume, or an env"),
        ({"config": Discrete}, "An env is passed as env="),
        ({"env": Discrete, "max_steps": 0}, "max_steps"),
        ({"env": Discrete, "max_steps": "many"}, "expected a whole number"),
        ({"env": Discrete, "trainer": "pop"}, "Did you mean 'ppo'"),
        ({"env": Discrete, "evaluation": Discrete}, "must be a mapping"),
        ({"env": Discrete(), "overrides": {"environment.args.length": 2}}, "built already"),
        ({"config": {"environment": {"id": lambda: 0}}}, r"train\(env="),
    ],
)
def test_a_wrong_argument_gets_one_message(arguments, message):
    with pytest.raises(InputError, match=message):
        sparring.train(**arguments)
