"""The `sparring` command.

Start with `main`, which turns a command's outcome into a message and an exit status. Each
subcommand is a module that is listed in `COMMANDS`. Its `add_parser` declares the arguments and
names a handler. The handler imports what is heavy only when it runs, so that `--help` is quick.
`export` is a short one to copy. `template` holds the files that `new-plugin` and `new-game` write.
"""

import argparse
import contextlib
import importlib
import importlib.metadata
import logging
import sys
import traceback
from collections.abc import Sequence

from sparring.cli.process import tune_process
from sparring.cli.streams import logging_to_stderr, say, silence_dead_streams, stdout_is_broken
from sparring.discovery import add_plugin_commands, discover
from sparring.errors import InputError, SparringError
from sparring.registry import Registry

# The modules of this package that add a subcommand, in the order of `--help`.
COMMANDS = (
    "init",
    "train",
    "sweep",
    "validate",
    "plugins",
    "new_plugin",
    "new_game",
    "check_game",
    "evaluate",
    "tournament",
    "exploit",
    "balance",
    "report",
    "play",
    "record",
    "average",
    "export",
)

# Exit statuses. The last two are what a shell reports for SIGINT and SIGPIPE.
FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141

log = logging.getLogger("sparring")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command.

    Args:
        argv: The words after `sparring`. None takes them from `sys.argv`. The process then counts
            as ours, and is tuned for training.

    Returns:
        The exit status: 0 for success, 2 for a fault in the user's input, and 1 for any other.
    """
    words = list(sys.argv[1:] if argv is None else argv)
    if argv is None:
        tune_process()

    with logging_to_stderr(debug="--debug" in words):
        try:
            status = _run_command(words)
            sys.stdout.flush()  # Here a closed pipe can still be handled.
            return status
        except KeyboardInterrupt as stop:
            # A run that a signal stopped raises a subclass, with its own message and status.
            lines = [str(stop) or "Interrupted.", *getattr(stop, "__notes__", ())]
            say("\n".join(lines))
            return getattr(stop, "exit_status", INTERRUPTED)
        except Exception as error:
            return _report_failure(error)
        finally:
            silence_dead_streams()


def _run_command(words: list[str]) -> int:
    parser = build_parser(discover())
    try:
        arguments = parser.parse_args(words)
    except SystemExit as stop:
        # argparse has printed the help, or what is wrong.
        return int(stop.code or 0)

    if "handler" not in arguments:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    if arguments.debug:
        log.setLevel(logging.DEBUG)
    status = arguments.handler(arguments)
    return status if isinstance(status, int) else 0


def _report_failure(error: Exception) -> int:
    """Print the error that is being handled, and return its exit status."""
    if isinstance(error, BrokenPipeError) and stdout_is_broken():
        return PIPE_CLOSED

    # Any other error is a bug, in Sparring or in an env, and its traceback is the message.
    is_foreseen = isinstance(error, SparringError | OSError)
    if not is_foreseen or log.isEnabledFor(logging.DEBUG):
        say(traceback.format_exc().rstrip())
    if is_foreseen:
        aligned = str(error).replace("\n", "\n       ")
        say(f"error: {aligned}")
    return BAD_INPUT if isinstance(error, InputError) else FAILED


def build_parser(registry: Registry) -> argparse.ArgumentParser:
    """The parser of every command, the plugins' too. Handlers get `arguments.registry`."""
    parser = argparse.ArgumentParser(
        prog="sparring", description="Train agents by reinforcement learning."
    )
    version = importlib.metadata.version("sparring")
    parser.add_argument("--version", action="version", version=f"sparring {version}")
    debug_help = "log in detail, and show a traceback with any error"
    parser.add_argument("--debug", action="store_true", help=debug_help)
    parser.set_defaults(registry=registry)

    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"sparring.cli.{name}")
        module.add_parser(commands)
    add_plugin_commands(registry, commands)

    # `--debug` may follow the command too. There it has no default, which would undo one given
    # before the command. A plugin's command may have a `--debug` of its own.
    for command in commands.choices.values():
        with contextlib.suppress(argparse.ArgumentError):
            command.add_argument(
                "--debug", action="store_true", default=argparse.SUPPRESS, help=debug_help
            )
    return parser
