import json
import shutil
from pathlib import Path

import pytest

from sparring.storage.lock import FolderLock

FOLDER = Path("results/pole-sweep")
BETA = "behaviors.pole.hyperparameters.beta"
STEPS = "behaviors.pole.max_steps"


def folder_contents():
    return {path: path.read_bytes() for path in FOLDER.rglob("*") if path.is_file()}


def test_only_new_and_deleted_trials_are_trained(sweep, launcher):
    sweep("--grid", f"{BETA}=1e-2,1", "--seeds", 1)
    launcher.started.clear()
    shutil.rmtree(FOLDER / "beta=1")
    sweep("--grid", f"{BETA}=0,0.01,1.0", "--seeds", 2)
    assert launcher.started == [
        "beta=0/seed-0",
        "beta=1/seed-0",
        "beta=0/seed-1",
        "beta=0.01/seed-1",
        "beta=1/seed-1",
    ]


def test_a_failed_trial_is_left_out_and_tried_again(sweep, launcher):
    works = launcher.script
    launcher.script = lambda setting, seed: works(setting, seed) if seed else "Out of memory."
    printed = sweep("--seeds", 3, status=1)
    assert all(text in printed.out for text in ("1.5", "2 of 3", "left out"))
    assert "base/seed-0: Out of memory." in printed.err
    launcher.script = works
    assert "3 of 3" in sweep("--seeds", 3).out
    assert launcher.started == [f"base/seed-{seed}" for seed in (0, 1, 2, 0)]


def test_seeds_of_different_configs_are_not_mixed(sweep):
    sweep("--seeds", 1)
    before = folder_contents()
    assert f"{STEPS} was 200 and is now 300" in sweep("--set", f"{STEPS}=300", status=2).err
    assert folder_contents() == before
    assert "2 of 2" in sweep("--seeds", 2, "--set", "torch_settings.device=cpu").out


def test_a_config_may_be_mended_while_no_trial_has_saved(sweep, launcher):
    works = launcher.script
    launcher.script = lambda setting, seed: "No such env."
    sweep("--set", "environment.id=Typo-v1", status=1)
    launcher.script = works
    assert "5 of 5" in sweep().out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], 2),
        (["--jobs", 3], 3),
        (["--launcher", "{type: scripted, cores: 9}", "--set", "torch_settings.threads=2"], 4),
    ],
)
def test_as_many_trials_run_at_once_as_fit(sweep, launcher, words, expected):
    sweep(*words)
    assert launcher.most_at_once == expected


def test_a_folder_that_is_in_use_or_not_a_sweep_is_left_alone(sweep, launcher):
    FOLDER.mkdir(parents=True)
    lock = FolderLock(FOLDER)
    assert "in use" in sweep(status=2).err
    lock.release()
    (FOLDER / "thesis.txt").write_text("mine")
    assert "not a sweep" in sweep(status=2).err
    assert [path.name for path in FOLDER.iterdir()] == ["thesis.txt"]


def test_a_record_of_version_1_is_read(sweep, launcher):
    sweep("--seeds", 1)
    settings = [{"name": "base", "values": {}}]
    record = {
        "version": 1,
        "settings": settings,
        "seeds": [0],
        "metric": None,
        "outcomes": {"base/seed-0": None},
    }
    (FOLDER / "sweep.json").write_text(json.dumps(record))
    assert "finished already" in sweep("--seeds", 1).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 2}', "format version 2"),
        ('{"version": 1}', "damaged"),
        ('{"vers', "damaged"),
        ("[]", "damaged"),
    ],
)
def test_a_newer_or_damaged_record_is_refused(sweep, text, message):
    FOLDER.mkdir(parents=True)
    (FOLDER / "sweep.json").write_text(text)
    assert message in sweep(status=2).err
