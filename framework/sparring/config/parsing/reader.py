"""YAML text to a tree of nodes.

The tree is built from the events of PyYAML's parser. That way the limits on size apply early,
every value keeps its line, and no tag is ever constructed.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from sparring.config.parsing.nodes import Bare, Keys, Node, SizeLimit, shorten
from sparring.errors import TrainerConfigError

MAX_BYTES = 1 << 20

STANDARD_PREFIX = "tag:yaml.org,2002:"  # What `!!` stands for.
PLAIN_TYPES = ("str", "int", "float", "bool", "null", "map", "seq")
ALLOWED_TAGS = (None, "!", *(STANDARD_PREFIX + name for name in PLAIN_TYPES))
TEXT_TAGS = ("!", STANDARD_PREFIX + "str")
NULL_WORDS = ("", "~", "null", "Null", "NULL")
BACKSLASH_PROBLEM = (
    "between double quotes, a backslash starts an escape. "
    "Put a Windows path in single quotes, or write it with /"
)


def read_file(path: Path) -> Node:
    """Read a YAML file. Raises `TrainerConfigError` if it is unreadable, too large or not YAML."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TrainerConfigError(f"{path}: cannot read this config: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise TrainerConfigError(f"{path}: a config may not be larger than {MAX_BYTES >> 20} MiB.")
    return read_text(decode(data, path), str(path), folder=path.absolute().parent)


def decode(data: bytes, path: Path) -> str:
    """Decode UTF-8, UTF-16 or UTF-32. Errors name `path`."""
    try:
        # YAML tells its encodings apart as JSON does.
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TrainerConfigError(
            f"{path}:{line}: this is not UTF-8 or UTF-16 text. Save it as UTF-8."
        ) from error


def read_text(text: str, source: str, keys: Keys = (), folder: Path | None = None) -> Node:
    """Read one YAML document.

    Args:
        text: The YAML.
        source: The file or flag that messages name.
        keys: Where in a config the document belongs.
        folder: The folder of its file. Text without one is a flag's value, so its messages have
            no line numbers.

    Raises:
        TrainerConfigError: The text is not valid YAML, or uses what a config may not.
    """
    composer = Composer(text, source, folder)
    try:
        return composer.document(keys)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        nearby_lines = text.splitlines()[max(0, line - 1) : line + 1]
        problem = _explain_syntax(error, nearby_lines)
        raise TrainerConfigError(
            f"{composer.place(line)}: this is not valid YAML: {problem}."
        ) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position)
        raise TrainerConfigError(
            f"{composer.place(line)}: YAML does not allow the character U+{error.character:04X}."
        ) from error
    except (ValueError, OverflowError) as error:
        # PyYAML converts these numbers without checking them.
        raise TrainerConfigError(
            f"{source}: this is not valid YAML: the number after a \\U or a %YAML is too large."
        ) from error


def _explain_syntax(error: yaml.MarkedYAMLError, nearby_lines: list[str]) -> str:
    """Name what pasting leaves behind, which is hard to see. Otherwise give the parser's words."""
    if "'\\t'" in str(error.problem):
        return "found a tab, where YAML allows only spaces"
    if "double-quoted" in str(error.context) and "escape" in str(error.problem):
        return BACKSLASH_PROBLEM
    if any(line.startswith("```") for line in nearby_lines):
        return "found a Markdown fence. Delete the lines with ```"
    if any("\N{NO-BREAK SPACE}" in line for line in nearby_lines):
        return (
            "this line or the one above has a no-break space (U+00A0). "
            "Replace it with a plain space"
        )

    problem = f"{error.problem} {error.context or ''}".strip()
    start = error.context_mark
    if start and error.problem_mark and start.line != error.problem_mark.line:
        problem += f" that starts on line {start.line + 1}"
    return problem


class Composer:
    """Takes the parser's events one at a time, and composes nodes from them."""

    def __init__(self, text: str, source: str, folder: Path | None) -> None:
        self.events = yaml.parse(text, yaml.SafeLoader)
        self.source = source
        self.folder = folder
        self.anchors: dict[str, Node] = {}
        self.limit = SizeLimit()

    def place(self, line: int) -> str:
        """How messages name a line, which is counted from 0."""
        return f"{self.source}:{line + 1}" if self.folder else self.source

    def document(self, keys: Keys) -> Node:
        """The root of the text's one document. Empty ones, as after a closing `---`, pass."""
        root = Node(None, self.source, keys)
        for event in self.events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            node = self._compose(event, keys, self.source)
            if root.value is None:
                root = node
            elif node.value is not None:
                raise TrainerConfigError(
                    f"{self._place_of(event)}: a second YAML document starts here."
                )
        return root

    def _place_of(self, event: Any) -> str:
        return self.place(event.start_mark.line)

    def _events_until(self, end: type) -> Iterator[Any]:
        """The first event of each child, up to the event that ends the mapping or the list."""
        for event in self.events:
            if isinstance(event, end):
                return
            yield event

    def _compose(self, event: Any, keys: Keys, place: str) -> Node:
        """The node that starts with `event`. Its `place` is the line of its key."""
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), keys, place)

        self.limit.count(self._place_of(event), keys)
        if event.tag not in ALLOWED_TAGS:
            tag = shorten(event.tag.replace(STANDARD_PREFIX, "!!"), 60)
            raise TrainerConfigError(
                f"{self._place_of(event)}: the tag {tag} is not allowed. Write a plain value."
            )

        value: Any
        if isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(keys)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(keys)
        else:
            value = _scalar(event)

        node = Node(value, place, keys, self.folder)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str, keys: Keys, place: str) -> Node:
        # An anchor counts only once it is complete, so no alias can loop.
        if anchor not in self.anchors:
            raise TrainerConfigError(f"{place}: *{anchor} must come after the end of &{anchor}.")
        return self._copy(self.anchors[anchor], keys)

    def _sequence(self, keys: Keys) -> list[Node]:
        items = []
        for index, event in enumerate(self._events_until(yaml.SequenceEndEvent)):
            items.append(self._compose(event, (*keys, index), self._place_of(event)))
        return items

    def _mapping(self, keys: Keys) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for event in self._events_until(yaml.MappingEndEvent):
            place = self._place_of(event)
            key = self._compose(event, (*keys, "?"), place).value
            if not isinstance(key, str):
                raise TrainerConfigError(
                    f"{place}: a key must be a name. Put it in quotes if it is meant as one."
                )

            if key == "<<" and isinstance(key, Bare):
                sources = self._compose(next(self.events), keys, place)
                merged = self._merge(sources, keys) | merged
                continue

            child = self._compose(next(self.events), (*keys, key), place)
            if key in own:
                problem = f"this key is already written at {own[key].place}. Keep one."
                raise TrainerConfigError(Node(None, place, child.keys).message(problem))
            own[key] = child
        return merged | own

    def _merge(self, sources: Node, keys: Keys) -> dict[str, Node]:
        """The entries that `<<` brings in. Of several mappings, the earlier wins."""
        is_list = isinstance(sources.value, list)
        mappings = sources.value if is_list else [sources]

        entries: dict[str, Node] = {}
        for mapping in mappings:
            if not isinstance(mapping.value, dict):
                problem = f"<< takes a mapping or a list of them, not {mapping.describe()}."
                raise TrainerConfigError(sources.message(problem))
            if is_list:
                # The keys of its entries include its index in the list, which must go.
                mapping = self._copy(mapping, keys)
            entries = mapping.value | entries
        return entries

    def _copy(self, node: Node, keys: Keys) -> Node:
        """The same tree under other keys."""
        self.limit.count(node.place, keys)
        value = node.value
        if isinstance(value, dict):
            value = {key: self._copy(child, (*keys, key)) for key, child in value.items()}
        elif isinstance(value, list):
            value = [self._copy(child, (*keys, index)) for index, child in enumerate(value)]
        return Node(value, node.place, keys, node.folder)


def _scalar(event: Any) -> str | None:
    """Text if the scalar is quoted or tagged as text, and otherwise None or a `Bare`."""
    is_quoted = event.style and not event.tag
    if is_quoted or event.tag in TEXT_TAGS:
        return event.value
    if event.value in NULL_WORDS:
        return None
    return Bare(event.value)
