import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sparring.cli import build_parser, main
from sparring.cli.train import read_arguments
from sparring.cli.train_flags import RUN_FLAGS, UNITY_FLAGS
from sparring.config import to_plain
from sparring.discovery import discover
from sparring.errors import EnvError


@pytest.fixture(autouse=True)
def config_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("c.yaml").write_text(
        "behaviors: {A: {threaded: true}}\nenv_settings: {seed: 1, base_port: 1, num_areas: 1}\n"
    )


def train_config(*words):
    """The config that `sparring train` would train, given these words."""
    arguments = build_parser(discover()).parse_args(["train", *words])
    return read_arguments(arguments)


@pytest.mark.parametrize(
    ("command", "heavy"),
    [
        ("--help", {"torch", "numpy", "gymnasium"}),
        ("validate c.yaml", {"torch"}),
        ("plugins", {"torch"}),
    ],
)
def test_a_light_command_imports_nothing_heavy(command, heavy):
    code = (
        "import sys; from sparring.cli import main; "
        "assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, *command.split()], capture_output=True, text=True, check=True
    )
    imported = set(done.stdout.splitlines()[-1].split())
    assert not heavy & imported


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "sparring", "plugins"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.startswith("sparring 0.")


@pytest.mark.parametrize("words", [[], ["trian"], ["train", "--sed", "1"], ["validate"]])
def test_a_wrong_command_line_shows_the_usage(capsys, words):
    assert main(words) == 2
    assert "usage: sparring" in capsys.readouterr().err


def test_json_stands_alone_on_standard_output(capsys):
    assert main(["validate", "c.yaml", "--json", "--set", "behaviors.A.max_steps=1e3"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["behaviors"]["A"]["max_steps"] == 1000
    assert "warning: c.yaml:1: behaviors.A.threaded: has no effect" in err


@pytest.mark.parametrize("debug", [[], ["--debug"]])
def test_a_fault_in_the_input_has_a_traceback_only_with_debug(capsys, debug):
    assert main(["validate", "gone.yaml", *debug]) == 2
    out, err = capsys.readouterr()
    assert out == ""
    assert err.endswith("error: gone.yaml: cannot read this config: No such file or directory.\n")
    assert ("Traceback" in err) == bool(debug)


@pytest.mark.parametrize(
    ("error", "status", "text"),
    [
        (EnvError("It hung."), 1, "error: It hung.\n"),
        (BrokenPipeError("to a worker"), 1, "error: to a worker\n"),
        (KeyError("gamma"), 1, "Traceback"),
        (KeyboardInterrupt(), 130, "Interrupted.\n"),
    ],
)
def test_other_failures_have_their_own_status(monkeypatch, capsys, error, status, text):
    def fail(arguments):
        raise error

    monkeypatch.setattr("sparring.cli.plugins.list_plugins", fail)
    assert main(["plugins"]) == status
    assert capsys.readouterr().err.startswith(text)


def test_an_absent_file_is_a_warning_at_validate_and_an_error_at_train(capsys):
    words = ["c.yaml", "--set", "behaviors.A.behavioral_cloning.demo_path=gone.demo"]
    for command, status in (("validate", 0), ("train", 2)):
        assert main([command, *words]) == status
        assert "demo_path: there is no file or folder 'gone.demo'" in capsys.readouterr().err
    assert not Path("results").exists()


@pytest.mark.parametrize("flag", RUN_FLAGS + UNITY_FLAGS, ids=lambda flag: flag.name)
def test_each_flag_sets_its_key(flag):
    def value_after(word):
        section, name = flag.key.split(".")
        return to_plain(train_config(word))[section][name]

    if flag.metavar is None:
        assert value_after(flag.name) is True
    else:
        text = "cpu" if flag.metavar == "DEVICE" else "7"
        assert value_after(f"{flag.name}={text}") in (text, 7)


def test_a_flag_beats_set_which_beats_the_file():
    words = ["--seed=3", "--set=env_settings.seed=2", "--set=env_settings.base_port=2"]
    settings = train_config("c.yaml", *words).env_settings
    assert (settings.seed, settings.base_port, settings.num_areas) == (3, 2, 1)


def test_a_bad_value_is_blamed_on_its_flag(capsys):
    assert main(["train", "--num-envs", "0"]) == 2
    message = "error: --num-envs: env_settings.num_envs: must be >= 1, not 0.\n"
    assert capsys.readouterr().err == message


def test_a_config_without_an_environment_says_why_it_needs_unity(monkeypatch, capsys):
    registry = discover()
    registry._components.pop(("environment", "unity"), None)
    monkeypatch.setattr("sparring.cli.discover", lambda: registry)
    assert main(["train", "c.yaml"]) == 2
    message = "without `environment` needs Unity, but there is no environment type 'unity'"
    assert message in capsys.readouterr().err


def test_env_args_takes_the_rest_of_the_line():
    config = train_config("c.yaml", "--env-args", "--seed", "5")
    assert (config.env_settings.env_args, config.env_settings.seed) == (("--seed", "5"), 1)


def test_deterministic_reaches_listed_and_unlisted_behaviors():
    config = train_config("c.yaml", "--deterministic", "--set", "default_settings={}")
    assert all(config.settings_for(name).network_settings.deterministic for name in ("A", "B"))


@pytest.mark.parametrize("flag", ["--load", "--train", "--torch", "--tensorflow"])
def test_a_flag_of_the_past_gets_a_notice(caplog, flag):
    train_config(flag)
    assert flag in caplog.text
    assert "no effect" in caplog.text


@pytest.mark.parametrize(
    ("written", "flags", "expected"),
    [
        ("resume: true", ["--initialize-from", "old"], (False, "old")),
        ("initialize_from: old", ["--resume"], (True, None)),
        ("initialize_from: old, resume: true", [], (True, None)),
    ],
)
def test_of_resume_and_initialize_from_the_flag_wins_and_otherwise_resume(written, flags, expected):
    Path("c.yaml").write_text(f"behaviors: {{A: {{}}}}\ncheckpoint_settings: {{{written}}}")
    settings = train_config("c.yaml", *flags).checkpoint_settings
    assert (settings.resume, settings.initialize_from) == expected
