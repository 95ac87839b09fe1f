"""Joining a Ray cluster, or starting a Ray that nothing outside this machine hears of."""

import contextlib
import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Iterator
from typing import Any

import ray
from ray._private import node, ray_constants
from ray.exceptions import RayError, RayTaskError

from sparring.errors import SparringError, TrainerConfigError

# Where Ray finds a TPU, it asks the cloud's metadata server about it.
LOCAL_NODE: dict[str, Any] = {"include_dashboard": False, "resources": {"TPU": 0}}


@contextlib.contextmanager
def loopback_only() -> Iterator[None]:
    """A Ray node that is started within, with the options `LOCAL_NODE`, listens and connects on loopback alone."""
    variables = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this makes 127.0.0.1 the node's address.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_worker_niceness": "0",  # At Ray's 15, any other busy program would hold up every round.
    }
    # If Ray renames either of these, this line raises before anything is started.
    in_cluster = ray_constants.ENABLE_RAY_CLUSTER
    start_api_server = node.Node.start_api_server
    earlier = dict(
        os.environ
    )  # All of it, since Ray sets variables of its own, such as PYTHONBREAKPOINT.
    try:
        os.environ.update(variables)
        ray_constants.ENABLE_RAY_CLUSTER = False  # This process has read the variable already.
        # Even with dashboard and reports turned off, Ray starts this server, and it probes three clouds' metadata
        # addresses. No option stops that.
        node.Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = in_cluster
        node.Node.start_api_server = start_api_server  # type: ignore[method-assign]
        for name in os.environ.keys() - earlier.keys():
            del os.environ[name]
        os.environ.update(earlier)


@contextlib.contextmanager
def connected(address: str | None, local_cpus: int | None) -> Iterator[None]:
    """Be connected to the Ray at `address`, or to a new one. A connection that the program has made is left open."""
    if ray.is_initialized():
        if address not in (None, "auto", present := ray.get_runtime_context().gcs_address):
            raise TrainerConfigError(
                f"This program is connected to the Ray at {present}, so it cannot join {address}."
            )
        yield
        return
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        try:
            if address is None:
                with loopback_only():
                    ray.init(
                        "local", num_cpus=local_cpus, logging_level=logging.ERROR, **LOCAL_NODE
                    )
            else:
                _join(address)
        finally:  # Ray's own handler would exit without saving.
            if on_sigterm is not None and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_sigterm)
        yield
    finally:
        ray.shutdown()


def _join(address: str) -> None:
    host, _, port = address.rpartition(":")
    try:
        if host:  # Ray itself would keep trying for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        # Left to itself, Ray swaps a loopback address for this machine's outward one.
        with (
            loopback_only()
            if host in ("127.0.0.1", "localhost", "[::1]")
            else contextlib.nullcontext()
        ):
            ray.init(address, logging_level=logging.ERROR)
    except (OSError, RuntimeError, UnicodeError) as error:
        raise TrainerConfigError(
            f"Cannot join the Ray at the address {address}: {str(error).rstrip('.')}. Run this on a machine of the "
            "cluster, after `ray start`. Without an address, a Ray is started on this machine."
        ) from error


def explain(error: RayError) -> str:
    """Where and why a remote call failed, as the end of a sentence."""
    if not isinstance(error, RayTaskError):
        lines = [
            line for line in str(error).splitlines() if line.strip() and not line.startswith("\t")
        ]
        return f": {' '.join(lines).rstrip('.')}."
    cause = error.cause
    text = str(cause) if isinstance(cause, SparringError) else f"{type(cause).__name__}: {cause}"
    machine = re.search(r"ip=([^,)]+)", str(error))  # Ray has it nowhere but in this text.
    return f"{f' on {machine[1]}' if machine else ''}: {text.strip().rstrip('.')}."
