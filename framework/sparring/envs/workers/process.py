"""One worker as the trainer sees it: started, asked, waited for, and explained if it fails."""

import contextlib
import math
import os
import pickle
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from multiprocessing.connection import Pipe
from typing import Any

from sparring.envs.notices import logger
from sparring.envs.workers.messages import DONE, FAILED, LOG, Failure
from sparring.envs.workers.shared_memory import anonymous_file
from sparring.errors import EnvError

# How long a worker that has hung or is dying gets to write where it is.
TRACE_SECONDS = 2
_MAX_TRACE_BYTES = 65_536

# A worker is a new interpreter that runs this. `multiprocessing` would not do: its spawn runs the
# main script again, and its fork copies torch's threads and locks.
_PROGRAM = (
    "import sys; "
    "server = sys.argv[1]; "
    "descriptors = map(int, sys.argv[2:6]); "
    "sys.path[:] = sys.argv[6:]; "
    "del sys.argv[1:]; "
    "from sparring.envs.workers.serving import serve; "
    "serve(server, *descriptors)"
)
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class WorkerProcess:
    """Starts a worker, and talks to it.

    The worker inherits four file descriptors:

    - The channel, for requests and replies.
    - The lifeline, a pipe that nobody writes to. It closes when the trainer ends, however that
      happens, and the worker then ends too.
    - The trace, a file in which it writes where it was when it crashed or hung.
    - The shared memory.

    Args:
        server: The class whose methods answer the requests, as `module:Class`.
        title: What messages call the worker.
        task: What they say that it does, beside its process id.
        memory_fd: The shared memory.

    Attributes:
        busy: Whether it owes an answer.
        name: How messages name it.
    """

    def __init__(self, server: str, title: str, task: str, memory_fd: int) -> None:
        self.busy = False

        self._channel, their_channel = Pipe()
        their_lifeline, our_lifeline = os.pipe()
        self._lifeline = os.fdopen(our_lifeline, "wb")
        self._trace = anonymous_file()
        try:
            self._process = _start_interpreter(
                server, (their_channel.fileno(), their_lifeline, self._trace.fileno(), memory_fd)
            )
        finally:
            their_channel.close()
            os.close(their_lifeline)
        self._poller = select.poll()
        self._poller.register(self._channel, select.POLLIN)
        self.name = f"{title} (process {self._process.pid}, {task})"

    def send(self, method: str, *arguments: Any) -> None:
        """Ask the worker to run a method of its server, without waiting for it."""
        self.busy = True
        with contextlib.suppress(OSError):  # It has died, which `receive` will report.
            self._channel.send_bytes(pickle.dumps((method, arguments)))

    def receive(self, timeout: float) -> Any:
        """Wait for the answer to the last request.

        Raises:
            EnvError: The worker failed, died, or was silent for `timeout` seconds.
            SparringError: The worker raised this one, as for a bad config.
        """
        while True:
            self._wait_for_reply(timeout)
            try:
                kind, content = pickle.loads(self._channel.recv_bytes())
            except (EOFError, OSError):
                raise self._explain_death() from None

            if kind == DONE:
                self.busy = False
                return content
            if kind == FAILED:
                self.busy = False
                raise self._explain_failure(content)
            if kind == LOG:
                level, message = content
                logger.log(level, "%s", message)

    def stop(self, grace: float) -> None:
        """Give the worker `grace` seconds to end by itself, then kill it and what it started."""
        if self._lifeline.closed:
            return
        try:
            self._wait_for_exit(grace)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._lifeline.close()
            self._channel.close()
            self._trace.close()

    def _wait_for_reply(self, timeout: float) -> None:
        # This counts waits of up to a second and does not read the clock, so that a run which was
        # suspended does not wake up to a false hang.
        waits = math.ceil(timeout)
        milliseconds = 1000 * timeout / waits
        for _ in range(waits):
            if self._poller.poll(milliseconds):
                return
            # A process that the env forked may keep the channel open after the worker has died.
            if self._process.poll() is not None:
                raise self._explain_death()
        raise self._explain_hang(timeout)

    def _wait_for_exit(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def _explain_failure(self, failure: Failure) -> Exception:
        """The error for a request that raised. A bad config reads as it would without workers."""
        error_type, message, trace = failure
        if error_type is None or issubclass(error_type, EnvError):
            return EnvError(f"{self.name} failed. {message}\n{trace}".rstrip())
        return error_type(message)

    def _explain_hang(self, timeout: float) -> EnvError:
        """Ask a silent worker where it is, stop it, and return the error."""
        self._process.send_signal(signal.SIGUSR1)
        trace = ""
        deadline = time.monotonic() + TRACE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.1)
            earlier = trace
            trace = self._read_trace()
            if trace and trace == earlier:  # It has finished writing.
                break
        self.stop(grace=0)

        message = (
            f"{self.name} gave no answer in {timeout:g} s, and was killed. "
            "If the environment is only slow, raise environment.worker_timeout."
        )
        return EnvError(f"{message}\n{trace}".rstrip())

    def _explain_death(self) -> EnvError:
        """Clean up after a worker that has gone, and return the error."""
        self._wait_for_exit(TRACE_SECONDS)
        how = _describe_exit(self._process.returncode)
        trace = self._read_trace()
        self.stop(grace=0)
        return EnvError(f"{self.name} {how}\n{trace}".rstrip())

    def _read_trace(self) -> str:
        """What faulthandler wrote, less the list of C extensions and the lifeline's thread."""
        text = os.pread(self._trace.fileno(), _MAX_TRACE_BYTES, 0).decode(errors="replace")
        blocks = []
        for block in text.split("\n\n"):
            is_noise = block.startswith("Extension modules") or " in _watch_lifeline" in block
            if not is_noise:
                blocks.append(block)
        return "\n".join(blocks)


def _start_interpreter(server: str, descriptors: Sequence[int]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-c", _PROGRAM, server, *map(str, descriptors), *map(str, sys.path)],
        stdin=subprocess.DEVNULL,
        pass_fds=descriptors,
        env=_ONE_THREAD | dict(os.environ),
        process_group=0,  # Out of reach of the terminal's Ctrl-C.
    )


def _describe_exit(status: int | None) -> str:
    if status is None:
        return "closed its channel, and was killed."
    if status >= 0:
        return f"exited with status {status}."

    number = -status
    how = f"died of signal {number} ({signal.strsignal(number)})."
    if number == signal.SIGKILL:
        how += " The system does that when memory runs out."
    return how
