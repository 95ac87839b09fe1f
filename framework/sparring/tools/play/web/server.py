"""Serves the page on this machine alone."""

import contextlib
import logging
import socket
import webbrowser
from collections.abc import Iterator

from gymnasium.error import DependencyNotInstalled
from werkzeug.serving import BaseWSGIServer, make_server

from sparring.errors import InputError
from sparring.registry import Registry
from sparring.running.trained.levels.level import FULL_STRENGTH
from sparring.running.trained.levels.stored_game import StoredGame
from sparring.tools.play.live_game import PlayOptions
from sparring.tools.play.modes import has_display
from sparring.tools.play.seats import find_seat
from sparring.tools.play.web.app import create_app
from sparring.tools.play.web.lobby import Lobby
from sparring.tools.play.web.venue import Venue
from sparring.training.threads import one_thread

LOOPBACK = "127.0.0.1"


def serve(options: PlayOptions, registry: Registry, port: int) -> None:
    """Open the page in a browser, and answer it until Ctrl-C. With the port 0, a free one is taken.

    Raises:
        InputError: The game has no such seat or level, or the port is taken.
    """
    with open_server(options, registry, port) as server:
        address = f"http://{LOOPBACK}:{server.port}/"
        print(f"Play at {address}\nCtrl-C ends it.", flush=True)
        if has_display():  # Otherwise a text browser would take over the terminal.
            webbrowser.open(address)
        server.serve_forever()


@contextlib.contextmanager
def open_server(options: PlayOptions, registry: Registry, port: int) -> Iterator[BaseWSGIServer]:
    """A server that listens, and has all that the first game needs."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # It would list every request.
    game = StoredGame(options.source, registry, options.trust_checkpoint)
    with _listen(port) as listener, one_thread():
        venue = Venue(game)
        seat = find_seat(options.seat or "0", [role.name for role in venue.roles])
        level = options.level or FULL_STRENGTH
        try:
            with venue.in_use():
                venue.player(level)
                venue.board(seat)
        except DependencyNotInstalled as error:  # Gymnasium's text has the install command.
            raise InputError(f"This game cannot be drawn: {error}") from error

        with contextlib.closing(Lobby(venue, options.seed)) as lobby:
            app = create_app(lobby, seat, level)
            with make_server(LOOPBACK, port, app, threaded=True, fd=listener.fileno()) as server:
                yield server


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"--port {port} cannot be used: {error.strerror}. Leave it out to get a free one."
        ) from error
