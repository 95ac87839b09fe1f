"""The entry module, which tells Sparring what this plugin offers.

Every `sparring` command loads it, so it imports neither torch nor python-chess. Each component is
registered by the name of its class, which Sparring imports when a run needs it.
"""

import sparring
from sparring.hooks import Subparsers
from sparring_chess.commands import add_chess_command
from sparring_chess.settings import ChessSettings


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    """Register the trainer type `chess`, and two move heads that have no settings."""
    registry.trainer("chess", ChessSettings, "sparring_chess.trainer:ChessTrainer")
    registry.head("from_to", None, "sparring_chess.heads:FromTo")
    registry.head("move_classes", None, "sparring_chess.heads:MoveClasses")


@sparring.hookimpl
def sparring_commands(commands: Subparsers) -> None:
    """Add the command `sparring chess`."""
    add_chess_command(commands)
