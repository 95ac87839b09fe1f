import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from sparring.cli import main
from sparring.config import load_config


class Picture(gymnasium.Env):
    def __init__(self, side):
        print("Hello from a talkative env.")
        self.observation_space = gymnasium.spaces.Box(0, 1, (3, side, side))
        self.action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(self.observation_space.shape, np.float32), {}

    def step(self, action):
        return np.zeros(self.observation_space.shape, np.float32), 0.0, False, False, {}


@pytest.fixture
def starter(tmp_path, capsys):
    """Run `sparring init` with these words, and load the config that it prints."""

    def starter(*words):
        assert main(["init", *words]) == 0
        (tmp_path / "c.yaml").write_text(capsys.readouterr().out)
        return load_config(tmp_path / "c.yaml")

    return starter


@pytest.mark.parametrize(("name", "normalize"), [("CartPole-v1", True), ("FrozenLake-v1", False)])
def test_measurements_are_normalized_and_codes_are_not(starter, name, normalize):
    config = starter(f"gymnasium:{name}")
    [settings] = config.behaviors.values()
    assert config.environment.settings.id == name
    assert settings.self_play is None
    assert settings.network_settings.normalize == normalize


@pytest.mark.parametrize(("side", "width"), [(19, 128), (20, 256)])
def test_a_board_is_told_from_a_picture_and_the_envs_own_output_stays_out(
    starter, monkeypatch, side, width
):
    monkeypatch.setitem(gymnasium.registry, "Picture-v0", EnvSpec("Picture-v0", Picture))
    config = starter("gymnasium:Picture-v0", "--set", f"environment.args.side={side}")
    assert config.environment.settings.args == {"side": side}
    assert config.behaviors["agent"].network_settings.hidden_units == width


@pytest.mark.parametrize(
    ("package", "name", "self_play"),
    [
        ("pyspiel", "openspiel:kuhn_poker(players=3)", {"player": True}),
        ("mpe2", "pettingzoo:mpe/simple_tag-v4", {"adversary": True, "agent": True}),
        ("mpe2", "pettingzoo:mpe/simple_spread-v4", {"agent": False}),
    ],
)
def test_each_behavior_gets_an_entry_with_self_play_if_it_has_rivals(
    starter, package, name, self_play
):
    pytest.importorskip(package)
    behaviors = starter(name).behaviors
    assert {key: bool(settings.self_play) for key, settings in behaviors.items()} == self_play


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["CartPole-v1"], "expected TYPE:ID"),
        (["gymnasum:CartPole-v1"], "Did you mean 'gymnasium'?"),
        (["gymnasium:Nothing-v0"], "Nothing"),
        (["gymnasium:CartPole-v1", "--set", "debug=true"], "only keys under `environment`"),
        (["gymnasium:CartPole-v1", "--trainer", "pppo"], "Did you mean 'ppo'?"),
    ],
)
def test_a_wrong_request_prints_no_config(capsys, words, reason):
    assert main(["init", *words]) == 2
    out, err = capsys.readouterr()
    assert out == ""
    assert reason in err
