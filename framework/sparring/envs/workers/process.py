"""One worker as the trainer sees it: started, asked, waited for, and accounted for if it fails."""

import contextlib
import logging
import math
import os
import pickle
import select
import signal
import subprocess
import sys
import time
from multiprocessing.connection import Pipe
from typing import Any

from sparring.envs.base.arenas import Share
from sparring.envs.workers.shared_memory import nameless_file
from sparring.errors import EnvError

logger = logging.getLogger("sparring")

# Not multiprocessing: its spawn would run the main script again, and its fork would copy torch's threads and locks.
_PROGRAM = (
    "import sys; numbers, sys.path[:] = map(int, sys.argv[1:5]), sys.argv[5:]; del sys.argv[1:]; "
    "from sparring.envs.workers.server import serve; serve(*numbers)"
)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
TRACE_SECONDS = 2  # For a hung worker to write where it is.


class Worker:
    def __init__(self, number: int, share: Share, memory: int) -> None:
        self.share = share
        self.busy = False  # Whether it owes an answer.
        self._channel, theirs = Pipe()
        watched, held = os.pipe()
        self._lifeline = os.fdopen(
            held, "wb"
        )  # Never written to. The worker ends when it is closed, however that is.
        self._trace = nameless_file()
        descriptors = (theirs.fileno(), watched, self._trace.fileno(), memory)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, descriptors), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=_ONE_THREAD | dict(os.environ),
                process_group=0,  # Out of reach of the terminal's Ctrl-C.
            )
        finally:
            theirs.close()
            os.close(watched)
        self._answers = select.poll()
        self._answers.register(self._channel, select.POLLIN)
        first = share.arenas[0]
        last = share.arenas[-1]
        copies = f"copy {first}" if first == last else f"copies {first} to {last}"
        self.name = f"Worker {number} (process {self._process.pid}, {copies})"

    def ask(self, method: str, *arguments: Any) -> None:
        self.busy = True
        with contextlib.suppress(OSError):  # It has died, which `answer` will report.
            self._channel.send_bytes(pickle.dumps((method, arguments)))

    def answer(self, timeout: float) -> Any:
        while True:
            self._await(timeout)
            try:
                kind, content = pickle.loads(self._channel.recv_bytes())
            except (EOFError, OSError):
                raise self._death() from None
            if kind == "done":
                self.busy = False
                return content
            if kind == "failed":
                self.busy = False
                error, message, trace = content
                if error is None or issubclass(error, EnvError):
                    raise EnvError(f"{self.name} failed. {message}\n{trace}".rstrip())
                raise error(message)
            if kind == "log":
                logger.log(content[0], "%s", content[1])

    def stop(self, grace: float) -> None:
        """Give it that many seconds to end by itself, then kill it and what it has started."""
        if self._lifeline.closed:
            return
        try:
            self._wait_for_exit(grace)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            for each in (self._lifeline, self._channel, self._trace):
                each.close()

    def _await(self, timeout: float) -> None:
        """Counts waits of a second and not the clock, so that a suspended run does not wake to a false hang."""
        waits = math.ceil(timeout)
        for _ in range(waits):
            if self._answers.poll(1000 * timeout / waits):
                return
            if (
                self._process.poll() is not None
            ):  # A process that the env forked may keep the channel open.
                raise self._death()
        self._process.send_signal(signal.SIGUSR1)
        trace = ""
        deadline = time.monotonic() + TRACE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.1)
            earlier = trace
            trace = self._traceback()
            if trace and trace == earlier:
                break
        self.stop(0)
        raise EnvError(
            f"{self.name} gave no answer in {timeout:g} s, and was killed. "
            f"If the environment is only slow, raise environment.worker_timeout.\n{trace}".rstrip()
        )

    def _death(self) -> EnvError:
        self._wait_for_exit(TRACE_SECONDS)
        status = self._process.returncode
        trace = self._traceback()
        self.stop(0)
        if status is None:
            how = "closed its channel, and was killed."
        elif status >= 0:
            how = f"exited with status {status}."
        else:
            how = f"died of signal {-status} ({signal.strsignal(-status)})."
            how += (
                " The system does that when memory runs out." if -status == signal.SIGKILL else ""
            )
        return EnvError(f"{self.name} {how}\n{trace}".rstrip())

    def _wait_for_exit(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def _traceback(self) -> str:
        """What faulthandler wrote, without the thread that watches the lifeline and the list of C extensions."""
        text = os.pread(self._trace.fileno(), 1 << 16, 0).decode(errors="replace")
        blocks = [
            block for block in text.split("\n\n") if not block.startswith("Extension modules")
        ]
        return "\n".join(block for block in blocks if " in _watch_lifeline" not in block)
