"""What a run saves and says when something other than `max_steps` ends it, and its autosaves."""

import collections
import itertools
import math
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
import yaml

import sparring
from sparring.algorithms.ppo import PPOTrainer
from sparring.envs.base import replay_progress
from sparring.errors import CheckpointError, SparringError
from sparring.running import Interrupted, checkpointing, interrupts, session
from sparring.storage import find_checkpoint

RARE_SAVES = {"checkpoint_interval": 10**6}
EVERY_ROUND = {"checkpoint_settings.autosave_minutes": 1e-12}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


@pytest.fixture
def after_update(monkeypatch):
    """Call `function(trainer)` once, after the first update of PPO that ends at or past `step`.

    What it returns is added to the update's metrics.
    """
    update = PPOTrainer.update

    def install(step, function):
        waiting = [function]

        def hooked(trainer):
            metrics = update(trainer)
            if waiting and trainer.steps >= step:
                return {**metrics, **(waiting.pop()(trainer) or {})}
            return metrics

        monkeypatch.setattr(PPOTrainer, "update", hooked)

    return install


@pytest.fixture
def kill_at(after_update, train):
    """Train up to a step, and leave the folder as a SIGKILL at that moment would."""

    def kill_at(step, **options):
        found = {}

        def remember_and_stop(_):
            paths = [path for path in Path("results/run").rglob("*") if path.is_file()]
            found.update({path: path.read_bytes() for path in paths})
            crash(_)

        after_update(step, remember_and_stop)
        with pytest.raises(ZeroDivisionError):
            train(**options)
        for path in list(Path("results/run").rglob("*.safetensors")):
            path.unlink()
        for path, content in found.items():
            path.write_bytes(content)

    return kill_at


def crash(_):
    raise ZeroDivisionError("planned")


def ruin(trainer):
    with torch.no_grad():
        next(trainer.network.parameters()).fill_(math.nan)
    return {"Losses/Value Loss": math.nan}


def stored(folder):
    return sorted(path.stem for path in Path("results/run", folder).glob("*.safetensors"))


def two_behaviors(config):
    agents = {"player_0": {"behavior": "left"}, "player_1": {"behavior": "right"}}
    duel = {"type": "pettingzoo", "id": "sparring.testing:Duel", "copies": 4, "agents": agents}
    config["environment"] = duel
    config["default_settings"] = config.pop("behaviors")["pole"] | RARE_SAVES


@posix_only
@pytest.mark.parametrize("name", ["SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU"])
def test_a_signal_that_would_kill_saves_a_whole_round(name, after_update, train, weights):
    number = getattr(signal, name)
    before = signal.signal(number, signal.SIG_DFL)
    after_update(100, lambda _: signal.raise_signal(number))
    try:
        with pytest.raises(Interrupted, match=f"Stopped by {name}") as stop:
            train(changes=RARE_SAVES)
        assert signal.getsignal(number) == signal.SIG_DFL
    finally:
        signal.signal(number, before)
    assert stop.value.exit_status == 128 + number
    assert weights(train(resume=True)) == weights(train("whole"))


@posix_only
def test_a_run_under_nohup_outlives_its_terminal(after_update, train):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    after_update(100, lambda _: signal.raise_signal(signal.SIGHUP))
    try:
        assert train().trainers["pole"].steps >= 320
    finally:
        signal.signal(signal.SIGHUP, before)


@posix_only
def test_a_terminal_that_closes_leaves_a_save_and_the_status_of_sighup(config):
    config["behaviors"]["pole"] |= {"max_steps": 10**9, **RARE_SAVES}
    config["stats_writers"] = ["progress"]
    Path("config.yaml").write_text(yaml.safe_dump(config))
    program = (
        "import os, signal, sys; from sparring.cli import main; "
        "os.login_tty(os.dup(0)); signal.signal(signal.SIGHUP, signal.SIG_DFL); "
        "sys.exit(main(['train', 'config.yaml']))"
    )
    screen, terminal = os.openpty()
    # Buffered streams keep the text that a closed terminal refuses.
    variables = {**os.environ, "TERM": "xterm", "PYTHONUNBUFFERED": ""}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    child = subprocess.Popen([sys.executable, "-c", program], env=variables, **streams)
    try:
        os.close(terminal)
        shown = b""
        while b"steps/s" not in shown:
            shown += os.read(screen, 4096)
        os.close(screen)
        assert child.wait() == 128 + signal.SIGHUP
    finally:
        child.kill()
    assert find_checkpoint("results/ppo").steps > 0


def test_the_first_ctrl_c_says_that_it_saves_and_the_second_saves_mid_round(
    config, after_update, command, monkeypatch, caplog
):
    def press_twice(_):
        signal.raise_signal(signal.SIGINT)
        assert "saving" in caplog.text
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(interrupts, "REPEAT_SECONDS", -1)
    after_update(1, press_twice)
    Path("config.yaml").write_text(yaml.safe_dump(config))
    message = command("train", "config.yaml", status=130)
    assert f"saved, with pole at step {find_checkpoint('results/ppo').steps}." in message
    assert message.endswith("not exact, since the save was made in the middle of a round.\n")


def test_an_exception_keeps_its_type_and_the_resume_says_that_it_is_not_exact(
    after_update, train, caplog
):
    after_update(100, crash)
    with pytest.raises(ZeroDivisionError) as fault:
        train(changes=RARE_SAVES)
    (note,) = fault.value.__notes__
    assert "--resume" in note
    with caplog.at_level("INFO", "sparring"):
        train(resume=True)
        assert "not exact" in caplog.text
        caplog.clear()
        train(resume=True, changes={"max_steps": 400})
        assert "not exact" not in caplog.text


def test_the_command_gives_one_message_and_keeps_the_traceback(config, after_update, command):
    after_update(100, crash)
    Path("config.yaml").write_text(yaml.safe_dump(config))
    message = command("train", "config.yaml", status=1)
    assert f"error: ZeroDivisionError: planned ({__file__}, line " in message
    assert "in hooked" in Path("results/ppo/traceback.txt").read_text()


def test_the_last_whole_save_outlasts_any_number_of_faults(after_update, train, weights):
    keep_one = {"keep_checkpoints": 1, "max_steps": 1000}
    whole_steps = train(changes=keep_one | {"max_steps": 64}).trainers["pole"].steps
    for _ in range(7):
        after_update(0, crash)
        with pytest.raises(ZeroDivisionError):
            train(changes=keep_one, resume=True)
    newest = find_checkpoint("results/run").steps
    assert set(stored("pole")) == {f"pole-{whole_steps}", f"pole-{newest}"}
    assert stored("run_state") == ["state-1", "state-8"]

    Path("results/run/run_state/state-8.safetensors").unlink()
    assert weights(train(resume=True)) == weights(train("whole"))
    assert stored("set_aside") == [f"pole-{newest}"]


def test_a_nan_in_a_mere_statistic_saves_the_weights_as_they_are(after_update, train):
    seen = []
    after_update(100, lambda trainer: seen.append(trainer) or {"Mean Of Nothing": math.nan})
    with pytest.raises(SparringError, match=r"(?s)Mean Of Nothing became nan.*--resume"):
        train(changes=RARE_SAVES)
    saved = find_checkpoint("results/run").state
    assert "optimizer" in saved
    for key, weight in seen[0].network.state_dict().items():
        assert torch.equal(saved["network"][key], weight)


@pytest.mark.parametrize(
    ("changes", "advice", "saves"),
    [({}, "from the last save, with pole at step 1", 1), (RARE_SAVES, "no earlier save", 0)],
)
def test_ruined_weights_are_not_saved(changes, advice, saves, after_update, train):
    after_update(150, ruin)
    with pytest.raises(SparringError, match=f"nothing more was saved.*{advice}"):
        train(changes=changes)
    assert len(stored("pole")) == saves


def test_an_optimizer_that_overflowed_before_any_save_starts_afresh(after_update, train):
    def overflow(trainer):
        trainer.optimizer.state_dict()["squares"][0].fill_(math.inf)
        return {"Losses/Value Loss": math.inf}

    after_update(100, overflow)
    with pytest.raises(SparringError, match="pole has lost its `optimizer`"):
        train(changes=RARE_SAVES)
    optimizer = train(resume=True).trainers["pole"].optimizer
    assert optimizer.state_dict()["squares"][0].isfinite().all()


def test_a_state_that_cannot_be_stored_costs_only_that_part(after_update, train, monkeypatch):
    def remember(trainer):
        trainer.checkpointed += ("history",)
        trainer.history = collections.deque()

    after_update(1, remember)
    with pytest.raises(SparringError, match=r"(?s)its type is deque.*lost its `history`"):
        train(changes=RARE_SAVES)
    assert find_checkpoint("results/run").steps >= 320
    assert train(resume=True, changes={"max_steps": 400}).trainers["pole"].steps >= 400


def test_a_sound_trainer_is_saved_beside_a_ruined_one_that_goes_back_to_its_autosave(
    config, after_update, train
):
    two_behaviors(config)
    after_update(192, ruin)  # In each round, both get 64 steps and `left` learns first.
    with pytest.raises(SparringError, match="left at step 128 and right at step 128"):
        train(overrides=EVERY_ROUND)
    assert (stored("left"), stored("right")) == (["left-128"], ["right-128"])
    assert train(resume=True).trainers["left"].steps == 320


def test_a_fault_in_closing_does_not_hide_the_first(after_update, train, monkeypatch):
    monkeypatch.setattr("gymnasium.Env.close", lambda _: sys.exit())
    after_update(100, crash)
    with pytest.raises(ZeroDivisionError):
        train()


def test_autosaves_change_no_weight_log_checkpoint_or_average(train, logged):
    def contents(run):
        return {path.name: path.read_bytes() for path in run.path.glob("pole/*.safetensors")}

    changes = {"keep_checkpoints": 2, "average_last": 2}
    plain = train("plain", changes)
    saved_often = train("run", changes, overrides=EVERY_ROUND)
    assert contents(saved_often) == contents(plain)
    assert logged(saved_often) == logged(plain)
    assert stored("run_state") == ["state-2", "state-3"]


@pytest.mark.parametrize(
    ("step", "files"), [(100, ["autosave-0"]), (250, ["autosave-1", "state-1"])]
)
def test_a_killed_run_resumes_exactly_from_its_autosave(
    step, files, kill_at, train, weights, logged, caplog
):
    changes = {"checkpoint_interval": 128 - 8, "max_steps": 400}
    kill_at(step, changes=changes, overrides=EVERY_ROUND)
    assert stored("run_state") == files
    with caplog.at_level("INFO", "sparring"):
        resumed = train(changes=changes, resume=True)
    assert "from step" in caplog.text
    whole = train("whole", changes)
    assert weights(resumed) == weights(whole)
    assert logged(resumed) == logged(whole)


def test_an_autosave_serves_nothing_but_a_resume(kill_at):
    kill_at(200, changes=RARE_SAVES, overrides=EVERY_ROUND)
    with pytest.raises(CheckpointError, match="only an autosave"):
        sparring.load_agent("results/run")


@pytest.mark.parametrize(
    ("overrides", "files"),
    [({}, ["autosave-0"]), ({"checkpoint_settings.autosave_minutes": 0}, [])],
)
def test_by_default_an_autosave_comes_after_three_minutes(overrides, files, kill_at, monkeypatch):
    class MinuteForEachLook:
        monotonic = itertools.count(step=60).__next__

    monkeypatch.setattr(checkpointing, "time", MinuteForEachLook)
    kill_at(150, changes=RARE_SAVES, overrides=overrides)  # In the third round.
    assert stored("run_state") == []
    kill_at(220, changes=RARE_SAVES, overrides=overrides, force=True)  # In the fourth.
    assert stored("run_state") == files


def test_a_run_that_is_killed_with_only_a_best_checkpoint_resumes(kill_at, train, weights):
    changes = {**RARE_SAVES, "evaluation": {"interval": 50, "episodes": 1}}
    kill_at(100, changes=changes)
    assert stored("pole") == ["best"]
    assert weights(train(changes=changes, resume=True)) == weights(train("whole"))


def test_an_autosave_that_fails_warns_and_the_run_goes_on(after_update, train, caplog):
    in_the_way = f"results/run/run_state/.autosave-0.safetensors.{os.getpid()}.partial"
    after_update(1, lambda _: Path(in_the_way).mkdir())
    run = train(changes=RARE_SAVES, overrides=EVERY_ROUND)
    assert run.trainers["pole"].steps >= 320
    assert "its autosave failed. Cannot write" in caplog.text


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_slow_resume_shows_its_progress(vectorized, config, train, monkeypatch, caplog):
    # Eight transitions take each of the four copies three steps, and no pole falls so soon.
    config["environment"]["vectorized"] = vectorized
    train(changes={"max_steps": 8})
    monkeypatch.setattr(replay_progress, "REPORT_SECONDS", 0)
    with caplog.at_level("INFO", "sparring"):
        train(changes={"max_steps": 8}, resume=True)
    shares = [int(share) for share in re.findall(r"episodes: (\d+)%", caplog.text)]
    steps = 3 if vectorized else 4 * 3
    assert shares == [100 * done // steps for done in range(1, steps + 1)]


def test_any_slow_resume_says_what_it_is_doing(train, monkeypatch, caplog):
    def wait_for_the_notice(*_):
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.join()

    train(changes={"max_steps": 1})
    monkeypatch.setattr(session, "SLOW_RESUME_SECONDS", 0)
    monkeypatch.setattr("sparring.training.Collector.load_state_dict", wait_for_the_notice)
    with caplog.at_level("INFO", "sparring"):
        train(changes={"max_steps": 1}, resume=True)
    assert "being replayed" in caplog.text
