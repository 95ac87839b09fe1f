"""The entry module, which tells Sparring what this plugin offers.

Every `sparring` command loads it, so it imports no torch. The trainer is registered by the name of
its class, which Sparring imports when a run needs it.
"""

import sparring
from sparring.hooks import Subparsers
from sparring_sudoku.commands import add_sudoku_command
from sparring_sudoku.settings import SudokuSettings


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    """Register the trainer type `sudoku`."""
    registry.trainer("sudoku", SudokuSettings, "sparring_sudoku.trainer:SudokuTrainer")


@sparring.hookimpl
def sparring_commands(commands: Subparsers) -> None:
    """Add the command `sparring sudoku`."""
    add_sudoku_command(commands)
