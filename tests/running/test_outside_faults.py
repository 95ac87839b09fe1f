"""Code that is not Sparring's raises at each place where a run calls it, and the run resumes."""

from pathlib import Path

import pytest
import yaml

from sparring.cli import main
from sparring.storage import find_checkpoint

MAX_STEPS = 192
ARMING_STEP = 64  # As in tripwires.py.

WALK = {"type": "gymnasium", "id": "tripwires:Env", "copies": 4, "wrappers": ["tripwires:Wrapper"]}
PPO = {
    "trainer_type": "wired",
    "hyperparameters": {"batch_size": 32, "buffer_size": 32, "num_epoch": 1},
    "network_settings": {
        "hidden_units": 4,
        "num_layers": 1,
        "vector_encoder": "wired",
        "policy_head": "wired",
    },
    "reward_signals": {"extrinsic": {}, "wired": {}},
}
LESSONS = [
    {
        "name": "first",
        "value": 1.0,
        "completion_criteria": {
            "behavior": "a",
            "measure": "progress",
            "threshold": 0.5,
            "require_reset": True,
        },
    },
    {"name": "second", "value": 2.0},
]
CURRICULUM = {"environment_parameters": {"pay": {"curriculum": LESSONS}}}
EVALUATION = {"evaluation": {"interval": 96, "episodes": 2}}
SELF_PLAY = {
    "save_steps": 32,
    "swap_steps": 8,
    "matchmaker": "wired",
    "opponents": ["tripwires:opponent"],
    "anchors": ["tripwires:anchor"],
    "measure_steps": 96,
    "measure_games": 2,
}
# The sections of each config, and its only behavior.
SETUPS = {
    "solo": ({"environment": WALK}, PPO),
    "evaluated": ({"environment": WALK}, PPO | EVALUATION),
    "workers": ({"environment": WALK | {"workers": 1}}, PPO),
    "vector": (
        {"environment": {"type": "gymnasium", "id": "tripwires:vector_env", "vectorized": True}},
        PPO,
    ),
    "adapter": ({"environment": WALK | {"type": "wired"}, **CURRICULUM}, PPO),
    "collector": ({"environment": WALK, "collector": "wired", **CURRICULUM}, PPO),
    "league": (
        {
            "environment": {
                "type": "pettingzoo",
                "id": "tripwires:Game",
                "copies": 4,
            }
        },
        PPO | {"self_play": SELF_PLAY},
    ),
    "dataset": ({}, {"trainer_type": "wired_dataset", **EVALUATION}),
}

# These fail from step 64 on, in a run that has not saved yet.
WHILE_TRAINING = {
    "solo": "env.reset env.step env.action_masks env.close wrapper.reset wrapper.step "
    "trainer.plan trainer.observe trainer.update trainer.readings trainer.state_dict "
    "trainer.data_digest encoder.forward head.forward signal.rewards signal.observe signal.update "
    "signal.state_dict writer.write writer.show writer.state_dict writer.close",
    "evaluated": "env.__init__ env.close",
    "workers": "env.step",
    "vector": "env.step env.reset",
    "adapter": "adapter.step adapter.reset adapter.set_parameters adapter.state_dict adapter.close "
    "exporter",
    "collector": "collector.collect collector.restart collector.state_dict",
    "league": "game.step game.reset matchmaker opponent anchor trainer.update trainer.state_dict",
    "dataset": "dataset.update dataset.evaluate dataset.state_dict dataset.data_digest",
}
# These fail while a run that was saved at step 64 is being resumed.
WHILE_STARTING = {
    "solo": "sparring_register sparring_commands env.__init__ env.reset wrapper.__init__ "
    "trainer.__init__ trainer.load_state_dict encoder.__init__ head.__init__ signal.__init__ "
    "signal.load_state_dict writer.__init__ writer.load_state_dict",
    "adapter": "adapter.__init__ adapter.load_state_dict",
    "collector": "collector.__init__ collector.load_state_dict",
    "dataset": "dataset.__init__",
}
TABLE = [
    (phase, setup, place)
    for phase, places in [("training", WHILE_TRAINING), ("starting", WHILE_STARTING)]
    for setup in places
    for place in places[setup].split()
]


@pytest.fixture(autouse=True)
def tripwires(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).with_name("tripwires"))


def train(setup, *flags, max_steps=MAX_STEPS):
    sections, behavior = SETUPS[setup]
    config = {
        **sections,
        "behaviors": {"a": {**behavior, "max_steps": max_steps, "summary_freq": 32}},
        "stats_writers": ["jsonl", "wired"],
    }
    Path("config.yaml").write_text(yaml.safe_dump(config))
    return main(["train", "config.yaml", "--run-id", "run", "--seed", "1", *flags])


@pytest.mark.parametrize("kind", ["ValueError", "SystemExit"])
@pytest.mark.parametrize(("phase", "setup", "place"), TABLE)
def test_a_fault_in_outside_code_leaves_a_run_that_resumes(
    phase, setup, place, kind, capsys, logged
):
    if phase == "training":
        Path("primed").write_text(f"{place} {kind}")
        assert train(setup) in (1, 2)
        _, message = capsys.readouterr().err.split("error: ")
        assert "results/run is saved, with a at step" in message
        assert "--resume" in message or "Its training is complete" in message

    else:
        assert train(setup, max_steps=ARMING_STEP) == 0
        Path("armed").write_text(f"{place} {kind}")
        assert train(setup, "--resume") in (1, 2)

    saved_steps = find_checkpoint("results/run").steps
    assert saved_steps >= ARMING_STEP
    Path("armed").unlink()
    capsys.readouterr()
    assert train(setup, "--resume", max_steps=MAX_STEPS + 64) == 0
    assert f"from step {saved_steps})" in capsys.readouterr().err
    steps = [row["step"] for row in logged("results/run")]
    assert steps == sorted(set(steps))
    assert steps[0] < ARMING_STEP < MAX_STEPS + 64 <= steps[-1]
