import json
import shutil
from pathlib import Path

import pytest
import ray
from ray.cluster_utils import Cluster

from sparring_ray.connection import LOCAL_NODE, loopback_only


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("ray_toys.py"), tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def cluster():
    """One node with two CPUs, on loopback, that notices a lost node within seconds."""
    quick = {
        "health_check_initial_delay_ms": 0,
        "health_check_period_ms": 300,
        "health_check_failure_threshold": 4,
    }
    head = {"num_cpus": 2, "_system_config": quick, **LOCAL_NODE}
    with loopback_only():
        cluster = Cluster(initialize_head=True, head_node_args=head)
    yield cluster
    ray.shutdown()
    cluster.shutdown()


@pytest.fixture
def logged():
    """Gives a function that returns the values of one tag in a run's metrics.jsonl."""

    def logged(tag, run="run"):
        lines = Path("results", run, "metrics.jsonl").read_text().splitlines()
        rows = [json.loads(line) for line in lines]
        return [row[tag] for row in rows if tag in row]

    return logged
