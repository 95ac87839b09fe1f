"""The `sparring` command. Each subcommand is a module with `add_parser`, and imports what is heavy only when run."""

import argparse
import contextlib
import importlib
import importlib.metadata
import logging
import os
import sys
import traceback
from collections.abc import Iterator, Sequence

from sparring.cli.process import tune_process
from sparring.discovery import add_plugin_commands, discover
from sparring.errors import InputError, SparringError
from sparring.registry import Registry

COMMANDS = (
    "init",
    "train",
    "sweep",
    "validate",
    "plugins",
    "new_plugin",
    "evaluate",
    "tournament",
    "report",
    "play",
    "record",
    "average",
    "export",
)
INTERRUPTED, PIPE_CLOSED = 130, 141  # As a shell reports SIGINT and SIGPIPE.


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The exit status is 0 on success, 2 for a fault in the user's input and 1 for any other."""
    words = list(sys.argv[1:] if argv is None else argv)
    if argv is None:  # The process is ours.
        tune_process()
    with logging_to_stderr(debug="--debug" in words) as log:
        try:
            status = run_command(words)
            sys.stdout.flush()
            return status
        except KeyboardInterrupt as stop:
            print(str(stop) or "Interrupted.", file=sys.stderr)
            return getattr(stop, "exit_status", INTERRUPTED)
        except Exception as error:
            if isinstance(error, BrokenPipeError) and reader_left():
                return PIPE_CLOSED
            foreseen = isinstance(error, SparringError | OSError)
            if (
                log.isEnabledFor(logging.DEBUG) or not foreseen
            ):  # Anything else is a bug, in Sparring or in an env.
                traceback.print_exc()
            if foreseen:
                print(f"error: {error}".replace("\n", "\n       "), file=sys.stderr)
            return 2 if isinstance(error, InputError) else 1


def run_command(words: list[str]) -> int:
    parser = build_parser(discover())
    try:
        arguments = parser.parse_args(words)
    except SystemExit as stop:  # argparse has printed the help, or what is wrong.
        return int(stop.code or 0)
    if "handler" not in arguments:
        parser.print_help(sys.stderr)
        return 2
    if arguments.debug:
        logging.getLogger("sparring").setLevel(logging.DEBUG)
    status = arguments.handler(arguments)
    return status if isinstance(status, int) else 0


def build_parser(registry: Registry) -> argparse.ArgumentParser:
    debug_help = "log in detail, and show a traceback with any error"
    parser = argparse.ArgumentParser(
        prog="sparring", description="Train agents by reinforcement learning."
    )
    parser.add_argument(
        "--version", action="version", version=f"sparring {importlib.metadata.version('sparring')}"
    )
    parser.add_argument("--debug", action="store_true", help=debug_help)
    parser.set_defaults(registry=registry)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in COMMANDS:
        importlib.import_module(f"sparring.cli.{name}").add_parser(commands)
    add_plugin_commands(registry, commands)
    for command in commands.choices.values():
        with contextlib.suppress(argparse.ArgumentError):  # It has a --debug of its own.
            command.add_argument(
                "--debug", action="store_true", default=argparse.SUPPRESS, help=debug_help
            )
    return parser


class StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno == logging.WARNING else ""
        with contextlib.suppress(OSError):
            print(
                prefix + self.format(record), file=sys.stderr
            )  # Looked up late: a live display redirects it.


@contextlib.contextmanager
def logging_to_stderr(debug: bool) -> Iterator[logging.Logger]:
    log = logging.getLogger("sparring")
    handler = StderrHandler()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG if debug else logging.INFO)
    try:
        yield log
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def reader_left() -> bool:
    """Whether the pipe that broke is standard output, as in `sparring plugins | head -1`. If so, silence it."""
    import select

    with contextlib.suppress(OSError, AttributeError):
        poll = select.poll()
        poll.register(sys.stdout.fileno(), select.POLLERR)
        if poll.poll(0):
            os.dup2(
                os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
            )  # Or Python would flush again at exit.
            return True
    return False
