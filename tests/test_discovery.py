import json
import sys

import pytest

from sparring.cli import main
from sparring.config import load_config
from sparring.discovery import discover
from sparring.errors import TrainerConfigError
from sparring.registry import Registry

# The sources of two plugins. `{!r}` stands for the name of the trainer or the command.
REGISTER = """
@sparring.hookimpl
def sparring_register(registry):
    registry.trainer({!r}, None, 'nowhere:Trainer')
"""
COMMAND = """
def count(arguments):
    print("ppo" in arguments.registry.names("trainer"))

@sparring.hookimpl
def sparring_commands(commands):
    parser = commands.add_parser({!r}, help="count trainers")
    parser.set_defaults(handler=count)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution of one module on the path, laid out as pip leaves it."""
    modules = []

    def install(name, source):
        module = f"plugin_{name}"
        modules.append(module)
        (tmp_path / f"{module}.py").write_text("import sparring\n" + source)

        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        # The entry points of all these distributions have one name, which must do no harm.
        (info / "entry_points.txt").write_text(f"[sparring]\nplugin = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def test_the_built_in_components_load_without_a_problem():
    registry = discover()
    assert registry.problems == []
    assert registry.get("trainer", "PPO").distribution == "sparring"


HALF = REGISTER.format("half")

# A broken plugin's source, and a part of the reason that is given.
BROKEN = {
    "import error": ("import not_installed_anywhere", "No module named 'not_installed_anywhere'"),
    "syntax error": ("def", "SyntaxError"),
    "exit": ("raise SystemExit(3)", "SystemExit: 3"),
    "half way": (HALF + "    raise KeyError('gamma')", "KeyError: 'gamma'"),
    "misspelt hook": (HALF.replace("sparring_register", "sparring_registr"), "sparring_registr"),
    "misspelt argument": (HALF.replace("registry", "registy"), "registy"),
    "no decorator": (HALF.replace("@sparring.hookimpl", ""), "lacks the decorator"),
    "nothing": ("", "adds no component and no command"),
    "class as target": (HALF.replace("'nowhere:Trainer'", "object"), "'module:Class'"),
    "plain settings": (HALF.replace("None", "dict"), "must be an attrs class"),
    "no handler": (
        COMMAND.format("count").replace("handler=", "func="),
        "lacks set_defaults(handler=...)",
    ),
}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_plugin_is_reported_adds_nothing_and_stops_no_other(install, case):
    source, reason = BROKEN[case]
    install("a", REGISTER.format("first"))
    install("b", source)
    install("c", REGISTER.format("last"))
    registry = discover()
    assert {"first", "half", "last"} & set(registry.names("trainer")) == {"first", "last"}
    [problem] = [problem for problem in registry.problems if problem.startswith("b (plugin_b)")]
    assert reason in problem


def test_a_broken_plugin_matters_only_to_a_config_that_needs_it(install):
    install("b", "import not_installed_anywhere")
    assert load_config({"behaviors": {"A": {}}}).behaviors["A"].trainer_type == "ppo"
    message = r"(?s)Installed: .*ppo.*b \(plugin_b\) is not loaded"
    with pytest.raises(TrainerConfigError, match=message):
        load_config({"behaviors": {"A": {"trainer_type": "mine"}}})


@pytest.mark.parametrize("name", ["aaa", "zzz"])
def test_a_clash_names_both_distributions(install, capsys, name):
    install(name, REGISTER.format("PPO"))
    both = " and ".join(sorted([name, "sparring"]))
    with pytest.raises(TrainerConfigError, match=both):
        discover().get("trainer", "ppo")
    assert main(["plugins"]) == 0
    assert both in capsys.readouterr().err


@pytest.mark.parametrize(
    ("kind", "name", "plugin"),
    [
        ("trainer", "DQN", "baselines"),
        ("environment", "unity", "unity"),
        ("demonstration_reader", ".demo", "unity"),
    ],
)
def test_a_type_of_a_known_plugin_says_how_to_install_it(kind, name, plugin):
    with pytest.raises(TrainerConfigError, match=f"-m pip install .*plugins/sparring-{plugin}"):
        Registry().get(kind, name)


def test_a_target_that_cannot_be_imported_names_its_distribution(install):
    install("a", REGISTER.format("first"))
    message = "'first' of a cannot be loaded from nowhere:Trainer"
    with pytest.raises(TrainerConfigError, match=message):
        discover().get("trainer", "first").load()


def test_plugins_lists_components_on_stdout_and_problems_on_stderr(install, capsys):
    install("a", REGISTER.format("first"))
    install("b", "raise SystemExit")
    assert main(["plugins", "--json"]) == 0
    out, err = capsys.readouterr()
    assert {"kind": "trainer", "name": "first", "distribution": "a"} in json.loads(out)
    assert "b (plugin_b) is not loaded" in err


def test_a_plugin_adds_a_command(install, capsys):
    install("a", COMMAND.format("count"))
    assert main(["count", "--debug"]) == 0
    assert capsys.readouterr().out == "True\n"
    assert main(["--help"]) == 0
    assert "count trainers" in capsys.readouterr().out


def test_a_plugin_cannot_take_a_command_that_exists(install, capsys):
    install("a", COMMAND.format("plugins"))
    assert main(["plugins"]) == 0
    message = "The commands of a are left out: sparring also has a command 'plugins'."
    assert message in capsys.readouterr().err
