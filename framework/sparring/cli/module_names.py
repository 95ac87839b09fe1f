"""Checks of a name that a command is to make a module of."""

import importlib.util
import keyword
import re
import sys

from sparring.errors import InputError

# Such a name suits a distribution, a folder and, with underscores, a module, on every system.
NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
LONGEST_NAME = 40


def check_name(name: str, kind: str, example: str) -> None:
    """Raise InputError unless the name has that form. `kind` is such as `a plugin`."""
    if not NAME.fullmatch(name) or len(name) > LONGEST_NAME:
        raise InputError(
            f"{name!r} cannot name {kind}. Use up to {LONGEST_NAME} ASCII letters and digits, "
            "starting with a letter and with single dashes or underscores between words, "
            f"such as {example}."
        )


def module_clash(module: str) -> str | None:
    """What a new module of this name would hide, or be hidden by."""
    if keyword.iskeyword(module):
        return f"the Python keyword {module!r}"
    is_known = module in sys.stdlib_module_names or module in sys.modules
    if is_known or importlib.util.find_spec(module):
        return f"the module {module!r}"
    return None
