import pytest
import torch

from sparring.storage import Checkpoint, RunFolder


@pytest.fixture
def checkpoint():
    """Makes a checkpoint whose one weight equals its steps, unless others are given."""

    def make(steps, name="a", network=None):
        network = network or {"w": torch.tensor([float(steps)])}
        state = {"steps": steps, "network": network, "optimizer": {"lr": 0.1}}
        return Checkpoint(
            name=name, behavior=name, steps=steps, settings={"max_steps": 9}, state=state
        )

    return make


@pytest.fixture
def run(tmp_path, checkpoint):
    """A closed run whose trainer `a` was saved at steps 9, 10 and 200."""
    with RunFolder.open(tmp_path / "run") as folder:
        folder.write_configuration("behaviors: {}\n")
        for steps in (9, 10, 200):
            folder.save([checkpoint(steps)], {"round": steps}, keep={})
    return folder.path


@pytest.fixture
def flip():
    """Flips a bit in a file's last byte, which is tensor data if it holds any."""

    def damage(path):
        data = path.read_bytes()
        path.write_bytes(data[:-1] + bytes([data[-1] ^ 0x40]))

    return damage
