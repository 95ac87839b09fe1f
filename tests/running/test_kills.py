import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks/resume.py"
CASES = [f"{name}_short" for name in ("ppo_memory", "sac_replay", "poca", "league_curriculum")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")
def test_killed_and_resumed_runs_end_as_unbroken_ones():
    printed = subprocess.check_output([sys.executable, SCRIPT, *CASES, "--seeds", "0"], text=True)
    results = [json.loads(line) for line in printed.splitlines()]
    verdicts = [(result["case"], result["identical"]) for result in results]
    assert verdicts == [(case, True) for case in CASES]
    assert all(result["kills"] for result in results)
