"""The life of a worker: it answers requests, and ends with the process that started it."""

import contextlib
import faulthandler
import fcntl
import os
import pickle
import pkgutil
import signal
import threading
import traceback
from multiprocessing.connection import Connection

from sparring.envs.workers.messages import DONE, FAILED, Failure
from sparring.errors import SparringError


def serve(target: str, channel_fd: int, lifeline_fd: int, trace_fd: int, memory_fd: int) -> None:
    """Answer requests until the trainer asks to close, or is gone.

    `WorkerProcess` passes the server's name and the four descriptors, and says what each is for.
    """
    for descriptor in (channel_fd, lifeline_fd, trace_fd, memory_fd):
        os.set_inheritable(descriptor, False)
    _end_with_trainer(lifeline_fd)
    _ignore_stop_signals()
    faulthandler.enable(trace_fd)
    faulthandler.register(signal.SIGUSR1, trace_fd)

    channel = Connection(channel_fd)
    server = pkgutil.resolve_name(target)(channel, memory_fd)
    method = ""
    with contextlib.suppress(EOFError, ConnectionError):
        while method != "close":
            method, arguments = pickle.loads(channel.recv_bytes())
            try:
                answer = getattr(server, method)(*arguments)
                reply = pickle.dumps((DONE, answer))
            except BaseException as error:
                reply = pickle.dumps((FAILED, _describe_failure(error)))
            channel.send_bytes(reply)


def _describe_failure(error: BaseException) -> Failure:
    if not isinstance(error, SparringError):
        message = f"The environment crashed with {type(error).__name__}: {error}."
        return None, message, traceback.format_exc()

    trace = ""
    if error.__cause__:
        trace = "".join(traceback.format_exception(error.__cause__))
    return type(error), str(error), trace


def _end_with_trainer(lifeline_fd: int) -> None:
    """Kill this process group, with whatever the env has started, when the lifeline closes."""
    if hasattr(fcntl, "F_SETSIG"):
        # Linux can send the signal itself. That works even while an env is stuck in C code, where
        # the thread below would not run.
        fcntl.fcntl(lifeline_fd, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline_fd, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline_fd, fcntl.F_SETFL, os.O_ASYNC)

    # `WorkerProcess` leaves this thread out of a traceback by the function's name.
    def _watch_lifeline() -> None:
        os.read(lifeline_fd, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=_watch_lifeline, daemon=True).start()


def _ignore_stop_signals() -> None:
    """A scheduler signals every process, but the trainer needs its workers until it has saved."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2):
        # Unlike a handler that does nothing, SIG_IGN would pass on to programs that an env starts.
        signal.signal(number, lambda *_: None)
