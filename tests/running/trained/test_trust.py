"""A checkpoint outside its run folder has nothing imported that it names, unless it is trusted."""

import sys
from pathlib import Path

import attrs
import pytest

import sparring
from sparring.config import load_config
from sparring.discovery import discover
from sparring.errors import CheckpointError
from sparring.running.trained.trust import refuse_code_in_environment
from sparring.storage import find_checkpoint
from sparring.storage.checkpoint import write_checkpoint

MODULE = """
import pyspiel
def game(): return pyspiel.load_game("tic_tac_toe")
def lowest(state): return state.legal_actions()[0]
"""


@pytest.fixture(autouse=True)
def named_module(monkeypatch):
    Path("named.py").write_text(MODULE)
    monkeypatch.syspath_prepend(Path.cwd())
    sys.modules.pop("named", None)


@pytest.fixture
def lone(trained):
    """A checkpoint whose game and whose opponent come from the module `named`."""
    saved = find_checkpoint(trained("noughts"))
    saved.environment["id"] = "named:game"
    saved.settings["self_play"]["opponents"] = ["named:lowest"]
    write_checkpoint("lone.safetensors", saved)
    return "lone.safetensors"


@pytest.mark.parametrize(
    "words",
    [
        "evaluate lone.safetensors --episodes 2",
        "record lone.safetensors --episodes 2 --output demo.safetensors",
        "play lone.safetensors --watch",
        "tournament lone.safetensors random --games 2",
        "tournament random mcts:2 --games 2 --environment lone.safetensors",
    ],
)
def test_a_command_imports_the_module_only_with_the_flag(lone, command, words):
    error = command(*words.split(), status=2)
    assert "environment.id names code to import and run: 'named:game'" in error
    assert "--trust-checkpoint" in error
    assert "named" not in sys.modules
    command(*words.split(), "--trust-checkpoint")
    assert "named" in sys.modules


def test_what_needs_only_the_weights_needs_no_trust(lone, command):
    sparring.load_agent(lone)
    command("tournament", lone, "random", "--games", 2, "--environment", "openspiel:tic_tac_toe")
    command("average", lone, "--output", "mean.safetensors")
    assert "named" not in sys.modules


def test_a_loaded_trainer_builds_its_env_and_opponents_only_if_trusted(lone):
    trainer = sparring.load_trainer(lone)
    with pytest.raises(CheckpointError, match=r"'named:game'.*trust_checkpoint=True"):
        trainer.context.make_env(1)
    with pytest.raises(CheckpointError, match=r"'named:lowest'.*trust_checkpoint=True"):
        trainer.fixed("named:lowest", "opponents")
    assert "named" not in sys.modules

    trusted = sparring.load_trainer(lone, trust_checkpoint=True)
    assert trusted.fixed("named:lowest", "opponents").text == "named:lowest"
    assert len(trusted.context.make_env(1).reset(0).deciding) == 1


def test_a_checkpoint_in_its_run_folder_is_trusted(train_toy, command):
    checkpoint = next(train_toy("Hybrid").path.glob("a/*.safetensors"))
    assert "2 episodes" in command("evaluate", checkpoint, "--episodes", 2)


def environment(registry, type, id, **keys):
    return load_config({"environment": {"type": type, "id": id, **keys}}, registry).environment


@pytest.mark.parametrize(
    ("type", "id", "keys", "key"),
    [
        ("gymnasium", "named:Maze-v0", {}, "id"),
        ("gymnasium", "CartPole-v1", {"wrappers": ["named.Wrapper"]}, "wrappers"),
        ("gymnasium", "CartPole-v1", {"wrappers": [{"id": "named:wrap"}]}, "wrappers"),
        ("gymnasium", "GymV26Environment-v0", {"args": {"env_id": "named:Maze-v0"}}, "args"),
        ("pettingzoo", "named", {}, "id"),
        ("pettingzoo", "classic/tictactoe-v3", {"wrappers": ["named:wrap"]}, "wrappers"),
    ],
)
def test_every_way_to_name_a_module_is_refused(registry, type, id, keys, key):
    with pytest.raises(CheckpointError, match=f"environment.{key} names code"):
        refuse_code_in_environment("file", environment(registry, type, id, **keys))
    assert "named" not in sys.modules


@pytest.mark.parametrize(
    ("type", "id", "keys"),
    [
        ("gymnasium", "CartPole-v1", {"wrappers": ["FlattenObservation"]}),
        ("gymnasium", "Ant-v5", {"args": {"xml_file": "C:/models/ant.xml"}}),
        ("pettingzoo", "pettingzoo.classic.tictactoe_v3", {}),
        ("openspiel", "efg_game(filename=C:game.efg)", {}),
    ],
)
def test_what_a_library_has_registered_needs_no_trust(registry, type, id, keys):
    assert refuse_code_in_environment("file", environment(registry, type, id, **keys)) is None


def test_a_plugins_env_is_refused_for_whatever_looks_like_a_module():
    registry = discover()
    registry.environment("own", attrs.make_class("Own", {"id": attrs.field(type=str)}), "own:make")
    assert refuse_code_in_environment("file", environment(registry, "own", "maze")) is None
    with pytest.raises(CheckpointError, match=r"environment.id names code"):
        refuse_code_in_environment("file", environment(registry, "own", "named.Maze"))
