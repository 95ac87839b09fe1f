"""All that the page is told about a table. Nothing else leaves the server, so secrets stop here."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from sparring.tools.balance.comparison import rules_of
from sparring.tools.play.seats import describe_scores, verdict
from sparring.tools.play.text_view import observation_text
from sparring.tools.play.web.table import RefusalError, Table

RECORD_VERSION = 1
LONGEST_SIDE = 800  # Of a picture, in pixels.
SHOWN_MOVES = 500


def position_of(table: Table) -> dict[str, Any]:
    """The position as the person may see it, their moves, and what has happened."""
    scene = table.scene
    look = table.look()
    board = table.venue.board(table.seat)
    legal_moves = table.legal_moves()

    drawn = None
    clicks = {}
    if board is not None and look.planes is not None:
        drawn = board.draw(look.planes)
        clicks = {action: board.clicks(scene, look.planes, action) for action in legal_moves}
    text = look.text
    if text is None and look.picture is None and scene.last_row is not None:
        text = observation_text(scene.spec, scene.last_row)  # A board may leave a part of it out.

    known = [move for move in table.moves if table.shows_moves or move.seat == table.seat]
    movers = [table.seat] if legal_moves else list(table.movers)
    return {
        "version": table.version,
        "seat": table.seat,
        "level": table.level,
        "picture": None if look.picture is None else _data_url(look.picture),
        "board": drawn,
        "text": text,
        "is_own_text": look.text is not None,
        "movers": movers,
        "moves": [
            {"action": action, "name": name, "clicks": clicks.get(action, [])}
            for action, name in legal_moves.items()
        ],
        "history": [{"seat": move.seat, "name": move.name} for move in known[-SHOWN_MOVES:]],
        "earlier_moves": max(0, len(known) - SHOWN_MOVES),
        "shows_moves": table.shows_moves,
        "result": _result_of(table),
        "can_undo": table.can_undo,
        "has_record": _has_record(table),
    }


def record_of(table: Table) -> dict[str, Any]:
    """Every move of the game. The seed gives the dice away, so it waits for the end."""
    if not _has_record(table):
        raise RefusalError("This game hides something, so its record comes when it is over.")
    roles = table.venue.roles
    scores = table.scores
    return {
        "version": RECORD_VERSION,
        "game": rules_of(table.venue.game.config),
        "seats": [role.name for role in roles],
        "person": table.seat,
        "level": table.level,
        "seed": None if scores is None else table.seed,
        "moves": [move._asdict() for move in table.moves],
        "returns": None if scores is None else [scores[role.team] for role in roles],
    }


def _has_record(table: Table) -> bool:
    return table.venue.is_open or table.scores is not None


def _result_of(table: Table) -> dict[str, str] | None:
    if table.scores is None:
        return None
    roles = table.venue.roles
    return {
        "verdict": verdict(table.scores, roles[table.seat].team),
        "scores": describe_scores(table.scores, roles),
    }


def _data_url(pixels: np.ndarray) -> str:
    image = Image.fromarray(pixels)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
