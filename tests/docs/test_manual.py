"""The links of the manual and the READMEs lead somewhere, and their commands are real."""

import re
import shlex
from pathlib import Path

import pytest

from sparring.cli import build_parser
from sparring.discovery import discover

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("plugins/*/README.md")),
]
each_page = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix()
)

LOCAL_LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")  # Gives the file and the anchor.
REPOSITORY_FILE = re.compile(r"(?<![\w/])(?:benchmarks|examples|tests)/[\w/]+\.\w+")


def prose(page):
    """The page without its code blocks."""
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_and_anchors_resolve(page):
    for name, anchor in LOCAL_LINK.findall(prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@each_page
def test_commands_parse(page):
    parser = build_parser(discover())
    text = page.read_text("utf-8").replace("\\\n", "")
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for line in re.findall(r"(?:^|\| )sparring ([^>|\n]*)", block, re.MULTILINE):
            assert parser.parse_args(shlex.split(line, comments=True)).handler


@each_page
def test_the_files_that_a_page_names_exist(page):
    for name in REPOSITORY_FILE.findall(page.read_text("utf-8")):
        assert (ROOT / name).exists()
