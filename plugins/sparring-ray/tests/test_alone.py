"""Settings, serialization, and the Ray that the plugin starts by itself."""

import ipaddress
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading

import pytest
import torch
from ray._private import node, ray_constants

import sparring
from sparring.config import load_config
from sparring.discovery import discover
from sparring_ray.connection import connected, loopback_only
from sparring_ray.serialization import serialize

CARTPOLE = {"type": "gymnasium", "id": "CartPole-v1"}
# This runs in a process of its own, since a process can be connected to one Ray only.
SURVEY = """
import signal, ray, psutil  # Ray brings psutil.
from sparring_ray.connection import connected
with connected(None, 1):
    ray.get(ray.remote(lambda: 1).remote())
    print("handler", int(signal.getsignal(signal.SIGTERM)))
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    for process in family:
        print("command", *process.cmdline()[1:2])
        for link in process.net_connections():
            print("address", link.laddr.ip)
print("left", len(psutil.wait_procs(family[1:], timeout=30)[1]))
"""


def test_the_local_ray_stays_on_loopback_has_no_dashboard_server_and_leaves_nothing_behind():
    command = [sys.executable, "-c", SURVEY]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = []
    addresses = []
    for line in output.splitlines():
        kind, _, text = line.partition(" ")
        found.append((kind, text))
        if kind == "address":
            addresses.append(ipaddress.ip_address(text.removeprefix("::ffff:")))

    assert len(addresses) > 5
    assert all(address.is_loopback for address in addresses)
    assert "dashboard.py" not in output
    assert ("handler", str(int(signal.SIG_DFL))) in found
    assert ("left", "0") in found


def test_loopback_only_leaves_ray_and_the_environment_as_they_were(monkeypatch):
    def state():
        return dict(os.environ), ray_constants.ENABLE_RAY_CLUSTER, node.Node.start_api_server

    monkeypatch.setenv("RAY_worker_niceness", "7")
    monkeypatch.delenv("RAY_USAGE_STATS_ENABLED", raising=False)
    before = state()
    variables, _, start_api_server = before
    with pytest.raises(ZeroDivisionError), loopback_only():
        assert dict(os.environ) != variables
        assert node.Node.start_api_server != start_api_server
        assert not ray_constants.ENABLE_RAY_CLUSTER
        os.environ["SET_BY_RAY"] = "1"
        raise ZeroDivisionError
    assert state() == before


def test_nothing_starts_once_ray_has_renamed_its_server(monkeypatch):
    monkeypatch.delattr(node.Node, "start_api_server")
    with pytest.raises(AttributeError, match="start_api_server"), loopback_only():
        pytest.fail("Ray would have been started with its dashboard server.")


def test_an_address_where_nobody_listens_is_refused():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with (
            pytest.raises(sparring.TrainerConfigError, match=f"Cannot join .* {address}"),
            connected(address, 1),
        ):
            pass


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("address", "head"),
        ("address", "ray://head:10001"),
        ("address", "head:99999"),
        ("actors", 0),
        ("cpus", 0),
    ],
)
def test_a_wrong_setting_is_named(key, value):
    with pytest.raises(sparring.TrainerConfigError, match=key):
        load_config({"environment": CARTPOLE, "collector": {"type": "ray", key: value}}, discover())


def test_a_collector_is_refused_where_nothing_plays():
    config = {"behaviors": {"grids": {"trainer_type": "sudoku"}}, "collector": "ray"}
    with pytest.raises(sparring.TrainerConfigError, match="learn from data"):
        load_config(config, discover())


def test_serialized_bytes_follow_the_values_and_load_back():
    module = torch.nn.ModuleList([torch.nn.LSTM(2, 3), torch.nn.BatchNorm1d(2).bfloat16()])
    module.register_buffer("nothing", torch.zeros(0, 2))
    before = serialize("toy", module)
    assert serialize("toy", module) == before
    module[1].running_mean += 1
    after = serialize("toy", module)
    assert after != before
    loaded = pickle.loads(after)
    torch.testing.assert_close(loaded.state_dict(), module.state_dict(), rtol=0, atol=0)


def test_a_player_that_cannot_travel_is_named():
    with pytest.raises(sparring.TrainerConfigError, match="bot cannot play on Ray"):
        serialize("bot", threading.Lock())
