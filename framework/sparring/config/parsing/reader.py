"""YAML text to Nodes. Built from the parser's events, so that limits apply early and no tag is ever constructed."""

import codecs
from pathlib import Path
from typing import Any

import yaml

from sparring.config.parsing.nodes import Bare, Budget, Keys, Node, shorten
from sparring.errors import TrainerConfigError

MAX_BYTES = 1 << 20
STANDARD = "tag:yaml.org,2002:"
HARMLESS_TAGS = (
    None,
    "!",
    *(STANDARD + name for name in ("str", "int", "float", "bool", "null", "map", "seq")),
)


def read_file(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TrainerConfigError(f"{path}: cannot read this config: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise TrainerConfigError(f"{path}: a config may not be larger than {MAX_BYTES >> 20} MiB.")
    return read_text(decode(data, path), str(path), folder=path.absolute().parent)


def decode(data: bytes, path: Path) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif 0 in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8-sig"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TrainerConfigError(
            f"{path}:{line}: this is not UTF-8 or UTF-16 text. Save it as UTF-8."
        ) from error


def read_text(text: str, source: str, keys: Keys = (), folder: Path | None = None) -> Node:
    """Read one YAML document. Text that comes from no `folder` is a flag's value, and has no line numbers."""
    composer = Composer(text, source, folder)
    try:
        return composer.document(keys)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        problem = explain_syntax(error, nearby=text.splitlines()[max(0, line - 1) : line + 1])
        raise TrainerConfigError(
            f"{composer.place(line)}: this is not valid YAML: {problem}."
        ) from error
    except yaml.reader.ReaderError as error:
        place = composer.place(text.count("\n", 0, error.position))
        raise TrainerConfigError(
            f"{place}: YAML does not allow the character U+{error.character:04X}."
        ) from error


def explain_syntax(error: yaml.MarkedYAMLError, nearby: list[str]) -> str:
    """Name what pasting and editors leave behind, which is hard to see. Otherwise give the parser's words."""
    if "'\\t'" in str(error.problem):
        return "found a tab, where YAML allows only spaces"
    if any(line.startswith("```") for line in nearby):
        return "found a Markdown fence. Delete the lines with ```"
    if any("\N{NO-BREAK SPACE}" in line for line in nearby):
        return "this line or the one above has a no-break space (U+00A0). Replace it with a plain space"
    problem = f"{error.problem} {error.context or ''}".strip()
    if (
        error.context_mark
        and error.problem_mark
        and error.context_mark.line != error.problem_mark.line
    ):
        problem += f" that starts on line {error.context_mark.line + 1}"
    return problem


class Composer:
    def __init__(self, text: str, source: str, folder: Path | None) -> None:
        self.events = yaml.parse(text, yaml.SafeLoader)
        self.source = source
        self.folder = folder
        self.anchors: dict[str, Node] = {}
        self.budget = Budget()

    def place(self, line: int) -> str:
        return f"{self.source}:{line + 1}" if self.folder else self.source

    def document(self, keys: Keys) -> Node:
        root = Node(None, self.source, keys)
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                node = self.compose(event, keys, self.source)
                if root.value is None:
                    root = node
                elif node.value is not None:  # A closing `---` is harmless.
                    raise TrainerConfigError(
                        f"{self.place_of(event)}: a second YAML document starts here."
                    )
        return root

    def place_of(self, event: Any) -> str:
        return self.place(event.start_mark.line)

    def compose(self, event: Any, keys: Keys, place: str) -> Node:
        """The node that starts with `event`. Its `place` is the line of its key."""
        if isinstance(event, yaml.AliasEvent):
            if (
                event.anchor not in self.anchors
            ):  # An anchor counts once it is complete, so no alias can loop.
                raise TrainerConfigError(
                    f"{place}: *{event.anchor} must come after the end of &{event.anchor}."
                )
            return self.copy(self.anchors[str(event.anchor)], keys)
        self.budget.spend(self.place_of(event), keys)
        if event.tag not in HARMLESS_TAGS:
            tag = shorten(event.tag.replace(STANDARD, "!!"), 60)
            raise TrainerConfigError(
                f"{self.place_of(event)}: the tag {tag} is not allowed. Write a plain value."
            )
        value: Any
        if isinstance(event, yaml.MappingStartEvent):
            value = self.mapping(keys)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self.events), yaml.SequenceEndEvent):
                value.append(self.compose(item, (*keys, len(value)), self.place_of(item)))
        elif event.tag in ("!", STANDARD + "str") or (event.style and not event.tag):
            value = event.value
        else:
            value = None if event.value in ("", "~", "null", "Null", "NULL") else Bare(event.value)
        node = Node(value, place, keys, self.folder)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def mapping(self, keys: Keys) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            place = self.place_of(event)
            key = self.compose(event, (*keys, "?"), place).value
            if not isinstance(key, str):
                raise TrainerConfigError(
                    f"{place}: a key must be a name. Put it in quotes if it is meant as one."
                )
            if key == "<<" and isinstance(key, Bare):
                merged = self.merge(self.compose(next(self.events), keys, place), keys) | merged
                continue
            node = self.compose(next(self.events), (*keys, key), place)
            if key in own:
                where = Node(None, place, node.keys)
                raise TrainerConfigError(
                    where.say(f"this key is already written at {own[key].place}. Keep one.")
                )
            own[key] = node
        return merged | own

    def merge(self, node: Node, keys: Keys) -> dict[str, Node]:
        """The entries that `<<` brings in. Of several mappings, the earlier wins."""
        entries: dict[str, Node] = {}
        for part in node.value if isinstance(node.value, list) else [node]:
            if not isinstance(part.value, dict):
                raise TrainerConfigError(
                    node.say(f"<< takes a mapping or a list of them, not {part.describe()}.")
                )
            entries = (part if part is node else self.copy(part, keys)).value | entries
        return entries

    def copy(self, node: Node, keys: Keys) -> Node:
        self.budget.spend(node.place, keys)
        value = node.value
        if isinstance(value, dict):
            value = {key: self.copy(child, (*keys, key)) for key, child in value.items()}
        elif isinstance(value, list):
            value = [self.copy(child, (*keys, index)) for index, child in enumerate(value)]
        return Node(value, node.place, keys, node.folder)
