import pytest

from sparring.config import load_config
from sparring.config.settings.choice import built_in_type
from sparring.discovery import discover


@pytest.mark.parametrize("name", ["batched", "envpool"])
def test_a_plugin_keeps_a_name_that_the_core_took_later(name):
    registry = discover()
    registry.environment(name, None, "my_plugin:make_env")
    environment = load_config({"environment": {"type": name}}, registry).environment
    assert environment.component.target == "my_plugin:make_env"
    assert built_in_type(environment) is None
