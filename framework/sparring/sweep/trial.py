"""One setting with one seed, trained in a process of its own."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import IO

import attrs

GRACE_SECONDS = 60  # What a trial gets to finish its round and save, before it is killed.
LOG_TAIL_BYTES = 8192  # How much of a failed trial's log is searched for the reason.
STOP_VARIABLE = "SPARRING_STOP_FILE"  # Tells the child its `stop_path`.
# The start of one of Sparring's error messages, or of a traceback's last line.
ERROR_LINE = re.compile(r"error: |[\w.]*(Error|Exception): ")


@attrs.frozen
class Trial:
    """One setting of a sweep with one seed. The sweep builds it, and hands it to a `Launcher`.

    It can be pickled, and run on any machine that has the working directory and the results folder
    at the same paths.

    Attributes:
        name: Its folder inside the sweep's, such as `beta=0.01/seed-0`.
        threads: How many CPU threads it uses.
    """

    name: str
    threads: int
    _arguments: tuple[str, ...]  # Those of `sparring train`.
    _folder: Path  # Its run folder.
    _working_directory: Path

    def run(self) -> str | None:
        """Train in a child process, from the last checkpoint if there is one, and wait for it.

        On KeyboardInterrupt, or if the calling process dies, the training saves and stops.

        Returns:
            None if the trial finished, or else one line that says why it failed.
        """
        process = TrialProcess(self)
        try:
            return process.wait()
        finally:
            process.ask_to_stop()
            process.wait(GRACE_SECONDS)


class TrialProcess:
    """Starts a trial's child process, which runs `sparring.cli.trial`.

    The child watches its standard input. That pipe closes when the child is asked to stop, and
    also when this process dies, so no trial outlives its sweep for long.
    """

    def __init__(self, trial: Trial) -> None:
        self._log_path = log_path(trial._folder)
        self._process: subprocess.Popen[bytes] | None = None
        self._error: str | None = None
        command = _command(trial)
        try:
            with self._log_path.open("ab") as log:
                self._log_start = log.tell()  # Earlier attempts wrote what lies before it.
                self._process = _spawn(command, trial, log)
        except OSError as error:
            self._error = (
                f"It cannot start on {socket.gethostname()}: {error}. "
                "Each machine needs the working directory and the results folder at the same path."
            )

    @property
    def ended(self) -> bool:
        """Whether the child has exited, or never started."""
        return self._process is None or self._process.poll() is not None

    def ask_to_stop(self) -> None:
        """Have the child save and exit at the end of its round. This does not wait."""
        if self._process is not None and self._process.stdin is not None:
            self._process.stdin.close()

    def wait(self, seconds: float | None = None) -> str | None:
        """Wait for the child's end, and kill whatever it leaves behind.

        Args:
            seconds: If given, the child is killed after this long, or on an interrupt.

        Returns:
            None if the trial finished, or else why it failed.
        """
        process = self._process
        if process is None:
            return self._error
        if seconds is None:
            # This lies outside the `try`, so that an interrupt leaves the child alive to save.
            process.wait()

        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
        finally:
            kill_group(process.pid)  # Even a child that has crashed may have left env workers.
            process.kill()
            status = process.wait()
            self.ask_to_stop()
            self._process = None
        self._error = self._explain_exit(status) if status else None
        return self._error

    def _explain_exit(self, status: int) -> str:
        if status < 0:
            return _explain_signal(-status)
        lines = self._log_tail()
        errors = [line.removeprefix("error: ") for line in lines if ERROR_LINE.match(line)]
        if errors:
            return errors[-1].strip()
        if lines:
            return lines[-1].strip()
        return f"It ended with status {status}."

    def _log_tail(self) -> list[str]:
        """The last lines that this attempt printed."""
        try:
            with self._log_path.open("rb") as log:
                size = log.seek(0, os.SEEK_END)
                log.seek(max(self._log_start, size - LOG_TAIL_BYTES))
                text = log.read().decode(errors="replace")
        except OSError:
            return []
        return text.strip().splitlines()


def has_checkpoint(folder: Path) -> bool:
    """Whether the run in `folder` has saved a state or weights, which `--force` would delete."""
    return any(folder.glob("*/*.safetensors"))


def log_path(folder: Path) -> Path:
    """The file beside a trial's folder that takes all that the trial prints."""
    return folder.with_name(f"{folder.name}.log")


def stop_path(folder: Path) -> Path:
    """The file whose appearance stops a trial. Unlike a signal, it reaches any launcher's."""
    return folder.with_name(f"{folder.name}.pruned")


def kill_group(leader: int) -> None:
    """Kill the process group of the process `leader`, if there is one. Windows has none."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _command(trial: Trial) -> list[str]:
    # Without a checkpoint there is nothing to lose, and --resume would drop `initialize_from`.
    start = "--resume" if has_checkpoint(trial._folder) else "--force"
    # As for the `sparring` command, -P keeps files in the working directory from hiding modules.
    return [sys.executable, "-P", "-m", "sparring.cli.trial", "train", *trial._arguments, start]


def _spawn(command: list[str], trial: Trial, log: IO[bytes]) -> subprocess.Popen[bytes]:
    variables = {
        **os.environ,
        "OMP_NUM_THREADS": str(trial.threads),
        "PYTHONUNBUFFERED": "1",
        STOP_VARIABLE: str(stop_path(trial._folder)),
    }
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        cwd=trial._working_directory,
        env=variables,
        start_new_session=True,  # So that whatever it starts can be ended with it.
    )


def _explain_signal(number: int) -> str:
    text = f"It was ended by signal {number} ({signal.strsignal(number)})."
    if number == signal.SIGKILL:
        return f"{text} Memory may have run out: try fewer --jobs."
    return text
