import subprocess
import sys

import pytest

import sparring
from sparring.config import RunConfig

POLE = {"environment": {"type": "gymnasium", "id": "CartPole-v1"}, "behaviors": {"pole": {}}}


def test_without_a_registry_the_installed_components_are_used():
    config = sparring.load_config(POLE)
    assert isinstance(config, RunConfig)
    assert config.environment.type == "gymnasium"
    assert config.behaviors["pole"].trainer_type == "ppo"


def test_a_given_registry_is_the_only_one_used():
    with pytest.raises(sparring.TrainerConfigError, match="no trainer type 'ppo'"):
        sparring.load_config(POLE, sparring.Registry())


def test_a_file_and_a_mapping_give_the_same_config(tmp_path):
    path = tmp_path / "pole.yaml"
    path.write_text("environment: {type: gymnasium, id: CartPole-v1}\nbehaviors: {pole: {}}\n")
    assert sparring.load_config(path) == sparring.load_config(POLE)
    assert sparring.load_config(str(path)) == sparring.load_config(POLE)


def test_no_source_gives_default_ppo_for_every_behavior():
    assert sparring.load_config(None).settings_for("anyone").trainer_type == "ppo"


@pytest.mark.parametrize(
    "overrides",
    [
        {"behaviors.pole.max_steps": 10_000},
        ["behaviors.pole.max_steps=1e4"],
        ["behaviors.pole.max_steps=5", {"behaviors.pole.max_steps": 10_000}],
    ],
)
def test_overrides_are_mappings_or_texts_and_the_last_wins(overrides):
    config = sparring.load_config(POLE, overrides=overrides)
    assert config.behaviors["pole"].max_steps == 10_000


def test_loading_a_config_imports_no_torch():
    script = f"import sys, sparring; sparring.load_config({POLE}); print('torch' in sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert result.stdout.strip() == "False"


@pytest.mark.parametrize("behaviors", ["", "behaviors:", "behaviors: {}"])
def test_default_settings_alone_train_every_behavior(load, behaviors):
    config = load(f"default_settings: {{max_steps: 7}}\n{behaviors}")
    assert config.settings_for("any").max_steps == 7


@pytest.mark.parametrize("unset", ["null", "None"])
def test_default_settings_that_are_unset_leave_default_ppo(load, unset):
    config = load(f"environment: {{type: gymnasium, id: A}}\ndefault_settings: {unset}")
    assert config.settings_for("any").trainer_type == "ppo"
