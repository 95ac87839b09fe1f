import json
import shlex
import sys

import pytest

from sparring.installing import pip_command, plugin_advice


@pytest.fixture
def advice_after(tmp_path, monkeypatch):
    """Give the advice's opening words and its requirement, if Sparring came from `origin`."""

    def advice_after(origin):
        info = tmp_path / "sparring-0.1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: sparring\nVersion: 0.1.0\n")
        if origin:
            (info / "direct_url.json").write_text(json.dumps(origin))
        monkeypatch.syspath_prepend(tmp_path)

        words, _, command = plugin_advice("sparring-ray").partition(": ")
        *pip, requirement = shlex.split(command)
        assert pip == [sys.executable, "-m", "pip", "install"]
        return words, requirement

    return advice_after


def test_a_plugin_comes_from_the_clone_that_sparring_came_from(advice_after, tmp_path):
    clone = tmp_path / "my clone"
    plugin = clone / "plugins" / "sparring-ray"
    plugin.mkdir(parents=True)
    assert advice_after({"url": clone.as_uri(), "dir_info": {}}) == ("Run", str(plugin))


def test_a_plugin_comes_from_the_commit_that_sparring_came_from(advice_after):
    origin = {
        "url": "https://example.org/sparring.git",
        "vcs_info": {"vcs": "git", "commit_id": "abc"},
    }
    words, requirement = advice_after(origin)
    assert words == "Run"
    assert requirement == f"git+{origin['url']}@abc#subdirectory=plugins/sparring-ray"


@pytest.mark.parametrize(
    "origin",
    [
        None,
        {"url": "file:///sparring.whl", "archive_info": {}},
        {"url": "file:///gone", "dir_info": {}},
    ],
)
def test_without_a_known_source_a_clone_is_needed(advice_after, origin):
    words, requirement = advice_after(origin)
    assert words == "In a clone of Sparring's repository, run"
    assert requirement == "./plugins/sparring-ray"


@pytest.mark.parametrize(
    ("platform", "python", "command"),
    [
        ("win32", r"C:\venv\python.exe", r"C:\venv\python.exe -m pip install sparring[onnx]"),
        ("win32", r"C:\a b\python.exe", r'"C:\a b\python.exe" -m pip install sparring[onnx]'),
        ("linux", "/a b/python", "'/a b/python' -m pip install 'sparring[onnx]'"),
    ],
)
def test_a_command_is_quoted_for_the_shell_of_the_platform(monkeypatch, platform, python, command):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr(sys, "executable", python)
        found = pip_command("sparring[onnx]")
    assert found == command
