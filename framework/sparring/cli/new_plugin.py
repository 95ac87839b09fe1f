"""`sparring new-plugin`: write a small working distribution to start from."""

import argparse
import importlib.metadata
import importlib.resources
import importlib.util
import keyword
import re
import shutil
import string
import sys
from pathlib import Path

from sparring.errors import InputError
from sparring.hooks import Subparsers
from sparring.registry import Registry

# What is a distribution's name, a folder's and, with underscores, a module's on every system.
NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
LONGEST_NAME = 40
# By template. The templates' own names keep linters and test runners away from them.
FILES = {
    "readme": "README.md",
    "pyproject": "pyproject.toml",
    "package": "src/$module/__init__.py",
    "plugin": "src/$module/plugin.py",
    "trainer": "src/$module/trainer.py",
    "head": "src/$module/head.py",
    "example": "examples/cartpole.yaml",
    "tests": "tests/test_$module.py",
}


def add_parser(commands: Subparsers) -> None:
    description = (
        "Write an installable plugin in ./NAME, with a trainer, a head, an example and tests."
    )
    parser = commands.add_parser(
        "new-plugin", help="start a plugin of your own", description=description
    )
    parser.add_argument(
        "name", metavar="NAME", help="the distribution's name, such as sparring-reinforce"
    )
    parser.set_defaults(handler=new_plugin)


def new_plugin(arguments: argparse.Namespace) -> None:
    name = arguments.name
    folder = Path(arguments.name)
    if not NAME.fullmatch(name) or len(name) > LONGEST_NAME:
        raise InputError(
            f"{name!r} cannot name a plugin. Use up to {LONGEST_NAME} ASCII letters and digits, starting with a letter "
            "and with single dashes or underscores between words, such as sparring-reinforce."
        )
    module = name.lower().replace("-", "_")
    words = {"name": name, "module": module, "type": module.removeprefix("sparring_")}
    if folder.exists() or folder.is_symlink():
        raise InputError(
            f"./{name} exists already, and is left as it is. Choose another name, or move it."
        )
    if owner := taken_by(module, words["type"], arguments.registry):
        raise InputError(
            f"{name!r} cannot name a plugin, as it would clash with {owner}. Choose another name."
        )

    templates = importlib.resources.files("sparring.cli") / "template"
    folder.mkdir()
    try:
        for template, place in FILES.items():
            text = string.Template((templates / f"{template}.txt").read_text("utf-8")).substitute(
                words
            )
            path = folder / string.Template(place).substitute(words)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # Half a plugin would only block the next try.
        raise
    print(
        f"Wrote ./{name}, which adds the trainer type and the head type {words['type']!r}. Next:\n"
        f"  pip install -e './{name}[test]'\n"
        f"  pytest {name}\n"
        f"  sparring train {name}/examples/cartpole.yaml --run-id {words['type']}"
    )


def taken_by(module: str, component: str, registry: Registry) -> str | None:
    """What a plugin of these names would hide, replace or be hidden by."""
    if keyword.iskeyword(module):
        return f"the Python keyword {module!r}"
    if (
        module in sys.stdlib_module_names
        or module in sys.modules
        or importlib.util.find_spec(module)
    ):
        return f"the module {module!r}"
    for distribution in importlib.metadata.distributions(name=module):
        return f"the installed distribution {distribution.name!r}"
    for known in registry:
        if known.kind in ("trainer", "head") and known.name == component:
            return f"the {known.kind} type {component!r} of {known.distribution}"
    return None
