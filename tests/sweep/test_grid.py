import itertools
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.config import load_config
from sparring.discovery import discover
from sparring.errors import InputError
from sparring.sweep.grid import read_grid

BETA = "behaviors.pole.hyperparameters.beta"
UNITS = "behaviors.pole.network_settings.hidden_units"


def stored_behavior(setting):
    return load_config(f"results/pole-sweep/{setting}/config.yaml", discover()).behaviors["pole"]


def test_each_combination_gets_its_config_and_is_tried_before_a_second_seed(sweep, launcher):
    grid = ["--grid", f"{BETA}=0,1e-2", "--grid", f"{UNITS}=[4, 16]"]
    sweep(*grid, "--seeds", 2, "--set", "env_settings.seed=7")

    combinations = itertools.product((0, 0.01), (4, 16))
    names = [f"beta={beta},hidden_units={units}" for beta, units in combinations]
    first_seed = [f"{name}/seed-7" for name in names]
    second_seed = [f"{name}/seed-8" for name in names]
    assert launcher.started == first_seed + second_seed

    pole = stored_behavior(names[2])
    assert pole.hyperparameters.beta == 0.01
    assert pole.network_settings.hidden_units == 4


def test_a_value_is_read_by_the_type_of_its_key(sweep):
    grid = "behaviors.pole.network_settings.normalize=no,yes"
    printed = sweep("--grid", grid, "--seeds", 1, "--json")
    names = [row["name"] for row in json.loads(printed.out)["settings"]]
    values = [stored_behavior(name).network_settings.normalize for name in names]
    assert values == [False, True]


def test_commas_within_a_value_do_not_split_it():
    grid = read_grid(["k={a: 1, b: 2}, [3, 4], 'x,y', null"])
    assert grid == {"k": [{"a": "1", "b": "2"}, ["3", "4"], "x,y", None]}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--grid", f"{UNITS}=8,16,-1"], "That is with hidden_units=-1. Nothing was trained."),
        (["--grid", "behaviors.pole.hyperparameters.betta=0,1"], "Did you mean 'beta'?"),
        (["--grid", "behaviors.poel.max_steps=1,2"], "no such behavior. It has: pole."),
        # This section only warns of an unknown key, so the typo shows as two equal configs.
        (["--grid", "behaviors.pole.network_settings.hiden_units=8,16"], "give the same config"),
        (["--grid", f"{BETA}=0.01,1e-2"], "give the same config"),
        (["--grid", f"{BETA}=0", "--grid", f"{BETA}=1"], "is given twice"),
        (["--grid", BETA], "expected KEY=VALUE,VALUE"),
        (["--grid", f"{BETA}=0,[1"], "not valid YAML"),
        (["--grid", "env_settings.seed=1,2"], "Use --seeds."),
        (
            ["--grid", "behaviors.pole.behavioral_cloning.demo_path=pole.yaml,gone.demo"],
            "no file or folder 'gone",
        ),
        ([f"--grid={key}=1,2,3,4,5,6" for key in "abcd"], "1,296 settings"),
        (["--set", "stats_writers=[progress]"], "Add jsonl."),
        (["--set", "checkpoint_settings.inference=true"], "would never end"),
        (["--seeds", 0], "--seeds is how many"),
        (["--jobs", 0], "--jobs must be at least 1"),
        (["--run-id", "../out"], "inside results_dir"),
        (["--launcher", "locl"], "Did you mean 'local'?"),
        (["--launcher", "{type: local, address: x}"], "unknown key"),
    ],
)
def test_a_fault_anywhere_is_named_before_anything_starts(sweep, launcher, words, message):
    assert message in sweep(*words, status=2).err
    assert not launcher.started
    assert not Path("results").exists()


def test_a_warning_is_given_once_and_not_for_each_setting(sweep):
    printed = sweep("--grid", f"{BETA}=0,1", "--set", "behaviors.pole.threaded=true", "--seeds", 1)
    assert printed.err.count("threaded: has no effect") == 1


def test_a_default_that_every_behavior_overrides_is_warned_of(sweep):
    printed = sweep("--grid", "default_settings.max_steps=1,2", "--seeds", 1)
    assert "every listed behavior overrides" in printed.err


@settings(derandomize=True)
@given(st.text("k.=,[]{}:'\"#&*!-1 \n", max_size=12))
def test_any_flag_gives_values_or_a_message(flag):
    try:
        (values,) = read_grid([flag]).values()
    except InputError as error:
        assert str(error).startswith("--grid")
    else:
        assert isinstance(values, list)
        assert values
