"""What a starter chooses, and from what."""

import time

import gymnasium
import numpy as np
import pytest
import yaml
from gymnasium.envs.registration import EnvSpec

import sparring
from sparring.running.starter import atari, budget, survey
from sparring.running.starter.notes import Noted, section_lines


def starter(environment, **arguments):
    return yaml.safe_load(sparring.starter_config(environment, **arguments))


def without_the_clocks_choices(config):
    config["environment"].pop("workers", None)
    for behavior in config["behaviors"].values():
        del behavior["max_steps"]
        del behavior["summary_freq"]
    return config


@pytest.fixture
def register(monkeypatch):
    def register(make):
        monkeypatch.setitem(gymnasium.registry, "Own-v0", EnvSpec("Own-v0", make))
        return "gymnasium:Own-v0"

    return register


@pytest.mark.parametrize(
    ("name", "correlation"),
    [
        ("MountainCar-v0", 0.9),  # Every step pays -1.
        ("MountainCarContinuous-v0", 0.9),  # Only the engine costs.
        ("CartPole-v1", None),  # Every step pays 1, but the pole falls.
        ("Pendulum-v1", None),  # The reward follows the angle.
        ("Taxi-v4", None),  # Rewards are rare, but there is nothing to push against.
    ],
)
def test_noise_is_correlated_only_where_dithering_finds_nothing(name, correlation):
    hyperparameters = starter(f"gymnasium:{name}")["behaviors"]["agent"]["hyperparameters"]
    assert hyperparameters.get("noise_correlation") == correlation


@pytest.mark.parametrize(
    ("name", "gamma", "beta", "layer_norm"),
    [
        ("CartPole-v1", 0.99, 0.01, True),
        ("Acrobot-v1", 0.99, 0.04, None),  # Random play seldom swings high enough.
        ("Pendulum-v1", 0.99, 0.01, True),  # Only the time limit ends an episode.
        ("LunarLanderContinuous-v3", 0.995, 0.01, True),  # Random play crashes.
        ("FrozenLake-v1", 0.99, 0.01, None),  # The observation is a flag for each square.
    ],
)
def test_the_view_ahead_the_bonus_and_layer_norm_follow_random_play(name, gamma, beta, layer_norm):
    if name.startswith("Lunar"):
        pytest.importorskip("Box2D")
    behavior = starter(f"gymnasium:{name}")["behaviors"]["agent"]
    assert behavior["reward_signals"]["extrinsic"]["gamma"] == gamma
    assert behavior["hyperparameters"]["beta"] == beta
    assert behavior["network_settings"].get("layer_norm") == layer_norm


def test_neither_an_envs_name_nor_its_units_change_the_choices(register):
    def make():
        env = gymnasium.make("MountainCarContinuous-v0")
        space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
        env = gymnasium.wrappers.TransformObservation(env, lambda x: (x + 3) * 1e-4, space)
        return gymnasium.wrappers.TransformReward(env, lambda reward: reward * 1e4)

    own = without_the_clocks_choices(starter(register(make)))
    known = without_the_clocks_choices(starter("gymnasium:MountainCarContinuous-v0"))
    assert own["behaviors"] == known["behaviors"]


def test_a_slow_env_changes_only_the_budget_and_the_workers(register, monkeypatch):
    def slow(reward):
        time.sleep(0.002)  # So that even 250,000 steps take over three minutes.
        return reward

    monkeypatch.setattr(survey, "STEPS", 50)
    name = register(lambda: gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), slow))
    own = starter(name, overrides={"environment.workers": 1})
    assert own["behaviors"]["agent"]["max_steps"] == 250_000
    assert own["environment"]["workers"] == 1
    quick = without_the_clocks_choices(starter("gymnasium:CartPole-v1"))
    assert without_the_clocks_choices(own)["behaviors"] == quick["behaviors"]


@pytest.mark.parametrize(
    ("microseconds", "steps"), [(179, 1_000_000), (181, 500_000), (361, 250_000), (9999, 250_000)]
)
def test_the_budget_is_the_largest_that_takes_three_minutes(microseconds, steps):
    assert budget.affordable_steps(microseconds * 1e-6) == steps


def test_observations_that_begin_at_zero_are_still_normalized(register):
    def make():
        return gymnasium.wrappers.TimeAwareObservation(gymnasium.make("FrozenLake-v1"))

    assert starter(register(make))["behaviors"]["agent"]["network_settings"]["normalize"]


def test_a_team_whose_members_leave_gets_poca():
    pytest.importorskip("pettingzoo")
    config = starter("pettingzoo:sparring.testing:Teams")
    assert config["behaviors"]["agent"]["trainer_type"] == "poca"


@pytest.mark.parametrize("trainer", ["ppo", "poca", "mmd", "sac", "dqn", "a2c"])
@pytest.mark.parametrize("name", ["CartPole-v1", "MountainCarContinuous-v0"])
def test_each_trainers_starter_trains_without_a_notice(registry, caplog, name, trainer):
    if trainer not in registry.names("trainer"):
        pytest.skip("needs sparring-baselines")
    if (name, trainer) == ("MountainCarContinuous-v0", "dqn"):
        with pytest.raises(sparring.TrainerConfigError, match="only discrete actions"):
            starter(f"gymnasium:{name}", trainer=trainer)
        return

    config = starter(f"gymnasium:{name}", trainer=trainer)
    run = sparring.train(config, seed=0, overrides={"behaviors.agent.max_steps": 500})
    settings = run.trainers["agent"].settings
    assert settings.trainer_type == trainer
    assert settings.hyperparameters.normalize_returns
    assert [record for record in caplog.records if record.levelname == "WARNING"] == []


def test_only_the_environment_may_be_overridden():
    with pytest.raises(sparring.TrainerConfigError, match="only keys under `environment`"):
        starter("gymnasium:CartPole-v1", overrides={"behaviors.agent.max_steps": 1})


@pytest.mark.parametrize(
    ("keys", "is_raw"),
    [
        ({"id": "ALE/Pong-v5"}, True),
        ({"id": "ale_py:PongNoFrameskip-v4"}, True),
        ({"id": "ALE/Pong-v5", "args": {"obs_type": "ram"}}, False),
        ({"id": "ALE/Pong-v5", "wrappers": ["GrayscaleObservation"]}, False),
        ({"id": "WHALE/Pong-v5"}, False),
    ],
)
def test_atari_is_preprocessed_unless_the_user_has_chosen_otherwise(keys, is_raw):
    environment = sparring.load_config({"environment": {"type": "gymnasium", **keys}}).environment
    assert atari.is_raw_atari(environment) == is_raw


def test_an_atari_starter_trains_on_four_grey_frames():
    pytest.importorskip("ale_py")
    pytest.importorskip("cv2")
    config = starter("gymnasium:ALE/Pong-v5")
    overrides = {"behaviors.agent.max_steps": 64, "environment.workers": 0}
    trainer = sparring.train(config, seed=0, overrides=overrides).trainers["agent"]
    (observation,) = trainer.spec.observations
    assert observation.shape == (4, 84, 84)
    assert observation.dtype == "uint8"


@pytest.mark.parametrize("text", ["a: b", "two\nlines", "# no comment", "1e-4", "x" * 200])
def test_a_users_text_stays_text_beside_its_comment(text):
    section = {"outer": Noted({text: Noted(text, text), "list": Noted([text], text)}, text)}
    written = "\n".join(section_lines(section))
    assert yaml.safe_load(written) == {"outer": {text: text, "list": [text]}}
