"""The scripts on the pages for Python programs run as they are printed, but for fewer steps."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

HOW_TO = Path(__file__).parents[2] / "docs" / "how-to"


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (HOW_TO / page).read_text("utf-8"), re.DOTALL)


PREAMBLE, *PAIRED = python_blocks("stable-baselines3.md")


def run_script(text):
    Path("script.py").write_text(text, "utf-8")
    return runpy.run_path("script.py", run_name="__main__")


def test_the_page_on_training_from_python():
    pytest.importorskip("pandas")
    script = "\n".join(python_blocks("python.md")).replace("200_000", "30_000")
    names = run_script(script)
    assert names["result"].mean_reward > 100  # Random play gets 22.
    assert names["run"].trainers["agent"].policy.body.encoders[0].output_size == 3


@pytest.mark.parametrize("number", range(0, len(PAIRED), 2))
@pytest.mark.filterwarnings("ignore:Evaluation environment is not wrapped")
def test_each_script_of_stable_baselines3_runs(number, tmp_path, monkeypatch):
    pytest.importorskip("stable_baselines3")
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path / "logs"))
    script = PREAMBLE.replace("20_000", "200") + PAIRED[number]
    if "SubprocVecEnv" in script:  # Its processes run the main script again.
        Path("script.py").write_text(script, "utf-8")
        subprocess.run([sys.executable, "script.py"], check=True)
    else:
        run_script(script)
    assert (tmp_path / "logs").is_dir()  # `learn` makes it.


@pytest.mark.parametrize("number", range(1, len(PAIRED), 2))
def test_each_script_beside_it_trains(number):
    if '"td3"' in PAIRED[number]:
        pytest.importorskip("sparring_baselines")
    run_script(PREAMBLE.replace("20_000", "200") + PAIRED[number])
    assert list(Path("results").glob("*/agent/agent-*.safetensors"))
