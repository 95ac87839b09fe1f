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
    """Keep a Ray node that is started within, with the options `LOCAL_NODE`, to this machine.

    The node listens and connects on loopback alone, and sends no usage reports. Afterwards, Ray's
    modules and the environment variables are as they were.
    """
    variables = {
        # On every system, this makes 127.0.0.1 the node's address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        # At Ray's default of 15, any other busy program would hold up every round.
        "RAY_worker_niceness": "0",
    }
    # If Ray renames either of these two, reading it raises before anything is started.
    in_cluster = ray_constants.ENABLE_RAY_CLUSTER
    start_api_server = node.Node.start_api_server
    # All variables are restored, since Ray sets some of its own, such as PYTHONBREAKPOINT.
    earlier = dict(os.environ)
    try:
        os.environ.update(variables)
        ray_constants.ENABLE_RAY_CLUSTER = False  # This process has read the variable already.
        # Even with dashboard and reports turned off, Ray starts this server, and it probes three
        # clouds' metadata addresses. No option stops that.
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
    """Be connected to Ray within. A connection that the program has made is used and left open.

    Args:
        address: `auto` or `HOST:PORT` to join a cluster. None starts a Ray on loopback.
        local_cpus: The CPUs of a Ray that is started here, or None for all of this machine's.

    Raises:
        TrainerConfigError: The cluster cannot be joined, or the program is connected to another.
    """
    if ray.is_initialized():
        present = ray.get_runtime_context().gcs_address
        if address not in (None, "auto", present):
            raise TrainerConfigError(
                f"This program is connected to the Ray at {present}, so it cannot join {address}."
            )
        yield
        return

    try:
        with _keeping_sigterm_handler():
            if address is None:
                _start_local(local_cpus)
            else:
                _join(address)
        yield
    finally:
        ray.shutdown()


@contextlib.contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    """`ray.init` sets a handler of its own, which would exit without saving the run."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _start_local(cpus: int | None) -> None:
    with loopback_only():
        ray.init("local", num_cpus=cpus, logging_level=logging.ERROR, **LOCAL_NODE)


def _join(address: str) -> None:
    host, _, port = address.rpartition(":")
    try:
        if host:  # Ray itself would keep trying for minutes.
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        # Left to itself, Ray swaps a loopback address for this machine's outward one.
        is_loopback = host in ("127.0.0.1", "localhost", "[::1]")
        with loopback_only() if is_loopback else contextlib.nullcontext():
            ray.init(address, logging_level=logging.ERROR)
    except (OSError, RuntimeError, UnicodeError) as error:
        raise TrainerConfigError(
            f"Cannot join the Ray at the address {address}: {str(error).rstrip('.')}. "
            "Run this on a machine of the cluster, after `ray start`. "
            "Without an address, a Ray is started on this machine."
        ) from error


def explain(error: RayError) -> str:
    """Say where and why a remote call failed, as the end of a sentence.

    The text is such as " on 10.0.0.2: ValueError: no such level.", or starts at the colon.
    """
    if not isinstance(error, RayTaskError):
        # Ray's own errors list their details on indented lines, which are left out.
        lines = str(error).splitlines()
        summary = [line for line in lines if line.strip() and not line.startswith("\t")]
        return f": {' '.join(summary).rstrip('.')}."

    cause = error.cause
    text = str(cause) if isinstance(cause, SparringError) else f"{type(cause).__name__}: {cause}"
    machine = re.search(r"ip=([^,)]+)", str(error))  # Ray has it nowhere but in this text.
    where = f" on {machine[1]}" if machine else ""
    return f"{where}: {text.strip().rstrip('.')}."
