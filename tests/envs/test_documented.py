import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sparring import EnvironmentParameterManager, testing
from sparring.config import load_config
from sparring.envs import EnvContext

PAGE = (Path(__file__).parents[2] / "docs" / "environments.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "text", re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL), ids=lambda text: text.split()[4]
)
def test_each_yaml_example_plays(registry, play, text):
    config = load_config(yaml.safe_load(text), registry)
    env = config.environment.build(EnvContext(config=config, copies=1))
    env.set_parameters(EnvironmentParameterManager(config.environment_parameters).samplers())
    assert play(env, 2)[-1].deciding


@pytest.mark.parametrize("game", sorted(set(re.findall(r"(?:classic|mpe)/\w+-v\d", PAGE))))
def test_a_pettingzoo_id_is_found_before_anything_has_registered_it(game):
    program = f"""
from sparring.config import load_config
from sparring.discovery import discover
from sparring.envs import EnvContext
config = load_config({{"environment": {{"type": "pettingzoo", "id": "{game}", "copies": 1}}}}, discover())
assert config.environment.build(EnvContext(config=config)).reset(0).deciding
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_table_of_toys_gives_their_chance_scores():
    table = dict(re.findall(r"^\| `([A-Z]\w+)` \|.* \| ([\d.]+) \|$", PAGE, re.MULTILINE))
    assert len(table) == 10
    assert table == {name: f"{getattr(testing, name).chance:.3g}" for name in table}
