"""Finding and running a built player, so that it never outlives the trainer."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sparring.errors import TrainerConfigError

LOG_LINES = 15


def find_executable(env_path: str, platform: str = sys.platform) -> Path:
    """The program in the build that `--env` names, with or without its suffix."""
    given = Path(env_path.strip()).expanduser().absolute()
    stem = given.with_suffix("") if given.suffix in (".app", ".exe", ".x86_64", ".x86") else given
    if platform == "darwin":
        tried = [*sorted(Path(f"{stem}.app/Contents/MacOS").glob("*")), given]
    elif platform == "win32":
        inside = [path for path in sorted(stem.glob("*.exe")) if "CrashHandler" not in path.name]
        tried = [Path(f"{stem}.exe"), *inside]
    else:
        tried = [Path(f"{stem}.x86_64"), Path(f"{stem}.x86"), stem]
    if found := next((path for path in tried if path.is_file()), None):
        return found
    raise TrainerConfigError(
        f"There is no Unity build for this system at {env_path!r}. Tried: {', '.join(map(str, tried))}. "
        "Correct --env (env_settings.env_path), or leave it out to train in the Editor."
    )


class Process:
    """A running player. It logs to `<stem>.log`, unless the user's `own_args` say where, and prints to `<stem>.out`.

    Beside it runs a guard, which waits on a pipe from the trainer. However the trainer ends, the pipe closes, and the
    guard kills the player with all that it has started.
    """

    def __init__(
        self,
        command: list[str],
        own_args: Sequence[str],
        stem: Path,
        on_exit: Callable[[str], None],
    ) -> None:
        self._log = stem.with_suffix(".log")
        self._printed = stem.with_suffix(".out")
        stem.parent.mkdir(parents=True, exist_ok=True)
        for path in (
            self._log,
            self._printed,
        ):  # After a restart, the old log is the one that tells of the crash.
            with contextlib.suppress(FileNotFoundError):
                path.replace(path.with_stem(f"{path.stem}-prev"))
        words = [word.lower() for word in own_args]
        if "-logfile" not in words:
            command = [*command, "-logFile", str(self._log)]
        elif own := own_args[words.index("-logfile") + 1 :]:
            self._log = Path(own[0])
        try:
            self._player, self._guard = self._launch([*command, *own_args])
        except OSError as error:
            raise TrainerConfigError(
                f"{command[0]} cannot be run: {error.strerror}. It must be executable, and built for this system."
            ) from error
        self._ended = threading.Event()
        threading.Thread(target=self._watch, args=(on_exit,), daemon=True).start()

    def stop(self, grace: float) -> None:
        """Give the player `grace` seconds to leave by itself."""
        self._ended.wait(grace)
        self._guard.communicate()
        self._player.kill()
        self._ended.wait()

    def last_words(self) -> str:
        """The ends of its logs, to follow an error message."""
        return "".join(
            f"\nThe end of {path}:" + "".join(f"\n  {line}" for line in lines)
            for path in (self._log, self._printed)
            if (lines := _last_lines(path))
        )

    def _launch(self, command: Sequence[str]) -> tuple[subprocess.Popen, subprocess.Popen]:
        with self._printed.open("wb") as printed:
            streams: dict[str, Any] = {
                "stdin": subprocess.DEVNULL,
                "stdout": printed,
                "stderr": printed,
            }
            if sys.platform == "win32":
                apart = subprocess.CREATE_NEW_PROCESS_GROUP
                player = subprocess.Popen(command, creationflags=apart, **streams)
                script = ["cmd", "/c", f"set /p _= & taskkill /f /t /pid {player.pid}"]
                return player, subprocess.Popen(
                    script, creationflags=apart, **streams | {"stdin": subprocess.PIPE}
                )
            # The two share a process group of their own, so Ctrl-C reaches the trainer alone, which saves first.
            script = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -KILL 0"]
            guard = subprocess.Popen(
                script, process_group=0, stdin=subprocess.PIPE, stdout=printed, stderr=printed
            )
            try:
                return subprocess.Popen(command, process_group=guard.pid, **streams), guard
            except BaseException:
                guard.communicate()
                raise

    def _watch(self, on_exit: Callable[[str], None]) -> None:
        status = self._player.wait()
        self._ended.set()
        if status < 0:
            on_exit(f"was ended by signal {-status} ({signal.strsignal(-status)}).")
        else:
            on_exit(f"exited with status {status}.")


def _last_lines(path: Path) -> list[str]:
    if not path.is_file():
        return []
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
        lines = [line for line in file.read().decode(errors="replace").splitlines() if line.strip()]
    return [
        "".join(letter if letter.isprintable() else " " for letter in line)
        for line in lines[-LOG_LINES:]
    ]
