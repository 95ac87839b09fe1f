"""An unset `normalize_returns` or `normalize_epsilon` follows the weights that a trainer gets."""

import logging
import shutil
from pathlib import Path

import attrs
import pytest
import torch
import yaml

import sparring
from sparring.algorithms.ppo import PPOTrainer
from sparring.config import load_config
from sparring.errors import CheckpointError
from sparring.running import load_trainer
from sparring.storage import find_checkpoint
from sparring.training import restore_policy

EARLIER = (False, 1e-8)
NEW = (True, 1e-16)
RETURNS = "hyperparameters.normalize_returns"
EPSILON = "network_settings.normalize_epsilon"


def units(trainer):
    """Whether a trainer normalises its returns, and the epsilon of its policy's normaliser."""
    normalizer = trainer.policy.body.inputs[0].normalizer
    return trainer.settings.hyperparameters.normalize_returns, normalizer.epsilon


@pytest.fixture
def stored():
    """A copy of a run from before either key."""
    return shutil.copytree(Path(__file__).with_name("stored_run"), Path("results/stored_run"))


@pytest.fixture
def own_config(stored):
    """The config that the user of the stored run has kept, which mentions neither key."""
    return yaml.safe_load((stored / "configuration.yaml").read_text())


def test_a_new_run_has_the_new_defaults(train):
    assert units(train().trainers["pole"]) == NEW


@pytest.mark.parametrize("from_its_folder", [True, False])
def test_an_earlier_run_keeps_its_units_at_every_resume(
    stored, own_config, from_its_folder, caplog
):
    config = stored / "configuration.yaml" if from_its_folder else own_config
    for max_steps in (4200, 4500):
        overrides = {"behaviors.player.max_steps": max_steps}
        ghost = sparring.train(config, resume=True, overrides=overrides).trainers["player"]
        assert ghost.steps >= max_steps
        assert units(ghost) == EARLIER
        assert ghost.trainer.signals.return_scale == 1
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("source", ["", "player/average.safetensors"])
def test_an_earlier_policy_is_loaded_with_its_own_normalizer(stored, registry, source):
    policy = restore_policy(find_checkpoint(stored / source), registry)
    normalizer = policy.body.inputs[0].normalizer
    assert torch.equal(normalizer.factor, (normalizer.variance + 1e-8).rsqrt().float())
    assert units(load_trainer(stored / source)) == EARLIER


@pytest.mark.parametrize(
    ("changes", "expected"), [({}, EARLIER), ({RETURNS: True, EPSILON: 1e-16}, NEW)]
)
def test_a_start_from_an_earlier_run_keeps_its_units_unless_told(own_config, changes, expected):
    overrides = {f"behaviors.player.{key}": value for key, value in changes.items()}
    overrides["behaviors.player.max_steps"] = 1
    run = sparring.train(
        own_config, run_id="next", initialize_from="stored_run", overrides=overrides
    )
    assert units(run.trainers["player"]) == expected
    assert units(load_trainer(run.path)) == expected


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [(RETURNS, True, "was False and is now True"), (EPSILON, 1e-16, "was 1e-08 and is now 1e-16")],
)
def test_a_change_on_resume_is_refused(own_config, key, value, message):
    with pytest.raises(CheckpointError, match=f"{key} {message}.*--initialize-from"):
        sparring.train(own_config, resume=True, overrides={f"behaviors.player.{key}": value})


def test_an_earlier_run_plays_whatever_the_config_says_of_returns(stored, own_config, registry):
    config = load_config(own_config, registry, [{f"behaviors.player.{RETURNS}": True}])
    factory = sparring.TrainerFactory(config, stored, train_model=False, load_model=True)
    spec = load_trainer(stored).spec
    assert factory.generate("player", spec).steps == 4060


def test_normalize_advantages_may_change_on_resume(train):
    train(changes={"max_steps": 64})
    run = train(changes={"hyperparameters.normalize_advantages": False}, resume=True)
    assert units(run.trainers["pole"]) == NEW


def test_a_start_from_other_weights_takes_their_scale(train, config, registry):
    first = train().trainers["pole"]
    loaded = load_config(config, registry)
    factory = sparring.TrainerFactory(loaded, "results/next", init_path="results/run")
    second = factory.generate("pole", first.spec)
    assert second.signals.return_scale == first.signals.return_scale > 1


def test_a_critic_from_another_algorithm_keeps_its_units(train):
    train(changes={"trainer_type": "mmd", "max_steps": 64})
    run = train("next", {"max_steps": 64}, initialize_from="run")
    assert units(run.trainers["pole"]) == (False, 1e-16)


def test_a_checkpoint_that_lends_only_some_weights_says_nothing_of_the_rest(train):
    sac = {"trainer_type": "sac", "max_steps": 1, "network_settings.normalize": False}
    train(changes=sac)
    partial = {"checkpoint_settings.initialize_partial": True}
    run = train("next", {"max_steps": 64}, initialize_from="run", overrides=partial)
    assert units(run.trainers["pole"]) == NEW


def test_an_average_can_be_loaded_and_started_from(train):
    run = train(changes={"average_last": 2})
    average = run.path / "pole/average.safetensors"
    assert units(load_trainer(average)) == NEW
    started = train("next", {"init_path": str(average), "max_steps": 64}).trainers["pole"]
    assert units(started) == NEW
    assert started.signals.return_scale > 1


def test_a_trainer_built_without_the_factory_is_restored_as_it_was(train, config, registry):
    loaded = load_config(config, registry)
    context = train(changes={"max_steps": 64}).trainers["pole"].context
    trainer = PPOTrainer(attrs.evolve(context, settings=loaded.behaviors["pole"]))
    assert units(trainer) == (None, 1e-8)

    saved = sparring.TrainerFactory(loaded, "by-hand").checkpoint(trainer)
    factory = sparring.TrainerFactory(loaded, "by-hand", load_model={"pole": saved})
    assert units(factory.rebuild(saved)) == EARLIER


def test_the_normalizer_of_a_signal_is_settled_and_read_back_without_a_warning(train, caplog):
    network = {"hidden_units": 8, "normalize": True}
    signals = {"extrinsic": {}, "rnd": {"network_settings": network}}
    caplog.set_level(logging.WARNING, "sparring")
    run = train(changes={"reward_signals": signals, "max_steps": 64})
    bonus = load_trainer(run.path).settings.reward_signals["rnd"]
    assert bonus.settings.network_settings.normalize_epsilon == 1e-16
    assert not caplog.text


def test_a_dataset_trainer_is_read_back_without_a_warning(caplog):
    pytest.importorskip("sparring_sudoku")
    behavior = {
        "trainer_type": "sudoku",
        "hyperparameters": {"batch_size": 2, "train_size": 2, "test_size": 1, "max_holes": 20},
        "network_settings": {"hidden_units": 8, "num_layers": 1},
        "max_steps": 2,
    }
    run = sparring.train({"behaviors": {"a": behavior}, "stats_writers": []}, seed=1)
    assert load_trainer(run.path).settings.network_settings.normalize_epsilon is None
    assert "WARNING" not in caplog.text
