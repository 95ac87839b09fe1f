"""Where tensors live and how often they move, on a fake device. CUDA itself is not tested."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils import backend_registration

pytestmark = pytest.mark.skipif(
    not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this torch cannot have a device in Python",
)
EPOCHS = 2


def test_training_on_a_device(tmp_path):
    """One test, since the process with the device takes seconds to start."""
    script = Path(__file__).with_name("on_fake_device.py")
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    cases = json.loads(done.stdout.splitlines()[-1])

    for name, case in cases.items():
        assert case["devices"] == ["fake"], name
        assert case["median_gap"] < 1e-6, name  # From the weights of the same run on the CPU.
        assert len(case["acts"]) >= 8, name
        assert all(act == {"up": 1, "down": 1} for act in case["acts"]), name

    # The observations are there from the critic's pass. What an update's 8 steps upload is each
    # other column once, and the order of the rows once in each epoch.
    columns = len(["continuous", "discrete", "log_prob", "advantages", "returns"])
    for name, has_mask in [("ppo", 0), ("memory", 0), ("images", 0), ("entities", 0), ("masks", 1)]:
        expected = {"up": columns + has_mask + EPOCHS, "down": 0}
        assert cases[name]["updates"] == [expected, expected], name
