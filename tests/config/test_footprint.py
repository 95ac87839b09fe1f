"""What cannot fit is refused at once. In this process, the machine has 1 GiB."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import sparring
from sparring.config import footprint, load_config
from sparring.errors import TrainerConfigError
from sparring.specs import ObservationSpec
from sparring.storage import find_checkpoint
from sparring.storage.checkpoint import write_checkpoint

POLE = {"type": "gymnasium", "id": "CartPole-v1"}
NETWORK = "network_settings"


@pytest.fixture(autouse=True)
def small_machine(monkeypatch):
    for module in ("config.footprint", "sweep.room"):
        monkeypatch.setattr(f"sparring.{module}.machine_memory", lambda: 2**30)


def write_config(**behavior):
    Path("big.yaml").write_text(json.dumps({"environment": POLE, "behaviors": {"a": behavior}}))


@pytest.mark.parametrize(
    ("behavior", "key"),
    [
        ({NETWORK: {"hidden_units": 10**6}}, "network_settings.hidden_units"),
        ({NETWORK: {"hidden_units": 10**6, "num_layers": 1}}, "network_settings.hidden_units"),
        ({NETWORK: {"num_layers": 10**12}}, "num_layers"),
        ({NETWORK: {"hidden_layers": [10**5, 10**5]}}, "network_settings.hidden_layers"),
        ({NETWORK: {"critic_layers": [10**5, 10**5]}}, "network_settings.critic_layers"),
        ({NETWORK: {"memory": {"memory_size": 10**5}}}, "network_settings.memory.memory_size"),
        ({NETWORK: {"vector_encoder": {"type": "mlp", "num_layers": 10**9}}}, "num_layers"),
        (
            {NETWORK: {"entity_encoder": {"type": "attention", "embedding_size": 10**6}}},
            "entity_encoder.embedding_size",
        ),
        (
            {NETWORK: {"vis_encode_type": {"type": "board", "channels": 10**5}}},
            "vis_encode_type.channels",
        ),
        (
            {"reward_signals": {"rnd": {NETWORK: {"hidden_units": 10**6}}}},
            "reward_signals.rnd.network_settings.hidden_units",
        ),
        ({"trainer_type": "sac", "hyperparameters": {"buffer_size": 10**10}}, "buffer_size"),
        ({"max_steps": 10**10, "hyperparameters": {"buffer_size": 10**9}}, "buffer_size"),
        (
            {"max_steps": 10**7, "hyperparameters": {"buffer_size": 10**7, "batch_size": 10**7}},
            "hyperparameters.batch_size",
        ),
        ({"self_play": {"window": 10**6, "save_steps": 1}}, "self_play.window"),
    ],
)
@pytest.mark.parametrize("name", ["validate", "train", "sweep"])
def test_every_command_names_the_key_and_writes_nothing(command, name, behavior, key):
    write_config(**behavior)
    assert key in command(name, "big.yaml", status=2)
    assert not Path("results").exists()


def test_the_figure_is_that_of_the_weights_the_buffer_and_a_batch(registry):
    behavior = {
        NETWORK: {"hidden_units": 10},
        "hyperparameters": {"batch_size": 5, "buffer_size": 10**12},
        "max_steps": 100,
    }
    config = load_config({"behaviors": {"a": behavior}}, registry)
    weights = 2 * 10 + 11 * 10 + 11  # Of the policy, and as many of the critic.
    assert footprint.least_bytes(config) == 2 * weights * 16 + 100 * 32 + 5 * 20 * 4


def test_a_replay_is_measured_by_the_observations_that_it_will_hold(build):
    images = [ObservationSpec("camera", (3, 64, 64), "image", "uint8")]
    sac = {"trainer_type": "sac", "hyperparameters": {"buffer_size": 10**6}}
    assert build(images, max_steps=1000, **sac).replay.capacity == 10**6
    # The three channels may be stacked frames, so only one is sure to be new in each step.
    with pytest.raises(TrainerConfigError, match=r"buffer_size: training needs at least 3.9 GiB"):
        build(images, max_steps=10**6, **sac)


def test_a_network_that_its_observations_make_too_large_is_stopped_as_it_is_built(build):
    with pytest.raises(TrainerConfigError, match=r"do not fit .*hidden_units \(1,000\)"):
        build([ObservationSpec("wide", (10**5,))], max_steps=1, **{NETWORK: {"hidden_units": 1000}})


@pytest.mark.parametrize("units", [10**9, 10**18])
def test_a_checkpoint_that_describes_a_huge_network_gets_a_message(trained, units):
    saved = find_checkpoint(trained("pole"))
    saved.settings[NETWORK] |= {"hidden_units": units}
    write_checkpoint("huge.safetensors", saved)
    for load in (sparring.load_agent, sparring.load_trainer):
        with pytest.raises(TrainerConfigError, match="do not fit in memory"):
            load("huge.safetensors")


def test_a_sweep_refuses_one_large_setting_and_too_many_jobs(command):
    write_config()
    grid = ["--grid", "behaviors.a.network_settings.hidden_units=8,100000"]
    assert "That is with hidden_units=100000" in command("sweep", "big.yaml", *grid, status=2)
    error = command("sweep", "big.yaml", "--seeds", 50, "--jobs", 20, status=2)
    assert "--jobs: 20 trials at once do not fit" in error
    grid = ["--grid", f"behaviors.a.time_horizon={list(range(1, 201))}"]
    assert "200,000 trials" in command("sweep", "big.yaml", *grid, "--seeds", 1000, status=2)
    assert not Path("results").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="It needs ulimit -v.")
def test_a_limit_on_the_process_counts():
    write_config(network_settings={"hidden_units": 10_000})
    script = f"ulimit -v {2 * 2**20}; {sys.executable} -m sparring validate big.yaml"
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert "this machine offers 2.0 GiB" in done.stderr
