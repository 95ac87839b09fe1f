import os
from pathlib import Path

import pytest

from sparring.config import missing_files

CONFIG = "default_settings:\n  behavioral_cloning:\n    demo_path: {}\n"
ON_POSIX = pytest.mark.skipif(os.name == "nt", reason="Windows takes either slash.")


@pytest.mark.parametrize("text", ["demos", "demos/", "./demos//", "'demos/.'"])
def test_a_folder_may_end_in_a_slash(load, text):
    Path("demos").mkdir()
    config = load(CONFIG.format(text))
    assert config.settings_for("any").behavioral_cloning.demo_path == Path("demos")
    assert not list(missing_files(config))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param(r"demos\a.demo", "Only Windows parts folders", marks=ON_POSIX),
        ("demos/*.demo", "Patterns are not expanded"),
        ("$HOME/demos", "Environment variables are not expanded"),
    ],
)
def test_a_path_in_another_programs_syntax_is_missing_with_the_cause(load, text, cause):
    (message,) = missing_files(load(CONFIG.format(text)))
    assert cause in message


def test_a_windows_path_in_double_quotes_gets_the_cause(load, refusal, caplog):
    cause = "between double quotes, a backslash starts an escape"
    assert f"c.yaml:3: this is not valid YAML: {cause}" in refusal(CONFIG.format(r'"C:\Users"'))
    load(CONFIG.format(r'"demos\new"'))
    assert f"demo_path: this path has a control character, since {cause}" in caplog.text
