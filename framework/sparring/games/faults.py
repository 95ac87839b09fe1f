"""Says what went wrong in a user's game in the user's terms: their line, and their position."""

import reprlib
import textwrap
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SHOWN_MOVES = 200
SHOWN_CHARACTERS = 2000  # Of a position.

_PACKAGE = Path(__file__).parents[1]
_brief = reprlib.Repr()
_brief.maxlist = _brief.maxtuple = _brief.maxdict = 64
_brief.maxother = 200


def brief(value: Any) -> str:
    """A value as Python writes it, cut to a length that suits a message."""
    return _brief.repr(value)


def describe_crash(error: BaseException) -> str:
    """The exception, and the last line of the user's own that it passed through."""
    text = f"The game raised {type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if _PACKAGE not in Path(frame.filename).parents]
    if not theirs:
        return text
    # The game's folder is where the first call went. Deeper frames may be those of a library.
    folder = Path(theirs[0].filename).parent
    frame = [each for each in theirs if Path(each.filename).parent == folder][-1]
    place = f"{frame.filename}, line {frame.lineno}, in {frame.name}"
    return f"{text}\n{place}:\n    {frame.line}" if frame.line else f"{text}\n{place}."


def describe_moves(moves: Sequence[int], seed: int) -> str:
    """How a position came about."""
    if not moves:
        return f"This was at the start of the game with the seed {seed}."
    listed = " ".join(map(str, moves[-SHOWN_MOVES:]))
    which = "moves" if len(moves) <= SHOWN_MOVES else f"last {SHOWN_MOVES} of {len(moves):,} moves"
    return f"The {which} that led there, in the game with the seed {seed}: {listed}"


def has_text(game: Any) -> bool:
    """Whether a game says how it is to be printed."""
    return type(game).__str__ is not object.__str__


def describe_position(game: Any) -> str:
    """The game's own text if it has one that works, and otherwise its attributes."""
    try:
        text = str(game) if has_text(game) else brief(vars(game))
    except Exception:  # The fault that is being reported may break this too.
        return ""
    return f"The position:\n{textwrap.indent(text[:SHOWN_CHARACTERS], '    ')}"
