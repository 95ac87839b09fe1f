"""Finding a built player, and running it so that it never outlives the trainer."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from sparring.errors import TrainerConfigError

BUILD_SUFFIXES = (".app", ".exe", ".x86_64", ".x86")

# How much of the end of a log an error message quotes, at most.
LOG_TAIL_LINES = 15
LOG_TAIL_BYTES = 4096


def find_executable(env_path: str, platform: str = sys.platform) -> Path:
    """Find the program of a build.

    Args:
        env_path: The build as `--env` names it, with or without its suffix.
        platform: The operating system, as `sys.platform` names it.

    Raises:
        TrainerConfigError: There is no such build for this system.
    """
    given = Path(env_path.strip()).expanduser().absolute()
    candidates = _candidate_programs(given, platform)
    for path in candidates:
        if path.is_file():
            return path

    tried = ", ".join(map(str, candidates))
    raise TrainerConfigError(
        f"There is no Unity build for this system at {env_path!r}. Tried: {tried}. "
        "Correct --env (env_settings.env_path), or leave it out to train in the Editor."
    )


def _candidate_programs(given: Path, platform: str) -> list[Path]:
    stem = given.with_suffix("") if given.suffix.lower() in BUILD_SUFFIXES else given
    if platform == "darwin":
        in_bundle = sorted(Path(f"{stem}.app/Contents/MacOS").glob("*"))
        return [*in_bundle, given]
    if platform == "win32":
        in_folder = [path for path in sorted(stem.glob("*.exe")) if "CrashHandler" not in path.name]
        return [Path(f"{stem}.exe"), *in_folder]
    return [Path(f"{stem}.x86_64"), Path(f"{stem}.x86"), stem]


class PlayerProcess:
    """A running build.

    A guard process runs beside it, and waits on a pipe from the trainer. However the trainer ends,
    the pipe closes, and the guard then kills the player and all that the player has started.

    Args:
        command: The program, and the arguments that Sparring gives it.
        user_args: The user's own arguments, which come last.
        log_stem: The player logs to `<log_stem>.log`, unless `user_args` name another file. What it
            prints goes to `<log_stem>.out`.
        on_exit: Is called from another thread when the player ends, with a text that says how.

    Raises:
        TrainerConfigError: The program cannot be run.
    """

    def __init__(
        self,
        command: list[str],
        user_args: Sequence[str],
        log_stem: Path,
        on_exit: Callable[[str], None],
    ) -> None:
        self._log_path = log_stem.with_suffix(".log")
        self._output_path = log_stem.with_suffix(".out")
        log_stem.parent.mkdir(parents=True, exist_ok=True)
        _keep_as_previous(self._log_path)
        _keep_as_previous(self._output_path)

        lowercase_args = [argument.lower() for argument in user_args]
        if "-logfile" in lowercase_args:
            value_index = lowercase_args.index("-logfile") + 1
            if value_index < len(user_args):
                self._log_path = Path(user_args[value_index])
        else:
            command = [*command, "-logFile", str(self._log_path)]

        try:
            with self._output_path.open("wb") as output:
                self._player, self._guard = _start_with_guard([*command, *user_args], output)
        except OSError as error:
            raise TrainerConfigError(
                f"{command[0]} cannot be run: {error.strerror}. "
                "It must be executable, and built for this system."
            ) from error

        self._has_ended = threading.Event()
        threading.Thread(target=self._watch, args=(on_exit,), daemon=True).start()

    def stop(self, grace: float) -> None:
        """Give the player `grace` seconds to leave by itself, and then kill whatever is left."""
        self._has_ended.wait(grace)
        self._guard.communicate()  # This closes the pipe, so the guard does its work.
        self._player.kill()
        self._has_ended.wait()

    def log_tails(self) -> str:
        """Quote the ends of the player's log and output, in a text to follow an error message."""
        text = ""
        for path in (self._log_path, self._output_path):
            lines = _last_lines(path)
            if lines:
                text += f"\nThe end of {path}:"
                text += "".join(f"\n  {line}" for line in lines)
        return text

    def _watch(self, on_exit: Callable[[str], None]) -> None:
        status = self._player.wait()
        self._has_ended.set()
        if status < 0:
            on_exit(f"was ended by signal {-status} ({signal.strsignal(-status)}).")
        else:
            on_exit(f"exited with status {status}.")


def _start_with_guard(
    command: Sequence[str], output: BinaryIO
) -> tuple[subprocess.Popen, subprocess.Popen]:
    """Start the player and its guard, and return them in that order.

    Neither is in the trainer's process group. Ctrl-C therefore reaches only the trainer, which
    saves its work before it stops the player.
    """
    if sys.platform == "win32":
        own_group = subprocess.CREATE_NEW_PROCESS_GROUP
        player = subprocess.Popen(
            command, creationflags=own_group, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        script = ["cmd", "/c", f"set /p _= & taskkill /f /t /pid {player.pid}"]
        guard = subprocess.Popen(
            script, creationflags=own_group, stdin=subprocess.PIPE, stdout=output, stderr=output
        )
        return player, guard

    # The guard leads a new process group, which the player joins. `kill 0` kills that whole group.
    script = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -KILL 0"]
    guard = subprocess.Popen(
        script, process_group=0, stdin=subprocess.PIPE, stdout=output, stderr=output
    )
    try:
        player = subprocess.Popen(
            command, process_group=guard.pid, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    except BaseException:
        guard.communicate()
        raise
    return player, guard


def _keep_as_previous(log: Path) -> None:
    """Rename an earlier launch's log. After a restart, it is the one that tells of the crash."""
    # Windows refuses to rename a file that another program, such as a viewer, has open.
    with contextlib.suppress(FileNotFoundError, PermissionError):
        log.replace(log.with_stem(f"{log.stem}-prev"))


def _last_lines(path: Path) -> list[str]:
    if not path.is_file():
        return []
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - LOG_TAIL_BYTES))
        tail = file.read().decode(errors="replace")
    lines = [line for line in tail.splitlines() if line.strip()]
    return [_printable(line) for line in lines[-LOG_TAIL_LINES:]]


def _printable(line: str) -> str:
    """Blank out control characters, which the user's terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in line)
