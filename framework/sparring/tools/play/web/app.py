"""The page's routes, and who may call them."""

import logging
from collections.abc import Container
from typing import Any

import flask
from werkzeug.exceptions import HTTPException

from sparring.errors import InputError, SparringError
from sparring.tools.play.web.lobby import Lobby
from sparring.tools.play.web.replies import position_of, record_of
from sparring.tools.play.web.table import RefusalError, Table

logger = logging.getLogger("sparring")

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
LONGEST_REQUEST = 1024  # In bytes.


def create_app(lobby: Lobby, seat: int, level: int) -> flask.Flask:
    """The application. A new tab begins with this seat and this level."""
    app = flask.Flask(__name__)
    # A site that points its own name at this machine is kept out by the name.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=LONGEST_REQUEST)
    app.before_request(_refuse_other_sites)
    app.after_request(_add_headers)
    app.register_error_handler(Exception, _explain)

    venue = lobby.venue

    def find(name: str) -> Table:
        return lobby.find(name) or flask.abort(404, "This game is no longer there.")

    def find_unchanged(name: str) -> Table:
        table = find(name)
        if _number("version") != table.version:
            raise RefusalError("The game has moved on, so that was not done.")
        return table

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/api/setup")
    def setup() -> dict[str, Any]:
        environment: Any = venue.game.config.environment
        return {
            "title": str(getattr(environment.settings, "id", environment.type)).split(":")[-1],
            "seats": [role.name for role in venue.roles],
            "levels": venue.levels,
            "is_open": venue.is_open,
            "seat": seat,
            "level": level,
        }

    @app.post("/api/games")
    def start() -> dict[str, Any]:
        chosen = _number("seat", range(len(venue.roles))), _number("level", venue.levels)
        with venue.in_use():
            name = lobby.start(*chosen)
            return {"name": name, **position_of(find(name))}

    @app.get("/api/games/<name>")
    def position(name: str) -> dict[str, Any]:
        with venue.in_use():
            return position_of(find(name))

    @app.delete("/api/games/<name>")
    def leave(name: str) -> dict[str, Any]:
        with venue.in_use():
            lobby.drop(name)
        return {}

    @app.post("/api/games/<name>/<any(move, advance, undo):change>")
    def change_game(name: str, change: str) -> dict[str, Any]:
        flask.request.get_json()  # A slow sender must not hold the lock.
        with venue.in_use():
            table = find_unchanged(name)
            if change == "move":
                table.play(_number("action"))
            elif change == "advance":
                table.advance()
            else:
                table.undo()
            return position_of(table)

    @app.post("/api/games/<name>/advice")
    def advice(name: str) -> dict[str, Any]:
        flask.request.get_json()
        with venue.in_use():
            return find_unchanged(name).advise()

    @app.get("/api/games/<name>/record")
    def record(name: str) -> dict[str, Any]:
        with venue.in_use():
            return record_of(find(name))

    return app


def _number(key: str, allowed: Container[int] | None = None) -> int:
    body = flask.request.get_json()
    value = body.get(key) if isinstance(body, dict) else None
    if type(value) is not int:
        flask.abort(400, f"{key} must be a whole number.")
    if allowed is not None and value not in allowed:
        flask.abort(400, f"This game has no {key} {value}.")
    return value


def _refuse_other_sites() -> None:
    request = flask.request
    own_origin = f"http://{request.host}"
    # A link from elsewhere may lead to the page, and to nothing more.
    site = "none" if request.path == "/" else request.headers.get("Sec-Fetch-Site", "none")
    is_own = request.headers.get("Origin", own_origin) == own_origin
    if not is_own or site not in ("same-origin", "none"):
        flask.abort(403, "Only Sparring's own page may call this server.")


def _add_headers(response: flask.Response) -> flask.Response:
    response.headers.update(HEADERS)
    return response


def _explain(error: Exception) -> tuple[dict[str, Any], int]:
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or 400
    if isinstance(error, RefusalError):
        return {"error": str(error)}, 409
    if isinstance(error, InputError):
        return {"error": str(error)}, 400
    # The message of a game's fault has the whole position, with everyone's cards.
    logger.error("%s", error, exc_info=not isinstance(error, SparringError))
    return {"error": "The game has failed, and the terminal says why. Start a new one."}, 500
