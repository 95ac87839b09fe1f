"""Loads the OpenSpiel game that `environment.id` names."""

import contextlib
import difflib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sparring.errors import TrainerConfigError
from sparring.importing import import_callable, require

_NEEDED_BY = "The environment type openspiel"
_STDERR = 2


def find_factory(game_id: str) -> Callable[..., Any] | None:
    """Return the function that `package.module:factory` names, or None for a game string."""
    name = game_id.partition("(")[0]  # The parameters of a game string may hold a colon too.
    if ":" not in name:
        return None
    return import_callable(game_id, "environment.id")


def load_game(game_id: str, args: Mapping[str, Any], factory: Callable[..., Any] | None) -> Any:
    """Return an OpenSpiel game.

    Args:
        game_id: A game string such as `connect_four(rows=5)`, or the name of the factory.
        args: Further parameters of the game, which win over those in the string.
        factory: What `find_factory` returned.

    Raises:
        TrainerConfigError: OpenSpiel is missing, has no such game, or refuses the parameters.
    """
    pyspiel = require("pyspiel", _NEEDED_BY, "sparring[games]")
    name = game_id.partition("(")[0].strip()
    if name.startswith("python_"):
        # Importing it registers these games.
        require("open_spiel.python.games", _NEEDED_BY, "sparring[games]")
    if factory is None:
        _check_is_registered(name, pyspiel.registered_names())

    try:
        with silence_stderr():
            if factory is not None:
                game = factory(**args)
            else:
                parameters = pyspiel.game_parameters_from_string(game_id)
                registered_name = parameters.pop("name")
                game = pyspiel.load_game(registered_name, {**parameters, **args})
            game.new_initial_state()  # A game that cannot start should fail here.
    except (RuntimeError, TypeError, ValueError, AttributeError) as error:
        given = f" with the args {dict(args)}" if args else ""
        raise TrainerConfigError(
            f"environment: cannot make {game_id!r}{given}. {str(error).strip()}"
        ) from error
    return game


def _check_is_registered(name: str, registered: Sequence[str]) -> None:
    if name in registered:
        return
    close = difflib.get_close_matches(name, registered, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else "pyspiel.registered_names() lists them."
    raise TrainerConfigError(f"environment.id: OpenSpiel has no game {name!r}. {hint}")


@contextlib.contextmanager
def silence_stderr() -> Iterator[None]:
    """Hide the copy of each error that OpenSpiel prints before raising it.

    C++ writes to the file descriptor, so replacing `sys.stderr` would not do.
    """
    saved = os.dup(_STDERR)
    sink = os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, _STDERR)
    try:
        yield
    finally:
        os.dup2(saved, _STDERR)
        os.close(saved)
        os.close(sink)
