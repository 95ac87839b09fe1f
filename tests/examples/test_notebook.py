from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

NOTEBOOK = Path(__file__).parents[2] / "examples" / "from_python.ipynb"
# The stop button sends the kernel this signal.
INTERRUPTED = """
import os, signal

def press_stop(event):
    os.kill(os.getpid(), signal.SIGINT)

try:
    sparring.train(env=Corridor, max_steps=100_000, callbacks=[press_stop])
except KeyboardInterrupt as stop:
    print("Kept:", stop.path, sparring.load_trainer(stop.path).steps)
"""


def test_the_notebook_runs_shows_progress_and_saves_on_an_interrupt(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(INTERRUPTED))
    nbclient.execute(notebook, cwd=str(tmp_path))

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    text = "\n".join(each.get("text") or each.data["text/plain"] for each in outputs)
    assert "Now: agent  step" in text
    assert "success_rate=1.0" in text
    assert "Kept: results/run-3 4" in text  # After the first update, of about 4,096 steps.
