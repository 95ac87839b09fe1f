import pytest
import torch
from torch import nn

from sparring.errors import CheckpointError
from sparring.storage import (
    RunFolder,
    find_checkpoint,
    load_weights,
    read_checkpoint,
    read_state,
    run_of,
    trainer_names,
    write_checkpoint,
    write_state,
)


def test_the_newest_is_found_by_number_from_a_run_or_a_trainer_folder(run):
    assert find_checkpoint(run).steps == 200
    assert find_checkpoint(run / "a").steps == 200
    assert find_checkpoint(run / "a/a-9.safetensors").steps == 9


def test_a_renamed_trainer_folder_is_still_read(run, tmp_path):
    assert find_checkpoint((run / "a").rename(tmp_path / "model")).steps == 200


def test_finding_falls_back_past_damage_with_a_warning(run, flip, caplog):
    flip(run / "a/a-200.safetensors")
    assert find_checkpoint(run).steps == 10
    assert "a-200.safetensors is damaged" in caplog.text


def test_a_damaged_file_that_was_asked_for_is_an_error(run, flip):
    flip(run / "a/a-200.safetensors")
    with pytest.raises(CheckpointError, match="checksum"):
        find_checkpoint(run / "a/a-200.safetensors")


def test_several_trainers_need_a_name(tmp_path, checkpoint):
    with RunFolder.open(tmp_path) as folder:
        folder.save([checkpoint(1, "[a]?team=0"), checkpoint(2, "b-1")], {}, keep={})
    assert trainer_names(tmp_path) == ["[a]?team=0", "b-1"]
    assert find_checkpoint(tmp_path, "b-1").steps == 2
    for name in (None, "c"):
        with pytest.raises(CheckpointError, match=r"\[a\]\?team=0, b-1"):
            find_checkpoint(tmp_path, name)


def test_a_source_without_checkpoints_is_named(tmp_path):
    with pytest.raises(CheckpointError, match="holds no checkpoint"):
        find_checkpoint(tmp_path)
    with pytest.raises(CheckpointError, match="does not exist"):
        find_checkpoint(tmp_path / "typo")


def test_a_source_leads_to_its_run(run, tmp_path):
    for source in (run, run / "a", run / "a/a-9.safetensors"):
        assert run_of(source) == run.resolve()
    assert run_of(tmp_path) is None


def test_a_changed_width_is_refused_with_both_shapes_and_loads_nothing():
    network = nn.Linear(2, 3)
    weights = {"weight": torch.zeros(3, 4), "bias": torch.full((3,), 7.0)}
    complaint = r"old does not fit.*weight has shape \[3, 4\].*\[3, 2\]"
    with pytest.raises(CheckpointError, match=complaint):
        load_weights(network, weights, "old")
    assert 7 not in network.bias


def test_a_partial_load_takes_what_fits_and_lists_the_rest():
    network = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 1, bias=False))
    weights = {"0.weight": torch.zeros(3, 4), "0.bias": torch.ones(3), "gone": torch.ones(1)}
    skipped = load_weights(network, weights, "old", partial=True)
    assert [line.split()[0] for line in skipped] == ["0.weight", "1.weight", "gone"]
    assert network[0].bias.tolist() == [1, 1, 1]


def test_a_partial_load_takes_no_count_without_its_moments():
    network = nn.ModuleDict({"normalizer": nn.Module()})
    network.normalizer.register_buffer("mean", torch.zeros(2))
    network.normalizer.register_buffer("count", torch.tensor(0))
    weights = {"normalizer.mean": torch.ones(3), "normalizer.count": torch.tensor(1000)}
    assert len(load_weights(network, weights, "old", partial=True)) == 2
    assert network.normalizer.count == 0


@pytest.mark.parametrize(
    "change", [{"unknown": 1}, {"steps": "many"}, {"settings": None}, {"state": {}}, {"sources": 1}]
)
def test_a_whole_file_without_the_parts_of_a_checkpoint_is_refused(tmp_path, checkpoint, change):
    path = tmp_path / "file"
    write_checkpoint(path, checkpoint(1))
    write_state(path, read_state(path, "checkpoint") | change, "checkpoint")
    with pytest.raises(CheckpointError, match="does not hold the parts of a checkpoint"):
        read_checkpoint(path)
