"""One setting with one seed, trained in a process of its own."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import attrs

ERROR = re.compile(
    r"error: |[\w.]*(Error|Exception): "
)  # Starts a message of ours, or ends a traceback.
GRACE = 60  # Seconds that a trial gets to finish its round and save, before it is killed.


@attrs.frozen
class Trial:
    """It can be pickled and run on any machine that sees the same folders."""

    name: str
    threads: int
    _arguments: tuple[str, ...]  # Of `sparring train`.
    _folder: Path  # Its run folder.
    _working_directory: Path

    def run(self) -> str | None:
        """Train, from the last checkpoint if there is one. Returns None, or else why it failed.

        On KeyboardInterrupt, or if the calling process dies, the training saves and stops.
        """
        process = TrialProcess(self)
        try:
            return process.wait()
        finally:
            process.ask_to_stop()
            process.wait(GRACE)


class TrialProcess:
    """The child watches its standard input, which closes when it is asked to stop or when this process dies."""

    def __init__(self, trial: Trial) -> None:
        self._log = log_path(trial._folder)
        self._process: subprocess.Popen[bytes] | None = None
        self._error: str | None = None
        # Without a save there is nothing to lose, and --resume would drop the config's `initialize_from`.
        start = "--resume" if has_save(trial._folder) else "--force"
        try:
            with self._log.open("ab") as log:
                self._log_start = log.tell()
                self._process = subprocess.Popen(
                    # As for the `sparring` command, -P keeps files in the working directory from hiding modules.
                    [
                        sys.executable,
                        "-P",
                        "-m",
                        "sparring.cli.trial",
                        "train",
                        *trial._arguments,
                        start,
                    ],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    cwd=trial._working_directory,
                    env={
                        **os.environ,
                        "OMP_NUM_THREADS": str(trial.threads),
                        "PYTHONUNBUFFERED": "1",
                    },
                    start_new_session=True,  # So that whatever it starts can be ended with it.
                )
        except OSError as error:
            self._error = (
                f"It cannot start on {socket.gethostname()}: {error}. "
                "Each machine needs the working directory and the results folder at the same path."
            )

    @property
    def ended(self) -> bool:
        return self._process is None or self._process.poll() is not None

    def ask_to_stop(self) -> None:
        if self._process is not None and self._process.stdin is not None:
            self._process.stdin.close()

    def wait(self, seconds: float | None = None) -> str | None:
        """Wait for the end, and give the error if any. With `seconds`, kill it after them or on an interrupt."""
        if (process := self._process) is None:
            return self._error
        if seconds is None:
            process.wait()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
        finally:
            kill_group(process.pid)  # Also after a crash, which may have left env workers behind.
            process.kill()
            status = process.wait()
            self.ask_to_stop()
            self._process = None
        self._error = self._explain(status) if status else None
        return self._error

    def _explain(self, status: int) -> str:
        if status < 0:
            hint = (
                " Memory may have run out: try fewer --jobs." if status == -signal.SIGKILL else ""
            )
            return f"It was ended by signal {-status} ({signal.strsignal(-status)}).{hint}"
        lines: list[str] = []
        with contextlib.suppress(OSError), self._log.open("rb") as log:
            log.seek(max(self._log_start, log.seek(0, os.SEEK_END) - 8192))
            lines = log.read().decode(errors="replace").strip().splitlines()
        said = [line.removeprefix("error: ") for line in lines if ERROR.match(line)] or lines
        return said[-1].strip() if said else f"It ended with status {status}."


def has_save(folder: Path) -> bool:
    return any(folder.glob("run_state/*.safetensors"))


def log_path(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.log")


def kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
