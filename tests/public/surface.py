"""Describes the public surface, one line for each thing that a user's program may rely on.

Run this file to add what is new to the lists in `released/`. It never removes a line.

    name sparring.nn:Policy.act(obs, mask, memory, rng)
    key trainer:ppo.batch_size
    command sparring train --run-id
"""

import argparse
import ast
import importlib.util
import inspect
import re
import typing
from collections import defaultdict
from pathlib import Path

import attrs

from sparring.cli import build_parser
from sparring.config import RunConfig
from sparring.discovery import discover

HERE = Path(__file__).parent
RELEASED = HERE / "released"
API_PAGES = HERE.parents[1] / "docs" / "reference" / "api"
PLUGIN_MODULES = ["sparring_sudoku"]  # Those whose README gives Python names.
# Defaults that have become None, and so follow a key whose absence gives the released value.
DEFERRED = {("deterministic", "True", "None")}
PLAIN_DEFAULTS = (type(None), bool, int, float, str)


def public_names():
    """Each module and name in the tables of the API pages, and in the plugins' `__all__`."""
    for page in sorted(API_PAGES.glob("*.md")):
        title, _, text = page.read_text("utf-8").partition("\n")
        if page.name != "index.md":
            for name in re.findall(r"^\| \[?`(\w+)`", text, re.MULTILINE):
                yield title.removeprefix("# "), name
    for module in PLUGIN_MODULES:
        if importlib.util.find_spec(module):
            for name in importlib.import_module(module).__all__:
                yield module, name


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("sparring")


def signature(function):
    """Such as `(a, b=1, *, c=...)`, without annotations or `self`."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if default is not parameter.empty and not isinstance(default, PLAIN_DEFAULTS):
            default = ...
        if parameter.name != "self":
            parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def attributes(cls):
    """What the docstrings of a class and its bases list under `Attributes:`."""
    names = set()
    for base in filter(is_ours, cls.__mro__):
        docstring = inspect.cleandoc(base.__doc__ or "")
        for section in re.findall(r"^Attributes:\n((?:    .*\n?)+)", docstring, re.MULTILINE):
            names.update(re.findall(r"^    (\w+):", section, re.MULTILINE))
    return names


def members(cls):
    """The public methods, properties and fields that Sparring gives a class."""
    names = attributes(cls)
    for base in filter(is_ours, cls.__mro__):
        names.update(vars(base), vars(base).get("__annotations__", ()))
    return sorted(name for name in names if not name.startswith("_"))


def name_lines(module, name):
    thing = getattr(importlib.import_module(module), name)
    place = f"name {module}:{name}"
    if not (inspect.isfunction(thing) or inspect.isclass(thing)) or not is_ours(thing):
        yield place
    elif inspect.isfunction(thing):
        yield place + signature(thing)
    else:
        has_constructor = is_ours(thing.__init__) or issubclass(thing, tuple)
        yield place + (signature(thing) if has_constructor else "")
        for member in members(thing):
            value = getattr(thing, member, None)
            is_method = inspect.isfunction(value) or inspect.ismethod(value)
            yield f"{place}.{member}" + (signature(value) if is_method else "")


def sections_in(hint):
    """The attrs classes that a type mentions, as in `dict[str, TrainerSettings]`."""
    if isinstance(hint, type) and attrs.has(hint):
        yield hint
    for argument in typing.get_args(hint):
        yield from sections_in(argument)


def key_lines(settings, place):
    yield f"key {place}"
    if settings is None or not attrs.has(settings):
        return
    hints = typing.get_type_hints(settings)
    for field in attrs.fields(settings):
        yield f"key {place}.{field.alias}"
        if "kind" not in field.metadata:  # That picks a component, which has lines of its own.
            for section in sections_in(hints[field.name]):
                yield from key_lines(section, f"{place}.{field.alias}")


def subcommands(parser):
    """The parsers of the commands right under this one, by name."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            return action.choices
    return {}


def flag_lines(parser, words):
    for flag in set(parser._option_string_actions) - {"-h", "--help"}:
        yield f"command {words} {flag}"


def command_lines(parser, words):
    yield f"command {words}"
    yield from flag_lines(parser, words)
    for name, subcommand in subcommands(parser).items():
        yield from command_lines(subcommand, f"{words} {name}")


def handler_of(parser):
    """A command's handler, or for a group of commands that of the first in it."""
    return parser.get_default("handler") or handler_of(next(iter(subcommands(parser).values())))


def distribution_of(module):
    return module.partition(".")[0].replace("_", "-")


def surface():
    """The lines of each installed distribution of this repository."""
    registry = discover()
    lines = defaultdict(set)
    for module, name in public_names():
        lines[distribution_of(module)].update(name_lines(module, name))
    lines["sparring"].update(key_lines(RunConfig, "config"))
    for component in registry:
        place = f"{component.kind}:{component.name}"
        lines[component.distribution].update(key_lines(component.settings, place))

    parser = build_parser(registry)
    lines["sparring"].update(flag_lines(parser, "sparring"))
    for name, command in subcommands(parser).items():
        distribution = distribution_of(handler_of(command).__module__)
        lines[distribution].update(command_lines(command, f"sparring {name}"))
    return lines


def parameters(line):
    """A line's parameters as `(name, kind, default)`, where no default is None."""
    text = line[line.index("(") :]
    arguments = ast.parse(f"def function{text}: pass").body[0].args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    found = []
    for kind, names, values in [
        ("positional", positional, defaults),
        ("keyword", arguments.kwonlyargs, arguments.kw_defaults),
    ]:
        for name, value in zip(names, values, strict=True):
            found.append((name.arg, kind, value and ast.unparse(value)))
    for star, rest in [("*", arguments.vararg), ("**", arguments.kwarg)]:
        if rest is not None:
            found.append((star, "rest", "..."))
    return found


def still_works(released, present):
    """Whether every call that fits the released line means the same under the present one."""
    if "(" not in released or "(" not in present:
        return "(" not in released
    old = parameters(released)
    new = parameters(present)

    old_order = [name for name, kind, _ in old if kind == "positional"]
    new_order = [name for name, kind, _ in new if kind == "positional"]
    if new_order[: len(old_order)] != old_order:
        return False

    new_defaults = {name: default for name, _, default in new}
    for name, _, default in old:
        if name not in new_defaults:
            return False
        is_kept = default == new_defaults[name] or (name, default, new_defaults[name]) in DEFERRED
        if default is not None and not is_kept:
            return False
        del new_defaults[name]
    return None not in new_defaults.values()  # An added parameter needs a default.


def released_lines(distribution):
    path = RELEASED / f"{distribution}.txt"
    return set(path.read_text("utf-8").splitlines()) if path.exists() else set()


if __name__ == "__main__":
    for distribution, lines in surface().items():
        text = "".join(f"{line}\n" for line in sorted(lines | released_lines(distribution)))
        (RELEASED / f"{distribution}.txt").write_text(text, "utf-8")
