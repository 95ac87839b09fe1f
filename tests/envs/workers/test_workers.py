import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import attrs
import numpy as np
import pytest

import sparring
from sparring.config import Sampler, load_config
from sparring.envs import Actions, EnvContext
from sparring.errors import EnvError, TrainerConfigError
from sparring.storage import find_checkpoint

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="These tests look at processes through /proc."
)
HERE = Path(__file__).parent


@pytest.fixture
def make(make, monkeypatch):
    """The shared fixture, but it finds `worker_envs` and closes every env after the test."""
    monkeypatch.syspath_prepend(HERE)
    with contextlib.ExitStack() as stack:
        yield lambda *given, **keys: stack.enter_context(contextlib.closing(make(*given, **keys)))


def plain(value):
    """Steps and states as nested lists, which keep types, bytes and the order of mappings."""
    if attrs.has(type(value)):
        return plain(attrs.astuple(value, recurse=False))
    if isinstance(value, dict):
        return [plain(item) for item in value.items()]
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tobytes()
    return value


def running(pid):
    with contextlib.suppress(OSError):
        after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2]
        return not after_name.startswith("Z")  # A zombie has ended.
    return False


def pids_of(step):
    return step.deciding["agent"].obs[0][:, 0].astype(int).tolist()


@pytest.mark.parametrize(
    ("type", "id", "keys"),
    [
        ("gymnasium", "sparring.testing:Hybrid", {}),
        ("gymnasium", "worker_envs:Counting", {}),
        ("pettingzoo", "sparring.testing:Teams", {}),
        ("pettingzoo", "mpe/simple_speaker_listener-v4", {"api": "aec"}),
        ("openspiel", "leduc_poker", {"agents": {"player_1": {"behavior": "second"}}}),
    ],
)
def test_workers_give_the_steps_and_the_state_of_one_process(make, play, type, id, keys):
    alone = make(type, id, 5, **keys)
    shared = make(type, id, 5, workers=2, **keys)
    steps = play(alone, 60)
    assert any(step.results for step in steps)
    assert plain(play(shared, 60)) == plain(steps)
    assert plain(shared.state_dict()) == plain(alone.state_dict())
    assert (shared.specs, shared.sides) == (alone.specs, alone.sides)


def test_an_env_resumes_with_another_number_of_workers_and_keeps_its_parameters(make, play):
    unbroken = make("gymnasium", "CartPole-v1", 4)
    resumed = [make("gymnasium", "CartPole-v1", 4, workers=count) for count in (3, 1, 0)]
    for env in (unbroken, *resumed):
        env.set_parameters({"gravity": Sampler(sampler_type="uniform", min_value=1, max_value=30)})
    last = play(unbroken, 30)[-1]
    state = unbroken.state_dict()
    for env in resumed:
        env.reset(99)
        steps = play(unbroken, 30, start=last)
        resumed_steps = play(env, 30, start=env.load_state_dict(state))
        assert plain(resumed_steps[1:]) == plain(steps[1:])
        last = steps[-1]
        state = env.state_dict()
    state["deciding"]["agent"]["obs"][0][3] += 1  # As if the last copy had not followed its seed.
    assert resumed[0].load_state_dict(state) is None
    assert plain(play(resumed[0], 5)) == plain(play(unbroken, 5))


def test_a_search_sees_the_states_that_workers_hold(make, play):
    alone = make("openspiel", "tic_tac_toe", 3)
    shared = make("openspiel", "tic_tac_toe", 3, workers=2)
    play(alone, 3)
    slots = play(shared, 3)[-1].deciding["player"].slot.tolist()
    histories = [shared.native_view(slot).history() for slot in slots]
    assert histories == [alone.native_view(slot).history() for slot in slots]
    assert shared.render(2) == alone.render(2)


def test_workers_do_without_torch_close_their_envs_and_leave_nothing(make, tmp_path):
    before = set(Path("/proc/self/fd").iterdir())
    env = make("gymnasium", "worker_envs:Faulty", 3, workers=2, args={"closed": str(tmp_path)})
    step = env.reset(0)
    first, second, third = pids_of(step)
    assert os.getpid() != first != second == third
    assert not step.deciding["agent"].obs[0][:, 1].any()
    env.close()
    assert {int(path.name) for path in tmp_path.iterdir()} == {first, second}
    assert not running(first) and not running(second)
    assert set(Path("/proc/self/fd").iterdir()) <= before
    assert "memfd:sparring" not in Path("/proc/self/maps").read_text()


def test_a_single_copy_for_showing_stays_in_this_process(registry, monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    section = {"type": "gymnasium", "id": "worker_envs:Faulty", "workers": 2}
    config = load_config({"environment": section}, registry)
    env = config.environment.build(EnvContext(config=config, copies=1))
    assert pids_of(env.reset(0)) == [os.getpid()]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", r"failed.*ZeroDivisionError.*Traceback.*worker_envs.py\", line \d+, in step"),
        ("segfault", r"died of signal 11.*worker_envs.py\", line \d+ in step"),
        ("exit", "exited with status 3"),
        ("kill", "died of signal 9.*memory"),
        ("hang", r"gave no answer in 2 s.*worker_timeout.*in stuck_in_c"),
    ],
)
def test_a_worker_that_fails_is_named_and_all_end(make, act, fault, message):
    env = make(
        "gymnasium", "worker_envs:Faulty", 3, workers=2, worker_timeout=2, args={"fault": fault}
    )
    pids = pids_of(env.reset(0))
    expected = re.compile(rf"^Worker 1 \(process {pids[2]}, copies 1 to 2\) {message}", re.S)
    with pytest.raises(EnvError, match=expected):
        act(env, 0, 0, 1)
    assert not any(map(running, pids))
    with pytest.raises(EnvError, match="have stopped"):
        env.reset(0)


def test_a_notice_comes_once_and_an_illegal_action_never_reaches_a_worker(make, caplog):
    env = make("gymnasium", "worker_envs:Unbounded", 2, workers=2)
    assert caplog.text.count("lacks bounds") == 1
    env.reset(0)
    with pytest.raises(EnvError, match=r"^The action of 'agent' in copy 1 .* NaN"):
        env.step({"agent": Actions(np.array([[0], [np.nan]]), np.zeros((2, 0)))})
    with pytest.raises(
        TrainerConfigError, match=r"^environment_parameters.aftr: .*Did you mean 'after'"
    ):
        env.set_parameters({"aftr": Sampler()})


def test_a_bad_section_gets_the_message_that_one_process_gives(make):
    with pytest.raises(
        TrainerConfigError, match=r"^environment: cannot make 'CartPool-v1'.*Did you mean"
    ):
        make("gymnasium", "CartPool-v1", workers=1)
    with pytest.raises(TrainerConfigError, match=r"workers \(3\) may not exceed copies \(2\)"):
        make("gymnasium", "CartPole-v1", 2, workers=3)


def test_an_env_that_cannot_be_sent_is_refused(make):
    numbers = (number for number in range(3))
    with pytest.raises(TrainerConfigError, match=r"cannot be sent to a worker .*generator"):
        make("gymnasium", lambda: next(numbers), workers=1)


KILLED = """
import sys, numpy as np
sys.path.append(sys.argv[1])
from sparring.config import load_config
from sparring.discovery import discover
from sparring.envs import Actions, EnvContext
section = {"type": "gymnasium", "id": "worker_envs:Simulator", "copies": 2, "workers": 2}
config = load_config({"environment": section}, discover())
env = config.environment.build(EnvContext(config=config))
env.reset(0)
env.step({"agent": Actions(np.zeros((2, 0)), np.zeros((2, 1)))})
"""


def test_a_killed_trainer_takes_hung_workers_and_their_programs_with_it():
    with subprocess.Popen([sys.executable, "-c", KILLED, HERE], stdout=subprocess.PIPE) as trainer:
        pids = [int(pid) for _ in range(2) for pid in trainer.stdout.readline().split()]
        alive = sum(map(running, pids))
        trainer.kill()
    deadline = time.monotonic() + 5
    while any(map(running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert (alive, sum(map(running, pids))) == (4, 0)


def config_of(id, steps, **keys):
    hyperparameters = {"batch_size": 32, "buffer_size": 64, "learning_rate_schedule": "constant"}
    network = {"hidden_units": 8, "normalize": True}
    behavior = {"hyperparameters": hyperparameters, "network_settings": network, "max_steps": steps}
    return {
        "environment": {"type": "gymnasium", "id": id, "copies": 4, **keys},
        "behaviors": {"agent": behavior},
        "stats_writers": ["jsonl"],
    }


def test_a_run_is_saved_before_a_dead_worker_is_reported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    config = config_of("worker_envs:Faulty", 10_000, workers=1, args={"fault": "kill", "after": 40})
    with pytest.raises(EnvError, match=r"Worker 0 .* died"):
        sparring.train(config, results_dir=tmp_path, run_id="run", seed=1)
    assert find_checkpoint(tmp_path / "run").steps >= 2 * 64


# No main guard, and an env that only the script knows. The env stands still at its 40th step until
# the test has signalled.
SCRIPT = """
import json, os, time, gymnasium, sparring

class Pausing(gymnasium.Wrapper):
    steps = 0
    def __init__(self):
        super().__init__(gymnasium.make("Short-v0"))
    def step(self, action):
        self.steps += 1
        if self.steps == 40:
            os.write(1, b"%d\\n" % os.getpid())
            while not os.path.exists("signalled"):
                time.sleep(0.01)
        return self.env.step(action)

gymnasium.register("Short-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=15)
gymnasium.register("Pausing-v0", "__main__:Pausing")

def train(run_id, workers, resume=False):
    overrides = {"environment.workers": workers}
    run = sparring.train(CONFIG, run_id=run_id, seed=1, resume=resume, overrides=overrides)
    return [weights.tolist() for weights in run.trainers["agent"].policy.parameters()]

try:
    train("broken", 2)
except KeyboardInterrupt as stop:
    print(json.dumps([str(stop), train("broken", 1, resume=True) == train("unbroken", 0)]))
"""


def test_a_script_saves_on_ctrl_c_and_resumes_with_fewer_workers_as_if_unbroken(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"CONFIG = {config_of('Pausing-v0', 400)!r}\n{SCRIPT}")
    command = [sys.executable, script]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, process_group=0
    ) as trainer:
        try:
            workers = [int(trainer.stdout.readline()) for _ in range(2)]
            os.killpg(trainer.pid, signal.SIGINT)
            # A scheduler signals the workers too.
            os.kill(workers[0], signal.SIGINT)
            os.kill(workers[1], signal.SIGTERM)
        finally:
            (tmp_path / "signalled").touch()
        printed = trainer.stdout.read()
    assert re.search(r'^\["Stopped by SIGINT.* is saved.*", true\]$', printed, re.MULTILINE)
    assert not any(map(running, workers))


def test_a_closed_pool_says_so_when_it_is_stepped(make, act):
    env = make("gymnasium", "CartPole-v1", 2, workers=1)
    env.reset(0)
    env.close()
    with pytest.raises(EnvError, match="workers have stopped"):
        act(env, 0, 0)
