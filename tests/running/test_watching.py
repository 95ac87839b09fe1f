"""The messages of a run that is not learning, and the silence of one that is."""

import logging
import sys
import types
from pathlib import Path

import attrs
import gymnasium
import numpy as np
import pytest

import sparring
from sparring.running.watching.evidence import Evidence
from sparring.running.watching.history import MOST_BINS, Moments, ScoreHistory, clearly_above
from sparring.storage import RunFolder, read_run_state

PHRASES = {
    "reward": "no reward has ever varied",
    "entropy": "the entropy has collapsed",
    "critic": "the critic explains nothing",
    "random": "no better than random play",
    "rising": "still rising at max_steps",
}
FROZEN = {"learning_rate": 0}
DEMONSTRATION = str(Path(__file__).parents[2] / "examples/cartpole_demo.safetensors")


class Levers(gymnasium.Env):
    """Two levers, of which the second pays `prize` at each step. The first pays nothing."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    built = 0

    def __init__(self, prize=1.0, length=5, jammed=False, most_built=None):
        Levers.built += 1
        if most_built and Levers.built > most_built:
            raise RuntimeError("There is no licence for another copy.")
        self.prize = prize
        self.length = length
        self.info = {"action_mask": np.array([1, not jammed], np.int8)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pulls = 0
        return np.zeros(1, np.float32), self.info

    def step(self, action):
        self.pulls += 1
        is_over = self.pulls == self.length
        return np.zeros(1, np.float32), self.pay(action), is_over, False, self.info

    def pay(self, action):
        return self.prize * float(action)


class Lottery(Levers):
    """No lever is better than the other."""

    def pay(self, action):
        return self.prize * self.np_random.random()


@pytest.fixture(autouse=True)
def own_envs(monkeypatch):
    module = types.ModuleType("own")
    module.Levers = Levers
    module.Lottery = Lottery
    monkeypatch.setitem(sys.modules, "own", module)
    monkeypatch.setattr(Levers, "built", 0)


@pytest.fixture
def learn(caplog):
    """Train for 24 updates. `keys` are those of the behavior, and `options` those of `train`."""
    caplog.set_level(logging.INFO, "sparring")

    def learn(env, hyper=None, args=None, kind="gymnasium", options=None, overrides=None, **keys):
        caplog.clear()
        defaults = {
            "batch_size": 128,
            "buffer_size": 256,
            "learning_rate": 0.01,
            "learning_rate_schedule": "constant",
        }
        behavior = {
            "hyperparameters": defaults | (hyper or {}),
            "network_settings": {"hidden_units": 16, "num_layers": 1},
            "max_steps": 6_000,
            **keys,
        }
        config = {
            "environment": {"type": kind, "id": env, "copies": 8, "args": args or {}},
            "behaviors": {"a": behavior},
            "stats_writers": ["jsonl"],
        }
        options = {"run_id": "run", **(options or {})}
        return sparring.train(config, seed=1, overrides=overrides, **options)

    return learn


@pytest.fixture
def said(caplog):
    """Give the names of the latest run's messages, in their order."""

    def said():
        return [
            name for text in caplog.messages for name, phrase in PHRASES.items() if phrase in text
        ]

    return said


def history_of(curve):
    """The evidence of a run whose score follows `curve`, give or take 1."""
    rng = np.random.default_rng(0)
    scores = ScoreHistory(start=0)
    for step in range(100):
        scores.add(step, rng.normal(curve(step / 100), 1, size=20))
    return Evidence(scores, from_scratch=True)


def test_moments_add_up_to_those_of_all_the_numbers():
    total = Moments.of(np.array([1.0, 2.0])) + Moments() + Moments.of(np.array([6.0]))
    assert attrs.astuple(total) == pytest.approx((3, 3, 4 + 1 + 9))


def test_a_few_zeros_do_not_make_a_rare_reward_a_gain():
    rare = Moments.of(np.array([1.0] * 20 + [0.0] * 980))
    assert not clearly_above(rare, Moments.of(np.zeros(10)))
    assert clearly_above(rare, Moments.of(np.zeros(1000)))


def test_a_long_history_keeps_every_episode_in_few_bins():
    history = ScoreHistory(start=0)
    for step in range(0, 1_000_000, 1_000):
        history.add(step, np.ones(2))
    assert len(history.bins) <= MOST_BINS
    assert history.parts(1) == [Moments(2_000, 1.0, 0.0)]


@pytest.mark.parametrize(
    ("curve", "is_rising"),
    [
        pytest.param(lambda time: 100 * time, True, id="steady climb"),
        pytest.param(lambda time: min(500 * time, 100) + 10 * time, False, id="fading noise"),
        pytest.param(
            lambda time: 50 if 0.6 < time < 0.9 else min(500 * time, 100), False, id="dip"
        ),
        pytest.param(lambda time: 100 * (time >= 0.75), False, id="late plateau"),
    ],
)
def test_only_a_climb_that_goes_on_counts_as_rising(curve, is_rising):
    assert (history_of(curve).final_rise() is not None) == is_rising


def test_a_car_that_never_reaches_the_flag_is_told_that_no_reward_varied(learn, said, caplog):
    learn("MountainCar-v0")
    assert said() == ["reward"]
    assert "Every step paid -1, and every episode -200" in caplog.text
    assert "behaviors.a.network_settings.normalize: true" in caplog.text


def test_a_goal_that_is_never_reached_pays_only_zero(learn, said):
    learn("FrozenLake-v1", args={"desc": ["SFH", "FHH", "HHG"]})
    assert said() == ["reward"]


def test_a_reckless_learning_rate_collapses_the_entropy(learn, said, caplog):
    learn("own:Lottery", {"learning_rate": 3})
    assert said()[0] == "entropy"
    assert "a lower behaviors.a.hyperparameters.learning_rate (now 3)" in caplog.text
    assert "init_entcoef" not in caplog.text  # That key is SAC's.


def test_continuous_actions_without_noise_have_collapsed_too(learn, said):
    learn("sparring.testing:Continuous", {**FROZEN, "init_std": 0.001})
    assert said()[0] == "entropy"


@pytest.mark.parametrize("prize", [1e-4, 1, 1e4])
def test_a_lottery_defeats_the_critic_in_any_units(learn, said, prize):
    learn("own:Lottery", {"learning_rate": 1e-3}, {"prize": prize})
    assert said() == ["critic", "random"]


def test_a_learning_rate_of_zero_is_named_as_the_cause(learn, said, caplog):
    learn("CartPole-v1", FROZEN)
    assert said()[-1] == "random"
    assert "The learning rate is 0." in caplog.text


def test_a_run_that_ends_too_soon_is_told_how_to_go_on(learn, said, caplog):
    learn("own:Levers", {"learning_rate": 1.5e-3}, {"length": 20})
    assert said() == ["rising"]
    assert "raise behaviors.a.max_steps and add --resume" in caplog.text
    assert "WARNING" not in caplog.text


def test_a_solved_task_is_not_faulted_for_its_entropy_or_its_critic(learn, said):
    run = learn("own:Levers", {"learning_rate": 0.3, "beta": 0})
    evidence = Evidence.from_state(read_run_state(run.path)["learning"]["trainers"]["a"])
    assert evidence.entropy_collapsed
    assert evidence.critic_useless
    assert said() == []


def test_a_clear_gain_needs_no_second_env(learn):
    learn("own:Levers", {"learning_rate": 0.03})
    assert Levers.built == 8


def test_an_agent_that_was_good_from_the_start_is_not_accused(learn, said):
    learn("own:Levers", {"learning_rate": 0.3, "beta": 0}, options={"run_id": "good"})
    learn("own:Levers", FROZEN, options={"initialize_from": "good"})
    assert said() == []


def test_an_agent_that_was_bad_from_the_start_is_told_at_the_end(learn, said):
    learn("own:Levers", args={"prize": 0}, max_steps=256, options={"run_id": "bad"})
    learn("own:Levers", args={"prize": 0}, options={"initialize_from": "bad"})
    assert said() == ["reward"]


@pytest.mark.parametrize(
    "case",
    [
        pytest.param({"env": "MountainCar-v0", "max_steps": 4_000}, id="few steps"),
        pytest.param({"env": "MountainCar-v0", "hyper": {"buffer_size": 3_000}}, id="few updates"),
        pytest.param({"env": "own:Levers", "args": {"length": None}}, id="endless episodes"),
        pytest.param({"env": "own:Lottery", "args": {"jammed": True}}, id="no choice"),
        pytest.param(
            {"env": "own:Lottery", "reward_signals": {"extrinsic": {"strength": 0}}},
            id="strength 0",
        ),
        pytest.param(
            {
                "env": "CartPole-v1",
                "hyper": FROZEN,
                "reward_signals": {"gail": {"demo_path": DEMONSTRATION}},
            },
            id="only imitation",
        ),
        pytest.param(
            {
                "env": "sparring.testing:Duel",
                "kind": "pettingzoo",
                "hyper": FROZEN,
                "self_play": {"measure_games": 0},
            },
            id="self-play",
        ),
    ],
)
def test_nothing_is_said_where_the_score_proves_nothing(learn, said, case):
    learn(**case)
    assert said() == []


def test_a_warning_is_not_repeated_after_a_resume(learn, said):
    learn("own:Lottery", FROZEN)
    assert said() == ["critic", "random"]
    learn("own:Lottery", FROZEN, max_steps=12_000, options={"resume": True})
    assert said() == []


def test_a_state_without_the_record_is_followed_from_the_resume(learn, said):
    run = learn("own:Lottery", FROZEN, max_steps=256)
    with RunFolder.open(run.path, True, False) as folder:
        _, shared = folder.load_latest()
        del shared["learning"]
        folder.save([], shared, keep={})
    learn("own:Lottery", FROZEN, max_steps=7_000, options={"resume": True})
    assert said() == ["critic", "random"]


def test_a_resumed_run_gathers_what_an_unbroken_one_does(learn):
    unbroken = learn("CartPole-v1", max_steps=2_000, options={"run_id": "unbroken"})
    learn("CartPole-v1", max_steps=1_000)
    resumed = learn("CartPole-v1", max_steps=2_000, options={"resume": True})
    assert read_run_state(resumed.path)["learning"] == read_run_state(unbroken.path)["learning"]


def test_playing_at_random_leaves_the_training_as_it_was(learn, said, weights):
    unbroken = learn("own:Lottery", max_steps=7_000, options={"run_id": "unbroken"})
    learn("own:Lottery")
    assert "random" in said()
    resumed = learn("own:Lottery", max_steps=7_000, options={"resume": True})
    assert weights(resumed, "a") == weights(unbroken, "a")


def test_a_harder_lesson_is_not_taken_for_a_fall(learn, said):
    criteria = {"behavior": "a", "measure": "progress", "threshold": 0.3}
    lessons = [
        {"name": "rich", "value": 100, "completion_criteria": criteria},
        {"name": "poor", "value": 1},
    ]
    overrides = {"environment_parameters": {"prize": {"curriculum": lessons}}}
    learn("own:Levers", {"learning_rate": 0.3, "beta": 0}, overrides=overrides, max_steps=9_000)
    assert said() == []


def test_an_env_that_cannot_be_built_again_does_not_fail_the_run(learn, said, caplog):
    learn("own:Lottery", FROZEN, {"most_built": 8})
    assert "could not be compared with random play" in caplog.text
    assert said()[-1] == "random"
    assert "of the untrained policy" in caplog.text
