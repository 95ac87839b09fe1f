from pathlib import Path

import pytest

from sparring.cli import main
from sparring.config import load_config
from sparring.storage import find_checkpoint

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_trains_from_any_directory(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    behaviors = load_config(example).behaviors
    shorter = []
    for name in behaviors:
        shorter += ["--set", f"behaviors.{name}.max_steps=100"]

    assert main(["train", str(example), "--run-id", "short", "--seed", "0", *shorter]) == 0
    assert "warning" not in capsys.readouterr().err
    assert all(find_checkpoint("results/short", name).steps >= 100 for name in behaviors)
