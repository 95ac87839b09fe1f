"""The tutorial's barge learns to moor from its starter."""

import re
import sys
from pathlib import Path

import sparring

PAGE = Path(__file__).parents[2] / "docs" / "tutorials" / "own-env.md"


def test_the_barge_moors_after_a_part_of_the_starters_steps(capsys):
    module, program = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    Path("barge.py").write_text(module, "utf-8")
    try:
        Path("barge.yaml").write_text(sparring.starter_config("gymnasium:barge:Barge"), "utf-8")
        overrides = {"behaviors.agent.max_steps": 250_000, "environment.workers": 0}
        sparring.train("barge.yaml", run_id="barge", seed=0, overrides=overrides)
        exec(program, {})
    finally:
        sys.modules.pop("barge", None)
    assert "Moored after" in capsys.readouterr().out
