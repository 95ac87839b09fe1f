"""`--force` and `--resume` touch only what the user meant, and nothing that is still needed."""

import shutil
from pathlib import Path

import pytest

import sparring
from sparring.errors import CheckpointError, InputError

SHORT = {"max_steps": 1}
LONGER = {"behaviors.pole.max_steps": 100}


@pytest.mark.parametrize("nested", ["run/v2", "run/group/v2", "run/pole/v2"])
def test_force_spares_a_run_inside_and_deletes_the_rest(nested, train, files):
    train()
    inner = train(nested, SHORT)
    before = files(inner)
    outer = train(changes=SHORT, force=True)
    assert files(inner) == before
    assert len(list(outer.path.glob("pole/*.safetensors"))) == 1


@pytest.mark.parametrize("source", ["run", "run/", "../results/run", "link", "run/pole"])
def test_force_refuses_to_delete_the_run_to_initialize_from(source, train, files):
    before = files(train(changes=SHORT))
    Path("results/link").symlink_to("run")
    with pytest.raises(InputError, match=r"--initialize-from names .* --force would delete"):
        train(force=True, initialize_from=source)
    assert files("results/run") == before


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"init_path": "results/run/pole"}, "init_path"),
        ({"behavioral_cloning.demo_path": "results/run/pole"}, "behavioral_cloning.demo_path"),
        ({"reward_signals.gail.demo_path": "results/run/pole"}, "gail.demo_path"),
        ({"self_play.opponents": ["random", "results/run"]}, "self_play.opponents"),
        ({"self_play.anchors": ["results/run"]}, "self_play.anchors"),
    ],
)
def test_force_refuses_to_delete_any_other_input(changes, key, train, files):
    before = files(train(changes=SHORT))
    with pytest.raises(InputError, match=f"{key} names results/run"):
        train(changes=changes, force=True)
    assert files("results/run") == before


def test_force_may_initialize_from_a_run_that_it_spares(train):
    train(changes=SHORT)
    train("run/v2", SHORT)
    assert train(changes=SHORT, force=True, initialize_from="run/v2").trainers["pole"].steps > 0


@pytest.mark.parametrize("name", ["pole-4", "best", "average"])
def test_weights_without_a_run_state_are_never_started_over(name, train, files):
    run = train(changes=SHORT)
    (checkpoint,) = run.path.glob("pole/*.safetensors")
    checkpoint.rename(checkpoint.with_stem(name))
    shutil.rmtree(run.path / "run_state")
    before = files(run)
    with pytest.raises(CheckpointError, match=f"{name}.safetensors, but the files in run_state"):
        train(resume=True)
    assert files(run) == before


@pytest.mark.parametrize("place", ["results/copy", "elsewhere/run", "results/group/run"])
@pytest.mark.parametrize("transfer", [shutil.copytree, shutil.move])
def test_a_runs_own_config_resumes_the_folder_that_it_lies_in(transfer, place, train, files):
    train(changes=SHORT)
    Path(place).parent.mkdir(exist_ok=True)
    transfer("results/run", place)
    before = files("results/run")
    resumed = sparring.train(f"{place}/configuration.yaml", resume=True, overrides=LONGER)
    assert resumed.path == Path(place)
    assert resumed.trainers["pole"].steps >= 100
    assert files("results/run") == before


def test_it_does_so_from_inside_that_folder(train, monkeypatch):
    run = train(changes=SHORT).path.absolute()
    monkeypatch.chdir(run)
    assert sparring.train("configuration.yaml", resume=True).path == run


def test_a_run_id_that_is_given_wins_over_the_configs_folder(train):
    shutil.copytree(train(changes=SHORT), "results/copy")
    resumed = sparring.train("results/copy/configuration.yaml", run_id="run", resume=True)
    assert resumed.path == Path("results/run")


def test_force_with_a_copys_config_does_not_replace_the_original(train, files):
    shutil.copytree(train(changes=SHORT), "results/copy")
    before = files("results")
    with pytest.raises(InputError, match="could mean either run"):
        sparring.train("results/copy/configuration.yaml", force=True)
    assert files("results") == before
