import contextlib
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from sparring.config import Sampler
from sparring.envs import TRUNCATED, Actions
from sparring.errors import EnvError, TrainerConfigError
from sparring_unity import player
from sparring_unity.process import find_executable

ONE_AGENT = {"script": [{"agents": {"A": [{"obs": [5], "reward": 1}]}}]}
NO_RESTART = {"max_lifetime_restarts": 0}
# A trainer that starts the players of the config in its argument, and waits for their first report.
TRAINER_SCRIPT = """
import sys
from sparring.config import load_config
from sparring.discovery import discover
from sparring.envs import EnvContext
from sparring_unity.env import UnityEnv
from sparring_unity.settings import UnitySettings

config = load_config(sys.argv[1], discover())
UnityEnv(UnitySettings(), EnvContext(config=config)).reset(0)
"""


def step(env, agents=1):
    return env.step({"A": Actions(np.zeros((agents, 0), np.float32), np.zeros((agents, 1), int))})


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_gone(pid):
    """Whether a process has ended, even if nobody has collected its status yet."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        _, _, after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")
        return after_name.startswith("Z")
    return True


@pytest.mark.parametrize(
    ("platform", "given", "files"),
    [
        ("linux", "Game.exe", ["Game.x86_64", "Game"]),
        ("linux", "Game.v2", ["Game.v2"]),
        ("darwin", "Game", ["Game.app/Contents/MacOS/Other Name"]),
        ("win32", "My Game.EXE", ["My Game.exe"]),
        ("win32", "Game", ["Game/Zoo.exe", "Game/UnityCrashHandler64.exe"]),
    ],
)
def test_a_build_is_found_as_each_system_lays_it_out(tmp_path, platform, given, files):
    for file in files:
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    assert find_executable(str(tmp_path / given), platform) == tmp_path / files[0]


def test_a_build_that_is_missing_or_cannot_run_is_named(build):
    with pytest.raises(TrainerConfigError, match=r"no Unity build .*Tried: .*nowhere\.x86_64"):
        build.env({}, env_settings={"env_path": "nowhere"})
    build.path.chmod(0o644)
    with pytest.raises(TrainerConfigError, match="cannot be run: Permission denied"):
        build.env({}).reset(0)


def test_the_command_line_is_unitys_and_players_are_told_to_quit(build):
    env = build.env(
        ONE_AGENT, env_settings={"num_envs": 2}, engine_settings={"no_graphics_monitor": True}
    )
    env.reset(0)
    env.close()
    first_log, second_log = build.heard()
    first_argv = first_log[0]["argv"]
    second_argv = second_log[0]["argv"]
    assert first_argv[0] == "--mlagents-port"
    assert second_argv[:2] == ["-nographics", "-batchmode"]
    assert second_argv[4::2] == ["-logFile", "--plan"]
    assert second_argv[5].endswith("Player-1.log")
    assert first_log[-1] == {"goodbye": True}


def test_it_listens_on_its_port_of_loopback_alone(build, free_port):
    build.env(ONE_AGENT, env_settings={"base_port": free_port}).reset(0)
    assert build.heard()[0][0]["argv"][1] == str(free_port)
    socket.create_server(("127.0.0.2", free_port)).close()  # Refused if every address were taken.


def test_a_log_file_among_the_users_arguments_is_the_one_that_is_quoted(build):
    arguments = [
        "--plan",
        str(build.folder / "plan.json"),
        "-logFile",
        str(build.folder / "own.txt"),
    ]
    with pytest.raises(EnvError, match=r"The end of .*own\.txt:\n  Fake player"):
        build.env({"fault": "at start"}, env_settings={"env_args": arguments}).reset(0)


def test_another_address_can_be_listened_on(build, quick, capsys):
    with socket.create_server(("127.0.0.2", 0)) as taken:
        sections = {
            "environment": {"type": "unity", "host": "127.0.0.2"},
            "behaviors": {"A": quick()},
        }
        assert build.train(ONE_AGENT, "--base-port", str(taken.getsockname()[1]), **sections) == 2
    assert "of 127.0.0.2 is taken" in capsys.readouterr().err


def test_a_taken_port_is_named_unless_it_is_the_default(build, free_port, monkeypatch, caplog):
    settings = {"env_settings": {"base_port": free_port}}
    build.env(ONE_AGENT, **settings).reset(0)
    message = f"Port {free_port} of 127.0.0.1 is taken.*--base-port"
    with pytest.raises(TrainerConfigError, match=message):
        build.env(ONE_AGENT, **settings).reset(0)

    # A player for evaluation takes a free port.
    assert build.env(ONE_AGENT, copies=8, **settings).reset(0).deciding

    monkeypatch.setattr(player, "DEFAULT_BASE_PORT", free_port)
    with caplog.at_level(logging.INFO, "sparring"):
        assert build.env(ONE_AGENT, **settings).reset(0).deciding
    assert f"Port {free_port} is taken, so Unity player 0 uses port" in caplog.text


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"fault": "at start"}, "exited with status 1.*is starting.*libfake.so is missing"),
        ({"version": "0.15.0"}, "speaks version '0.15.0' .* Sparring speaks 1.5.0"),
        (
            {"fault": "killed", "fault_at": 1},
            "ended by signal 9.*max_lifetime_restarts is 0.*is starting",
        ),
        ({"fault": "leave", "fault_at": 1}, "ended the connection"),
        ({"fault": "garbage", "fault_at": 1}, "not a message of the ML-Agents protocol"),
    ],
)
def test_a_fault_is_told_with_its_cause(build, plan, message):
    env = build.env(ONE_AGENT | plan, env_settings=NO_RESTART)
    with pytest.raises(EnvError, match=f"(?s)Unity player 0 .*{message}"):
        env.reset(0)
        step(env)


def test_a_player_that_hangs_is_given_up_and_killed(build):
    env = build.env(ONE_AGENT | {"fault": "hang", "fault_at": 1}, env_settings=NO_RESTART)
    env.reset(0)
    # The frozen setting is shortened only once the player runs, since a start may be slow.
    object.__setattr__(env._players[0]._settings, "timeout_wait", 1)
    with pytest.raises(EnvError, match=r"did not answer within 1 s.*--timeout-wait"):
        step(env)
    env.close()
    assert is_gone(build.heard()[0][0]["pid"])


def test_a_crashed_player_starts_again_and_its_episodes_are_cut_short(build, caplog):
    env = build.env(ONE_AGENT | {"fault": "exit", "fault_at": 2})
    env.set_parameters({"mass": Sampler(value=2)})
    env.reset(0)
    step(env)
    after = step(env)
    ended = after.ended["A"]
    assert ended.status.tolist() == [TRUNCATED]
    assert ended.reward.tolist() == [0]
    assert ended.obs[0].tolist() == [[5]]
    assert len(after.deciding["A"]) == 1
    assert "exited with status 3" in caplog.text

    # The new player gets another seed, and the same first command.
    old, new = build.heard()
    assert new[0]["seed"] != old[0]["seed"]
    assert new[1] == old[1]
    assert b"mass".hex() in new[1]["side"]

    step(env)
    with pytest.raises(EnvError, match="restarts_rate_limit_n allows 1 in 60 s"):
        step(env)


def test_the_other_players_go_on_when_one_is_killed(build):
    env = build.env(ONE_AGENT, env_settings={"num_envs": 2})
    env.reset(0)
    pid = build.heard()[0][0]["pid"]
    os.kill(pid, signal.SIGKILL)
    assert eventually(lambda: is_gone(pid))
    after = step(env, 2)
    assert after.ended["A"].arena.tolist() == [0]
    assert after.deciding["A"].arena.tolist() == [0, 1]
    assert not step(env, 2).ended


def test_no_player_nor_its_child_outlives_a_killed_trainer(build, tmp_path):
    plan = ONE_AGENT | {"fault": "hang", "fault_at": 0, "helper": True}
    command = [sys.executable, "-c", TRAINER_SCRIPT, build.file(plan, behaviors={"A": {}})]

    def player_was_reset():
        return any("reset" in path.read_text() for path in build.folder.glob("heard-*"))

    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}) as trainer:
        was_hanging = eventually(player_was_reset)
        trainer.kill()
    assert was_hanging

    player_pid = build.heard()[0][0]["pid"]
    child_pid = int((build.folder / "helper").read_text())
    assert eventually(lambda: is_gone(player_pid) and is_gone(child_pid), seconds=5)


@pytest.fixture
def editor(monkeypatch, free_port):
    """The `env_settings` of the Editor, whose port is moved to a free one."""
    monkeypatch.setattr(player, "EDITOR_PORT", free_port)
    return {"env_path": None, "env_args": None}


def test_stopping_the_editor_leaves_a_checkpoint_and_a_model(
    build, wire, editor, free_port, quick, capsys
):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", free_port)) == 0

    def press_play():
        plan = {"scene": "periods", "fault": "leave", "fault_at": 50}
        eventually(is_listening)
        with contextlib.suppress(SystemExit):
            wire.play(free_port, plan, build.folder / "heard-0")

    threading.Thread(target=press_play, daemon=True).start()
    assert build.train({}, env_settings=editor, behaviors={"Echo": quick()}) == 1
    errors = capsys.readouterr().err
    assert f"Listening on port {free_port}. Press Play" in errors
    assert "The Unity Editor has stopped" in errors
    assert list(build.run.glob("Echo/Echo-*.safetensors"))
    assert (build.run / "Echo.onnx").is_file()


def test_an_editor_that_never_plays_is_not_waited_for(build, editor):
    with pytest.raises(EnvError, match=r"The Unity Editor did not connect within 1 s\. Press Play"):
        build.env({}, env_settings=editor | {"timeout_wait": 1}).reset(0)


def test_the_editor_cannot_be_a_second_player(build, editor, quick):
    with pytest.raises(TrainerConfigError, match="needs a build"):
        build.env({}, env_settings=editor | {"num_envs": 2})
    for options in ({"copies": 4}, {"behaviors": {"A": quick(evaluation={"interval": 100})}}):
        with pytest.raises(TrainerConfigError, match="which the Editor cannot be"):
            build.env({}, env_settings=editor, **options)
