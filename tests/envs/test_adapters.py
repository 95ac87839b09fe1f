"""How each adapter finds and imports what a config names, and what it says when it cannot."""

import subprocess
import sys

import pytest

from sparring.errors import TrainerConfigError


def test_a_factory_in_the_working_directory_is_found(make, tmp_path, monkeypatch):
    (tmp_path / "local_env.py").write_text("from sparring.testing import Memory as Mine\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    assert make("gymnasium", "local_env:Mine").specs["agent"].actions.branches == (2,)


@pytest.mark.parametrize(
    ("type", "id", "keys", "message"),
    [
        ("gymnasium", "CartPool-v1", {}, "Did you mean: `CartPole`"),
        ("gymnasium", "CartPole-v1", {"args": {"size": 3}}, "args {'size': 3}"),
        ("gymnasium", "absent.module:make", {}, "cannot import 'absent.module'"),
        ("gymnasium", "sparring.testing:Nothing", {}, "no class or function 'Nothing'"),
        ("gymnasium", "sparring.testing:Duel", {}, "Set environment.type to pettingzoo"),
        ("gymnasium", "CartPole-v1", {"wrappers": ["Nothing"]}, "environment.wrappers"),
        ("gymnasium", "CartPole-v1", {"wrokers": 2}, "unknown key"),
        (
            "gymnasium",
            "CartPole-v1",
            {"observations": {"goal": {"goal": True}}},
            "It has: observation",
        ),
        ("pettingzoo", "sparring.testing:Memory", {}, "possible_agents"),
        ("pettingzoo", "simple_spread_v3", {}, "Did you mean 'mpe/simple_spread-v4'"),
        ("pettingzoo", "classic/tictactoe-v3", {"args": {"max_cycles": 5}}, "max_cycles"),
        ("pettingzoo", "classic/tictactoe-v3", {"api": "parallel"}, "no parallel game"),
        ("openspiel", "leduc", {}, "no game 'leduc'"),
        ("openspiel", "connect_four", {"args": {"rowz": 5}}, "Unknown parameter 'rowz'"),
        ("openspiel", "connect_four", {"args": {"rows": "five"}}, "rows"),
        (
            "openspiel",
            "connect_four",
            {"tensor": "information_state"},
            "only the tensor 'observation'",
        ),
        ("openspiel", "mfg_crowd_modelling", {}, "mean-field"),
    ],
)
def test_a_bad_environment_section_gets_one_message(make, capfd, type, id, keys, message):
    with pytest.raises(TrainerConfigError, match=message):
        make(type, id, **keys)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("type", "module"), [("openspiel", "pyspiel"), ("pettingzoo", "pettingzoo")]
)
def test_a_missing_extra_is_named(make, monkeypatch, type, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(TrainerConfigError, match=r"pip install 'sparring\[games\]'"):
        make(type, "any_game")


@pytest.mark.parametrize("name", ["MiniGrid-Empty-5x5-v0", "minigrid:MiniGrid-Empty-5x5-v0"])
def test_a_missing_package_of_games_is_named(make, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "minigrid", None)
    with pytest.raises(TrainerConfigError, match="pip install minigrid"):
        make("gymnasium", name)


def test_heavy_libraries_load_only_when_needed():
    program = """
import sys, sparring.envs
assert not {"gymnasium", "pettingzoo", "pyspiel", "torch"} & set(sys.modules)
import sparring.testing
assert not {"pettingzoo", "pyspiel"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
