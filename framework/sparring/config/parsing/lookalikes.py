"""Text without quotes that was probably meant as a switch, a number or another kind of value.

Where no field gives a value its type, only the writer knows whether `off` is a switch or the name
of a mode. It stays text, as in YAML 1.2, and the writer is asked to say which.
"""

import re

from sparring.config.parsing.nodes import MAX_NUMBER_LENGTH, read_number

SPELLINGS = {
    **dict.fromkeys(["true", "yes", "on"], "true"),
    **dict.fromkeys(["false", "no", "off"], "false"),
    **dict.fromkeys(["None", "null"], "null"),
    "inf": ".inf",
    "-inf": "-.inf",
}
NUMBER_WITH_COMMAS = re.compile(r"[-+]?[0-9]+(,[0-9]+)+(\.[0-9]+)?")
PYTHON_TUPLE = re.compile(r"\(([-+0-9., ]+)\)")
# What is left around a value that was pasted from code or from a web page.
STRAY_CHARACTERS = ",; \N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}"


def likely_meaning(text: str) -> str | None:
    """What to write for the value that `text` looks like, or None if it looks like plain text."""
    if len(text) > MAX_NUMBER_LENGTH:
        return None
    uncommented = text.partition("#")[0]  # Without a space before it, `#` starts no comment.
    word = uncommented.strip(STRAY_CHARACTERS).replace("\N{MINUS SIGN}", "-")

    # `none` in lower case is a usual name for an option, and so is not listed.
    if spelling := SPELLINGS.get(word) or SPELLINGS.get(word.lower()):
        return spelling
    if read_number(word) is not None:
        return word
    if NUMBER_WITH_COMMAS.fullmatch(word):
        return "a number without commas, or a list in square brackets"
    if items := PYTHON_TUPLE.fullmatch(word):
        return f"[{items[1]}]"
    return None
