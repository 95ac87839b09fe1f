import pytest

import sparring
from sparring.errors import TrainerConfigError

SCORE = "Evaluation/Mean Reward"


def test_the_env_may_be_another_function(small, counter):
    run = small(env=counter, evaluation={"interval": 64, "environment": lambda: counter(pay=5)})
    assert run.metrics["agent"]["Environment/Cumulative Reward"] == 4
    assert run.metrics["agent"][SCORE] == 20


def test_a_section_without_an_id_changes_the_runs_env(small, counter):
    keys = {"evaluation": {"interval": 64, "environment": {"args": {"length": 6}}}}
    run = small(keys, env=counter, environment={"args": {"pay": 2}})
    assert run.metrics["agent"][SCORE] == 2 * 6


def test_a_section_with_an_id_stands_alone_and_survives_in_the_stored_config(train):
    other = {"id": "CartPole-v1", "args": {"max_episode_steps": 3}}
    run = train(changes={"evaluation": {"interval": 64, "environment": other}})
    stored = sparring.load_config(run.path / "configuration.yaml")
    assert run.metrics["pole"][SCORE] == 3
    assert stored.behaviors["pole"].evaluation == run.trainers["pole"].settings.evaluation


def test_an_env_that_does_not_fit_is_refused_before_training(small, counter, tmp_path):
    with pytest.raises(TrainerConfigError, match=r"evaluation.environment: .*\[4\].*\[1\]"):
        small(env=counter, evaluation={"environment": "CartPole-v1"})
    assert not list(tmp_path.glob("results/*/configuration.yaml"))


@pytest.mark.parametrize(("stop_at", "steps"), [(4, 64), (4.01, 320)])
def test_a_run_stops_at_a_score_and_logs_it(small, counter, logged, stop_at, steps):
    keys = {"summary_freq": 1000, "evaluation": {"interval": 64, "stop_at": stop_at}}
    run = small(keys, env=counter)
    assert [(row["step"], row[SCORE]) for row in logged(run)] == [(steps, 4)]


def test_a_plateau_is_counted_across_a_resume(small, counter):
    keys = {"max_steps": 1000, "evaluation": {"interval": 64, "patience": 3}}
    small(keys, env=counter, callbacks=[lambda event: event.steps == 128 and event.stop()])
    # The first score is the best, and three more follow it.
    assert small(keys, env=counter, resume=True).trainers["agent"].steps == 4 * 64


@pytest.mark.parametrize(("min_delta", "steps"), [(0, 320), (100, 128)])
def test_a_gain_below_min_delta_does_not_count(small, counter, min_delta, steps):
    pay = [1.0]

    def raise_pay(event):
        pay[0] += 1

    section = {"interval": 64, "patience": 1, "min_delta": min_delta}
    section["environment"] = lambda: counter(pay[0])
    run = small(env=counter, evaluation=section, callbacks=[raise_pay])
    assert run.trainers["agent"].steps == steps


def test_min_delta_alone_is_refused(small, counter):
    with pytest.raises(TrainerConfigError, match="min_delta is for `patience`"):
        small(env=counter, evaluation={"min_delta": 1})
