import math
import pathlib
import weakref

import pytest
import torch

from sparring import average_checkpoints
from sparring.cli import main
from sparring.errors import CheckpointError, InputError
from sparring.storage import RunFolder, find_checkpoint, read_checkpoint, write_checkpoint
from sparring.storage.averaging import average


@pytest.fixture
def save(tmp_path):
    """Writes a plain PyTorch file. An integer stands for a state dict with that weight `w`."""

    def write(name, content):
        if isinstance(content, int):
            content = {"w": torch.tensor(float(content))}
        torch.save(content, tmp_path / name)

    return write


@pytest.fixture
def averaged(tmp_path):
    def load(**options):
        average_checkpoints(tmp_path, tmp_path / "out.pt", **options)
        return torch.load(tmp_path / "out.pt", weights_only=True)

    return load


def test_a_run_averages_into_a_checkpoint_of_weights_alone(run, tmp_path, checkpoint):
    write_checkpoint(run / "a/best.safetensors", checkpoint(10))
    used = average_checkpoints([run], tmp_path / "any.name")
    result = find_checkpoint(tmp_path / "any.name")
    assert result.state == {"steps": 200, "network": {"w": torch.tensor([(9 + 10 + 200) / 3])}}
    names = ["a-9.safetensors", "a-10.safetensors", "a-200.safetensors"]
    assert list(result.sources) == names
    assert [path.name for path in used] == names
    assert (result.name, result.steps, result.settings) == ("a", 200, {"max_steps": 9})


def test_the_normaliser_is_the_newest_checkpoints(tmp_path, checkpoint):
    for steps in (2, 4):
        weight = torch.tensor(float(steps))
        network = {"policy.normalizer.mean": weight, "policy.mean": weight.clone()}
        write_checkpoint(tmp_path / f"a-{steps}.safetensors", checkpoint(steps, network=network))
    average_checkpoints(tmp_path, tmp_path / "out")
    result = read_checkpoint(tmp_path / "out").state["network"]
    assert result == {"policy.normalizer.mean": 4, "policy.mean": 3}


def test_a_name_picks_among_trainers(tmp_path, checkpoint):
    with RunFolder.open(tmp_path / "run") as folder:
        folder.save([checkpoint(1), checkpoint(2, "b")], {}, keep={})
    with pytest.raises(CheckpointError, match="several trainers: a, b"):
        average_checkpoints(folder.path, tmp_path / "out")
    used = average_checkpoints(folder.path, tmp_path / "out", name="b")
    assert used == [folder.path / "b/b-2.safetensors"]


def test_our_earlier_average_is_left_out_whatever_its_name(run):
    average_checkpoints(run, run / "a/a-999.safetensors")
    used = average_checkpoints(list((run / "a").iterdir()), run / "again.safetensors", last=2)
    assert [path.name for path in used] == ["a-10.safetensors", "a-200.safetensors"]


@pytest.mark.parametrize("earlier", ["out.pt", "step9_mean.pt"])
def test_a_plain_earlier_average_is_left_out(tmp_path, save, averaged, earlier):
    save("step1.pt", 0)
    save("step2.pt", 3)
    save("averaged_by_another_tool.pt", 100)
    average_checkpoints(tmp_path, tmp_path / earlier)
    save("step3.pt", 9)
    assert averaged(force=True) == {"w": (0 + 3 + 9) / 3}


def test_a_wrapped_state_dict_comes_back_wrapped_and_loads(save, averaged):
    network = torch.nn.BatchNorm1d(1)
    for steps in (1, 3):
        network.running_mean.fill_(steps)
        network.num_batches_tracked.fill_(steps)
        content = {"epoch": 0, "model_state_dict": network.state_dict(), "optimizer_state_dict": {}}
        save(f"step{steps}_net.pt", content)
    result = averaged()
    network.load_state_dict(result.pop("model_state_dict"))
    assert (network.running_mean, network.num_batches_tracked, result) == (2, 3, {})


@pytest.mark.parametrize(
    "pattern", ["step{}_EFT-85.pt", "net_v2_{}.pth", "{}_EFT-85.pt", "net_{}_loss0.25.pt"]
)
def test_last_goes_by_step_number_not_by_spelling(save, averaged, pattern):
    for steps in (9, 10, 200):
        save(pattern.format(steps), steps)
    assert averaged(last=2) == {"w": (10 + 200) / 2}


def test_a_name_without_a_number_is_ordered_by_the_step_inside(save, averaged):
    for name, steps in (("a.pt", 7), ("b.pt", 5)):
        save(name, {"step": steps, "model_state_dict": {"w": torch.tensor(float(steps))}})
    assert averaged(last=1) == {"model_state_dict": {"w": 7}}


@pytest.mark.parametrize("suffix", ["_net.pt", "_net"])
def test_prefix_and_suffix_filter(tmp_path, save, averaged, suffix):
    save("step1_net.pt", 2)
    save("step2_net.pt", 4)
    save("step3_other.pt", 50)
    save("final_net.pt", 50)
    (tmp_path / "step1_net.json").write_text("{}")
    assert averaged(prefix="step", suffix=suffix) == {"w": 3}


def test_a_file_given_twice_counts_once(run, tmp_path):
    assert len(average_checkpoints([run, run / "a/../a/a-9.safetensors"], tmp_path / "out")) == 3


def test_integers_and_booleans_are_the_newest_files(save, averaged):
    for steps in range(10):
        count = torch.tensor(16777208 + steps)  # The last is too large for float32 to hold.
        save(f"{steps}.pt", {"index": torch.arange(100), "n": count, "on": torch.tensor(True)})
    result = averaged()
    assert result["index"].tolist() == list(range(100))
    assert result["n"].item() == 16777217
    assert (result["n"].dtype, result["on"].dtype) == (torch.int64, torch.bool)


def test_compiled_and_plain_names_are_one_key(save, averaged):
    save("1.pt", {"_orig_mod.body._orig_mod.w": torch.tensor(2.0)})
    save("2.pt", {"body.w": torch.tensor(4.0)})
    assert averaged() == {"body.w": 3}


def test_low_precision_is_summed_in_float64_and_cast_back(save, averaged):
    next_above_one = torch.tensor(1.0078125, dtype=torch.bfloat16)
    for steps in range(100):
        save(f"{steps}.pt", {"w": next_above_one})
    result = averaged()["w"]
    assert (result.item(), result.dtype) == (1.0078125, torch.bfloat16)


def test_tied_weights_are_summed_once(save, averaged):
    for value in (2, 4):
        save(f"{value}.pt", dict.fromkeys("ab", torch.tensor(value, dtype=torch.float64)))
    assert averaged() == {"a": 3, "b": 3}


def test_a_constant_infinite_mask_survives(save, averaged):
    for steps in (1, 2):
        save(f"{steps}.pt", {"mask": torch.tensor([0, -math.inf])})
    assert averaged()["mask"].tolist() == [0, -math.inf]


@pytest.mark.parametrize("odd_file", ["0.pt", "2.pt"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"w": torch.tensor(1.0), "extra": torch.tensor(4.0)}, "extra is in"),
        ({"w": torch.ones(2)}, r"w is .*shape \[2\]"),
        ({"w": torch.tensor(1)}, "w is .*integer"),
        ({"w": torch.tensor(math.nan)}, "w holds NaN"),
        ({"w": torch.tensor(math.inf)}, "w holds infinity"),
        ({"w": torch.tensor(1.0), "_orig_mod.w": torch.tensor(1.0)}, "w twice"),
        ({"state": {"w": torch.tensor(1.0)}}, "neither a state dict"),
        ({"w": pathlib.PurePosixPath("x")}, "never loaded"),
    ],
)
def test_an_input_that_does_not_fit_is_refused_by_file_and_key(
    tmp_path, save, averaged, odd_file, content, message
):
    save("1.pt", 1)
    save(odd_file, content)
    with pytest.raises(CheckpointError, match=message) as refusal:
        averaged()
    assert odd_file in str(refusal.value)
    assert not (tmp_path / "out.pt").exists()


def test_our_files_and_plain_ones_do_not_mix(run, tmp_path, save):
    save("1.pt", {"w": torch.ones(1)})
    with pytest.raises(CheckpointError, match="only one is a Sparring checkpoint"):
        average_checkpoints([run, tmp_path / "1.pt"], tmp_path / "out")


def test_the_output_needs_force_and_never_replaces_an_input(run):
    target = run / "a/a-200.safetensors"
    with pytest.raises(InputError, match="--force"):
        average_checkpoints(run, target)
    with pytest.raises(InputError, match="one of the checkpoints to average"):
        average_checkpoints(run, target, force=True)
    assert read_checkpoint(target).sources == ()


def test_one_input_is_in_memory_at_a_time(run, tmp_path, monkeypatch):
    read = average.read_any
    seen = []
    alive = []

    def watched(path):
        alive.append(sum(tensor() is not None for tensor in seen))
        checkpoint = read(path)
        seen.append(weakref.ref(checkpoint.state["network"]["w"]))
        return checkpoint

    monkeypatch.setattr(average, "read_any", watched)
    average_checkpoints(run, tmp_path / "out")
    assert alive == [0, 0, 0]


def test_the_command_lists_what_it_used_and_exits_with_2_on_bad_input(run, tmp_path, capsys):
    words = ["average", str(run), "--output", str(tmp_path / "out"), "--last", "2"]
    assert main(words) == 0
    listed = capsys.readouterr().out.split()[-2:]
    assert listed == [str(run / "a/a-10.safetensors"), str(run / "a/a-200.safetensors")]
    assert main(words) == 2
    assert main([*words, "--force"]) == 0
    assert main([*words, "--force", "--last", "0"]) == 2
