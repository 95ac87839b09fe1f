"""Writing a config as YAML, with the reason for each choice as a comment."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sparring.config.plain import dump_yaml

COLUMNS = 100
INDENT = "  "


class Noted(NamedTuple):
    """A value or a section of a config, and why it was chosen."""

    value: Any
    reason: str


# A section of a config. Each value is plain data, a further section, or either of them `Noted`.
Section = dict[str, Any]


def plain_values(entry: Any) -> Any:
    """A section or a value without its reasons."""
    value = entry.value if isinstance(entry, Noted) else entry
    if isinstance(value, dict):
        return {key: plain_values(part) for key, part in value.items()}
    return value


def section_lines(section: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    """The YAML of a section, line by line."""
    for key, entry in section.items():
        value = entry.value if isinstance(entry, Noted) else entry
        reason = entry.reason if isinstance(entry, Noted) else ""
        if isinstance(value, dict) and value:
            first_line = dump_yaml({key: {}}).rstrip().removesuffix(" {}")
            further_lines = list(section_lines(value, indent + INDENT))
        else:
            first_line, *rest = dump_yaml({key: value}).splitlines()
            further_lines = [indent + line for line in rest]

        line = indent + first_line
        with_reason = f"{line}  # {reason}"
        if reason and len(with_reason) <= COLUMNS and reason.isprintable():
            yield with_reason
        else:
            yield from comment_lines(reason, indent)
            yield line
        yield from further_lines


def comment_lines(text: str, indent: str = "") -> list[str]:
    """A comment of as many lines as it needs."""
    prefix = f"{indent}# "
    return textwrap.wrap(text, COLUMNS, initial_indent=prefix, subsequent_indent=prefix)
