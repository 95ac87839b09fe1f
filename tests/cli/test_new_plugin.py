"""The scaffold and the tutorial's plugin, installed by pip and found by their entry points."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sparring
from sparring.cli import main

DOCS = Path(__file__).parents[2] / "docs"
PIP_OFFLINE = [
    "--no-deps",
    "--no-build-isolation",
    "--no-index",
    "--no-cache-dir",
    "--disable-pip-version-check",
]


def python(*words, **environment):
    done = subprocess.run(
        [sys.executable, *words], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a folder beside this Python's packages, and not among them. Returns where."""
    site = tmp_path / "site"

    def run(folder):
        python("-m", "pip", "install", *PIP_OFFLINE, "--target", str(site), f"./{folder}")
        monkeypatch.syspath_prepend(site)
        return site

    yield run
    for name in list(sys.modules):
        package = name.partition(".")[0]
        if (site / package).is_dir():
            del sys.modules[name]


def test_the_scaffold_installs_passes_its_tests_trains_and_is_named_once_it_is_gone(
    install, capsys
):
    assert main(["new-plugin", "sparring-My-Idea"]) == 0
    site = install("sparring-My-Idea")
    search_path = os.pathsep.join(sys.path)  # The plugin, and the Sparring that is being tested.
    assert "3 passed" in python("-m", "pytest", "sparring-My-Idea", PYTHONPATH=search_path)

    example = "sparring-My-Idea/examples/cartpole.yaml"
    shorter = ["--set", "behaviors.cartpole.max_steps=1000"]
    assert main(["train", example, "--run-id", "mine", *shorter]) == 0
    trainer = sparring.load_trainer("results/mine")
    assert type(trainer).__module__ == "sparring_my_idea.trainer"
    assert trainer.steps >= 1000
    assert type(trainer.critic.head).__module__ == "sparring_my_idea.head"

    sys.path.remove(str(site))
    capsys.readouterr()
    assert main(["evaluate", "results/mine"]) == 2
    advice = "needs the head type 'my_idea'. Install the plugin sparring-My-Idea"
    assert advice in capsys.readouterr().err
    message = r"trainer type 'my_idea'.*sparring-My-Idea"
    with pytest.raises(sparring.TrainerConfigError, match=message):
        sparring.load_agent("results/mine")


@pytest.mark.parametrize(("kind", "tests"), [("off-policy", 4), ("dataset", 2)])
def test_the_other_scaffolds_install_and_pass_their_tests(install, kind, tests):
    assert main(["new-plugin", "sparring-idea", "--kind", kind]) == 0
    install("sparring-idea")
    search_path = os.pathsep.join(sys.path)
    assert f"{tests} passed" in python("-m", "pytest", "sparring-idea", PYTHONPATH=search_path)


def test_the_plugin_of_the_manual_installs_keeps_its_contract_and_learns(install):
    page = (DOCS / "tutorials" / "plugin.md").read_text()
    for name, text in re.findall(r"```\w+\n# (reinforce/\S+)\n(.*?)```", page, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    install("reinforce")
    assert main(["train", "reinforce/toy.yaml", "--run-id", "toy", "--seed", "1"]) == 0

    checks = {}
    exec(Path("reinforce/test_reinforce.py").read_text(), checks)
    checks["test_contract"]()

    agent = sparring.load_agent("results/toy")
    for shown in range(4):
        one_hot = [float(cue == shown) for cue in range(4)]
        assert agent.predict(one_hot) == shown


@pytest.mark.parametrize(
    "name",
    [
        "",
        "../out",
        "a/b",
        "/tmp/x",
        "my plugin",
        "1st",
        "a--b",
        "a-",
        "a.b",
        "naïve",
        "x\n",
        "$type",
        "a" * 41,
    ],
)
def test_a_name_that_cannot_be_a_module_is_refused_and_nothing_is_written(tmp_path, capsys, name):
    assert main(["new-plugin", name]) == 2
    assert "cannot name a plugin" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "clash"),
    [
        ("class", "keyword"),
        ("random", "module 'random'"),
        ("Sparring", "module 'sparring'"),
        ("pyyaml", "installed distribution"),
        ("sparring-ppo", "trainer type 'ppo'"),
        ("linear", "head type 'linear'"),
    ],
)
def test_a_name_that_is_taken_is_refused(tmp_path, capsys, name, clash):
    assert main(["new-plugin", name]) == 2
    assert clash in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("make", [Path.mkdir, Path.touch, lambda path: path.symlink_to("nowhere")])
def test_nothing_that_exists_is_written_to(tmp_path, capsys, make):
    make(tmp_path / "mine")
    assert main(["new-plugin", "mine"]) == 2
    assert "exists already" in capsys.readouterr().err
    assert list(tmp_path.rglob("*")) == [tmp_path / "mine"]
