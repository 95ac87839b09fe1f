"""Several ranks, as real processes in a gloo group on the loopback interface."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
import torch.distributed as dist
import yaml

import sparring
from sparring.cli import main
from sparring.storage import find_checkpoint
from sparring.training.ranks import Ranks

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="forks after importing torch, and names the device lo"
)


class Outcome(NamedTuple):
    """What a launch left behind. Each list has one entry for each rank.

    Attributes:
        statuses: The exit statuses.
        logs: What the ranks printed.
        states: After each update, the trainer's name, its steps and a hash of all its tensors.
    """

    statuses: list[int]
    logs: list[str]
    states: list[list]


@pytest.fixture(scope="module")
def launcher():
    command = [sys.executable, Path(__file__).with_name("launcher.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    variables = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, text=True, env=variables, **pipes) as process:
        yield process


@pytest.fixture
def meeting():
    """Make a store for the ranks to meet at, and give the variables that lead to it.

    It listens on loopback alone, where torchrun's own would listen on every interface.
    """
    stores = []

    def meeting():
        listener = socket.create_server(("127.0.0.1", 0))
        host, port = listener.getsockname()
        stores.append(dist.TCPStore(host, port, is_master=True, master_listen_fd=listener.detach()))
        address = {
            "MASTER_ADDR": host,
            "MASTER_PORT": str(port),
            "TORCHELASTIC_USE_AGENT_STORE": "True",
        }
        return {**address, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}

    return meeting


@pytest.fixture
def launch(launcher, meeting, tmp_path_factory):
    """Run `sparring train` once for each text of flags. Each rank works in a folder of its own."""

    def launch(config, *flags, ranks=2, fault=None, their_files=None):
        logs = tmp_path_factory.mktemp("logs")
        folders = [Path.cwd(), *(tmp_path_factory.mktemp("rank") for _ in range(ranks - 1))]
        given = {
            folder / name: text
            for folder in folders[1:]
            for name, text in (their_files or {}).items()
        }
        for path, text in given.items():
            path.write_text(text)
        (logs / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        job = {
            "commands": [["train", str(logs / "config.yaml"), *each.split()] for each in flags],
            "environment": {**meeting(), "WORLD_SIZE": str(ranks)},
            "folders": list(map(str, folders)),
            "logs": str(logs),
            "fault": fault,
        }
        print(json.dumps(job), file=launcher.stdin, flush=True)
        statuses = json.loads(launcher.stdout.readline())
        found = {path for folder in folders[1:] for path in folder.iterdir()}
        assert found == set(given)  # Only rank 0 writes.

        texts = [(logs / f"{rank}.log").read_text() for rank in range(ranks)]
        print(*texts, sep="\n---\n")
        states = [json.loads(path.read_text()) for path in sorted(logs.glob("*.json"))]
        return Outcome(statuses, texts, states)

    return launch


def toy(game="Hybrid", kind="gymnasium", **keys):
    behavior = {
        "hyperparameters": {"batch_size": 25, "buffer_size": 50, "num_epoch": 2},
        "network_settings": {"hidden_units": 8, "normalize": True},
        "max_steps": 200,
        "summary_freq": 50,
        **keys,
    }
    environment = {"type": kind, "id": f"sparring.testing:{game}", "copies": 5}
    return {"environment": environment, "behaviors": {"A": behavior}, "stats_writers": ["jsonl"]}


def dataset(kind, **hyperparameters):
    pytest.importorskip(f"sparring_{kind}")
    behavior = {
        "trainer_type": kind,
        "hyperparameters": {"batch_size": 5, "warmup_steps": 0, **hyperparameters},
        "network_settings": {"hidden_units": 8, "num_layers": 1},
        "max_steps": 20,
        "summary_freq": 5,
    }
    return {"behaviors": {"A": behavior}, "stats_writers": ["jsonl"]}


def league():
    self_play = {
        "save_steps": 50,
        "swap_steps": 30,
        "team_change": 100,
        "exploiters": 1,
        "measure_games": 2,
    }
    return toy("Duel", "pettingzoo", self_play=self_play)


MEMORY = {"hidden_units": 8, "normalize": True, "memory": {"memory_size": 4, "sequence_length": 3}}
CURIOUS = {
    "extrinsic": {},
    "curiosity": {"network_settings": {"hidden_units": 8, "normalize": True}},
}
EARLY_STOP = {"batch_size": 25, "buffer_size": 50, "target_kl": 1e-5, "value_clip": 0.1}
CASES = {
    "ppo": toy,
    "memory": lambda: toy("Memory", network_settings=MEMORY),
    "curiosity": lambda: toy(reward_signals=CURIOUS),
    "early_stop": lambda: toy(hyperparameters=EARLY_STOP),
    "mmd": lambda: toy("Discrete", trainer_type="mmd"),
    "poca": lambda: toy("Teams", "pettingzoo", trainer_type="poca"),
    "league": league,
    "sudoku": lambda: dataset("sudoku", train_size=6, test_size=1, max_holes=20),
    "chess": lambda: dataset("chess", num_heads=2, batches_per_update=2),
}


def saved_files(run):
    return {path.relative_to(run): path.read_bytes() for path in Path(run).glob("*/A*.safetensors")}


def flattened(tensors):
    return torch.cat([tensor.flatten().float() for tensor in tensors])


@pytest.mark.parametrize("case", CASES)
def test_two_ranks_hold_identical_weights_normalizers_and_moments_after_every_update(launch, case):
    outcome = launch(CASES[case](), "")  # Without a seed, so that each rank would draw its own.
    assert outcome.statuses == [0, 0]
    assert outcome.states[0] == outcome.states[1]
    assert len({state for _, _, state in outcome.states[0]}) > 1
    assert "on 2 cpu ranks" in outcome.logs[0]
    assert not outcome.logs[1]


@pytest.mark.parametrize(
    ("case", "ranks", "batch_size"),
    [
        ("ppo", 2, 55),
        ("memory", 3, 50),
        ("curiosity", 2, 55),
        ("poca", 3, 50),
        ("sudoku", 2, 5),
        ("sudoku", 3, 2),  # Fewer rows than ranks.
        ("chess", 2, 5),
    ],
)
def test_one_step_on_a_split_batch_equals_the_step_of_one_process(
    launch, logged, case, ranks, batch_size
):
    config = CASES[case]()
    behavior = config["behaviors"]["A"]
    behavior["hyperparameters"]["batch_size"] = batch_size
    behavior["max_steps"] = batch_size
    if "environment" in config:
        behavior["hyperparameters"] |= {"buffer_size": batch_size, "num_epoch": 1}
    assert launch(config, "--run-id split --seed 1", ranks=ranks).statuses == [0] * ranks
    alone = sparring.train(
        config, run_id="alone", seed=1, overrides={"torch_settings.device": "cpu"}
    )

    split = find_checkpoint("results/split").state
    whole = find_checkpoint(alone.path).state
    assert split["steps"] == whole["steps"]
    assert float(whole["optimizer"]["steps"][0]) == 1

    # Adam's first moment is now a tenth of the gradient. The weights alone would hide a gradient of
    # the wrong scale.
    split_moment = flattened(split["optimizer"]["means"])
    whole_moment = flattened(whole["optimizer"]["means"])
    assert (split_moment - whole_moment).norm() < 1e-5 * whole_moment.norm()

    # Where a gradient is nothing but rounding, Adam still moves the weight by a part of the
    # learning rate.
    split_weights = flattened(split["network"].values())
    whole_weights = flattened(whole["network"].values())
    assert (split_weights - whole_weights).abs().quantile(0.99) < 1e-6

    (row,) = logged("results/split")
    (expected,) = logged(alone)
    assert row.pop("trainer") == expected.pop("trainer")
    assert row == pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(("count", "total"), [(2, 5), (3, 3), (4, 30)])
def test_shares_cover_the_rows_once_and_their_weights_restore_the_mean(count, total):
    rows = np.arange(total) ** 2
    everyone = [Ranks() for _ in range(count)]
    for rank, ranks in enumerate(everyone):
        ranks.rank = rank
        ranks.count = count
    assert np.concatenate([ranks.share(rows) for ranks in everyone]).tolist() == rows.tolist()
    weighted_means = [ranks.share(rows).mean() * ranks.weight(total) for ranks in everyone]
    assert np.mean(weighted_means) == pytest.approx(rows.mean())


@pytest.mark.parametrize(
    ("case", "rank", "number"),
    [("league", 1, signal.SIGTERM), ("ppo", 0, signal.SIGINT), ("sudoku", 1, signal.SIGINT)],
)
def test_a_signal_to_one_rank_stops_all_and_the_resumed_run_ends_as_an_unbroken_one(
    launch, logged, case, rank, number
):
    config = CASES[case]()
    fault = {"rank": rank, "step": 2, "signal": number}
    stopped = launch(config, "--run-id broken --seed 1", fault=fault)
    assert stopped.statuses == [128 + number] * 2
    assert 0 < find_checkpoint("results/broken", "A").steps < config["behaviors"]["A"]["max_steps"]
    assert launch(config, "--run-id whole --seed 1", "--run-id broken --resume").statuses == [0, 0]
    assert saved_files("results/whole").items() < saved_files("results/broken").items()
    assert logged("results/broken") == logged("results/whole")


@pytest.mark.parametrize(
    ("rank", "number"), [(0, 0), (2, 0), (0, signal.SIGKILL), (1, signal.SIGKILL)]
)
def test_a_rank_that_fails_in_an_update_ends_the_others_and_rank_0_saves_if_it_can(
    launch, rank, number
):
    config = toy(checkpoint_interval=50)
    outcome = launch(config, "--seed 1", ranks=3, fault={"rank": rank, "step": 6, "signal": number})
    expected = [1, 1, 1]
    if number:  # The rank is killed. Without a signal, it raises an error.
        expected[rank] = -number
    assert outcome.statuses == expected
    for each, log in enumerate(outcome.logs):
        assert ("another rank has failed" in log) == (each != rank)
        assert ("the planned fault" in log) == (each == rank and not number)
    # Four gradient steps make an update, so the fault comes in the second.
    is_rank_0_killed = rank == 0 and number
    assert find_checkpoint("results/ppo").steps == (50 if is_rank_0_killed else 100)
    assert sparring.train(config, resume=True).trainers["A"].steps == 200


def test_a_run_of_one_process_goes_on_with_several(launch):
    sparring.train(toy(max_steps=100), seed=1)
    outcome = launch(toy(), "--resume")
    assert outcome.statuses == [0, 0]
    assert outcome.states[0] == outcome.states[1]
    assert [steps for _, steps, _ in outcome.states[1]] == [150, 200]


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        (toy(trainer_type="sac", hyperparameters={}), "", "'sac' cannot learn on 2 ranks"),
        (toy(), "--resume", "There is no run to resume"),
    ],
)
def test_a_refusal_by_rank_0_ends_all_and_leaves_no_run(launch, config, flags, message):
    outcome = launch(config, flags)
    assert outcome.statuses == [2, 1]
    assert message in outcome.logs[0]
    assert not Path("results/ppo").exists()


def test_a_rank_with_other_data_is_refused_before_a_file_is_touched(launch, capsys):
    config = dataset("sudoku", puzzles="puzzles.txt", test_size=1)
    assert main(["sudoku", "generate", "--count", "3"]) == 0
    puzzles = capsys.readouterr().out.splitlines()
    Path("puzzles.txt").write_text("\n".join(puzzles[:2]))
    outcome = launch(config, "", their_files={"puzzles.txt": "\n".join(puzzles[1:])})
    assert outcome.statuses == [1, 2]
    assert "rank 1 has other data than rank 0" in outcome.logs[1]
    assert not Path("results/ppo").exists()


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--inference", 2, "without torchrun"),
        ("--torch-device cuda:1", 2, "not 'cuda:1'"),
        ("--torch-device cuda", 2, "a GPU of its own"),
        ("--torch-device cpu", 1, "unset WORLD_SIZE"),
    ],
)
def test_what_ranks_cannot_do_is_refused_before_they_meet(
    flags, status, message, monkeypatch, capsys
):
    variables = {"WORLD_SIZE": "100", "RANK": "99", "LOCAL_RANK": "99", "MASTER_ADDR": ""}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    Path("toy.yaml").write_text(yaml.safe_dump(toy()))
    assert main(["train", "toy.yaml", *flags.split()]) == status
    assert message in capsys.readouterr().err


def test_torchrun_starts_the_command(meeting):
    Path("toy.yaml").write_text(yaml.safe_dump(toy()))
    # These options and `env` only keep torchrun from opening its own store on every interface.
    options = [
        "--rdzv-backend=c10d",
        "--rdzv-conf=store_type=file",
        "--rdzv-endpoint=store",
        "--local-addr=127.0.0.1",
    ]
    env = [
        "--no-python",
        shutil.which("env"),
        *(f"{name}={value}" for name, value in meeting().items()),
    ]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *options, *env]
    command = [*torchrun, sys.executable, "-m", "sparring", "train", "toy.yaml"]
    variables = os.environ | {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("on 2 cpu ranks") == 1, done.stderr
    assert find_checkpoint("results/ppo").steps == 200
