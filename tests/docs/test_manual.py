import re
import shlex
from pathlib import Path

import pytest

from sparring.cli import build_parser
from sparring.discovery import discover

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("plugins/*/README.md")),
]
each_page = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix()
)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_and_anchors_resolve(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@each_page
def test_commands_parse_and_the_files_that_they_name_exist(page):
    parser = build_parser(discover())
    text = page.read_text("utf-8").replace("\\\n", "")
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for line in re.findall(r"^sparring ([^>\n]*)", block, re.MULTILINE):
            assert parser.parse_args(shlex.split(line, comments=True)).handler
    for name in re.findall(r"(?<![\w/])(?:benchmarks|examples|tests)/[\w/]+\.\w+", text):
        assert (ROOT / name).exists()
