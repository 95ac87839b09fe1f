import pytest
import torch

from sparring.config import NetworkSettings, from_plain
from sparring.discovery import discover


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


@pytest.fixture(scope="session")
def network():
    """Makes NetworkSettings from keys as they are in YAML."""
    registry = discover()

    def network(**keys):
        return from_plain({"hidden_units": 16, **keys}, NetworkSettings, registry, "test")

    return network
