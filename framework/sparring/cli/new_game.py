"""`sparring new-game`: write a small working game, with its test, to start from."""

import argparse
import importlib.resources
import keyword
import re
import string
from pathlib import Path

from sparring.cli.module_names import check_name, module_clash
from sparring.errors import InputError
from sparring.hooks import Subparsers


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "new-game",
        help="start a game of your own",
        description="Write a working game in ./NAME.py, and its test in ./test_NAME.py.",
    )
    parser.add_argument("name", metavar="NAME", help="the game's name, such as river-crossing")
    parser.set_defaults(handler=new_game)


def new_game(arguments: argparse.Namespace) -> None:
    name = arguments.name
    check_name(name, "a game", example="river-crossing")
    words = re.split(r"[-_]|(?<=[a-z0-9])(?=[A-Z])", name)
    module = "_".join(words).lower()
    class_name = "".join(word[0].upper() + word[1:] for word in words)

    files = {"game": Path(f"{module}.py"), "tests": Path(f"test_{module}.py")}
    for path in (*files.values(), Path(module, "__init__.py")):
        if path.exists() or path.is_symlink():
            raise InputError(f"./{path} exists already, and is left as it is. Choose another name.")
    if clash := module_clash(class_name if keyword.iskeyword(class_name) else module):
        raise InputError(
            f"{name!r} cannot name a game, as it would clash with {clash}. Choose another name."
        )

    templates = importlib.resources.files("sparring.cli") / "template" / "game"
    for template, path in files.items():
        text = string.Template((templates / f"{template}.txt").read_text("utf-8"))
        path.write_text(text.substitute(module=module, game=class_name), "utf-8")
    print(
        f"Wrote ./{files['game']} and ./{files['tests']}. Put your rules in the first. Next:\n"
        f"  sparring check-game {module}:{class_name}\n"
        f"  sparring init game:{module}:{class_name} > {module}.yaml\n"
        f"  sparring train {module}.yaml --run-id {module}\n"
        f"  sparring play results/{module} --simulations 400"
    )
