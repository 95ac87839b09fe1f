"""Real trials. Each imports torch anew, so there are few, and each shows several things."""

import json
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import sparring
from sparring.storage import find_checkpoint
from sparring.sweep import Trial

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Looks at /proc.")

# While the file `hold` exists, this env slows down after 40 steps. At that step it also starts a
# process that it never ends, and writes both process IDs to the file `pids`.
ENV = """\
import os, subprocess, time
from pathlib import Path
from gymnasium.envs.classic_control import CartPoleEnv

class Pole(CartPoleEnv):
    steps = 0

    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault

    def step(self, action):
        self.steps += 1
        if self.steps == 40 and (self.fault or Path("hold").exists()):
            child = subprocess.Popen(["sleep", "100"])
            Path("pids.new").write_text(f"{os.getpid()} {child.pid}")
            Path("pids.new").rename("pids")
            if self.fault:
                os.kill(os.getpid(), 9)
        if self.steps >= 40 and Path("hold").exists():
            time.sleep(0.05)
        return super().step(action)
"""
OWN_ENV = {"environment.id": "sweep_pole:Pole", "environment.copies": 1}
SET_OWN_ENV = [f"--set={key}={value}" for key, value in OWN_ENV.items()]
# This runs a pickled trial in a process that has not imported torch.
RUN_TRIAL = """
import pickle, sys
trial = pickle.load(sys.stdin.buffer)
assert "torch" not in sys.modules
trial.run()
"""


@pytest.fixture(autouse=True)
def own_env(in_a_scratch_folder, monkeypatch):
    Path("sweep_pole.py").write_text(ENV)
    monkeypatch.setattr(sys, "path", list(sys.path))


def wait_until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        stat = Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False
    state = stat.rpartition(") ")[2][0]
    return state != "Z"  # A zombie has ended, and only waits for its parent to notice.


def alive():
    """Whether the trial runs, and whether the process that its env started does."""
    return [is_running(pid) for pid in Path("pids").read_text().split()]


def same_weights(first_run, second_run):
    first = sparring.load_agent(first_run).policy.state_dict()
    second = sparring.load_agent(second_run).policy.state_dict()
    return all(torch.equal(first[key], second[key]) for key in first)


def test_ctrl_c_saves_and_leaves_no_process_and_a_resume_ends_like_a_plain_run(command):
    sparring.train("pole.yaml", run_id="start", seed=5, overrides=OWN_ENV)
    plain = sparring.train(
        "pole.yaml", run_id="plain", seed=0, overrides=OWN_ENV, initialize_from="start"
    )
    warm_start = "checkpoint_settings.initialize_from=start"
    words = ["sweep", "pole.yaml", "--seeds", "1", *SET_OWN_ENV, "--set", warm_start]

    Path("hold").touch()
    with subprocess.Popen([sys.executable, "-m", "sparring", *words], process_group=0) as process:
        wait_until(lambda: Path("pids").exists() or process.poll() is not None)
        assert alive() == [True, True]
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
    assert process.returncode == 130
    assert not alive()[0]
    wait_until(lambda: not any(alive()))
    trial = Path("results/pole-sweep/base/seed-0")
    saved = find_checkpoint(trial).steps
    assert 40 <= saved < 200
    command("report", "results/pole-sweep")
    assert "0 of 1" in Path("report.html").read_text()

    Path("hold").unlink()
    Path("results/pole-sweep/sweep.json").unlink()  # As the message about a damaged one advises.
    (row,) = json.loads(command(*words, "--json").out)["settings"]
    assert f"from step {saved}" in trial.with_suffix(".log").read_text()
    assert same_weights(trial, plain)
    assert row["iqm"] == plain.metrics["pole"]["Environment/Cumulative Reward"]


def test_trials_that_crash_or_are_refused_do_not_end_the_sweep(command):
    grid = "environment.args={fault: true},{colour: red},{}"
    words = ["sweep", "pole.yaml", "--seeds", 1, "--jobs", 2, *SET_OWN_ENV, "--grid", grid]
    printed = command(*words, "--json", status=1)

    killed, refused, sound = json.loads(printed.out)["trials"]
    assert killed["status"] == "failed"
    assert refused["status"] == "failed"
    assert sound["status"] == "finished"
    assert "signal 9" in killed["error"]
    assert refused["error"].startswith("environment: cannot make 'sweep_pole:Pole'")
    assert find_checkpoint(sound["run"]).steps >= 200
    wait_until(lambda: not any(alive()))


def test_a_trial_saves_and_stops_when_whoever_runs_it_is_killed():
    Path("hold").touch()
    arguments = ("pole.yaml", *SET_OWN_ENV, "--results-dir=.", "--run-id=t")
    trial = Trial("t", 1, arguments, Path("t").absolute(), Path.cwd())
    with subprocess.Popen([sys.executable, "-c", RUN_TRIAL], stdin=subprocess.PIPE) as process:
        process.stdin.write(pickle.dumps(trial))
        process.stdin.close()
        wait_until(lambda: Path("pids").exists() or process.poll() is not None)
        process.kill()
    wait_until(lambda: not any(alive()))
    assert 40 <= find_checkpoint("t").steps < 200


def test_a_machine_without_the_folder_is_named():
    assert "at the same path" in Trial("t", 1, (), Path("elsewhere/t"), Path.cwd()).run()
