import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.config import load_config
from sparring.discovery import discover
from sparring.errors import InputError
from sparring.sweep.grid import read_grid
from sparring.sweep.labels import folder_name, short_keys

BETA = "behaviors.pole.hyperparameters.beta"
UNITS = "behaviors.pole.network_settings.hidden_units"


def test_each_combination_gets_its_config_and_every_setting_is_tried_before_a_second_seed(
    sweep, launcher
):
    sweep(
        "--grid",
        f"{BETA}=0,1e-2",
        "--grid",
        f"{UNITS}=[4, 16]",
        "--seeds",
        2,
        "--set",
        "env_settings.seed=7",
    )
    names = [f"beta={beta},hidden_units={units}" for beta in (0, 0.01) for units in (4, 16)]
    assert launcher.started == [f"{name}/seed-{seed}" for seed in (7, 8) for name in names]
    pole = load_config(f"results/pole-sweep/{names[2]}/config.yaml", discover()).behaviors["pole"]
    assert (pole.hyperparameters.beta, pole.network_settings.hidden_units) == (0.01, 4)


def test_a_value_is_read_by_the_type_of_its_key(sweep):
    printed = sweep(
        "--grid", "behaviors.pole.network_settings.normalize=no,yes", "--seeds", 1, "--json"
    )
    names = [row["name"] for row in json.loads(printed.out)["settings"]]
    configs = [load_config(f"results/pole-sweep/{name}/config.yaml", discover()) for name in names]
    assert [config.behaviors["pole"].network_settings.normalize for config in configs] == [
        False,
        True,
    ]


def test_commas_within_a_value_do_not_split_it():
    assert read_grid(["k={a: 1, b: 2}, [3, 4], 'x,y', null"]) == {
        "k": [{"a": "1", "b": "2"}, ["3", "4"], "x,y", None]
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--grid", f"{UNITS}=8,16,-1"], "That is with hidden_units=-1. Nothing was trained."),
        (["--grid", "behaviors.pole.hyperparameters.betta=0,1"], "Did you mean 'beta'?"),
        (["--grid", "behaviors.poel.max_steps=1,2"], "no such behavior. It has: pole."),
        (
            ["--grid", "behaviors.pole.network_settings.hiden_units=8,16"],
            "give the same config",
        ),  # A lenient section.
        (["--grid", f"{BETA}=0.01,1e-2"], "give the same config"),
        (["--grid", f"{BETA}=0", "--grid", f"{BETA}=1"], "is given twice"),
        (["--grid", BETA], "expected KEY=VALUE,VALUE"),
        (["--grid", f"{BETA}=0,[1"], "not valid YAML"),
        (["--grid", "env_settings.seed=1,2"], "Use --seeds."),
        (
            ["--grid", "behaviors.pole.behavioral_cloning.demo_path=pole.yaml,gone.demo"],
            "no file or folder 'gone",
        ),
        ([word for key in "abcd" for word in ("--grid", f"{key}=1,2,3,4,5,6")], "1,296 settings"),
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
    assert (
        "every listed behavior overrides"
        in sweep("--grid", "default_settings.max_steps=1,2", "--seeds", 1).err
    )


def test_keys_are_shortened_as_far_as_they_stay_apart():
    keys = [
        "behaviors.a.max_steps",
        "behaviors.b.max_steps",
        "behaviors.a.time_horizon",
        "environment.id",
    ]
    assert short_keys(keys) == ["a.max_steps", "b.max_steps", "time_horizon", "environment.id"]


@settings(derandomize=True)
@given(st.lists(st.text("aA/\\.: é", min_size=1, max_size=100), unique=True))
def test_any_values_get_folders_of_their_own_that_any_file_system_can_hold(values):
    names = [folder_name({"key": value}) for value in values]
    assert len({name.lower() for name in names}) == len(values)
    assert all(
        len(name) < 100 and name.isascii() and not set(name) & set("/\\: ") for name in names
    )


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
