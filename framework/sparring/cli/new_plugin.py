"""`sparring new-plugin`: write a small working distribution to start from."""

import argparse
import importlib.metadata
import importlib.resources
import importlib.util
import shutil
import string
from pathlib import Path

from sparring.cli.module_names import check_name, module_clash
from sparring.errors import InputError
from sparring.hooks import Subparsers
from sparring.registry import Registry

# Where each template is written. Their suffix .txt keeps linters and test runners off them.
FILES = {
    "pyproject": "pyproject.toml",
    "package": "src/$module/__init__.py",
    "$kind/readme": "README.md",
    "$kind/plugin": "src/$module/plugin.py",
    "$kind/trainer": "src/$module/trainer.py",
    "$kind/example": "examples/$example.yaml",
    "$kind/tests": "tests/test_$module.py",
}
HEAD = {"$kind/head": "src/$module/head.py"}  # An on-policy plugin has this too.
# For each kind of plugin, the name of its example and what it holds.
KINDS = {
    "on-policy": ("cartpole", "A trainer and a head"),
    "off-policy": ("pendulum", "An off-policy trainer"),
    "dataset": ("quiz", "An offline trainer"),
}
RECORDED_EPISODES = 200  # For the example of a dataset trainer.


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "new-plugin",
        help="start a plugin of your own",
        description=(
            "Write an installable plugin in ./NAME, with a trainer, an example and tests."
        ),
    )
    parser.add_argument(
        "name", metavar="NAME", help="the distribution's name, such as sparring-reinforce"
    )
    parser.add_argument(
        "--kind",
        choices=KINDS,
        default="on-policy",
        help="what the trainer learns from (default: on-policy, which comes with a head)",
    )
    parser.set_defaults(handler=new_plugin)


def new_plugin(arguments: argparse.Namespace) -> None:
    name = arguments.name
    check_name(name, "a plugin", example="sparring-reinforce")

    folder = Path(name)
    if folder.exists() or folder.is_symlink():
        raise InputError(
            f"./{name} exists already, and is left as it is. Choose another name, or move it."
        )

    module = name.lower().replace("-", "_")
    type_name = module.removeprefix("sparring_")
    if clash := _find_clash(module, type_name, arguments.registry):
        raise InputError(
            f"{name!r} cannot name a plugin, as it would clash with {clash}. Choose another name."
        )

    kind = arguments.kind
    example, summary = KINDS[kind]
    names = {"name": name, "module": module, "type": type_name}
    _write_files(
        folder, {**names, "kind": kind, "example": example, "summary": summary}, arguments.registry
    )
    added = "the trainer type and the head type" if kind == "on-policy" else "the trainer type"
    print(
        f"Wrote ./{name}, which adds {added} {type_name!r}. Next:\n"
        f'  pip install -e "./{name}[test]"\n'
        f"  pytest {name}\n"
        f"  sparring train {name}/examples/{example}.yaml --run-id {type_name}"
    )


def _find_clash(module: str, type_name: str, registry: Registry) -> str | None:
    """What a plugin of these names would hide, replace or be hidden by."""
    if clash := module_clash(module):
        return clash

    for distribution in importlib.metadata.distributions(name=module):
        return f"the installed distribution {distribution.name!r}"

    for component in registry:
        if component.kind in ("trainer", "head") and component.name == type_name:
            return f"the {component.kind} type {type_name!r} of {component.distribution}"
    return None


def _write_files(folder: Path, names: dict[str, str], registry: Registry) -> None:
    """Make the folder, and write each template into it with `$name` and the like filled in."""
    templates = importlib.resources.files("sparring.cli") / "template"
    files = FILES | HEAD if names["kind"] == "on-policy" else FILES
    folder.mkdir()
    try:
        for template, destination in files.items():
            source = string.Template(f"{template}.txt").substitute(names)
            text = templates.joinpath(*source.split("/")).read_text("utf-8")
            path = folder / string.Template(destination).substitute(names)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(string.Template(text).substitute(names), "utf-8")
        if names["kind"] == "dataset":
            _write_dataset(folder / "examples" / "random_play.safetensors", registry)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # Half a plugin would only block the next try.
        raise


def _write_dataset(path: Path, registry: Registry) -> None:
    from sparring.storage import save_demonstration
    from sparring.tools.record import record_random_play

    quiz = {"type": "gymnasium", "id": "sparring.testing:Discrete"}
    save_demonstration(path, record_random_play(quiz, registry, RECORDED_EPISODES))
