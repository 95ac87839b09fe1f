"""Only the command tunes its process. A library call leaves another's process as it was."""

import platform
import subprocess
import sys

import pytest

CONFIG = """
environment: {type: gymnasium, id: CartPole-v1}
behaviors: {pole: {max_steps: 8}}
stats_writers: []
"""
# An audit hook sees each C function that ctypes looks up.
PROGRAM = """
import sys
sys.addaudithook(lambda event, found: event == "ctypes.dlsym" and print("uses", found[1]))
import sparring
from sparring.cli import main
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is tuned")
@pytest.mark.parametrize(
    ("calls", "tuned"),
    [
        ("main()", True),
        ("sparring.train('pole.yaml'); main(['evaluate', 'results/ppo', '--episodes=1'])", False),
    ],
)
def test_the_allocator_is_tuned_by_the_command_alone(tmp_path, calls, tuned):
    (tmp_path / "pole.yaml").write_text(CONFIG)
    command = [sys.executable, "-c", PROGRAM + calls, "validate", "pole.yaml"]
    printed = subprocess.check_output(command, text=True)
    assert ("uses mallopt" in printed) == tuned
