"""The reference pages hold every command, flag and key of the core."""

import argparse
import re
import typing
from pathlib import Path

import attrs
import pytest

from sparring.cli import build_parser
from sparring.config import RunConfig
from sparring.discovery import discover
from sparring.registry import Registry

REFERENCE = Path(__file__).parents[2] / "docs" / "reference"
# The page that lists the components of each kind. Other kinds are not chosen in a config.
PAGE_OF_KIND = {
    "trainer": "algorithms.md",
    "replay": "algorithms.md",
    "environment": "environments.md",
    "encoder": "networks.md",
    "head": "networks.md",
    "matchmaker": "self-play.md",
    "reward_signal": "keys.md",
    "stats_writer": "keys.md",
    "collector": "keys.md",
}
# The sections whose keys are on another page than the key that holds them.
PAGE_OF_SECTION = {"network_settings": "networks.md", "self_play": "self-play.md"}


def read(page):
    return (REFERENCE / page).read_text(encoding="utf-8")


def quoted_words(text):
    """The words and flags in backticks. Examples do not count, since they explain nothing."""
    prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    quoted = " ".join(re.findall(r"`([^`]*)`", prose))
    return set(re.findall(r"[\w-]+", quoted))


def sections(page):
    """The text under each second-level heading, by heading."""
    parts = re.split(r"^## (.*)\n", read(page), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def core_parser():
    return build_parser(Registry())  # An empty registry adds no commands of plugins.


def core_commands():
    """The parser of each command, by name."""
    actions = core_parser()._actions
    (commands,) = [each for each in actions if isinstance(each, argparse._SubParsersAction)]
    return commands.choices


def flags(parser):
    return set(parser._option_string_actions)


def core_components():
    core = [each for each in discover() if each.distribution == "sparring"]
    return [each for each in core if each.kind in PAGE_OF_KIND]


def classes_in(hint):
    """The attrs classes that a type mentions, as in `dict[str, TrainerSettings]`."""
    if isinstance(hint, type) and attrs.has(hint):
        yield hint
    for argument in typing.get_args(hint):
        yield from classes_in(argument)


def keys_of(settings, page):
    """Each key of a settings class, at any depth, with the page that must have it."""
    hints = typing.get_type_hints(settings)
    for field in attrs.fields(settings):
        yield field.name, page
        if "kind" in field.metadata:  # It picks a component, which is checked on its own.
            continue
        for section in classes_in(hints[field.name]):
            yield from keys_of(section, PAGE_OF_SECTION.get(field.name, page))


def missing_keys(settings, page):
    wanted = set(keys_of(settings, page))
    documented = {home: quoted_words(read(home)) for _, home in wanted}
    return sorted(f"{key} in {home}" for key, home in wanted if key not in documented[home])


def test_the_commands_with_a_section_are_those_of_the_core():
    headings = {heading for heading in sections("commands.md") if heading.startswith("sparring ")}
    assert headings == {f"sparring {name}" for name in core_commands()}


def test_the_flags_of_the_program_itself_are_listed():
    assert flags(core_parser()) <= quoted_words(sections("commands.md")["Every command"])


@pytest.mark.parametrize("name", core_commands())
def test_the_section_of_a_command_lists_exactly_its_flags(name):
    section = sections("commands.md")[f"sparring {name}"]
    first_cells = " ".join(re.findall(r"^\| (`-.*?) \|", section, re.MULTILINE))
    listed = {word for word in quoted_words(first_cells) if word.startswith("-")}
    assert listed == flags(core_commands()[name]) - flags(core_parser())


def test_every_key_of_a_config_is_listed():
    assert missing_keys(RunConfig, "keys.md") == []


@pytest.mark.parametrize(
    "component", core_components(), ids=lambda each: f"{each.kind}-{each.name}"
)
def test_a_component_is_listed_with_its_keys(component):
    page = PAGE_OF_KIND[component.kind]
    assert component.name in quoted_words(read(page))
    assert missing_keys(component.settings, page) == []


def test_the_page_of_keys_links_to_every_other_page_with_keys():
    linked = set(re.findall(r"\]\(([\w-]+\.md)", read("keys.md")))
    assert {*PAGE_OF_KIND.values(), *PAGE_OF_SECTION.values()} - {"keys.md"} <= linked
