import math
import os
import pathlib
import shutil
import signal
import sys

import pytest
import torch

from sparring.errors import CheckpointError, InputError, SparringError
from sparring.storage import (
    RunFolder,
    find_checkpoint,
    read_checkpoint,
    read_run_state,
    write_checkpoint,
)

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="forks")


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {
        path.relative_to(folder).as_posix(): (path.read_bytes(), path.stat().st_mtime_ns)
        for path in files
    }


def names(folder):
    return sorted(path.name.removesuffix(".safetensors") for path in folder.iterdir())


def resumed(run):
    """The steps by trainer and the shared state that a resume starts from."""
    with RunFolder.open(run, resume=True) as folder:
        latest = folder.load_latest()
        folder.discard_later()
    if latest is None:
        return None
    checkpoints, shared = latest
    return {name: checkpoint.steps for name, checkpoint in checkpoints.items()}, shared


def test_a_run_is_not_overwritten_unasked(run):
    before = contents(run)
    with pytest.raises(InputError, match=r"--resume.*--force"):
        RunFolder.open(run)
    assert contents(run) == before


def test_resume_needs_the_folder(tmp_path):
    with pytest.raises(CheckpointError, match="no run to resume"):
        RunFolder.open(tmp_path / "typo", resume=True, force=True)
    assert not (tmp_path / "typo").exists()


def test_resume_wins_over_force_and_changes_nothing(run):
    before = contents(run)
    with RunFolder.open(run, resume=True, force=True) as folder:
        folder.clear()
        assert folder.load_latest()[1] == {"round": 200}
    assert contents(run) == before


def test_force_deletes_only_when_told_to_clear(run):
    with RunFolder.open(run, force=True):
        pass
    assert find_checkpoint(run).steps == 200
    with RunFolder.open(run, force=True) as folder:
        folder.clear()
    assert contents(run) == {}


def test_force_spares_a_folder_that_is_not_a_run(tmp_path):
    (tmp_path / "configuration.yaml").write_text("something: else")
    with pytest.raises(InputError, match="not a Sparring run"):
        RunFolder.open(tmp_path, force=True)
    assert names(tmp_path) == ["configuration.yaml"]


@pytest.mark.parametrize("sign", ["sweep.json", ".lock"])
def test_force_spares_a_sweep_inside_and_a_run_that_is_only_starting(run, sign):
    (run / "inner").mkdir()
    (run / "inner" / sign).touch()
    with RunFolder.open(run, force=True) as folder:
        folder.clear()
    assert list(contents(run)) == [f"inner/{sign}"]


def test_force_does_not_follow_links(run, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/mine").touch()
    (run / "link").symlink_to(tmp_path / "data")
    with RunFolder.open(run, force=True) as folder:
        folder.clear()
    assert names(tmp_path / "data") == ["mine"]


def test_a_run_that_wrote_nothing_leaves_no_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), RunFolder.open(tmp_path / "run"):
        raise ZeroDivisionError
    assert names(tmp_path) == []


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "run").touch()
    with pytest.raises(InputError, match="Cannot write to"):
        RunFolder.open(tmp_path / "run", force=True)


def test_a_name_cannot_leave_the_folder(tmp_path, checkpoint):
    with (
        RunFolder.open(tmp_path / "run") as folder,
        pytest.raises(CheckpointError, match="leave the run folder"),
    ):
        folder.save([checkpoint(1, "../x")], {}, keep={})


def test_a_second_writer_is_refused_and_does_not_undo_the_lock(run):
    with RunFolder.open(run, resume=True):
        for _ in range(2):
            with pytest.raises(InputError, match="in use by another run"):
                RunFolder.open(run, force=True)


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_during_a_save_frees_the_lock_and_spares_the_save_before(run, checkpoint):
    child = os.fork()
    if child == 0:
        try:
            # The child halts with the new file written under its temporary name.
            os.fsync = lambda _: os.kill(os.getpid(), signal.SIGSTOP)
            folder = RunFolder.open(run, resume=True)
            folder.save([checkpoint(300, network={"w": 1})], {}, keep={"a": 1})
        finally:
            os._exit(1)
    assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
    try:
        with pytest.raises(InputError, match="in use"):
            RunFolder.open(run, resume=True)
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    assert len(names(run / "a")) == 4
    assert resumed(run) == ({"a": 200}, {"round": 200})
    assert names(run / "a") == ["a-10", "a-200", "a-9"]


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_does_not_keep_a_dead_run_locked(run):
    reader, writer = os.pipe()
    started, starting = os.pipe()
    if (trainer := os.fork()) == 0:
        try:
            with RunFolder.open(run, resume=True):
                if os.fork() == 0:
                    os.write(starting, b"!")
                    os.read(reader, 1)  # The worker lives until the test ends.
                os._exit(0)  # Neither process unlocks.
        finally:
            os._exit(1)
    try:
        assert os.waitpid(trainer, 0)[1] == 0
        os.read(started, 1)
        assert resumed(run) == ({"a": 200}, {"round": 200})
    finally:
        os.write(writer, b"!")


def test_a_trainer_file_without_its_state_file_does_not_count(run, checkpoint):
    write_checkpoint(run / "a/a-300.safetensors", checkpoint(300))
    assert resumed(run) == ({"a": 200}, {"round": 200})
    assert find_checkpoint(run).steps == 200
    assert names(run / "set_aside") == ["a-300"]


def test_a_run_that_died_in_its_first_save_shows_no_weights_and_starts_again(tmp_path, checkpoint):
    with RunFolder.open(tmp_path) as folder, pytest.raises(SparringError, match="Cannot store"):
        folder.save([checkpoint(5)], {"never stored": object()}, keep={})
    assert list(tmp_path.glob("a/*.safetensors")) == []
    assert resumed(tmp_path) is None
    assert names(tmp_path / "a") == []


def test_a_save_that_died_after_its_state_file_is_completed(run):
    (run / "a/a-200.safetensors").rename(run / "a/.a-200.safetensors.staged")
    assert resumed(run) == ({"a": 200}, {"round": 200})
    assert names(run / "a") == ["a-10", "a-200", "a-9"]


def test_a_damaged_autosave_falls_back_to_the_save_that_it_follows(run, checkpoint, flip):
    with RunFolder.open(run, resume=True) as folder:
        folder.load_latest()
        folder.autosave([checkpoint(250)], {"round": 250})
    assert resumed(run) == ({"a": 250}, {"round": 250})
    assert read_run_state(run) == {"round": 200}
    flip(run / "run_state/autosave-3.safetensors")
    assert resumed(run) == ({"a": 200}, {"round": 200})
    assert names(run / "set_aside") == ["autosave-3"]


def test_an_autosave_mends_the_damaged_file_of_a_trainer_that_rests(run, checkpoint, flip):
    with RunFolder.open(run, resume=True) as folder:
        folder.load_latest()
        folder.autosave([checkpoint(200)], {})
        flip(run / "a/a-200.safetensors")
        folder.load_latest()
        folder.save([checkpoint(200)], {"round": 201}, keep={})
    assert resumed(run) == ({"a": 200}, {"round": 201})


def test_a_save_in_mid_round_keeps_the_autosave_before_it(run, checkpoint):
    with RunFolder.open(run, resume=True) as folder:
        folder.load_latest()
        folder.autosave([checkpoint(250)], {})
        folder.save([checkpoint(260)], {}, keep={"a": 1}, mid_round=True)
    assert names(run / "run_state") == ["autosave-3", "state-3", "state-4"]
    assert resumed(run) == ({"a": 260}, {})


@pytest.mark.parametrize("file", ["a/a-200.safetensors", "run_state/state-3.safetensors"])
def test_damage_falls_back_and_the_later_files_are_set_aside(run, flip, file, caplog):
    flip(run / file)
    assert resumed(run) == ({"a": 10}, {"round": 10})
    assert f"{run / file} is damaged" in caplog.text
    assert names(run / "set_aside") == ["a-200", "state-3"]


def test_a_file_from_another_run_is_not_mixed_in(run, checkpoint):
    write_checkpoint(run / "a/a-200.safetensors", checkpoint(200, network={"w": torch.zeros(1)}))
    assert resumed(run) == ({"a": 10}, {"round": 10})


@pytest.mark.parametrize("files", ["a/*", "run_state/*"])
@pytest.mark.parametrize("deleted", [False, True])
def test_losing_every_save_is_an_error_not_a_fresh_start(run, flip, files, deleted):
    for path in list(run.glob(files)):
        if deleted:
            path.unlink()
        else:
            flip(path)
    with pytest.raises(CheckpointError, match="cannot be resumed"):
        resumed(run)


def test_a_newer_format_is_refused_instead_of_passed_over(run):
    path = run / "a/a-200.safetensors"
    path.write_bytes(path.read_bytes().replace(b'version\\":1', b'version\\":2'))
    for load in (resumed, find_checkpoint):
        with pytest.raises(CheckpointError, match=r"format version 2.*Upgrade"):
            load(run)


def test_nan_weights_in_one_trainer_stop_the_whole_save(run, checkpoint):
    before = contents(run)
    broken = checkpoint(1, "b", {"head.bias": torch.tensor([math.nan])})
    with (
        RunFolder.open(run, resume=True) as folder,
        pytest.raises(SparringError, match=r"b: head\.bias holds NaN"),
    ):
        folder.save([checkpoint(300), broken], {}, keep={"a": 1})
    assert contents(run) == before


def test_pruning_keeps_the_newest_and_the_best_and_only_whole_saves(run, checkpoint):
    with RunFolder.open(run, resume=True) as folder:
        folder.load_latest()
        folder.save_best(checkpoint(999))
        folder.save([checkpoint(1000)], {}, keep={"a": 2})
    assert names(run / "a") == ["a-1000", "a-200", "best"]
    assert names(run / "run_state") == ["state-3", "state-4"]
    assert find_checkpoint(run).steps == 1000
    assert read_checkpoint(run / "a/best.safetensors").steps == 999


def test_keeping_all_checkpoints_still_keeps_few_state_files(tmp_path, checkpoint):
    with RunFolder.open(tmp_path) as folder:
        for steps in range(8):
            folder.save([checkpoint(steps)], {}, keep={"a": 0})
    assert (len(names(tmp_path / "a")), len(names(tmp_path / "run_state"))) == (8, 5)


def test_a_trainer_that_rests_or_is_absent_keeps_its_file(run, checkpoint):
    before = contents(run / "a")
    with RunFolder.open(run, resume=True) as folder:
        folder.load_latest()
        folder.save([checkpoint(200), checkpoint(1, "b")], {}, keep={})
        folder.save([checkpoint(2, "b")], {}, keep={})
    assert contents(run / "a") == before
    assert resumed(run) == ({"a": 200, "b": 2}, {})


def test_a_moved_run_resumes(run, tmp_path):
    assert not any(str(tmp_path).encode() in data for data, _ in contents(run).values())
    assert resumed(run.rename(tmp_path / "elsewhere")) == ({"a": 200}, {"round": 200})


def test_the_shared_state_can_be_read_while_the_run_is_locked(run, tmp_path):
    with RunFolder.open(run, resume=True):
        assert read_run_state(run) == {"round": 200}
    assert read_run_state(tmp_path) is None


def test_files_of_format_version_1_open(tmp_path):
    """Never write the stored files again: they stand for the runs that users have."""
    run = shutil.copytree(pathlib.Path(__file__).with_name("version_1"), tmp_path / "run")
    steps, shared = resumed(run)
    assert shared.pop("actions").tolist() == [[1, 2]]
    assert (steps, shared) == ({"a": 7}, {"seats": {0: ("a", 1)}, "best": -math.inf})
    assert find_checkpoint(run).state["network"]["w"].tolist() == [1.5, -2]
