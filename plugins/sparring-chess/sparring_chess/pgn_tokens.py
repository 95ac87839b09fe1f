"""Checking that python-chess understood all of a game's text.

Its parser passes over whatever it does not know, without a word. Of `Sf3`, which is a knight's move
in German, it takes only `f3`, and moves a pawn.
"""

import re
from collections.abc import Collection
from itertools import takewhile

import attrs

# The tags that decide how a game is played through, or whether it is used.
NEEDED_TAGS = ("FEN", "Variant", "Result", "WhiteElo", "BlackElo")
NEEDED_TAG = re.compile(rf"\[\s*({'|'.join(NEEDED_TAGS)})\b", re.IGNORECASE)

COMMENT = re.compile(r"\{[^}]*\}?|;.*|^%.*", re.MULTILINE)
BRACKET = re.compile(r"([()])")
# The signs with which annotators judge a move or a position.
SIGNS = r"!?+#=/~<>\-±∓⩲⩱∞□†‡→↑⇆⨀"
TOKEN = re.compile(
    rf"""
    (?P<result> \* | 1\ ?-\ ?0 | 0\ ?-\ ?1 | 1/2 | \ufffd-\ufffd )  # The last is ½-½ in Latin-1.
    | (?P<number> [1-9][0-9]{{0,3}} ) (?![0-9/-]) [.\s]*
    | (?P<mark> \$[0-9]+ | e\.?p\b\.? | (?!--)[.,{SIGNS}] )
    | (?P<word> -- | \S{{1,12}}? ) (?= [!?+\#] | [.{SIGNS}]{{0,4}} (?:[\s$,*]|e\.?p\b|$) )
    | (?P<stray> \S+ )
    """,
    re.VERBOSE,
)


@attrs.define
class Understood:
    """What python-chess took from a game's text.

    Attributes:
        tags: The names of the tags.
        moves: The text of each move in the main line, up to and with any illegal one.
        first_ply: 0 if White moves first, and 1 if Black does.
        gave_up: Whether it met an error, and so left the rest unread.
    """

    tags: set[str] = attrs.field(factory=set)
    moves: list[str] = attrs.field(factory=list)
    first_ply: int = 0
    gave_up: bool = False


def has_unclosed_comment(text: str) -> bool:
    """Whether a comment runs on to the end of the text, or into the next comment."""
    in_braces = [comment for comment in COMMENT.findall(text) if comment.startswith("{")]
    return any("{" in comment[1:] or not comment.endswith("}") for comment in in_braces)


def movetext_of(text: str) -> str:
    """A game's text without its tags."""
    lines = text.split("\n")
    return "\n".join(lines[len(_tag_lines(text)) :])


def find_fault(text: str, understood: Understood) -> str:
    """Say what python-chess has passed over in a game's text, or return "" if it missed nothing."""
    for line in _tag_lines(text):
        if fault := _tag_fault(line, understood.tags):
            return fault

    movetext = movetext_of(text)
    if has_unclosed_comment(movetext):
        return "a comment that starts with { is not closed"
    main_line = _without_variations(COMMENT.sub(" ", movetext))
    if main_line is None:
        return "the brackets ( and ) of its variations do not match"
    return _main_line_fault(main_line, understood)


def _tag_lines(text: str) -> list[str]:
    """The lines before the moves."""
    lines = text.split("\n")
    return list(takewhile(lambda line: line.strip()[:1] in ("[", "%", ";", ""), lines))


def _tag_fault(line: str, tags: Collection[str]) -> str:
    if not line.startswith("["):
        return ""
    for name in NEEDED_TAG.findall(line):
        if name not in NEEDED_TAGS or name not in tags:
            return f'its tag {name} is not written as in [Result "1-0"]'
    after_tags = line.rpartition('"]')[2].strip()
    if '"]' in line and after_tags and not after_tags.startswith(";"):
        return f"{after_tags[:20]!r} stands on the line of a tag"
    return ""


def _without_variations(text: str) -> str | None:
    """The text outside all brackets, or None if those do not match."""
    outside = []
    depth = 0
    for piece in BRACKET.split(text):
        depth += (piece == "(") - (piece == ")")
        if depth < 0:
            return None
        if depth == 0 and piece != ")":
            outside.append(piece)
    return None if depth else " ".join(outside)


def _main_line_fault(main_line: str, understood: Understood) -> str:
    moves = understood.moves
    count = 0  # Of the moves that have been matched.
    # A FEN's own count of moves is often off, so there the text's first number is believed.
    first_number = None if "FEN" in understood.tags else 1
    for token in TOKEN.finditer(main_line):
        if token["result"] or (understood.gave_up and count == len(moves)):
            break
        if token["number"]:
            number = int(token["number"])
            moves_played = (understood.first_ply + count) // 2
            if first_number is None:
                first_number = number - moves_played
            due = first_number + moves_played
            if number != due:
                return f"move {number} stands where move {due} is due"
        elif not token["mark"]:
            if count == len(moves) or token[0] != moves[count]:
                return f"{token[0][:20]!r} is not a move with the English letters K, Q, R, B and N"
            count += 1
    return "it has moves outside its main line" if count < len(moves) else ""
