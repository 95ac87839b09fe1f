"""The manual's examples of configs and environments work as they are printed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sparring import EnvironmentParameterManager, testing
from sparring.config import load_config
from sparring.envs import EnvContext

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [
    "tutorials/getting-started.md",
    "how-to/curricula.md",
    "how-to/environments.md",
    "how-to/imitation.md",
    "how-to/networks.md",
    "how-to/python.md",
    "how-to/replays.md",
    "how-to/rewards.md",
    "reference/algorithms.md",
    "reference/environments.md",
    "reference/keys.md",
    "reference/networks.md",
]
OWN_MODULES = ("corridor", "chase")


def read(page):
    return (DOCS / page).read_text(encoding="utf-8")


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", read(page), re.DOTALL)


def yaml_examples():
    examples = []
    for page in PAGES:
        for number, text in enumerate(code_blocks(page, "yaml"), start=1):
            examples.append(pytest.param(text, id=f"{page}-{number}"))
    return examples


def pettingzoo_ids():
    text = read("how-to/environments.md") + read("reference/environments.md")
    return sorted(set(re.findall(r"(?:classic|mpe)/\w+-v\d", text)))


@pytest.fixture
def own_modules():
    """Put the how-to's own environments in the working directory, as its reader would."""
    blocks = code_blocks("how-to/environments.md", "python")
    for module in OWN_MODULES:
        (source,) = [block for block in blocks if block.startswith(f"# {module}.py")]
        Path(f"{module}.py").write_text(source, encoding="utf-8")
    yield
    for module in OWN_MODULES:
        sys.modules.pop(module, None)


@pytest.mark.usefixtures("own_modules")
def test_the_batched_game_passes_the_check_that_the_reference_shows():
    (program,) = code_blocks("reference/batched.md", "python")
    exec(program, {})


@pytest.mark.usefixtures("own_modules")
@pytest.mark.parametrize("text", yaml_examples())
def test_each_yaml_example_loads_and_its_environment_plays(registry, play, caplog, text):
    config = load_config(yaml.safe_load(text), registry)
    assert caplog.messages == []  # In some sections, a misspelt key is only a warning.
    if config.environment is None:
        return

    env = config.environment.build(EnvContext(config=config, copies=1))
    parameters = EnvironmentParameterManager(config.environment_parameters)
    env.set_parameters(parameters.samplers())
    assert play(env, 2)[-1].deciding
    env.close()


@pytest.mark.parametrize("game", pettingzoo_ids())
def test_a_pettingzoo_id_is_found_before_anything_has_registered_it(game):
    program = f"""
from sparring.config import load_config
from sparring.envs import EnvContext
config = load_config({{"environment": {{"type": "pettingzoo", "id": "{game}", "copies": 1}}}})
assert config.environment.build(EnvContext(config=config)).reset(0).deciding
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_table_of_toys_gives_their_chance_scores():
    row = r"^\| `([A-Z]\w+)` \|.* \| ([\d.]+) \|$"
    table = dict(re.findall(row, read("reference/environments.md"), re.MULTILINE))
    assert len(table) == 10
    assert table == {name: f"{getattr(testing, name).chance:.3g}" for name in table}
